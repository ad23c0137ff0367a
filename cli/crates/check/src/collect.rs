//! Collects the findings on every contract that the code, the baseline or the disk knows of, and
//! plans its file.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use outbox_diagnostics::{Level, Rule};
use outbox_discover::Event;
use outbox_store::contract::{Contract, Id};

use crate::advice;
use crate::baseline::Baseline;
use crate::declared::DeclaredEvents;
use crate::judge::{ContractChecker, Presence};
use crate::plan::{self, Edit, SchemaFolder};
use crate::policy::Excuse;
use crate::report::{Finding, Judgement};

pub struct Collector<'a> {
    pub checker: ContractChecker<'a>,
    pub code: &'a DeclaredEvents<'a>,
    pub baseline: &'a Baseline,
    pub disk: &'a SchemaFolder<'a>,
    pub default_branch: Option<&'a str>,
}

#[derive(Default)]
pub struct Collected {
    pub contracts: Vec<Judgement>,
    /// Findings about no contract in particular.
    pub findings: Vec<Finding>,
    pub edits: Vec<Edit>,
    /// For each of `contracts`, whether one of `edits` is for it.
    pub is_edited: Vec<bool>,
    /// What the schemas folder holds once the edits are made.
    published: Vec<Contract>,
}

impl<'a> Collector<'a> {
    pub fn collect(&self) -> Result<Collected> {
        let mut all = Collected { edits: self.disk.abandoned()?, ..Collected::default() };
        let released = &self.baseline.contracts;
        let ids = self.code.events.keys().chain(released.keys()).chain(self.disk.ids());
        for id in ids.collect::<BTreeSet<_>>() {
            self.contract(id, &mut all).with_context(|| format!("cannot check {id}"))?;
        }
        plan::refuse_case_collisions(&all.published)?;
        all.edits.sort_by_key(|edit| matches!(edit, Edit::Write(..)));
        self.discovery_problems(&mut all);
        if !self.checker.consumers.all().is_empty() {
            let released: Vec<Contract> = released.values().cloned().collect();
            let problems = self.checker.consumers.problems(&all.published, &released);
            all.findings.extend(problems.into_iter().map(Finding::from));
        }
        Ok(all)
    }

    fn contract(&self, id: &Id, all: &mut Collected) -> Result<()> {
        let (released, on_disk) = (self.baseline.contracts.get(id), self.disk.contract(id));
        let Some(presence) = self.presence(id, released, on_disk) else {
            for mut finding in self.disk.plan_removals(id, None, &mut all.edits) {
                finding.message = format!("{id}: {}", finding.message);
                all.findings.push(finding);
            }
            return Ok(());
        };
        let mut faults = self.code.faults(id, released.is_some(), self.checker.released_code);
        let (mut judgement, mut wanted) =
            self.checker.contract(released, on_disk, presence, &mut faults)?;
        self.advise(released, &mut judgement);

        let planned = all.edits.len();
        if let Some(mut stale) =
            self.disk.plan_file(&mut wanted, released.is_some(), &mut all.edits)?
        {
            if stale.rule == Rule::RevisionTooLow && self.has_merged_revisions(released, on_disk) {
                stale.excuse = Some(Excuse::MergedRevisions);
            }
            judgement.findings.push(stale);
        }
        judgement.findings.extend(self.disk.plan_removals(
            id,
            Some(&wanted.file()),
            &mut all.edits,
        ));
        judgement.findings.append(&mut faults);
        judgement.findings.extend(self.code.untried(id, self.checker.released_code));
        judgement.semver = Some(wanted.meta.semver.clone());
        all.is_edited.push(all.edits.len() > planned);
        all.contracts.push(judgement);
        all.published.push(wanted);
        Ok(())
    }

    /// `None` if the contract is neither declared nor released, and so should have no file.
    fn presence(
        &self,
        id: &Id,
        released: Option<&'a Contract>,
        on_disk: Option<&'a Contract>,
    ) -> Option<Presence<'a>> {
        match (self.code.events.get(id), released) {
            (Some(event), _) => Some(Presence::Declared(event)),
            (None, Some(released)) if released.meta.retired => Some(Presence::Dropped(released)),
            _ if !self.code.has_dropped(id) => on_disk.or(released).map(Presence::Unselected),
            (None, Some(released)) => Some(Presence::Dropped(released)),
            // A retired file outlives its code, even in a history that starts afresh.
            (None, None) => on_disk.filter(|contract| contract.meta.retired).map(Presence::Dropped),
        }
    }

    fn advise(&self, released: Option<&Contract>, judgement: &mut Judgement) {
        let removal = judgement.findings.iter_mut().find(|it| it.rule == Rule::EventRemoved);
        let Some((removal, gone)) = removal.zip(released) else { return };
        let unreleased =
            self.code.events.iter().filter(|it| !self.baseline.contracts.contains_key(it.0));
        let unreleased: Vec<&Event> = unreleased.map(|(_, event)| *event).collect();
        removal.help.splice(0..0, advice::for_removed_event(gone, &unreleased));
    }

    fn has_merged_revisions(&self, old: Option<&Contract>, new: Option<&Contract>) -> bool {
        let Some((old, new)) = old.zip(new) else { return false };
        let (old, new) = (&old.meta.semver, &new.meta.semver);
        new.major == old.major
            && new >= old
            && self.baseline.is_on_default_branch(self.default_branch)
    }

    /// Files each problem under its contract. The faults of an event are there already.
    fn discovery_problems(&self, all: &mut Collected) {
        for finding in self.code.problems() {
            let is_about = |it: &&mut Judgement| {
                finding
                    .event
                    .as_ref()
                    .is_some_and(|(name, version)| it.name == *name && it.version == Some(*version))
            };
            let is_told = |it: &Finding| {
                (it.rule, finding.rule) == (Rule::NotTried, Rule::UnverifiedSchema)
                    && it.path == finding.path
            };
            match all.contracts.iter_mut().find(is_about) {
                Some(_) if finding.rule.level() == Level::Inaccurate => {}
                Some(judgement) if judgement.findings.iter().any(is_told) => {}
                Some(judgement) => judgement.findings.push(finding),
                None => all.findings.push(finding),
            }
        }
    }
}
