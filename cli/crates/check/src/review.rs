//! One pass over every contract that the code, the baseline or the disk knows of.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use outbox_compare::Mode;
use outbox_diagnostics::{Diagnostic, Level, Rule, Severity};

use super::baseline::{self, Baseline, Origin, Request};
use super::fingerprint::fingerprint;
use super::judge::{self, ContractChecker, Subject};
use super::plan::{self, Edit, SchemaFolder};
use super::revision::Distance;
use super::waive::Waivers;
use crate::report::{Finding, Judgement, Report};
use outbox_consumers::Consumers;
use outbox_discover::{Discovery, Event};
use outbox_store::contract::{Contract, Id};
use outbox_store::settings::{Settings, Waiver};

pub struct Options<'a> {
    /// The folder that the paths in `settings` start from.
    pub root: &'a Path,
    pub settings: &'a Settings,
    pub waivers: &'a [Waiver],
    /// The file that `waivers` were read from.
    pub settings_file: Option<&'a Path>,
    pub against: Option<&'a str>,
    pub mode: Mode,
    /// Whether no package was left out of the build.
    pub is_whole_workspace: bool,
}

/// Everything that is known before a file is touched.
pub struct Review {
    /// What `check` prints.
    pub report: Report,
    /// What `generate` does, removals first: on a case-insensitive disk, a file that is left over
    /// can be the very one that is written.
    pub edits: Vec<Edit>,
    /// The breaks that `edits` would publish.
    pub breaks: Report,
    /// What discovery found wrong, whatever the baseline.
    pub problems: Report,
}

impl Review {
    pub fn new(discovery: &Discovery, options: &Options) -> Result<Self> {
        let Options { settings, mode, .. } = *options;
        let root = baseline::resolved(options.root);
        let schemas = root.join(&settings.schemas);
        let disk = SchemaFolder::read(&schemas, settings.base_url.as_deref())?;
        let consumers = Consumers::load_configured(&root.join(&settings.consumers), settings)?;
        let settings_file = options.settings_file.map(baseline::resolved);
        let waivers = Waivers::new(options.waivers, &settings_file.clone().unwrap_or_default())?;
        let code = DeclaredEvents::new(discovery, options.is_whole_workspace);
        let baseline = Baseline::load(&Request {
            schemas: &schemas,
            workspace: &code.root,
            settings_file: settings_file.as_deref(),
            against: options.against,
            default_branch: settings.default_branch.as_deref(),
            declared: code.events.keys().cloned().collect(),
            are_current: &|contracts| code.is_published_as(contracts),
        })?;

        let blank = Report {
            root: baseline::repository_root(&root).unwrap_or(root),
            baseline: baseline.origin.describe(),
            mode,
            manifests: None,
            contracts: Vec::new(),
            findings: Vec::new(),
        };
        let (report, breaks, problems) = (blank.clone(), blank.clone(), blank);
        let mut pass = ReviewState {
            checker: ContractChecker {
                mode,
                consumers: &consumers,
                schemas: &schemas,
                workspace: &code.root,
            },
            code: &code,
            baseline: &baseline,
            disk: &disk,
            waivers,
            published: Vec::new(),
            review: Self { report, edits: disk.abandoned()?, breaks, problems },
        };
        let ids = code.events.keys().chain(baseline.contracts.keys()).chain(disk.ids());
        for id in ids.collect::<BTreeSet<_>>() {
            pass.contract(id).with_context(|| format!("cannot check {id}"))?;
        }
        pass.finish()
    }
}

/// The events that discovery found.
struct DeclaredEvents<'a> {
    discovery: &'a Discovery,
    root: PathBuf,
    events: BTreeMap<Id, &'a Event>,
    /// Whether an event that was not found counts as gone, whatever discovery suspects.
    is_everything: bool,
}

impl<'a> DeclaredEvents<'a> {
    fn new(discovery: &'a Discovery, is_whole_workspace: bool) -> Self {
        let events = discovery.events.iter().map(|event| (event.contract.id(), event)).collect();
        // A doubt that only warns, such as an unused macro, must not excuse a vanished event.
        let is_everything = is_whole_workspace
            && discovery.problems.iter().all(|problem| !keeps_from_publishing(problem));
        let root = baseline::resolved(&discovery.workspace_root);
        Self { discovery, root, events, is_everything }
    }

    fn has_dropped(&self, id: &Id) -> bool {
        !self.events.contains_key(id)
            && (self.is_everything || !self.discovery.may_be_elsewhere(&id.name, id.version))
    }

    fn is_published_as(&self, contracts: &BTreeMap<Id, Contract>) -> bool {
        let is_published = |(id, event): (&Id, &&Event)| {
            contracts
                .get(id)
                .is_some_and(|it| Distance::between(it, &event.contract) == Distance::None)
        };
        self.events.iter().all(is_published)
            && contracts.iter().all(|(id, it)| it.meta.retired || !self.has_dropped(id))
    }
}

struct ReviewState<'a> {
    checker: ContractChecker<'a>,
    code: &'a DeclaredEvents<'a>,
    baseline: &'a Baseline,
    disk: &'a SchemaFolder<'a>,
    waivers: Waivers<'a>,
    /// What the schemas folder holds once the edits are made.
    published: Vec<Contract>,
    review: Review,
}

impl<'a> ReviewState<'a> {
    fn contract(&mut self, id: &Id) -> Result<()> {
        let released = self.baseline.contracts.get(id);
        let Some(subject) = self.subject(id, released) else {
            let left_over = self.disk.sweep(id, None, &mut self.review.edits);
            for mut finding in left_over {
                finding.message = format!("{id}: {}", finding.message);
                self.review.report.findings.push(finding);
            }
            return Ok(());
        };
        let (mut judgement, mut wanted) = self.checker.contract(released, subject)?;
        self.waivers.apply(&mut judgement.findings, self.checker.consumers);
        if let Some(released) = released {
            self.checker.retirement(released, &wanted, &mut judgement);
        }

        let planned = self.review.edits.len();
        let fault = self.disk.publish(&mut wanted, released.is_some(), &mut self.review.edits)?;
        let mut stale = Vec::from_iter(fault);
        stale.extend(self.disk.sweep(id, Some(&wanted.file()), &mut self.review.edits));
        judgement.semver = Some(wanted.meta.semver.clone());
        self.published.push(wanted);

        // In git the file may be written first and approved in review. On disk that would erase
        // the only record of the break.
        let can_wait = |finding: &Finding| {
            finding.rule == Rule::ApprovalMissing && !matches!(self.baseline.origin, Origin::Disk)
        };
        let mut errors = judgement.findings.iter().filter(|it| it.is_error());
        if errors.all(can_wait) {
            judgement.findings.append(&mut stale);
        } else if self.review.edits.len() > planned {
            self.review.breaks.contracts.push(judgement.clone());
        }
        self.review.report.contracts.push(judgement);
        Ok(())
    }

    /// `None` if the contract is neither declared nor released, and so should have no file.
    fn subject(&self, id: &Id, released: Option<&'a Contract>) -> Option<Subject<'a>> {
        let on_disk = self.disk.contract(id);
        match (self.code.events.get(id), released) {
            (Some(event), _) => Some(Subject::Declared(event)),
            (None, Some(released)) if released.meta.retired => Some(Subject::Dropped(released)),
            _ if !self.code.has_dropped(id) => on_disk.or(released).map(Subject::Unselected),
            (None, Some(released)) => Some(Subject::Dropped(released)),
            // A retired file outlives its code, even in a history that starts afresh.
            (None, None) => on_disk.filter(|contract| contract.meta.retired).map(Subject::Dropped),
        }
    }

    fn finish(mut self) -> Result<Review> {
        plan::refuse_case_collisions(&self.published)?;
        for problem in &self.code.discovery.problems {
            self.discovery_problem(problem);
        }
        let consumers = self.checker.consumers;
        if !consumers.all().is_empty() {
            let released: Vec<Contract> = self.baseline.contracts.values().cloned().collect();
            for problem in consumers.problems(&self.published, &released) {
                self.review.report.findings.push(self.manifest_problem(problem));
            }
        }
        // A waiver may be for a package that was left out.
        if self.code.discovery.is_complete {
            self.review.report.findings.extend(self.waivers.unused());
        }
        self.review.edits.sort_by_key(|edit| matches!(edit, Edit::Write(..)));
        Ok(self.review)
    }

    fn discovery_problem(&mut self, problem: &Diagnostic) {
        let mut finding = Finding::from(problem.clone());
        finding.location = Some(judge::in_workspace(&self.code.root, finding.location()));
        let id = problem.event.clone().map(|(name, version)| Id { name, version });

        let mut findings = vec![finding.clone()];
        if problem.rule.level() == Level::Inaccurate {
            findings[0].fingerprint =
                id.as_ref().map(|id| fingerprint(id, problem.rule, &problem.path, ""));
            self.waivers.apply(&mut findings, self.checker.consumers);
            finding.severity = Severity::Warning;
        }
        self.review.problems.findings.push(finding);

        let report = &mut self.review.report;
        let is_about = |it: &&mut Judgement| {
            id.as_ref().is_some_and(|id| it.name == id.name && it.version == Some(id.version))
        };
        match report.contracts.iter_mut().find(is_about) {
            Some(judgement) => judgement.findings.append(&mut findings),
            None => report.findings.append(&mut findings),
        }
    }

    fn manifest_problem(&self, problem: Diagnostic) -> Finding {
        let mut finding = Finding::from(problem);
        // After an approved removal has merged, the manifest may still list the field. That must
        // not fail other people's changes; it fails once the waiver is cleared away.
        let consumers = self.checker.consumers.all();
        let consumer = consumers.iter().find(|it| it.file == finding.location().file);
        if finding.rule == Rule::ConsumerUnknownField
            && consumer.is_some_and(|consumer| self.waivers.is_settled_with(consumer))
        {
            finding.severity = Severity::Warning;
        }
        finding
    }
}

fn keeps_from_publishing(problem: &Diagnostic) -> bool {
    problem.is_error() && problem.rule.level() != Level::Inaccurate
}
