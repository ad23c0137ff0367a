//! The code's side of a review.

use std::collections::BTreeMap;
use std::path::PathBuf;

use outbox_diagnostics::{Diagnostic, Level, Rule};
use outbox_discover::{Discovery, Event};
use outbox_store::contract::{Contract, Id};
use outbox_store::files;

use crate::judge::in_workspace;
use crate::report::Finding;
use crate::revision::Distance;

/// The events that discovery found.
pub struct DeclaredEvents<'a> {
    pub discovery: &'a Discovery,
    pub root: PathBuf,
    pub events: BTreeMap<Id, &'a Event>,
    /// Where each event's wire differs from its schema.
    pub faults: BTreeMap<Id, Vec<&'a Diagnostic>>,
    /// Whether an event that was not found counts as gone, whatever discovery suspects.
    is_everything: bool,
}

impl<'a> DeclaredEvents<'a> {
    pub fn new(discovery: &'a Discovery, is_whole_workspace: bool) -> Self {
        let events = discovery.events.iter().map(|event| (event.contract.id(), event)).collect();
        // A doubt that only warns, such as an unused macro, must not excuse a vanished event.
        let is_everything = is_whole_workspace
            && discovery.problems.iter().all(|problem| !keeps_from_publishing(problem));
        let root = files::resolved(&discovery.workspace_root);
        let mut faults: BTreeMap<Id, Vec<_>> = BTreeMap::new();
        for problem in discovery.problems.iter().filter(|it| it.rule.level() == Level::Inaccurate) {
            if let Some((name, version)) = problem.event.clone() {
                faults.entry(Id { name, version }).or_default().push(problem);
            }
        }
        Self { discovery, root, events, faults, is_everything }
    }

    pub fn finding(&self, problem: &Diagnostic) -> Finding {
        let mut finding = Finding::from(problem.clone());
        finding.location = Some(in_workspace(&self.root, finding.location()));
        finding
    }

    /// Help for a mismatch that a member without events may cause by turning a feature on.
    pub fn borrowed_features(&self, fault: &Diagnostic) -> Option<String> {
        let features = self.discovery.build.borrowed_features().join("`, `");
        (fault.rule == Rule::SchemaMismatch && !features.is_empty()).then(|| {
            format!(
                "a likely cause is the Cargo feature `{features}`, which another member turns on"
            )
        })
    }

    pub fn has_dropped(&self, id: &Id) -> bool {
        !self.events.contains_key(id)
            && (self.is_everything || !self.discovery.may_be_elsewhere(&id.name, id.version))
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

fn keeps_from_publishing(problem: &Diagnostic) -> bool {
    problem.is_error() && problem.rule.level() != Level::Inaccurate
}
