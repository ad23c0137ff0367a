//! The one place that decides how much a finding weighs. It reads no file, and runs no code.
//!
//! Everything before it only records facts: a finding's rule, its verdict, and any [`Excuse`].

#[cfg(test)]
mod tests;

use outbox_compare::Verdict;
use outbox_consumers::Consumer;
use outbox_diagnostics::{Area, Level, Rule, Severity};

use crate::report::{Finding, Report};
use crate::waivers::Waivers;

/// Why a finding only warns, though its rule fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Excuse {
    /// The released code has the same fault, so this change did not bring it.
    ReleasedToo,
    /// Two branches that each raised the revision once have merged, so it has risen only once.
    MergedRevisions,
    /// The file is right, except that it does not list a removed property. That list is optional.
    LacksRemovedList,
    /// The report is `generate`'s, and the fault does not keep it from writing the contract.
    CanBeWritten,
}

#[derive(Default)]
pub struct Policy<'a> {
    pub waivers: Waivers<'a>,
    pub consumers: &'a [Consumer],
    /// The rule that a flag turns from a warning into an error.
    pub denied: Option<Rule>,
    /// Whether every event was judged. If not, a waiver may be for one that was left out.
    pub is_complete: bool,
    /// Whether the files on disk are the baseline, so that writing one erases its break.
    pub is_baseline_on_disk: bool,
}

/// What the finding weighs by itself, before flags and waivers.
pub fn own_severity(finding: &Finding) -> Severity {
    match (finding.excuse, finding.verdict) {
        (Some(_), _) => Severity::Warning,
        (None, Verdict::Same) => finding.severity,
        (None, Verdict::Additive) => Severity::Note,
        (None, Verdict::Undecided | Verdict::Breaking) => Severity::Error,
    }
}

impl Policy<'_> {
    /// Sets each severity, adds what the waivers lack, and drops what another error makes moot.
    pub fn apply(&mut self, report: &mut Report) {
        for contract in &mut report.contracts {
            self.weigh(&mut contract.findings);
            self.drop_follow_ups(&mut contract.findings);
        }
        self.weigh(&mut report.findings);
        for finding in &mut report.findings {
            if self.is_approved_removal(finding) {
                finding.severity = Severity::Warning;
            }
        }
        if self.is_complete {
            report.findings.extend(self.waivers.unused());
        }
    }

    /// Whether `generate` must not write the contract that has this finding. In git, a file may be
    /// written first and approved in review.
    pub fn stops_writing(&self, finding: &Finding) -> bool {
        let is_break = finding.is_break() && finding.rule.level() != Level::Inaccurate;
        let lacks_approval = finding.rule == Rule::ApprovalMissing && self.is_baseline_on_disk;
        finding.is_error() && (is_break || lacks_approval)
    }

    fn weigh(&mut self, findings: &mut Vec<Finding>) {
        let mut lacking = Vec::new();
        for finding in findings.iter_mut() {
            lacking.extend(self.waivers.cover(finding, self.consumers));
        }
        // A doubt about the whole payload only warns once all its breaks are waived, because stored
        // waivers may name the breaks alone.
        let is_named =
            |it: &&Finding| it.verdict == Verdict::Breaking && it.rule.area() == Area::Payload;
        let mut breaks = findings.iter().filter(is_named).peekable();
        let is_accepted = breaks.peek().is_some() && breaks.all(|it| it.waiver.is_some());
        for finding in findings.iter_mut() {
            finding.severity = match own_severity(finding) {
                _ if finding.waiver.is_some() => Severity::Warning,
                _ if finding.is_general_doubt && is_accepted => Severity::Warning,
                _ if self.denied == Some(finding.rule) => Severity::Error,
                own => own,
            };
        }
        findings.append(&mut lacking);
    }

    fn drop_follow_ups(&self, findings: &mut Vec<Finding>) {
        let fails = |all: &[Finding], rule| all.iter().any(|it| it.rule == rule && it.is_error());
        if fails(findings, Rule::EventRemoved) {
            findings.retain(|it| it.rule != Rule::RetiredStillRead);
        }
        if fails(findings, Rule::RetiredStillRead) {
            findings.retain(|it| it.rule != Rule::EventRetired);
        }
        // Their help is to run `generate`, which would refuse.
        if findings.iter().any(|it| self.stops_writing(it)) {
            findings.retain(|it| ![Rule::StaleFile, Rule::RevisionTooLow].contains(&it.rule));
        }
    }

    /// After an approved removal has merged, the manifest may still list the field. That must not
    /// fail other people's changes; it fails once the waiver is cleared away.
    fn is_approved_removal(&self, finding: &Finding) -> bool {
        let is_settled = |consumer: &Consumer| {
            consumer.file == finding.location().file
                && self.waivers.has_unused_waiver_approved_by(consumer)
        };
        finding.rule == Rule::ConsumerUnknownField && self.consumers.iter().any(is_settled)
    }
}
