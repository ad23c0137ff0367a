//! The verdict on one contract, and the revision of it that should be published.

use anyhow::Result;
use outbox_compare::{Breaks, Mode, Options, Path, Verdict};
use outbox_diagnostics::{Diagnostic, Location, Rule};

use super::fingerprint::{exact_change, fingerprint};
use super::revision::{self, Distance};
use crate::report::{Affected, Finding, Judgement, Status};
use outbox_consumers::{Consumers, Touch};
use outbox_discover::Event;
use outbox_store::contract::Contract;
use outbox_store::routing;

pub struct ContractChecker<'a> {
    pub mode: Mode,
    pub consumers: &'a Consumers,
    pub schemas: &'a std::path::Path,
    pub workspace: &'a std::path::Path,
}

/// What the code says about a contract.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Declared(&'a Event),
    /// Its package was not built, so its file stands in for it.
    Unselected(&'a Contract),
    /// No event declares it any more.
    Dropped(&'a Contract),
}

/// A contract's released revision and the one that would follow it.
struct Revisions<'a> {
    checker: &'a ContractChecker<'a>,
    subject: Subject<'a>,
    old: &'a Contract,
    new: &'a Contract,
}

impl ContractChecker<'_> {
    pub fn contract(
        &self,
        released: Option<&Contract>,
        subject: Subject,
    ) -> Result<(Judgement, Contract)> {
        let (Subject::Declared(Event { contract, .. })
        | Subject::Unselected(contract)
        | Subject::Dropped(contract)) = subject;
        let mut wanted = contract.clone();
        wanted.meta.retired |= matches!(subject, Subject::Dropped(_));
        let mut judgement = Judgement {
            name: wanted.name.clone(),
            version: Some(wanted.version),
            semver: None,
            file: self.schemas.join(wanted.file()),
            status: status(released, subject),
            verdict: Verdict::Same,
            findings: Vec::new(),
        };
        if let Some(old) = released {
            wanted.meta.semver = Distance::between(old, &wanted).revision_after(old);
            let change = Revisions { checker: self, subject, old, new: &wanted };
            change.payload(&mut judgement)?;
            change.routing(&mut judgement);
            change.lifecycle(&mut judgement);
        } else {
            let message =
                format!("new on {}, and free to change until released", wanted.meta.topic);
            let location = self.locate(subject, &Path::default());
            judgement.findings.push(Finding::of(Rule::EventAdded, message, location));
            judgement.findings.extend(self.not_yet_read(&wanted, subject));
            judgement.verdict = Verdict::Additive;
        }
        Ok((judgement, wanted))
    }

    /// Names the consumers that would park a new version if it were sent alone.
    fn not_yet_read(&self, new: &Contract, subject: Subject) -> Option<Finding> {
        // A history that starts afresh makes old versions look new too.
        if new.meta.retired || new.meta.deprecated.is_some() {
            return None;
        }
        let consumers = self.consumers.would_park(&new.name, new.version);
        if consumers.is_empty() {
            return None;
        }
        let names: Vec<&str> = consumers.iter().map(|consumer| consumer.name.as_str()).collect();
        let message = format!("{} would park this version if it were sent alone", names.join(", "));
        let location = self.locate(subject, &Path::default());
        let finding = Finding::of(Rule::ConsumerWouldPark, message, location);
        let touch = |consumer| Touch { consumer, fields: Vec::new() }.into();
        Some(Finding { affects: consumers.into_iter().map(touch).collect(), ..finding })
    }

    /// No waiver covers this: the way out is for the consumer to stop reading.
    pub fn retirement(&self, released: &Contract, wanted: &Contract, judgement: &mut Judgement) {
        let is_refused =
            judgement.findings.iter().any(|it| it.is_error() && it.fingerprint.is_some());
        if released.meta.retired || !wanted.meta.retired || is_refused {
            return;
        }
        for touch in self.consumers.touched(released, wanted, &Path::default()) {
            let consumer = touch.consumer;
            let message = format!("it cannot be retired while {} reads it", consumer.name);
            let help = format!(
                "keep the event until {} has moved on and taken it out of this manifest",
                consumer.owner
            );
            let location = Location::top(&consumer.file);
            judgement.verdict = Verdict::Breaking;
            judgement.findings.retain(|finding| finding.rule != Rule::EventRetired);
            let diagnostic = Diagnostic::error(Rule::RetiredStillRead, message, help).at(location);
            judgement.findings.push(Finding { affects: vec![touch.into()], ..diagnostic.into() });
        }
    }

    fn locate(&self, subject: Subject, path: &Path) -> Location {
        match subject {
            Subject::Declared(event) => in_workspace(self.workspace, &event.locate(path)),
            Subject::Unselected(contract) | Subject::Dropped(contract) => {
                Location::top(self.schemas.join(contract.file()))
            }
        }
    }
}

impl Revisions<'_> {
    fn payload(&self, judgement: &mut Judgement) -> Result<()> {
        if self.old.schema == self.new.schema {
            return Ok(());
        }
        let options = Options { mode: self.checker.mode, examples: true };
        let comparison = revision::compare(self.old, self.new, &options)?;
        judgement.verdict = comparison.verdict;
        let ignored = Finding::of_ignored_keywords(&comparison, &self.locate(&Path::default()));
        let unlisted = Finding::of_unlisted_breaks(&comparison, self.locate(&Path::default()));
        let unlisted = unlisted.map(|finding| self.for_this_revision(finding));
        for found in comparison.findings {
            let change = exact_change(&found, self.old, self.new);
            let location = self.locate(&found.path);
            let finding = Finding::of_change(found, Some(self.old.version), location);
            judgement.findings.push(self.complete(finding, &change));
        }
        judgement.findings.extend(unlisted.into_iter().chain(ignored));
        Ok(())
    }

    /// Waiving the listed breaks must not let the others through. So this finding touches every
    /// reader, and any edit of the contract needs a new waiver.
    fn for_this_revision(&self, finding: Finding) -> Finding {
        let finding = finding.with_help(Rule::ValuesChanged.safe_way(Some(self.old.version)));
        self.complete(finding, &(self.old.render(None) + &self.new.render(None)))
    }

    fn routing(&self, judgement: &mut Judgement) {
        for broken in routing::broken(&self.old.meta, &self.new.meta) {
            self.about_event(judgement, broken.rule, &broken.message, &broken.change);
        }
        if let (None, Some(sequence)) = (&self.old.meta.sequence, &self.new.meta.sequence) {
            let message = format!("{sequence} is now the sequence");
            self.about_event(judgement, Rule::SequenceAdded, &message, "");
            judgement.verdict = judgement.verdict.max(Verdict::Additive);
        }
    }

    fn lifecycle(&self, judgement: &mut Judgement) {
        let (old, new) = (&self.old.meta, &self.new.meta);
        let is_retiring = new.retired && !old.retired;
        let (rule, message) = match (&old.deprecated, &new.deprecated) {
            (None, _) if is_retiring => (
                Rule::EventRemoved,
                "it is gone from the code, and was never released as deprecated",
            ),
            (Some(_), _) if is_retiring => {
                (Rule::EventRetired, "retired; its file stays, because old messages outlive code")
            }
            (None, Some(_)) => {
                (Rule::EventDeprecated, "deprecated; it can be removed once this is released")
            }
            _ => return,
        };
        self.about_event(judgement, rule, message, "");
    }

    fn about_event(&self, judgement: &mut Judgement, rule: Rule, message: &str, change: &str) {
        let diagnostic = Diagnostic::new(rule, message).at(self.locate(&Path::default()));
        let mut finding = Finding::from(diagnostic).with_safe_way(Some(self.old.version));
        if finding.is_error() {
            finding.breaks = Breaks { old_consumers: true, replay: false };
            judgement.verdict = Verdict::Breaking;
        }
        judgement.findings.push(self.complete(finding, change));
    }

    /// Adds what only this contract can tell: its readers and the fingerprint.
    fn complete(&self, mut finding: Finding, change: &str) -> Finding {
        let touched = self.checker.consumers.touched(self.old, self.new, &finding.path);
        finding.affects = touched.into_iter().map(Affected::from).collect();
        finding.fingerprint = finding
            .is_error()
            .then(|| fingerprint(&self.old.id(), finding.rule, &finding.path, change));
        finding
    }

    fn locate(&self, path: &Path) -> Location {
        self.checker.locate(self.subject, path)
    }
}

pub fn in_workspace(workspace: &std::path::Path, location: &Location) -> Location {
    Location { file: workspace.join(&location.file), line: location.line }
}

fn status(released: Option<&Contract>, subject: Subject) -> Status {
    match subject {
        Subject::Unselected(_) => Status::Unchecked,
        Subject::Dropped(Contract { meta, .. }) if meta.retired || meta.deprecated.is_some() => {
            Status::Retired
        }
        Subject::Dropped(_) => Status::Removed,
        Subject::Declared(_) if released.is_none() => Status::New,
        Subject::Declared(event) if event.contract.meta.deprecated.is_some() => Status::Deprecated,
        Subject::Declared(_) => Status::Released,
    }
}
