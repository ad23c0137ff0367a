//! Inputs that would exhaust time, memory or the stack end soon, and name the limit.

use outbox_compare::limits::{MAX_BYTES, MAX_PATHS};
use outbox_compare::{Error, Limit, Options, Schema, Verdict, compare};
use serde_json::{Value, json};

use crate::{diff, schema};

/// Definitions that each use the next one, the last being of the type `end`.
fn chain(length: usize, end: &str, link: impl Fn(Value) -> Value) -> Value {
    let next = |at: usize| json!({"$ref": format!("#/$defs/d{}", at + 1)});
    let mut definitions: Value = (0..length).map(|at| (format!("d{at}"), link(next(at)))).collect();
    definitions[format!("d{length}")] = json!({"type": end});
    json!({"$ref": "#/$defs/d0", "$defs": definitions})
}

fn limit_of(old: &Value, new: &Value) -> Limit {
    match compare(&schema(old), &schema(new), &Options::default()) {
        Err(Error::Limit(limit)) => limit,
        other => panic!("{other:?}"),
    }
}

#[test]
fn deep_nesting_and_huge_texts_are_refused() {
    let error = Schema::parse(&"[".repeat(100_000)).unwrap_err();
    assert!(error.to_string().contains("nesting limit of 128"), "{error}");
    let deep = (0..200).fold(json!(true), |inner, _| json!({"items": inner}));
    assert!(matches!(Schema::new(deep), Err(Error::Limit(Limit::Nesting))));
    let aliases = chain(5000, "string", |next| next);
    assert!(matches!(Schema::new(aliases), Err(Error::Limit(Limit::Nesting))));
    let huge = " ".repeat(MAX_BYTES + 1);
    assert!(matches!(Schema::parse(&huge), Err(Error::Limit(Limit::FileSize))));
}

#[test]
fn a_reference_cycle_with_no_body_is_refused() {
    let (to_a, to_b) = (json!({"$ref": "#/$defs/a"}), json!({"$ref": "#/$defs/b"}));
    let mutual = json!({"items": to_a, "$defs": {"a": to_b, "b": {"anyOf": [to_a]}}});
    for cyclic in [json!({"$ref": "#"}), mutual] {
        assert!(matches!(Schema::new(cyclic), Err(Error::Cycle { .. })));
    }
}

#[test]
fn definitions_that_double_forty_times_end_soon() {
    let in_place = chain(40, "string", |next| json!({"allOf": [next, next]}));
    assert!(matches!(Schema::new(in_place), Err(Error::Limit(Limit::Expansion))));

    let optional = |end| chain(40, end, |next| json!({"properties": {"a": next, "b": next}}));
    assert_eq!(diff(&optional("string"), &optional("string")).verdict, Verdict::Same);
    let comparison = diff(&optional("string"), &optional("integer"));
    assert_eq!(comparison.verdict, Verdict::Breaking);
    assert!((2..=MAX_PATHS).contains(&comparison.findings.len()));

    let required = |end| {
        chain(
            40,
            end,
            |next| json!({"type": "object", "properties": {"a": next, "b": next}, "required": ["a", "b"]}),
        )
    };
    assert_eq!(limit_of(&required("string"), &required("integer")), Limit::Work);
    assert_eq!(schema(&required("string")).samples(), Vec::<Value>::new());
}

#[test]
fn a_change_at_the_end_of_a_long_chain_does_not_overflow_the_stack() {
    let link = |next| json!({"type": "object", "properties": {"a": next}, "required": ["a"]});
    assert_eq!(limit_of(&chain(3000, "string", link), &chain(3000, "null", link)), Limit::Nesting);
    let lists = |end| chain(3000, end, |next| json!({"type": "array", "items": next}));
    assert_eq!(limit_of(&lists("string"), &lists("null")), Limit::Nesting);
}

#[test]
fn a_pattern_with_too_many_states_is_undecided() {
    let ending = |count: u32| json!({"pattern": format!("a[ab]{{{count}}}$"), "minLength": 200});
    assert_eq!(diff(&ending(40), &ending(41)).verdict, Verdict::Undecided);
}

#[test]
fn wide_unions_and_many_conditions_are_within_the_limits() {
    let variant = |tag: usize| {
        let properties = json!({"kind": {"const": tag}, format!("field{tag}"): {"type": "string"}});
        json!({"type": "object", "properties": properties, "required": ["kind"]})
    };
    let union = |width| json!({"oneOf": (0..width).map(variant).collect::<Value>()});
    let comparison = diff(&union(2000), &union(2001));
    assert_eq!(comparison.findings.len(), 1);
    assert_eq!(comparison.findings[0].message, "/kind gained the variant 2000");

    let conditional = |last: &str| {
        let case = |at: usize| {
            let then =
                json!({"properties": {"value": {"type": if at == 59 { last } else { "null" }}}});
            json!({"if": variant(at), "then": then})
        };
        json!({"type": "object", "allOf": (0..60).map(case).collect::<Value>()})
    };
    let comparison = diff(&conditional("string"), &conditional("integer"));
    assert_eq!(comparison.findings.len(), 1);
    assert_eq!(comparison.findings[0].message, "/value was a string, now an integer");
}

#[test]
fn only_a_break_past_the_limit_on_paths_is_unlisted() {
    let unlisted = |places: usize, inner: Value| {
        let with = |inner: Value| {
            let each = (0..places).map(|at| (at.to_string(), json!({"properties": inner})));
            json!({"properties": each.collect::<serde_json::Map<_, _>>()})
        };
        diff(&with(json!({"a": {"type": "null"}})), &with(inner)).has_unlisted_breaks
    };
    assert!(!unlisted(MAX_PATHS, json!({"a": {"type": "string"}})));
    assert!(unlisted(MAX_PATHS + 1, json!({"a": {"type": "string"}})));
    assert!(!unlisted(MAX_PATHS + 1, json!({"a": {"type": "null"}, "b": true})));
}
