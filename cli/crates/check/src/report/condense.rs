//! Tells each edit once, however many events it changes. JSON and JUnit list it under each.

use std::collections::HashMap;

use outbox_diagnostics::{Rule, Severity, abridged, printable};

use super::{Finding, Report};

/// How many further places are listed.
const MAX_ERROR_PLACES: usize = 20;
const MAX_OTHER_PLACES: usize = 2;
const MAX_STALE_NAMES: usize = 3;

/// One finding for each cause, with its headline, the most severe first.
pub fn by_cause(report: &Report) -> Vec<(String, Finding)> {
    let mut told: Vec<(String, Finding)> = Vec::new();
    let mut positions = HashMap::new();
    for (headline, finding) in report.headlined() {
        let cause = finding.cause.as_ref().map(|cause| (finding.rule, finding.severity, cause));
        let first = cause.map(|cause| *positions.entry(cause).or_insert(told.len()));
        match first.and_then(|position| told.get_mut(position)) {
            Some((_, first)) => {
                let event = headline.strip_suffix(&printable(&finding.message)).unwrap_or_default();
                let place = format!("{event}{}", finding.path);
                first.also.push(place.trim_end_matches(": ").to_owned());
                first.affect(&finding.affects);
            }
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
    told
}

/// The same, with one line for all stale files.
pub fn condensed(report: &Report) -> Vec<(String, Finding)> {
    let mut told = by_cause(report);
    let stale = stale_contracts(report);
    if let [(_, first), _, ..] = stale[..] {
        told.retain(|(_, told)| !stale.iter().any(|(_, it)| it.diagnostic == told.diagnostic));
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
    let names = abridged(stale.iter().map(|(title, _)| title.clone()), MAX_STALE_NAMES).join(", ");
    let (count, way_out) = (stale.len(), Rule::StaleFile.safe_way(None));
    format!("{count} schema files are missing or out of date ({names}); {way_out}")
}
