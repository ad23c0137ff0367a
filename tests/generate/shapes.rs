//! What the published schemas say.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use outbox_contracts_tests::project::Project;
use serde_json::{Value, json};

use crate::{findings, library};

const SOURCE: &str = include_str!("fixtures/shapes.rs");

struct Shapes {
    files: BTreeMap<String, String>,
    report: Value,
}

static SHAPES: LazyLock<Shapes> = LazyLock::new(|| {
    let project = library("generate-shapes", SOURCE);
    project.run(&["generate"]).expect(0);
    Shapes { files: files(&project), report: project.run(&["check", "--format", "json"]).json() }
});

fn files(project: &Project) -> BTreeMap<String, String> {
    let read = |file: String| (file.clone(), project.read(&format!("schemas/shape/{file}")));
    project.files("schemas/shape").into_iter().map(read).collect()
}

fn schema(name: &str) -> Value {
    let file = SHAPES.files.iter().find(|file| file.0.starts_with(&format!("{name}.v")));
    serde_json::from_str(file.unwrap().1).unwrap()
}

fn property(event: &str, name: &str) -> Value {
    schema(event)["properties"][name].clone()
}

/// Whether the event's schema accepts these fields in its envelope.
fn accepts(name: &str, mut fields: Value) -> bool {
    fields["type"] = name.into();
    fields["version"] = 1.into();
    jsonschema::is_valid(&schema(name), &fields)
}

#[test]
fn true_schemas_raise_nothing_even_where_the_type_is_stricter() {
    assert_eq!(findings(&SHAPES.report), Vec::<&Value>::new());
    assert_eq!(SHAPES.report["passed"], true);
    assert_eq!(SHAPES.files.len(), SOURCE.matches("OutboxEvent)]").count());
    for file in SHAPES.files.values() {
        jsonschema::meta::validate(&serde_json::from_str(file).unwrap()).unwrap();
    }
}

#[test]
fn the_envelope_and_attributes_are_published() {
    let numbers = schema("Numbers");
    assert_eq!(numbers["title"], "Numbers");
    assert_eq!(numbers["description"], "Every width\n\nWith a heading above it.");
    assert_eq!(numbers["properties"]["type"], json!({"type": "string", "const": "Numbers"}));
    assert_eq!(numbers["properties"]["version"], json!({"type": "integer", "const": 3}));
    let expected = json!({
        "aggregate": "shape", "key": "id", "topic": "outbox.event.shape", "kind": "snapshot",
        "sequence": "revision", "semver": "3.0.0", "deprecated": "Old.",
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(numbers["x-outbox"][key], *value, "{key}");
    }
}

#[test]
fn integers_have_explicit_bounds() {
    let bounds = |name| {
        let number = property("Numbers", name);
        json!([number["minimum"], number["maximum"]])
    };
    assert_eq!(bounds("small"), json!([i8::MIN, i8::MAX]));
    assert_eq!(bounds("count"), json!([0, u32::MAX]));
    assert_eq!(bounds("signed"), json!([i64::MIN, i64::MAX]));
    assert_eq!(bounds("clamped"), json!([0, u8::MAX]));
    assert_eq!(property("Numbers", "size"), property("Numbers", "id"));
    assert_eq!(bounds("huge"), json!([0, u128::MAX as f64]));
    assert_eq!(bounds("nonzero"), json!([i32::MIN, i32::MAX]));
    assert!(!jsonschema::is_valid(&property("Numbers", "nonzero"), &json!(0)));
}

#[test]
fn required_is_what_is_always_written_and_needed_to_read() {
    let presence = schema("Presence");
    let required = json!(["type", "version", "buyer", "city", "id", "needed_option", "plain"]);
    assert_eq!(presence["required"], required);
    assert_eq!(presence["$defs"]["Extra"]["required"], json!(["count"]));
    for absent in ["customer", "town", "only_in_tests"] {
        assert_eq!(presence["properties"].get(absent), None);
    }
    assert_eq!(presence["properties"]["defaulted_option"], presence["properties"]["optional"]);
}

#[test]
fn maps_keep_the_width_format_and_set_of_their_keys() {
    let names = |map| property("Keys", map)["propertyNames"].clone();
    assert_eq!(names("text"), Value::Null);
    assert_eq!(names("bytes"), json!({"maxLength": 3}));
    assert_eq!(names("words"), json!({"maxLength": 10}));
    assert_eq!(names("longs"), json!({"maxLength": 20}));
    assert_eq!(names("signed"), json!({"maxLength": 6}));
    assert_eq!(names("uuids"), json!({"format": "uuid"}));
    assert_eq!(names("days"), json!({"format": "date"}));
    assert_eq!(names("hosts"), json!({"format": "ip"}));
    let inner = &property("Keys", "uuids")["additionalProperties"];
    assert_eq!(inner["propertyNames"], json!({"maxLength": 5}));
    assert_eq!(property("Keys", "documented"), property("Keys", "plain"));
}

#[test]
fn defaults_that_are_never_written_are_published() {
    let default = |name| property("Defaults", name)["default"].clone();
    assert_eq!(default("tags"), json!([]));
    assert_eq!(default("parts"), json!([]));
    assert_eq!(default("labels"), json!({}));
    assert_eq!(default("gift"), false);
    assert_eq!(default("seconds"), 3600);
    assert_eq!(default("source"), "web");
    assert_eq!(default("speed"), "Usual");
    assert_eq!(property("Lenient", "parent")["default"], uuid::Uuid::nil().to_string());
    assert_eq!(schema("Defaults")["$defs"]["Options"]["properties"]["offset"]["default"], -7);
}

#[test]
fn defaults_are_spelt_one_way() {
    assert_eq!(property("Defaults", "letters")["default"], json!(["a", "b", "c", "d", "e", "f"]));
    assert_eq!(property("Defaults", "at").get("default"), None);
    assert_eq!(property("Numbers", "share")["default"], 0.1);
}

#[test]
fn variants_become_named_definitions() {
    let definitions = &schema("Enums")["$defs"];
    let variants = ["PaymentCard", "PaymentBankTransfer", "PaymentUnknown"];
    let references = variants.map(|name| json!({"$ref": format!("#/$defs/{name}")}));
    assert_eq!(definitions["Payment"]["oneOf"], json!(references));
    assert_eq!(definitions["PaymentCard"]["required"], json!(["kind", "last4"]));
    assert_eq!(definitions["PaymentCard"].get("$ref"), None);
    assert_eq!(definitions["DeliveryCourier"]["properties"]["Courier"].get("required"), None);
    assert_eq!(definitions.get("DeliveryRetired"), None);
}

#[test]
fn a_documented_enum_is_one_list() {
    let region = &schema("Enums")["$defs"]["Region"];
    assert_eq!(region["enum"], json!(["Us", "Eu"]));
    assert_eq!(region["description"], "A market.\n\n- `Eu`: The European Union.");
}

#[test]
fn variants_beside_a_catch_all_string_are_listed() {
    assert_eq!(schema("Lenient")["$defs"]["Channel"]["x-extensible-enum"], json!(["Web", "Shop"]));
}

#[test]
fn a_structs_tag_is_published() {
    let stamp = &schema("Enums")["$defs"]["Stamp"];
    assert_eq!(stamp["properties"]["class"], json!({"type": "string", "const": "Stamp"}));
    assert_eq!(stamp["required"], json!(["by"]));
}

#[test]
fn only_the_outermost_copy_of_a_closed_recursive_event_has_an_envelope() {
    let tree = |child| json!({"id": "1", "rule": {"Not": "Always"}, "children": [child]});
    assert!(accepts("Tree", tree(json!({"id": "2", "rule": "Always", "children": []}))));
    let enveloped =
        json!({"type": "Tree", "version": 1, "id": "2", "rule": "Always", "children": []});
    assert!(!accepts("Tree", tree(enveloped)));
    assert!(schema("Tree")["$defs"]["TreeBody"].is_object());
}

#[test]
fn flattened_values_share_the_payload_with_the_envelope() {
    assert!(accepts("Flattened", json!({"id": "1"})));
    assert!(accepts("Flattened", json!({"id": "1", "kind": "card", "last4": "1", "actor": "a"})));
    assert!(accepts("Labelled", json!({"id": "1", "size": 3})));
    assert!(!accepts("Labelled", json!({"id": "1", "size": "large"})));
}

#[test]
fn properties_may_be_named_like_keywords() {
    let inner = &schema("Keywords")["$defs"]["NamedLikeKeywords"];
    let names: Vec<_> = inner["properties"].as_object().unwrap().keys().collect();
    assert_eq!(names, ["$ref", "a.b/c", "default", "description", "readOnly", "required", "type"]);
    assert_eq!(inner["required"], json!(["type", "$ref", "a.b/c", "description", "readOnly"]));
}

#[test]
fn serde_jsons_features_change_no_byte() {
    let project = library("generate-json-features", SOURCE);
    let features =
        r#"serde_json = { version = "1", features = ["preserve_order", "arbitrary_precision"] }"#;
    project.edit("Cargo.toml", r#"serde_json = "1""#, features);
    project.run(&["generate"]).expect(0);
    let files = files(&project);
    for (name, expected) in &SHAPES.files {
        assert_eq!(files[name], *expected, "{name}");
    }
}
