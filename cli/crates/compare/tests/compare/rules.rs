//! The rule table, its fixtures and its page of the manual.

use std::fs;
use std::path::Path;

use outbox_compare::{Rule, Verdict};
use serde_json::Value;

use crate::diff;

#[test]
fn each_rule_of_the_comparison_has_a_fixture_that_raises_it_alone() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/compare/fixtures");
    for &rule in Rule::ALL.iter().filter(|&&rule| rule <= Rule::Undecided) {
        let read = |name| -> Value {
            serde_json::from_slice(&fs::read(fixtures.join(rule.id()).join(name)).unwrap()).unwrap()
        };
        let comparison = diff(&read("old.json"), &read("new.json"));
        let [finding] = &comparison.findings[..] else { panic!("{rule}: {comparison:#?}") };
        assert_eq!(finding.rule, rule);
        assert_eq!(comparison.verdict.to_string(), rule.level().to_string(), "{rule}");
        let can_be_shown = finding.verdict == Verdict::Breaking
            && !matches!(rule, Rule::DefaultChanged | Rule::OpenEnumValueRemoved);
        assert_eq!(finding.example.is_some(), can_be_shown, "{rule}");
    }
}

#[test]
fn a_rule_is_found_by_its_id_or_suggested() {
    assert!(Rule::ALL.iter().all(|rule| rule.id().parse() == Ok(*rule)));
    let error = "type-change".parse::<Rule>().unwrap_err();
    assert!(error.ends_with("did you mean `type-changed`?"), "{error}");
}

#[test]
fn the_manual_lists_the_rules_of_the_table() {
    const MARK: &str = "<!-- The rest of this page is generated from the rule table. -->\n";
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../docs/rules.md");
    let page = fs::read_to_string(&file).unwrap().replace("\r\n", "\n");
    let (introduction, _) = page.split_once(MARK).unwrap();
    let rules: String = Rule::ALL.iter().map(|rule| format!("\n{}", rule.explanation())).collect();
    let expected = format!("{introduction}{MARK}{rules}");
    if std::env::var_os("OUTBOX_UPDATE_DOCS").is_some() {
        fs::write(&file, expected).unwrap();
    } else {
        assert!(page == expected, "docs/rules.md is stale: rerun this with OUTBOX_UPDATE_DOCS=1");
    }
}
