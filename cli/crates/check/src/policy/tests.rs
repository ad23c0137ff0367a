use std::path::Path;

use outbox_compare::Mode;
use outbox_compare::Verdict::{Additive, Breaking, Same, Undecided};
use outbox_consumers::Touch;
use outbox_diagnostics::{Diagnostic, Location};
use outbox_store::settings::Waiver;

use super::*;
use crate::report::{Judgement, Status};

const FINGERPRINT: &str = "0123456789abcdef";
const WAIVER: &str = "fingerprint = '0123456789abcdef'\nreason = 'Agreed.'\n";
const MANIFEST: &str = "billing.toml";

fn found(rule: Rule, verdict: Verdict) -> Finding {
    Finding::from(Diagnostic::new(rule, "it changed").at(Location::top(MANIFEST)))
        .with_verdict(verdict)
}

fn waivable(rule: Rule, verdict: Verdict) -> Finding {
    Finding { fingerprint: Some(FINGERPRINT.to_owned()), ..found(rule, verdict) }
}

fn excused(rule: Rule, excuse: Excuse) -> Finding {
    Finding { excuse: Some(excuse), ..found(rule, Same) }
}

fn billing(has_approved: bool) -> [Consumer; 1] {
    let approval = format!("[[approval]]\nfingerprint = '{FINGERPRINT}'");
    let text = format!("owner = 'Finance'\n{}", if has_approved { &approval } else { "" });
    [Consumer::parse(&text, Path::new(MANIFEST)).unwrap()]
}

/// Such as "breaking: error type-changed", for a contract and a project with these findings.
fn outcome(policy: Policy, waiver: &str, contract: &[Finding], project: &[Finding]) -> String {
    let waivers = Vec::from_iter(toml::from_str::<Waiver>(waiver).ok());
    let mut report = Report::new(Path::new("."), String::new(), Mode::Full);
    report.findings = project.to_vec();
    report.contracts.push(Judgement {
        name: "OrderPlaced".to_owned(),
        version: Some(1),
        semver: None,
        file: "OrderPlaced.v1.json".into(),
        status: Status::Released,
        findings: contract.to_vec(),
    });
    let waivers = Waivers::new(&waivers, Path::new("outbox.toml"), waiver).unwrap();
    Policy { waivers, ..policy }.apply(&mut report);
    let all = report.contracts[0].findings.iter().chain(&report.findings);
    let all: Vec<_> = all.map(|it| format!("{} {}", it.severity, it.rule)).collect();
    format!("{}: {}", report.contracts[0].verdict(), all.join(", "))
}

#[test]
fn the_verdict_and_the_severities_follow_from_the_facts() {
    let stale = || found(Rule::StaleFile, Same);
    for (findings, expected) in [
        (vec![], "same: "),
        (vec![found(Rule::EventDeprecated, Same)], "same: note event-deprecated"),
        (vec![found(Rule::RangeChanged, Additive)], "additive: note range-changed"),
        (
            vec![found(Rule::PropertyAdded, Additive), stale()],
            "additive: note property-added, error stale-file",
        ),
        (vec![found(Rule::Undecided, Undecided), stale()], "undecided: error undecided"),
        (
            vec![found(Rule::Undecided, Undecided), found(Rule::TypeChanged, Breaking)],
            "breaking: error undecided, error type-changed",
        ),
        (
            vec![found(Rule::LostOnReading, Breaking), stale()],
            "breaking: error lost-on-reading, error stale-file",
        ),
        (vec![found(Rule::LostOnReading, Same)], "same: error lost-on-reading"),
        (vec![excused(Rule::LostOnReading, Excuse::ReleasedToo)], "same: warning lost-on-reading"),
        (
            vec![excused(Rule::RevisionTooLow, Excuse::MergedRevisions)],
            "same: warning revision-too-low",
        ),
        (
            vec![found(Rule::EventRetired, Same), found(Rule::RetiredStillRead, Breaking)],
            "breaking: error retired-still-read",
        ),
    ] {
        assert_eq!(outcome(Policy::default(), "", &findings, &[]), expected);
    }
}

#[test]
fn a_waiver_lowers_its_break_and_leaves_the_verdict() {
    let retyped = [waivable(Rule::TypeChanged, Breaking), found(Rule::StaleFile, Same)];
    let removed = [waivable(Rule::EventRemoved, Breaking), found(Rule::RetiredStillRead, Breaking)];
    let expired = format!("{WAIVER}expires = 2001-02-03");
    for (waiver, findings, expected) in [
        (WAIVER, &retyped[..], "breaking: warning type-changed, error stale-file"),
        (&expired, &retyped, "breaking: error type-changed, error waiver-expired"),
        ("", &removed, "breaking: error event-removed"),
        (WAIVER, &removed, "breaking: warning event-removed, error retired-still-read"),
        (WAIVER, &[], "same: warning waiver-unused"),
    ] {
        let policy = Policy { is_complete: true, ..Policy::default() };
        assert_eq!(outcome(policy, waiver, findings, &[]), expected);
    }
    assert_eq!(outcome(Policy::default(), WAIVER, &[], &[]), "same: ");
}

#[test]
fn the_waivers_of_a_whole_alias_cover_a_finding() {
    let with = |alias: &[&str]| {
        let aliases = vec![alias.iter().map(|it| (*it).to_owned()).collect()];
        let fingerprint = Some("f".repeat(16));
        let renamed = Finding { fingerprint, aliases, ..found(Rule::PropertyRemoved, Breaking) };
        outcome(Policy { is_complete: true, ..Policy::default() }, WAIVER, &[renamed], &[])
    };
    assert_eq!(with(&[FINGERPRINT]), "breaking: warning property-removed");
    assert_eq!(with(&[FINGERPRINT, "another"]), "breaking: error property-removed");
}

#[test]
fn a_general_doubt_fails_unless_every_break_beside_it_is_waived() {
    let doubt = || Finding { is_general_doubt: true, ..found(Rule::Undecided, Undecided) };
    let waived = || waivable(Rule::TypeChanged, Breaking);
    for (findings, expected) in [
        (vec![doubt()], "error undecided"),
        (vec![waived(), doubt()], "warning undecided"),
        (vec![waived(), found(Rule::RangeChanged, Breaking), doubt()], "error undecided"),
        (vec![waived(), found(Rule::Undecided, Undecided)], "error undecided"),
        (vec![waivable(Rule::TopicChanged, Breaking), doubt()], "error undecided"),
    ] {
        let outcome = outcome(Policy::default(), WAIVER, &findings, &[]);
        assert!(outcome.ends_with(expected), "{outcome}");
    }
}

#[test]
fn a_missing_approval_fails_and_outside_git_it_stops_the_file_too() {
    for (has_approved, is_baseline_on_disk, expected) in [
        (true, false, "error stale-file"),
        (false, false, "error stale-file, error approval-missing"),
        (false, true, "error approval-missing"),
    ] {
        let consumers = &billing(has_approved);
        let affects = vec![Touch { consumer: &consumers[0], fields: Vec::new() }.into()];
        let retyped = Finding { affects, ..waivable(Rule::TypeChanged, Breaking) };
        let policy = Policy { consumers, is_baseline_on_disk, ..Policy::default() };
        assert_eq!(
            outcome(policy, WAIVER, &[retyped, found(Rule::StaleFile, Same)], &[]),
            format!("breaking: warning type-changed, {expected}")
        );
    }
}

#[test]
fn a_manifest_may_list_a_removed_field_until_its_waiver_is_gone() {
    let (consumers, unknown) = (&billing(true), [found(Rule::ConsumerUnknownField, Same)]);
    let with = |waiver| outcome(Policy { consumers, ..Policy::default() }, waiver, &[], &unknown);
    assert_eq!(with(WAIVER), "same: warning consumer-unknown-field");
    assert_eq!(with(""), "same: error consumer-unknown-field");
}

#[test]
fn a_flag_raises_its_own_rule_alone() {
    let policy = Policy { denied: Some(Rule::ConsumerReadsDeprecated), ..Policy::default() };
    let warnings = [Rule::ConsumerReadsDeprecated, Rule::NotOpen].map(|rule| found(rule, Same));
    assert_eq!(
        outcome(policy, "", &[], &warnings),
        "same: error consumer-reads-deprecated, warning not-open"
    );
}
