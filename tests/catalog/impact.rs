//! Whom the comparison's real findings touch.

use outbox_compare::limits::MAX_PATHS;
use outbox_compare::{Options, Path, Schema, Verdict, compare};
use outbox_consumers::Consumers;
use outbox_store::contract::Contract;
use serde_json::{Value, json};

use crate::fixture::{Folder, edited, manifest, parcel};

const FIELDS: [&str; 17] = [
    "box/inner",
    "box/inner/*/label",
    "fees/*/cents",
    "fees/customs",
    "from",
    "from/city",
    "items/*/count",
    "items/*/sku",
    "route/[kind=air]/code",
    "route/[kind=sea]/code",
    "route/code",
    "route/flight",
    "seal/code",
    "size/1",
    "state/Held/why",
    "to/city",
    "weight",
];

/// A consumer for each field, named after it.
fn consumers() -> Consumers {
    let folder = Folder::empty();
    for (index, field) in FIELDS.iter().enumerate() {
        folder.write(&format!("{index}.toml"), format!("name = {field:?}\n{}", manifest(&[field])));
    }
    Consumers::load(folder.root()).unwrap()
}

#[track_caller]
fn assert_touches(pointer: &str, value: Value, expected: &[&str]) {
    let (old, consumers) = (parcel(1), consumers());
    let new = edited(&old, pointer, value);
    let paths = breaking_paths(&old.schema, &new.schema);
    assert!(!paths.is_empty(), "the edit of {pointer} should break the contract");
    let touches = paths.iter().flat_map(|path| consumers.touched(&old, &new, path));
    let mut touched: Vec<String> = touches.flat_map(|touch| touch.fields).collect();
    touched.sort();
    touched.dedup();
    assert_eq!(touched, expected, "findings at {paths:?}");
}

fn breaking_paths(old: &Value, new: &Value) -> Vec<Path> {
    let [old, new] = [old, new].map(|json| Schema::new(json.clone()).unwrap());
    let findings = compare(&old, &new, &Options::default()).unwrap().findings;
    findings.iter().filter(|it| it.verdict == Verdict::Breaking).map(|it| it.path.clone()).collect()
}

#[test]
fn a_removed_field_touches_its_reader_and_no_other() {
    assert_touches("/properties/weight", Value::Null, &["weight"]);
    assert_touches("/properties/items/items/properties/sku", Value::Null, &["items/*/sku"]);
}

#[test]
fn a_changed_value_touches_those_who_read_inside_it() {
    assert_touches(
        "/properties/items",
        json!({"type": "string"}),
        &["items/*/count", "items/*/sku"],
    );
}

#[test]
fn maps_tuples_and_externally_tagged_variants_are_followed() {
    let fee = "/properties/fees/additionalProperties/properties/cents/type";
    assert_touches(fee, json!("string"), &["fees/*/cents", "fees/customs"]);
    assert_touches("/properties/size/prefixItems/1/type", json!("string"), &["size/1"]);
    assert_touches("/properties/size/prefixItems/0/type", json!("string"), &[]);
    let why = "/properties/state/oneOf/1/properties/Held/properties/why/type";
    assert_touches(why, json!("integer"), &["state/Held/why"]);
}

#[test]
fn a_shared_definition_touches_every_use() {
    assert_touches(
        "/$defs/Address/properties/city",
        Value::Null,
        &["from", "from/city", "to/city"],
    );
    assert_touches("/$defs/Address/properties/zip", Value::Null, &["from"]);
}

#[test]
fn a_finding_stands_for_other_uses_only_if_they_go_unreported() {
    let consumers = consumers();
    let touched = |old: &Contract| -> Vec<String> {
        let new = edited(old, "/$defs/Address/properties/city", Value::Null);
        consumers
            .touched(old, &new, &Path::parse("/from/city"))
            .into_iter()
            .flat_map(|it| it.fields)
            .collect()
    };
    let mut old = parcel(1);
    assert_eq!(touched(&old), ["from", "from/city"]);
    for stop in 0..MAX_PATHS {
        old.schema["properties"][format!("stop{stop}")] = json!({"$ref": "#/$defs/Address"});
    }
    assert_eq!(touched(&old), ["from", "from/city", "to/city"]);
}

#[test]
fn replacing_one_use_of_a_definition_spares_the_others() {
    let without_city = json!({"type": "object", "properties": {"zip": {"type": "string"}}});
    assert_touches("/properties/from", without_city, &["from", "from/city"]);
}

#[test]
fn a_recursive_definition_touches_every_depth() {
    let expected = ["box/inner", "box/inner/*/label"];
    assert_touches("/$defs/Box/properties/label/type", json!("integer"), &expected);
}

#[test]
fn a_change_in_one_variant_spares_the_readers_of_another() {
    let code = "/properties/route/oneOf/1/properties/code/type";
    assert_touches(code, json!("integer"), &["route/[kind=sea]/code", "route/code"]);
}

#[test]
fn a_new_variant_touches_everyone_who_reads_the_union() {
    let mut variants = parcel(1).schema["properties"]["route"]["oneOf"].clone();
    let road =
        json!({"type": "object", "properties": {"kind": {"const": "road"}}, "required": ["kind"]});
    variants.as_array_mut().unwrap().push(road);
    assert_touches("/properties/route/oneOf", variants, &FIELDS[8..12]);
}

#[test]
fn a_new_property_of_a_closed_object_touches_its_readers() {
    assert_touches("/properties/seal/properties/colour", json!({"type": "string"}), &["seal/code"]);
}

#[test]
fn a_consumer_without_fields_reads_everything_of_its_versions_only() {
    let folder = Folder::empty();
    folder.write("all.toml", "owner = 'Data'\n[[reads]]\nevent = 'Parcel'\nversions = [1]");
    folder.write("some.toml", manifest(&["to"]));
    let consumers = Consumers::load(folder.root()).unwrap();
    let touched = |version, path| -> Vec<&str> {
        let touches = consumers.touched(&parcel(version), &parcel(version), &Path::parse(path));
        touches.iter().map(|touch| touch.consumer.name.as_str()).collect()
    };
    assert_eq!(touched(1, "/weight"), ["all"]);
    assert_eq!(touched(1, ""), ["all", "some"]);
    assert!(touched(2, "").is_empty());
    assert_eq!(consumers.readers("Parcel", 1).len(), 2);
}

#[test]
fn a_field_that_the_change_removes_is_no_misspelling() {
    let (old, consumers) = (parcel(1), consumers());
    let new = [edited(&old, "/properties/weight", Value::Null)];
    let problems = |current: &[_], baseline: &[_]| -> Vec<(&str, bool)> {
        consumers
            .problems(current, baseline)
            .iter()
            .map(|it| (it.rule.id(), !it.is_error()))
            .collect()
    };
    let baseline = [old];
    assert_eq!(problems(&new, &baseline), [("consumer-field-removed", true)]);
    assert_eq!(problems(&new, &new), [("consumer-unknown-field", false)]);
    assert_eq!(problems(&[], &baseline), []);
}
