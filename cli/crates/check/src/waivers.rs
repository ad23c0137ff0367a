//! Waivers, and the approvals that a waived break needs from its consumers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, bail};
use chrono::{NaiveDate, Utc};
use outbox_consumers::Consumer;
use outbox_diagnostics::{Diagnostic, Location, Rule};
use outbox_store::settings::Waiver;
use outbox_store::toml_file;

use crate::report::{Finding, Waived};

#[derive(Default)]
pub struct Waivers<'a> {
    by_fingerprint: BTreeMap<&'a str, (&'a Waiver, Location)>,
    matched: BTreeSet<&'a str>,
    today: NaiveDate,
}

impl<'a> Waivers<'a> {
    /// `file` is the settings file that the waivers were read from.
    pub fn read(waivers: &'a [Waiver], file: &Path) -> Result<Self> {
        let text = if waivers.is_empty() { String::new() } else { toml_file::text(file)? };
        Self::new(waivers, file, &text)
    }

    pub fn new(waivers: &'a [Waiver], file: &Path, text: &str) -> Result<Self> {
        let mut by_fingerprint = BTreeMap::new();
        for waiver in waivers {
            let fingerprint = waiver.fingerprint.get_ref().as_str();
            let line = toml_file::line_at(text, waiver.fingerprint.span().start);
            let location = Location { file: file.to_owned(), line };
            if by_fingerprint.insert(fingerprint, (waiver, location)).is_some() {
                bail!("{}:{line}: {fingerprint} is waived twice; keep one", file.display());
            }
        }
        Ok(Self { by_fingerprint, matched: BTreeSet::new(), today: Utc::now().date_naive() })
    }

    /// Records the finding's waiver, if it has one. Returns an error for whatever that still lacks.
    pub fn cover(&mut self, finding: &mut Finding, consumers: &[Consumer]) -> Vec<Finding> {
        let Some(own) = finding.fingerprint.clone().map(|own| vec![own]) else { return Vec::new() };
        let groups: Vec<Vec<String>> = [own].into_iter().chain(finding.aliases.clone()).collect();
        // A stored waiver may name one part of the edit. It is not left over.
        let parts = finding.includes.iter().filter_map(|part| part.fingerprint.as_ref());
        for known in groups.iter().flatten().chain(parts) {
            self.matched.extend(self.by_fingerprint.get_key_value(&**known).map(|it| *it.0));
        }
        // A group of waivers ends when its first one does.
        let first_to_end = |group: &Vec<String>| {
            let waivers = group.iter().map(|it| self.by_fingerprint.get(&**it));
            waivers.collect::<Option<Vec<_>>>()?.into_iter().min_by_key(|(it, _)| last_day(it))
        };
        let covering = groups.iter().rev().filter_map(|group| Some((group, first_to_end(group)?)));
        let Some((group, (waiver, location))) = covering.max_by_key(|(_, (it, _))| last_day(it))
        else {
            return Vec::new();
        };
        if last_day(waiver) < self.today {
            let (fingerprint, day) = (waiver.fingerprint.get_ref(), last_day(waiver));
            let message = format!("the waiver of {fingerprint} expired on {day}");
            let expired = Finding::of(Rule::WaiverExpired, message, location.clone());
            return vec![Finding { cause: Some(fingerprint.clone()), ..expired }];
        }
        if let [fingerprint] = &group[..] {
            finding.fingerprint = Some(fingerprint.clone());
        }
        finding.help.clear();
        finding.waiver = Some(Waived { reason: waiver.reason.clone(), expires: waiver.expires });
        approvals(finding, &groups.concat(), consumers)
    }

    /// Only a warning: once a waived break has merged it is the baseline, and its waiver must not
    /// fail everyone else's changes.
    pub fn unused(&self) -> impl Iterator<Item = Finding> {
        self.unmatched().map(|(fingerprint, location)| {
            let message = format!("the waiver of {fingerprint} matches no finding");
            Diagnostic::new(Rule::WaiverUnused, message)
                .at(location.clone())
                .help("if its change is released, delete it and its approvals")
                .help("if the change is different now, waive the new fingerprint")
                .into()
        })
    }

    pub fn has_unused_waiver_approved_by(&self, consumer: &Consumer) -> bool {
        self.unmatched().any(|(fingerprint, _)| consumer.approves(fingerprint))
    }

    fn unmatched(&self) -> impl Iterator<Item = (&str, &Location)> {
        let all = self.by_fingerprint.iter().map(|(fingerprint, (_, at))| (*fingerprint, at));
        all.filter(|(fingerprint, _)| !self.matched.contains(fingerprint))
    }
}

fn last_day(waiver: &Waiver) -> NaiveDate {
    waiver.expires.unwrap_or(NaiveDate::MAX)
}

/// Records who has approved the waived finding, by any of its `names`. Returns an error for each who
/// has not.
fn approvals(finding: &mut Finding, names: &[String], consumers: &[Consumer]) -> Vec<Finding> {
    let fingerprint = finding.fingerprint.as_deref().unwrap_or_default();
    let mut missing = Vec::new();
    for affected in &mut finding.affects {
        let manifest = consumers.iter().find(|it| it.name == affected.consumer);
        let Some(consumer) = manifest else { continue };
        affected.approved = names.iter().any(|name| consumer.approves(name));
        if !affected.approved {
            let message = format!(
                "{} has not approved this change: {}",
                consumer.name, finding.diagnostic.message
            );
            let help = format!(
                "ask {} to add `[[approval]]` with `fingerprint = \"{fingerprint}\"` to this manifest",
                consumer.owner
            );
            let diagnostic = Diagnostic::error(Rule::ApprovalMissing, message, help)
                .at_path(finding.diagnostic.path.clone())
                .at(Location::top(&consumer.file));
            let cause = Some(format!("{} {fingerprint}", consumer.name));
            missing.push(Finding { affects: vec![affected.clone()], cause, ..diagnostic.into() });
        }
    }
    missing
}
