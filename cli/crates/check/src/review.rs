//! The steps of `check` and `generate`: load, collect the findings, and apply the policy.

use std::path::Path;

use anyhow::Result;
use outbox_compare::Mode;
use outbox_consumers::Consumers;
use outbox_diagnostics::{Level, Rule};
use outbox_discover::Discovery;
use outbox_store::files;
use outbox_store::settings::{ContractSettings, Waiver};

use crate::baseline::{Baseline, Origin, Request};
use crate::collect::{Collected, Collector};
use crate::declared::DeclaredEvents;
use crate::digests::{self, Digests};
use crate::judge::ContractChecker;
use crate::plan::{Edit, SchemaFolder};
use crate::policy::{Excuse, Policy};
use crate::released_code::{CrossReader, ReleasedCode};
use crate::report::{Finding, Judgement, Report};
use crate::shared_types;
use crate::waivers::Waivers;

pub struct Options<'a> {
    /// The folder that the paths in `settings` start from.
    pub root: &'a Path,
    pub settings: &'a ContractSettings,
    pub waivers: &'a [Waiver],
    /// The file that `waivers` were read from.
    pub settings_file: Option<&'a Path>,
    pub against: Option<&'a str>,
    pub mode: Mode,
    /// Whether no package was left out of the build.
    pub is_whole_workspace: bool,
    pub cross_read: CrossRead,
    /// Whether to plan [`Review::digest_edits`].
    pub records_digests: bool,
    /// Shows a line of progress.
    pub progress: &'a dyn Fn(&str),
}

/// Whether the released code and the new code read each other's messages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CrossRead {
    Never,
    /// Outside git, the files alone decide.
    InGit,
    Required,
}

/// Everything that is known before a file is touched.
pub struct Review {
    /// What `check` prints.
    pub report: Report,
    /// What `generate` does, removals first: on a case-insensitive disk, a file that is left over
    /// can be the very one that is written.
    pub edits: Vec<Edit>,
    /// What `generate` does to the record of the events' answers.
    pub digest_edits: Vec<Edit>,
    /// The breaks that `edits` would publish.
    pub breaks: Report,
    /// What discovery found wrong, whatever the baseline.
    pub problems: Report,
}

impl Review {
    pub fn new(discovery: &Discovery, options: &Options) -> Result<Self> {
        let Options { settings, mode, .. } = *options;
        let root = files::resolved(options.root);
        let schemas = root.join(&settings.schemas);
        let disk = SchemaFolder::read(&schemas, settings.base_url.as_deref())?;
        let (manifests, digests_folder) =
            (root.join(&settings.consumers), root.join(digests::FOLDER));
        let consumers = Consumers::load_configured(&manifests, settings)?;
        let settings_file = options.settings_file.map(files::resolved);
        let waivers = Waivers::read(options.waivers, &settings_file.clone().unwrap_or_default())?;
        let code = DeclaredEvents::new(discovery, options.is_whole_workspace);
        let captured = root.join(&settings.captured_payloads);
        let ours =
            [&schemas, &manifests, &digests_folder, &captured].into_iter().chain(&settings_file);
        let inputs = discovery.build.inputs(&ours.map(|it| &**it).collect::<Vec<_>>());
        let is_input = |file: &Path| inputs.include(file);
        let baseline = Baseline::load(&Request {
            schemas: &schemas,
            workspace: &code.root,
            settings_file: settings_file.as_deref(),
            against: options.against,
            default_branch: settings.default_branch.as_deref(),
            declared: code.events.keys().cloned().collect(),
            are_current: &|contracts| code.is_published_as(contracts),
            is_input: &is_input,
            takes_default_branch_as_it_is: false,
        })?;
        let mut digests = Digests::new(options.records_digests);
        let cross_reader = CrossReader {
            discovery,
            baseline: &baseline,
            inputs: &inputs,
            digests_folder: &digests_folder,
            is_required: options.cross_read == CrossRead::Required,
            progress: options.progress,
        };
        let released_code = match options.cross_read {
            CrossRead::Never => ReleasedCode::not_needed("breaking changes are forced"),
            _ => cross_reader.run(&mut digests)?,
        };

        let collector = Collector {
            checker: ContractChecker {
                mode,
                consumers: &consumers,
                released_code: &released_code,
                schemas: &schemas,
                workspace: &code.root,
            },
            code: &code,
            baseline: &baseline,
            disk: &disk,
            default_branch: settings.default_branch.as_deref(),
        };
        let Collected { mut contracts, mut findings, edits, is_edited, .. } =
            collector.collect()?;
        shared_types::share_fingerprints(&mut contracts, options.waivers);
        findings.extend(released_code.findings.iter().cloned());
        let status = released_code.status.clone();

        let blank = Report::new(&root, baseline.origin.describe(), mode);
        let mut report =
            Report { cross_reading: Some(status), contracts, findings, ..blank.clone() };
        let mut policy = Policy {
            waivers,
            consumers: consumers.all(),
            denied: None,
            is_complete: discovery.is_complete,
            is_baseline_on_disk: matches!(baseline.origin, Origin::Disk),
        };
        policy.apply(&mut report);
        let refused = report.contracts.iter().zip(is_edited);
        let refused =
            refused.filter_map(|(contract, is_edited)| refusal(contract, is_edited, &policy));
        let breaks = Report { contracts: refused.collect(), ..blank.clone() };
        let problems = problems(&code, &report, options.cross_read, blank);
        let mut digest_edits = Vec::new();
        if options.records_digests && !problems.fails() {
            let events: Vec<_> = discovery.events.iter().collect();
            digest_edits = digests.plan(&digests_folder, &events, |id| code.has_dropped(id));
        }
        Ok(Self { report, edits, digest_edits, breaks, problems })
    }
}

/// The contract, if `generate` refuses it. Discovery's problems go in a report of their own.
fn refusal(contract: &Judgement, is_edited: bool, policy: &Policy) -> Option<Judgement> {
    // The real code can break a contract whose file stays as it is.
    let is_in_code = |it: &Finding| [Rule::MessageRefused, Rule::ValueChanged].contains(&it.rule);
    let mut stoppers = contract.findings.iter().filter(|it| policy.stops_writing(it));
    stoppers.any(|it| is_edited || is_in_code(it)).then(|| {
        let mut refused = contract.clone();
        refused.findings.retain(|finding| finding.event.is_none());
        refused
    })
}

fn problems(
    code: &DeclaredEvents,
    report: &Report,
    cross_read: CrossRead,
    mut problems: Report,
) -> Report {
    let is_unread = |it: &&Finding| it.rule == Rule::NotCrossRead && it.is_error();
    for mut finding in code.problems().chain(report.findings.iter().filter(is_unread).cloned()) {
        let is_left_to_check =
            finding.rule == Rule::NotCrossRead && cross_read != CrossRead::Required;
        if is_left_to_check || finding.rule.level() == Level::Inaccurate {
            finding.excuse = Some(Excuse::CanBeWritten);
        }
        problems.findings.push(finding);
    }
    Policy::default().apply(&mut problems);
    problems
}
