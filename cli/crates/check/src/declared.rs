//! The code's side of a review.

use std::collections::BTreeMap;
use std::path::PathBuf;

use outbox_compare::Verdict;
use outbox_diagnostics::{Diagnostic, Level, Rule};
use outbox_discover::{Discovery, Event};
use outbox_store::contract::{Contract, Id};
use outbox_store::files;

use crate::fingerprint::fingerprint;
use crate::judge::in_workspace;
use crate::policy::Excuse;
use crate::released_code::ReleasedCode;
use crate::report::Finding;
use crate::revision::Distance;
use crate::shared_types;

/// The events that discovery found.
pub struct DeclaredEvents<'a> {
    discovery: &'a Discovery,
    pub root: PathBuf,
    pub events: BTreeMap<Id, &'a Event>,
    /// Whether every package was built without errors, so that a missing event is surely gone.
    is_everything: bool,
}

impl<'a> DeclaredEvents<'a> {
    pub fn new(discovery: &'a Discovery, is_whole_workspace: bool) -> Self {
        let events = discovery.events.iter().map(|event| (event.contract.id(), event)).collect();
        // A doubt that only warns, such as an unused macro, must not excuse a vanished event.
        let is_everything = is_whole_workspace
            && discovery.problems.iter().all(|problem| !keeps_from_publishing(problem));
        let root = files::resolved(&discovery.workspace_root);
        Self { discovery, root, events, is_everything }
    }

    /// All that discovery found wrong.
    pub fn problems(&self) -> impl Iterator<Item = Finding> {
        self.discovery.problems.iter().map(|problem| self.finding(problem))
    }

    /// Where the event's wire differs from its schema.
    pub fn faults(&self, id: &Id, is_released: bool, released_code: &ReleasedCode) -> Vec<Finding> {
        let is_fault = |problem: &&Diagnostic| {
            problem.rule.level() == Level::Inaccurate && event_of(problem).as_ref() == Some(id)
        };
        let mut findings = Vec::new();
        for fault in self.discovery.problems.iter().filter(is_fault) {
            let mut finding = self.finding(fault);
            finding.fingerprint = Some(fingerprint(id, fault.rule, &fault.path, ""));
            if let Some(&event) = self.events.get(id) {
                let contract = &event.contract;
                shared_types::set_type_fingerprint(
                    &mut finding,
                    Some(event),
                    [contract; 2],
                    |_| String::new(),
                );
            }
            if is_released && released_code.has_fault(id, fault) {
                finding.excuse = Some(Excuse::ReleasedToo);
                finding.help.push("this only warns, because the released code has it too".into());
            } else if is_released && fault.rule == Rule::NoneReadAsSome {
                // No message shows it, so cross-reading cannot give the verdict.
                finding.verdict = Verdict::Breaking;
            }
            if !released_code.has_other_features() {
                finding.help.splice(0..0, self.borrowed_features(fault));
            }
            findings.push(finding);
        }
        findings
    }

    /// A waiver for one of these holds for the event's code as it is now, and for this change of
    /// its dependencies.
    pub fn untried(&self, id: &Id, released_code: &ReleasedCode) -> Vec<Finding> {
        let Some(event) = self.events.get(id) else { return Vec::new() };
        let Some(untried) = &event.untried else { return Vec::new() };
        let dependencies = released_code.changed_dependencies(event);
        let change = serde_json::json!([untried.code, dependencies]).to_string();
        let finding = |field: &Diagnostic| Finding {
            verdict: Verdict::Undecided,
            fingerprint: Some(fingerprint(id, field.rule, &field.path, &change)),
            ..self.finding(field)
        };
        released_code.untried(id).iter().map(finding).collect()
    }

    fn finding(&self, problem: &Diagnostic) -> Finding {
        let mut finding = Finding::from(problem.clone());
        finding.location = Some(in_workspace(&self.root, finding.location()));
        if let Some(event) = event_of(problem).and_then(|id| self.events.get(&id)) {
            shared_types::set_cause(&mut finding, &event.contract.schema, &event.contract.schema);
        }
        finding
    }

    /// Help for a mismatch that a member without events may cause by turning a feature on.
    fn borrowed_features(&self, fault: &Diagnostic) -> Option<String> {
        let features = self.discovery.build.borrowed_features().join("`, `");
        (fault.rule == Rule::SchemaMismatch && !features.is_empty()).then(|| {
            format!(
                "a likely cause is the Cargo feature `{features}`, which another member turns on"
            )
        })
    }

    pub fn has_dropped(&self, id: &Id) -> bool {
        !self.events.contains_key(id)
            && (self.is_everything || !self.discovery.may_be_elsewhere(id))
    }

    pub fn is_published_as(&self, contracts: &BTreeMap<Id, Contract>) -> bool {
        let is_published = |(id, event): (&Id, &&Event)| {
            contracts.get(id).is_some_and(|it| {
                Distance::between(it, &event.contract_after(it)) == Distance::None
            })
        };
        self.events.iter().all(is_published)
            && contracts.iter().all(|(id, it)| it.meta.retired || !self.has_dropped(id))
    }
}

fn event_of(problem: &Diagnostic) -> Option<Id> {
    problem.event.clone().map(|(name, version)| Id { name, version })
}

fn keeps_from_publishing(problem: &Diagnostic) -> bool {
    problem.is_error() && problem.rule.level() != Level::Inaccurate
}
