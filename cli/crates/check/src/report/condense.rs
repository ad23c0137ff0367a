//! Shortens a report for people: stale files are one line, and a change in a type that several
//! events share is told once. The formats for programs list every finding.

use std::collections::HashMap;

use outbox_diagnostics::{Rule, Severity, printable};

use super::{Finding, Report};

/// How many further places are listed for an error, since each has a fingerprint of its own.
const MAX_ERROR_PLACES: usize = 20;
const MAX_OTHER_PLACES: usize = 2;
const MAX_STALE_NAMES: usize = 3;

/// The findings with their headlines, the most severe first.
pub fn condensed(report: &Report) -> Vec<(String, Finding)> {
    let mut told: Vec<(String, Finding)> = Vec::new();
    let mut positions = HashMap::new();
    let stale = stale_contracts(report);
    for (headline, finding) in report.headlined() {
        if stale.len() > 1 && stale.iter().any(|(_, it)| std::ptr::eq(*it, finding)) {
            continue;
        }
        let first = cause(finding).map(|cause| *positions.entry(cause).or_insert(told.len()));
        match first.and_then(|position| told.get_mut(position)) {
            Some((_, first)) => first.also.push(other_place(&headline, finding)),
            None => told.push((headline, finding.clone())),
        }
    }
    for (_, finding) in &mut told {
        let limit = if finding.is_error() { MAX_ERROR_PLACES } else { MAX_OTHER_PLACES };
        if finding.also.len() > limit + 1 {
            let rest = finding.also.split_off(limit).len();
            finding.also.push(format!("{rest} more places, which `--format json` lists"));
        }
    }
    if let [(_, first), _, ..] = stale[..] {
        let position = told.iter().take_while(|(_, it)| it.is_error()).count();
        let mut finding = first.clone();
        (finding.location, finding.help) = (None, Vec::new());
        told.insert(position, (stale_headline(&stale), finding));
    }
    told
}

/// The title and the finding of each contract whose file is behind the code.
fn stale_contracts(report: &Report) -> Vec<(String, &Finding)> {
    let is_stale = |it: &&Finding| it.rule == Rule::StaleFile && it.severity == Severity::Error;
    let mut stale = Vec::new();
    for contract in &report.contracts {
        stale.extend(contract.findings.iter().filter(is_stale).map(|it| (contract.title(), it)));
    }
    stale
}

fn stale_headline(stale: &[(String, &Finding)]) -> String {
    let mut names: Vec<_> = stale.iter().take(MAX_STALE_NAMES).map(|it| it.0.clone()).collect();
    if stale.len() > MAX_STALE_NAMES {
        names.push(format!("and {} more", stale.len() - MAX_STALE_NAMES));
    }
    let (count, names, way_out) = (stale.len(), names.join(", "), Rule::StaleFile.safe_way(None));
    format!("{count} schema files are missing or out of date ({names}); {way_out}")
}

/// Equal for the findings that one edit of one type causes.
fn cause(finding: &Finding) -> Option<(Rule, Severity, String, String)> {
    // A flattened type has no definition, but its fields have a line.
    let is_field =
        finding.location().file.extension().is_some_and(|it| it == "rs") && !finding.path.is_root();
    let line = || is_field.then(|| format!("{} {}", finding.location(), finding.path));
    let place = finding.in_type.clone().or_else(line)?;
    let predicate = finding.message.replacen(&finding.path.to_string(), "", 1);
    Some((finding.rule, finding.severity, place, predicate))
}

/// Such as "OrderPaid v1: /total/cents (fingerprint 1a2b…; affects billing …)".
fn other_place(headline: &str, finding: &Finding) -> String {
    let event = headline.strip_suffix(&printable(&finding.message)).unwrap_or_default();
    let fingerprint = finding.fingerprint.iter().filter(|_| finding.is_error());
    let mut notes: Vec<_> = fingerprint.map(|it| format!("fingerprint `{it}`")).collect();
    notes.extend(finding.affected().map(|affected| format!("affects {affected}")));
    let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join("; ")) };
    format!("{event}{}{notes}", finding.path)
}
