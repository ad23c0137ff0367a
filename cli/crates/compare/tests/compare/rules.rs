//! A fixture for each of the comparison's rules.

use std::fs;
use std::path::Path;

use outbox_compare::{Rule, Verdict};
use serde_json::Value;

use crate::diff;

#[test]
fn each_rule_of_the_comparison_has_a_fixture_that_raises_it_alone() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/compare/fixtures");
    for rule in outbox_diagnostics::Area::Payload.rules() {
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
