//! Joins what the real code showed with what the schemas showed, so that one edit is one finding.

use outbox_compare::{Breaks, Path, Rule, Schema, Side};
use outbox_diagnostics::{Area, Level};
use outbox_probe::{Break, Proof};
use outbox_schema::Place;
use serde_json::Value;

use crate::report::Finding;

/// Gives the break's proof to the finding that reports its cause, and returns that finding. If the
/// break fails the check, only a finding that fails it too can be the cause.
pub fn attach<'a>(
    found: &Break,
    reader_schema: &Value,
    is_forbidden: bool,
    findings: impl Iterator<Item = &'a mut Finding>,
) -> Option<&'a mut Finding> {
    let mut causes: Vec<_> = findings
        .filter(|finding| {
            finding.fails_unless_waived() || !is_forbidden && finding.breaks != Breaks::NONE
        })
        .filter(|finding| may_cause(finding, found, reader_schema))
        .collect();
    causes.sort_by_key(|finding| !found.is_at_or_below(&finding.path));
    let cause = causes.into_iter().next()?;
    if found.is_at_or_below(&cause.path) || cause.breaks == Breaks::NONE {
        cause.breaks = cause.breaks.or(found.breaks);
    }
    let goes_with_example = |proof: &Proof| {
        cause.example.as_ref().is_some_and(|example| example.valid_under == proof.written_by)
    };
    let is_better = |known| goes_with_example(&found.proof) && !goes_with_example(known);
    if cause.proof.as_ref().is_none_or(is_better) {
        cause.proof = Some(found.proof.clone());
    }
    Some(cause)
}

fn may_cause(finding: &Finding, found: &Break, reader_schema: &Value) -> bool {
    let is_same_place = finding.path.to_string() == found.path.to_string();
    match finding.rule {
        // The payload has to be mended or deleted, or it would fail the next change.
        _ if found.rule == Rule::CapturedPayloadRefused => false,
        Rule::KeyChanged => found.rule == Rule::KeyChanged,
        _ if found.rule == Rule::KeyChanged => false,
        // The same break, met in the other direction.
        Rule::MessageRefused | Rule::ValueChanged => is_same_place,
        rule if rule.level() == Level::Inaccurate => found.may_come_from(&finding.path),
        Rule::PropertyRemoved if is_refused_under_alias(found, &finding.path, reader_schema) => {
            false
        }
        // The code refuses or rewrites a key that the changed schema still allows.
        Rule::KeysChanged if found.path.to_string() == format!("{}/*", finding.path) => true,
        // If the reader's schema accepts the message, a change of the schema nearby is not the
        // cause, and a waiver for that change must not hide the break.
        rule if rule.area() == Area::Payload => {
            is_same_place
                || found.rule == Rule::ValueChanged && found.has_in_scope(&finding.path)
                || found.may_come_from(&finding.path) && !accepts(reader_schema, found)
        }
        _ => false,
    }
}

/// An open object skips a removed property. So if the new code refuses its value, the code reads it
/// under an alias, and has become stricter.
fn is_refused_under_alias(found: &Break, removed: &Path, reader_schema: &Value) -> bool {
    let object = || Place::root(reader_schema).follow(removed.parent().segments());
    (found.rule, found.proof.written_by) == (Rule::MessageRefused, Side::Old)
        && found.is_at_or_below(removed)
        && object().is_some_and(|it| !it.is_closed())
}

fn accepts(schema: &Value, found: &Break) -> bool {
    Schema::new(schema.clone()).is_ok_and(|schema| schema.accepts(&found.proof.payload))
}
