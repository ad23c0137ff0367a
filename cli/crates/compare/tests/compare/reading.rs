//! Drafts, references, warnings and number literals.

use outbox_compare::{Error, Options, Schema, Verdict, compare};
use serde_json::{Value, json};

use crate::{diff, schema};

const DRAFT_4: &str = "http://json-schema.org/draft-04/schema#";
const SNOWPLOW: &str =
    "http://iglucentral.com/schemas/com.snowplowanalytics.self-desc/schema/jsonschema/1-0-0#";

#[test]
fn every_draft_is_read_by_its_own_rules() {
    let new = json!({"prefixItems": [{"exclusiveMinimum": 0}], "items": false});
    for draft in [DRAFT_4, SNOWPLOW, "https://example.com/custom"] {
        let items = json!([{"minimum": 0, "exclusiveMinimum": true}]);
        let old = json!({"$schema": draft, "items": items, "additionalItems": false});
        assert_eq!(diff(&old, &new).verdict, Verdict::Same, "{draft}");
        assert!(diff(&old, &json!({})).findings.iter().all(|it| it.example.is_some()), "{draft}");
    }
    let beside = json!({"$schema": DRAFT_4, "$ref": "#/definitions/a", "type": "null", "definitions": {"a": {}}});
    let comparison = diff(&beside, &json!({}));
    assert_eq!((comparison.verdict, &*comparison.warnings[0].keyword), (Verdict::Same, "type"));
}

#[test]
fn references_resolve_within_the_document_alone() {
    let definitions = json!({
        "a b/c": {"type": "null"},
        "anchored": {"$anchor": "here", "type": "null"},
        "bundled": {"$id": "other.json", "$ref": "#/$defs/own", "$defs": {"own": {"type": "null"}}},
    });
    let to = |target| json!({"$id": "urn-free/root.json", "$ref": target, "$defs": definitions});
    for target in ["#/$defs/a%20b~1c", "#here", "other.json", "root.json#here"] {
        assert_eq!(diff(&to(target), &json!({"type": "null"})).verdict, Verdict::Same, "{target}");
    }
    for target in ["#/$defs/missing", "#nowhere", "elsewhere.json"] {
        assert!(matches!(Schema::new(to(target)), Err(Error::Unresolvable { .. })), "{target}");
    }
}

#[test]
fn the_meta_schemas_and_a_document_s_own_name_need_no_network() {
    let drafts = [
        DRAFT_4,
        "http://json-schema.org/draft-07/schema#",
        "https://json-schema.org/draft/2019-09/schema",
        "https://json-schema.org/draft/2020-12/schema",
    ];
    for (draft, target) in drafts.into_iter().flat_map(|it| drafts.map(|target| (it, target))) {
        let with = |of| json!({"$schema": draft, "properties": {"s": {"$ref": target}, "n": {"type": of}}});
        assert_eq!(diff(&with("null"), &with("string")).findings.len(), 1, "{draft} {target}");
    }
    let named = json!({"$schema": DRAFT_4, "id": "a.json", "$ref": "a.json#/definitions/a", "definitions": {"a": {}}});
    assert_eq!(diff(&named, &json!({})).verdict, Verdict::Same);
}

#[test]
fn mistakes_are_named_with_their_place() {
    let typo = schema(&json!({"properties": {"code": {"maxLenght": 8, "x-team": "sales"}}}));
    let warnings: Vec<_> = typo.warnings().iter().map(ToString::to_string).collect();
    let expected = "`maxLenght` at #/properties/code is ignored: it is an unknown keyword; \
                    did you mean `maxLength`?";
    assert_eq!(warnings, [expected]);
    let error = Schema::new(json!({"items": {"required": true}})).unwrap_err();
    assert_eq!(error.to_string(), "not a valid JSON Schema: #/items/required must be an array");
}

#[test]
fn literals_that_lose_digits_are_never_taken_for_the_same() {
    let verdict = |old: &str, new: &str| {
        let read = |limit| Schema::parse(&format!("\u{feff}{{\"maximum\":\r\n{limit}}}")).unwrap();
        compare(&read(old), &read(new), &Options::default()).unwrap().verdict
    };
    assert_eq!(verdict("18446744073709551617", "18446744073709551618"), Verdict::Undecided);
    assert_eq!(verdict("5", "5.00000000000000000001"), Verdict::Undecided);
    assert_eq!(verdict("18446744073709551617", "18446744073709551617"), Verdict::Same);
    assert_eq!(verdict("0.10", "1e-1"), Verdict::Same);
}

/// Whether the comparison finds `value` to be in `schema`, by narrowing the one to the other.
fn is_held_to_admit(schema: &Value, value: Value) -> bool {
    let mut narrowed = schema.clone();
    narrowed["const"] = value.clone();
    let comparison = diff(&json!({"const": value}), &narrowed);
    assert_ne!(comparison.verdict, Verdict::Undecided, "{comparison:?}");
    comparison.verdict.is_compatible()
}

#[test]
fn a_meta_schema_applies_all_the_way_down_in_a_document_of_any_draft() {
    let modern =
        ["2019-09", "2020-12"].map(|it| format!("https://json-schema.org/draft/{it}/schema"));
    for target in &modern {
        for draft in [&modern[0], &modern[1], "http://json-schema.org/draft-07/schema#"] {
            let meta = json!({"$schema": draft, "allOf": [{"$ref": target}]});
            let nested = |name: Value| json!({"$defs": {"a": {"not": {"type": name}}}});
            assert!(is_held_to_admit(&meta, nested(json!("null"))), "{meta}");
            assert!(!is_held_to_admit(&meta, nested(json!(1))), "{meta}");
        }
        let narrowed = diff(&json!({"type": "object"}), &json!({"type": "object", "$ref": target}));
        assert_eq!(narrowed.verdict, Verdict::Breaking);
        assert!(narrowed.findings.iter().any(|finding| finding.example.is_some()));
    }
}

#[test]
fn a_dynamic_reference_leads_to_the_outermost_anchor() {
    let of = |name: &str| {
        let item = json!({"$dynamicAnchor": "item", "type": name});
        json!({"$id": format!("{name}s"), "$ref": "list", "$defs": {"item": item}})
    };
    let list = json!({
        "$id": "list",
        "items": {"$dynamicRef": "#item"},
        "$defs": {"item": {"$dynamicAnchor": "item"}},
    });
    let generic = json!({
        "$id": "https://example.com/root",
        "properties": {"a": {"$ref": "strings"}, "b": {"$ref": "numbers"}},
        "$defs": {"list": list, "strings": of("string"), "numbers": of("number")},
    });
    let plain = |b: &str| json!({"properties": {"a": {"items": {"type": "string"}}, "b": {"items": {"type": b}}}});
    assert_eq!(diff(&generic, &plain("number")).verdict, Verdict::Same);
    let changed = diff(&generic, &plain("null"));
    assert_eq!(changed.findings[0].message, "/b/* was a number, now null");
    assert!(changed.findings[0].example.is_some());
}

#[test]
fn items_that_contains_matches_are_evaluated() {
    let (text, number) = (json!({"type": "string"}), json!({"type": "number"}));
    let unevaluated = json!({"contains": text, "unevaluatedItems": number});
    let spelt_out = json!({"contains": text, "items": {"anyOf": [text, number]}});
    assert_eq!(diff(&unevaluated, &spelt_out).verdict, Verdict::Same);
    let closed = json!({"contains": text, "unevaluatedItems": false});
    let narrowed = diff(&unevaluated, &closed);
    assert!(narrowed.findings[0].example.is_some(), "{narrowed:?}");

    // Validators disagree on draft 2019-09.
    let mut disputed = unevaluated;
    disputed["$schema"] = json!("https://json-schema.org/draft/2019-09/schema");
    assert_ne!(diff(&disputed, &spelt_out).verdict, Verdict::Same);
}
