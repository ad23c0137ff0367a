//! The verdict on one contract, and the revision of it that should be published.

use anyhow::Result;
use outbox_compare::{Breaks, Mode, Options, Path, Side, Verdict};
use outbox_consumers::{Consumers, Touch};
use outbox_diagnostics::{Diagnostic, Level, Location, Rule};
use outbox_discover::Event;
use outbox_probe::Break;
use outbox_store::contract::Contract;
use outbox_store::routing;

use super::fingerprint::{change_in_code, change_in_words, exact_change, fingerprint};
use super::released_code::ReleasedCode;
use super::revision::{self, Distance};
use super::{examples, merge, proofs, removed, shared_types};
use crate::report::{Affected, Finding, Judgement, Status};

pub struct ContractChecker<'a> {
    pub mode: Mode,
    pub consumers: &'a Consumers,
    pub released_code: &'a ReleasedCode,
    pub schemas: &'a std::path::Path,
    pub workspace: &'a std::path::Path,
}

/// Whether the code still declares a contract.
#[derive(Clone, Copy)]
pub enum Presence<'a> {
    Declared(&'a Event),
    /// Its package was not built, so its file stands in for it.
    Unselected(&'a Contract),
    /// No event declares it any more.
    Dropped(&'a Contract),
}

/// A contract's released revision and the one that would follow it.
struct Revisions<'a> {
    checker: &'a ContractChecker<'a>,
    presence: Presence<'a>,
    old: &'a Contract,
    new: &'a Contract,
}

impl ContractChecker<'_> {
    /// `faults` are what is wrong with the event by itself. They get the proofs of the breaks that
    /// they cause.
    pub fn contract(
        &self,
        released: Option<&Contract>,
        on_disk: Option<&Contract>,
        presence: Presence,
        faults: &mut [Finding],
    ) -> Result<(Judgement, Contract)> {
        let mut wanted = match presence {
            Presence::Declared(event) => contract_of(event, released, on_disk),
            Presence::Unselected(contract) | Presence::Dropped(contract) => contract.clone(),
        };
        wanted.meta.retired |= matches!(presence, Presence::Dropped(_));
        let mut judgement = Judgement {
            name: wanted.name.clone(),
            version: Some(wanted.version),
            semver: None,
            file: self.schemas.join(wanted.file()),
            status: status(released, presence),
            findings: Vec::new(),
        };
        if let Some(old) = released {
            wanted.meta.semver = Distance::between(old, &wanted).revision_after(old);
            wanted.meta.removed = removed::remembered(old, &wanted);
            let change = Revisions { checker: self, presence, old, new: &wanted };
            change.payload(&mut judgement)?;
            change.reused_names(&mut judgement)?;
            change.routing(&mut judgement);
            change.lifecycle(&mut judgement);
            change.retirement(&mut judgement);
        } else {
            let message =
                format!("new on {}, and free to change until released", wanted.meta.topic);
            let location = self.locate(presence, &Path::default());
            let added = Finding::of(Rule::EventAdded, message, location);
            judgement.findings.push(added.with_verdict(Verdict::Additive));
            judgement.findings.extend(self.not_yet_read(&wanted, presence));
        }
        if let Presence::Declared(event) = presence {
            let mut breaks = self.released_code.breaks(&wanted.id()).to_vec();
            breaks.extend(outbox_discover::refused_payloads(event)?);
            let old = released.unwrap_or(&wanted);
            Revisions { checker: self, presence, old, new: &wanted }.breaks_in_code(
                breaks,
                &mut judgement,
                faults,
            );
            examples::make_real(&mut judgement.findings, old, &wanted, |side, payloads| {
                self.released_code.as_written(event, side, payloads)
            });
            for finding in judgement.findings.iter_mut().chain(faults) {
                self.released_code.suggest_features(finding);
            }
        }
        if let Some(old) = released {
            merge::renames(&mut judgement.findings, old, &wanted);
            for finding in &mut judgement.findings {
                shared_types::set_cause(finding, &old.schema, &wanted.schema);
            }
        }
        Ok((judgement, wanted))
    }

    /// Names the consumers that would park a new version if it were sent alone.
    fn not_yet_read(&self, new: &Contract, presence: Presence) -> Option<Finding> {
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
        let location = self.locate(presence, &Path::default());
        let finding = Finding::of(Rule::ConsumerWouldPark, message, location);
        let touch = |consumer| Touch { consumer, fields: Vec::new() }.into();
        Some(Finding { affects: consumers.into_iter().map(touch).collect(), ..finding })
    }

    fn locate(&self, presence: Presence, path: &Path) -> Location {
        match presence {
            Presence::Declared(event) => in_workspace(self.workspace, &event.locate(path)),
            Presence::Unselected(contract) | Presence::Dropped(contract) => {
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
        // Under another envelope every field moves. That is one edit, and `routing` reports it.
        if revision::differ_only_in_envelope(self.old, self.new) {
            return Ok(());
        }
        let options = Options { mode: self.checker.mode, examples: true };
        let comparison = revision::compare(self.old, self.new, &options)?;
        let ignored = Finding::of_ignored_keywords(&comparison, &self.locate(&Path::default()));
        let unlisted = Finding::of_unlisted_breaks(&comparison, self.locate(&Path::default()));
        let unlisted = unlisted.map(|finding| self.for_this_revision(finding));
        for found in comparison.findings {
            let change = |variants| exact_change(&found, variants, self.old, self.new);
            let location = self.locate(&found.path);
            let finding = Finding::of_change(found.clone(), Some(self.old.version), location);
            let finding = self.with_readers_and_fingerprint(finding, &change(&found.variants));
            judgement.findings.push(self.with_type_fingerprint(finding, |has_variants| {
                change(if has_variants { &found.variants } else { &[] })
            }));
        }
        merge::option_changes(&mut judgement.findings, self.old, self.new);
        judgement.findings.extend(unlisted.into_iter().chain(ignored));
        Ok(())
    }

    fn reused_names(&self, judgement: &mut Judgement) -> Result<()> {
        for removed::Reuse { path, difference, change } in removed::reused(self.old, self.new)? {
            let message =
                format!("{path} is in old messages from before it was removed: {difference}");
            let breaks = Breaks { old_consumers: false, replay: true };
            let diagnostic = Diagnostic::new(Rule::RemovedNameReused, message).at_path(path);
            let is_forbidden = self.checker.mode.forbids(breaks);
            let finding = Finding { breaks, ..diagnostic.into() };
            judgement.findings.push(self.break_in_mode(finding, is_forbidden, &change));
        }
        Ok(())
    }

    /// Adds what the real code showed, where no finding tells of it yet.
    fn breaks_in_code(
        &self,
        mut breaks: Vec<Break>,
        judgement: &mut Judgement,
        faults: &mut [Finding],
    ) {
        // A captured payload must be readable in any mode.
        let is_forbidden = |found: &Break| {
            self.checker.mode.forbids(found.breaks) || found.rule == Rule::CapturedPayloadRefused
        };
        breaks.sort_by_key(|found| !is_forbidden(found));
        for found in breaks {
            let is_forbidden = is_forbidden(&found);
            let known = judgement.findings.iter_mut().chain(faults.iter_mut());
            let reader = if found.proof.written_by == Side::Old { self.new } else { self.old };
            if let Some(cause) = proofs::attach(&found, &reader.schema, is_forbidden, known) {
                if is_forbidden {
                    cause.affects = self.affected(&cause.path);
                    cause.verdict = Verdict::Breaking;
                }
                continue;
            }
            let (change, in_words) = (change_in_code(&found, self.new), change_in_words(&found));
            let Break { rule, path, message, breaks, proof, .. } = found;
            let diagnostic = Diagnostic::new(rule, message).at_path(path);
            let finding = Finding { breaks, proof: Some(proof), ..diagnostic.into() };
            let mut finding = self.break_in_mode(finding, is_forbidden, &change);
            if is_forbidden {
                let stored = fingerprint(&self.old.id(), rule, &finding.path, &in_words);
                finding.aliases.push(vec![stored]);
            }
            judgement.findings.push(self.with_type_fingerprint(finding, |_| change));
        }
    }

    /// A break that the mode allows makes the change additive.
    fn break_in_mode(&self, mut finding: Finding, is_forbidden: bool, change: &str) -> Finding {
        finding.verdict = if is_forbidden { Verdict::Breaking } else { Verdict::Additive };
        finding.location = Some(self.locate(&finding.path));
        self.with_readers_and_fingerprint(finding.with_safe_way(Some(self.old.version)), change)
    }

    /// For the finding that stands for unlisted breaks. It touches every reader, and any edit of
    /// the contract changes its fingerprint.
    fn for_this_revision(&self, finding: Finding) -> Finding {
        let finding = finding.with_help(Rule::ValuesChanged.safe_way(Some(self.old.version)));
        self.with_readers_and_fingerprint(
            finding,
            &(self.old.render(None) + &self.new.render(None)),
        )
    }

    fn routing(&self, judgement: &mut Judgement) {
        for broken in routing::broken(&self.old.meta, &self.new.meta) {
            let finding = self.about_event(broken.rule, &broken.message, &broken.change);
            judgement.findings.push(finding);
        }
        if let (None, Some(sequence)) = (&self.old.meta.sequence, &self.new.meta.sequence) {
            let message = format!("{sequence} is now the sequence");
            let finding = self.about_event(Rule::SequenceAdded, &message, "");
            judgement.findings.push(finding.with_verdict(Verdict::Additive));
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
            (None, Some(_)) => (
                Rule::EventDeprecated,
                "deprecated; it can be removed once this is released, no consumer reads it, and \
                 `doctor` finds none scheduled",
            ),
            _ => return,
        };
        judgement.findings.push(self.about_event(rule, message, ""));
    }

    /// No waiver covers this: the way out is for the consumer to stop reading.
    fn retirement(&self, judgement: &mut Judgement) {
        if self.old.meta.retired || !self.new.meta.retired {
            return;
        }
        for touch in self.checker.consumers.touched(self.old, self.new, &Path::default()) {
            let consumer = touch.consumer;
            let message = format!("it cannot be retired while {} reads it", consumer.name);
            let help = format!(
                "keep the event until {} has moved on and taken it out of this manifest",
                consumer.owner
            );
            let diagnostic = Diagnostic::error(Rule::RetiredStillRead, message, help);
            let finding = Finding::from(diagnostic.at(Location::top(&consumer.file)));
            let finding = finding.with_verdict(Verdict::Breaking);
            judgement.findings.push(Finding { affects: vec![touch.into()], ..finding });
        }
    }

    fn about_event(&self, rule: Rule, message: &str, change: &str) -> Finding {
        let diagnostic = Diagnostic::new(rule, message).at(self.locate(&Path::default()));
        let mut finding = Finding::from(diagnostic).with_safe_way(Some(self.old.version));
        if rule.level() == Level::Breaking {
            finding.breaks = Breaks { old_consumers: true, replay: false };
            finding.verdict = Verdict::Breaking;
        }
        self.with_readers_and_fingerprint(finding, change)
    }

    /// `change` is told whether the variants on the way are the type's own.
    fn with_type_fingerprint(
        &self,
        mut finding: Finding,
        change: impl FnOnce(bool) -> String,
    ) -> Finding {
        let event = if let Presence::Declared(event) = self.presence { Some(event) } else { None };
        shared_types::set_type_fingerprint(&mut finding, event, [self.old, self.new], change);
        finding
    }

    fn with_readers_and_fingerprint(&self, mut finding: Finding, change: &str) -> Finding {
        finding.affects = self.affected(&finding.path);
        finding.fingerprint = finding
            .is_break()
            .then(|| fingerprint(&self.old.id(), finding.rule, &finding.path, change));
        finding
    }

    fn affected(&self, path: &Path) -> Vec<Affected> {
        let touched = self.checker.consumers.touched(self.old, self.new, path);
        touched.into_iter().map(Affected::from).collect()
    }

    fn locate(&self, path: &Path) -> Location {
        self.checker.locate(self.presence, path)
    }
}

/// A reader that only became more lenient keeps its released contract. But a file that already has
/// the lenient schema, under a waiver, must not become stale.
fn contract_of(event: &Event, released: Option<&Contract>, on_disk: Option<&Contract>) -> Contract {
    let Some(released) = released else { return event.contract.clone() };
    let kept = event.contract_after(released);
    let file_is_lenient = |file: &Contract| {
        file.schema != released.schema
            && revision::changes(file, &event.contract).is_ok_and(|it| it.verdict == Verdict::Same)
    };
    let is_lenient = kept.schema != event.contract.schema;
    if is_lenient && on_disk.is_some_and(file_is_lenient) { event.contract.clone() } else { kept }
}

pub fn in_workspace(workspace: &std::path::Path, location: &Location) -> Location {
    Location { file: workspace.join(&location.file), line: location.line }
}

fn status(released: Option<&Contract>, presence: Presence) -> Status {
    match presence {
        Presence::Unselected(_) => Status::Unchecked,
        Presence::Dropped(Contract { meta, .. }) if meta.retired || meta.deprecated.is_some() => {
            Status::Retired
        }
        Presence::Dropped(_) => Status::Removed,
        Presence::Declared(_) if released.is_none() => Status::New,
        Presence::Declared(event) if event.contract.meta.deprecated.is_some() => Status::Deprecated,
        Presence::Declared(_) => Status::Released,
    }
}
