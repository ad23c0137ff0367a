//! Tests of the comparison, through its public API.

mod fuzz;
mod generate;
mod limits;
mod meaning;
mod properties;
mod reading;
mod rules;
mod samples;
mod shrink;

use outbox_compare::{Comparison, Options, Schema, Side, compare};
use serde_json::Value;

fn schema(json: &Value) -> Schema {
    Schema::new(json.clone()).unwrap_or_else(|error| panic!("{error}: {json}"))
}

fn accepts(schema: &Schema, payload: &Value) -> bool {
    schema.violations(payload).unwrap().is_empty()
}

/// Compares in both directions, and checks every example on the way.
fn diff(old: &Value, new: &Value) -> Comparison {
    try_diff(old, new).unwrap_or_else(|error| panic!("{error}\n{old}\n{new}"))
}

fn try_diff(old: &Value, new: &Value) -> Result<Comparison, outbox_compare::Error> {
    let (old, new) = (schema(old), schema(new));
    let comparison = compare(&old, &new, &Options::default())?;
    assert_examples_are_true(&old, &new, &comparison);
    Ok(comparison)
}

fn assert_examples_are_true(old: &Schema, new: &Schema, comparison: &Comparison) {
    for example in comparison.findings.iter().filter_map(|finding| finding.example.as_ref()) {
        let verdicts = (accepts(old, &example.payload), accepts(new, &example.payload));
        let claimed = (example.valid_under == Side::Old, example.valid_under == Side::New);
        assert_eq!(verdicts, claimed, "{example:?}\n{old:?}\n{new:?}");
    }
}

/// The seeds to try: `usual` of them, or as many as `OUTBOX_FUZZ_ITERATIONS` says, starting at
/// `OUTBOX_FUZZ_SEED`.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    let setting = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let first = setting("OUTBOX_FUZZ_SEED").unwrap_or(0);
    first..first + setting("OUTBOX_FUZZ_ITERATIONS").unwrap_or(usual)
}
