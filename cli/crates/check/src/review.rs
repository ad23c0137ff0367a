//! One pass over every contract that the code, the baseline or the disk knows of.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use outbox_compare::Mode;
use outbox_diagnostics::{Diagnostic, Level, Location, Rule, Severity};

use super::advice;
use super::baseline::{self, Baseline, Origin, Request};
use super::declared::DeclaredEvents;
use super::fingerprint::{digest, fingerprint};
use super::judge::{ContractChecker, Presence};
use super::plan::{self, Edit, SchemaFolder};
use super::released_code::ReleasedCode;
use super::revision::Distance;
use super::waive::Waivers;
use crate::report::{CrossReadingStatus, Finding, Judgement, Report};
use outbox_consumers::Consumers;
use outbox_discover::{Discovery, Event};
use outbox_store::contract::{Contract, Id};
use outbox_store::files;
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
    pub cross_read: CrossRead,
    /// Shows a line of progress.
    pub progress: &'a dyn Fn(&str),
}

/// Whether the released code and the new code read each other's messages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CrossRead {
    Never,
    IfPossible,
    /// It is an error if they cannot.
    Required,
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
        let root = files::resolved(options.root);
        let schemas = root.join(&settings.schemas);
        let disk = SchemaFolder::read(&schemas, settings.base_url.as_deref())?;
        let consumers = Consumers::load_configured(&root.join(&settings.consumers), settings)?;
        let settings_file = options.settings_file.map(files::resolved);
        let waivers = Waivers::new(options.waivers, &settings_file.clone().unwrap_or_default())?;
        let code = DeclaredEvents::new(discovery, options.is_whole_workspace);
        let inputs = discovery.build.inputs();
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
        })?;
        let released_code = match options.cross_read {
            CrossRead::Never => ReleasedCode::Skipped,
            _ => ReleasedCode::read(discovery, &baseline, &is_input, options.progress),
        };

        let blank = Report {
            root: baseline::repository_root(&root).unwrap_or(root),
            baseline: baseline.origin.describe(),
            mode,
            manifests: None,
            cross_reading: Some(released_code.status()),
            contracts: Vec::new(),
            findings: Vec::new(),
        };
        let (report, breaks, problems) = (blank.clone(), blank.clone(), blank);
        let mut state = ReviewState {
            options,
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
            waivers,
            published: Vec::new(),
            review: Self { report, edits: disk.abandoned()?, breaks, problems },
        };
        let ids = code.events.keys().chain(baseline.contracts.keys()).chain(disk.ids());
        for id in ids.collect::<BTreeSet<_>>() {
            state.contract(id).with_context(|| format!("cannot check {id}"))?;
        }
        state.finish()
    }
}

struct ReviewState<'a> {
    options: &'a Options<'a>,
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
        let Some(presence) = self.presence(id, released) else {
            let left_over = self.disk.sweep(id, None, &mut self.review.edits);
            for mut finding in left_over {
                finding.message = format!("{id}: {}", finding.message);
                self.review.report.findings.push(finding);
            }
            return Ok(());
        };
        let mut faults = self.faults(id, released);
        let (mut judgement, mut wanted) =
            self.checker.contract(released, self.disk.contract(id), presence, &mut faults)?;
        self.advise(released, &mut judgement);
        self.waivers.apply(&mut faults, self.checker.consumers);
        self.waivers.apply(&mut judgement.findings, self.checker.consumers);
        if let Some(released) = released {
            self.checker.retirement(released, &wanted, &mut judgement);
        }

        let planned = self.review.edits.len();
        let fault = self.disk.publish(&mut wanted, released.is_some(), &mut self.review.edits)?;
        let mut stale = Vec::from_iter(fault);
        self.excuse_merged_revision(released, &mut stale);
        stale.extend(self.disk.sweep(id, Some(&wanted.file()), &mut self.review.edits));
        judgement.semver = Some(wanted.meta.semver.clone());
        self.published.push(wanted);

        // In git the file may be written first and approved in review. On disk that would erase
        // the only record of the break.
        let can_wait = |finding: &Finding| {
            finding.rule == Rule::ApprovalMissing && !matches!(self.baseline.origin, Origin::Disk)
        };
        // The real code can break a contract whose file stays as it is.
        let is_in_code_alone = |finding: &Finding| {
            finding.is_error() && [Rule::MessageRefused, Rule::ValueChanged].contains(&finding.rule)
        };
        let mut errors = judgement.findings.iter().filter(|it| it.is_error());
        if errors.all(can_wait) {
            judgement.findings.append(&mut stale);
        } else if self.review.edits.len() > planned
            || judgement.findings.iter().any(is_in_code_alone)
        {
            self.review.breaks.contracts.push(judgement.clone());
        }
        judgement.findings.append(&mut faults);
        self.review.report.contracts.push(judgement);
        Ok(())
    }

    /// Where the event's wire differs from its schema. `generate` only warns of these.
    fn faults(&self, id: &Id, released: Option<&Contract>) -> Vec<Finding> {
        let mut findings = Vec::new();
        for problem in self.code.faults.get(id).into_iter().flatten() {
            let mut finding = self.code.finding(problem);
            finding.fingerprint = Some(fingerprint(id, problem.rule, &problem.path, ""));
            let is_released = released.and(self.checker.released_code.has_fault(id, problem));
            if is_released == Some(true) {
                finding.severity = Severity::Warning;
                finding
                    .help
                    .push("this only warns, because the released code has it too".to_owned());
            } else if is_released.is_none() && self.may_have_passed_release_1(id, problem) {
                finding.severity = Severity::Warning;
                finding
                    .help
                    .push("this only warns, because the released code may have it too".to_owned());
            }
            if !self.checker.released_code.has_other_features() {
                finding.help.splice(0..0, self.code.borrowed_features(problem));
            }
            findings.push(finding);
        }
        findings
    }

    /// Release 1 did not look for this fault. Without the released code to ask, an event that is
    /// published as it is gets the benefit of the doubt, so that an upgrade fails no check.
    fn may_have_passed_release_1(&self, id: &Id, fault: &Diagnostic) -> bool {
        let published = match self.baseline.origin {
            Origin::FirstCommit => self.disk.contract(id),
            _ => self.baseline.contracts.get(id),
        };
        let is_unchanged = |(published, event): (&Contract, &&Event)| {
            Distance::between(published, &event.contract_after(published)) != Distance::Meaning
        };
        fault.rule == Rule::LostOnReading
            && published.zip(self.code.events.get(id)).is_some_and(is_unchanged)
    }

    fn advise(&self, released: Option<&Contract>, judgement: &mut Judgement) {
        let removal = judgement.findings.iter_mut().find(|it| it.rule == Rule::EventRemoved);
        let Some((removal, gone)) = removal.zip(released) else { return };
        let unreleased =
            self.code.events.iter().filter(|it| !self.baseline.contracts.contains_key(it.0));
        let unreleased: Vec<&Event> = unreleased.map(|(_, event)| *event).collect();
        removal.help.splice(0..0, advice::for_removed_event(gone, &unreleased));
    }

    /// Two branches that each raised the revision once merge cleanly, and then it has risen only
    /// once. Nobody could have seen that coming, so on the default branch it only warns.
    fn excuse_merged_revision(&self, released: Option<&Contract>, stale: &mut [Finding]) {
        let Some(finding) = stale.iter_mut().find(|it| it.rule == Rule::RevisionTooLow) else {
            return;
        };
        let Some((old, new)) = released.and_then(|old| Some((old, self.disk.contract(&old.id())?)))
        else {
            return;
        };
        let (old, new) = (&old.meta.semver, &new.meta.semver);
        let default_branch = self.options.settings.default_branch.as_deref();
        if new.major == old.major
            && new >= old
            && self.baseline.is_on_default_branch(default_branch)
        {
            finding.severity = Severity::Warning;
        }
    }

    /// `None` if the contract is neither declared nor released, and so should have no file.
    fn presence(&self, id: &Id, released: Option<&'a Contract>) -> Option<Presence<'a>> {
        let on_disk = self.disk.contract(id);
        match (self.code.events.get(id), released) {
            (Some(event), _) => Some(Presence::Declared(event)),
            (None, Some(released)) if released.meta.retired => Some(Presence::Dropped(released)),
            _ if !self.code.has_dropped(id) => on_disk.or(released).map(Presence::Unselected),
            (None, Some(released)) => Some(Presence::Dropped(released)),
            // A retired file outlives its code, even in a history that starts afresh.
            (None, None) => on_disk.filter(|contract| contract.meta.retired).map(Presence::Dropped),
        }
    }

    fn finish(mut self) -> Result<Review> {
        plan::refuse_case_collisions(&self.published)?;
        for problem in &self.code.discovery.problems {
            self.discovery_problem(problem);
        }
        self.report_missing_cross_reading();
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

    fn report_missing_cross_reading(&mut self) {
        let Some(CrossReadingStatus::NotDone { reason }) = &self.review.report.cross_reading else {
            return;
        };
        let message = format!("only the schemas were compared, without cross-reading: {reason}");
        let at = Location::top(self.code.root.join("Cargo.toml"));
        let mut findings = vec![Finding::of(Rule::NotCrossRead, &message, at)];
        match (&self.baseline.origin, self.options.cross_read) {
            (origin, CrossRead::Required) => {
                findings[0].severity = Severity::Error;
                // The change that mends the default branch's build has to get through.
                if let Origin::Commit(_, commit) = origin {
                    findings[0].fingerprint = Some(digest(&[Rule::NotCrossRead.id(), &commit.id]));
                    self.waivers.apply(&mut findings, self.checker.consumers);
                }
            }
            // Working without git is a choice, and no fault to warn of in each report.
            (Origin::Disk, _) => return (self.options.progress)(&format!("Note: {message}.")),
            _ => {}
        }
        self.review.problems.findings.extend(findings.iter().cloned());
        self.review.report.findings.append(&mut findings);
    }

    fn discovery_problem(&mut self, problem: &Diagnostic) {
        let mut finding = self.code.finding(problem);
        let id = problem.event.clone().map(|(name, version)| Id { name, version });
        if let Some(event) = id.as_ref().and_then(|id| self.code.events.get(id)) {
            finding.name_its_type(&event.contract.schema);
            if problem.rule.level() == Level::Inaccurate {
                finding.severity = Severity::Warning;
                return self.review.problems.findings.push(finding);
            }
        }
        self.review.problems.findings.push(finding.clone());

        let report = &mut self.review.report;
        let is_about = |it: &&mut Judgement| {
            id.as_ref().is_some_and(|id| it.name == id.name && it.version == Some(id.version))
        };
        match report.contracts.iter_mut().find(is_about) {
            Some(judgement) => judgement.findings.push(finding),
            None => report.findings.push(finding),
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
