//! Strings and numbers, each as a type that holds every value of its contract.

use outbox_schema::tree::{self, type_of};
use serde_json::{Value, json};

use super::foreign;
use crate::names;

/// Each integer type, with its bounds. Those of a 128-bit one are floats in a contract.
const INTEGERS: [(&str, f64, f64); 10] = [
    ("i64", i64::MIN as f64, i64::MAX as f64),
    ("u64", 0.0, u64::MAX as f64),
    ("i128", i128::MIN as f64, i128::MAX as f64),
    ("u128", 0.0, u128::MAX as f64),
    ("i32", i32::MIN as f64, i32::MAX as f64),
    ("u32", 0.0, u32::MAX as f64),
    ("i16", i16::MIN as f64, i16::MAX as f64),
    ("u16", 0.0, u16::MAX as f64),
    ("i8", i8::MIN as f64, i8::MAX as f64),
    ("u8", 0.0, u8::MAX as f64),
];

/// The JSON types that `schema` allows. None means all.
pub fn types(schema: &Value) -> Vec<&str> {
    let mut types: Vec<_> = tree::listed(schema).map(type_of).collect();
    if types.is_empty() {
        types = tree::own_types(schema);
    }
    if types.is_empty() && super::has_own_shape(schema) {
        types.push("object");
    }
    types.sort_unstable();
    types.dedup();
    types
}

/// The part of `schema` that is of one type.
pub fn narrowed(schema: &Value, only: &str) -> Value {
    let mut narrowed = schema.as_object().cloned().unwrap_or_default();
    narrowed.retain(|keyword, _| !["enum", "const", "description"].contains(&keyword.as_str()));
    narrowed.insert("type".to_owned(), only.into());
    let listed: Vec<_> = tree::listed(schema).filter(|it| type_of(it) == only).collect();
    narrowed.extend((!listed.is_empty()).then(|| ("enum".to_owned(), json!(listed))));
    narrowed.into()
}

pub fn spell(schema: &Value, only: &str) -> Value {
    let listed: Vec<_> = tree::listed(schema).collect();
    let known = tree::strings(&schema["not"], "enum");
    match (only, schema["format"].as_str().unwrap_or_default()) {
        ("string", _) if !listed.is_empty() => {
            let have_names = names::are_distinct(listed.iter().filter_map(|it| it.as_str()));
            if have_names { json!({"type": only, "enum": listed}) } else { json!({"type": only}) }
        }
        ("string", _) if !known.is_empty() => json!({"not": {"type": only, "enum": known}}),
        ("string", format @ ("uuid" | "date")) => json!({"type": only, "format": format}),
        // typify's own choice is UTC, which drops the offset.
        ("string", "date-time") => foreign("Time", "chrono::DateTime<::chrono::FixedOffset>"),
        ("integer", _) if !listed.is_empty() && listed.iter().all(|it| it.is_i64()) => {
            json!({"type": only, "enum": listed})
        }
        ("integer", format) => integer(schema, format),
        ("number", format @ ("float" | "double")) => json!({"type": only, "format": format}),
        // A float would round a large integer.
        ("number", _) => foreign("Number", "serde_json::Number"),
        ("string" | "boolean" | "null", _) => json!({"type": only}),
        _ => json!({}),
    }
}

/// The type that ends where the contract does, or else the first that is wide enough.
fn integer(schema: &Value, format: &str) -> Value {
    let listed = || tree::listed(schema).filter_map(Value::as_f64);
    let least = schema["minimum"].as_f64().or(listed().reduce(f64::min));
    let most = schema["maximum"].as_f64().or(listed().reduce(f64::max));
    let stated = format.replace("uint", "u").replace("int", "i");
    let fitting = || {
        INTEGERS.into_iter().filter(|&(_, from, to)| {
            least.map_or(from < 0.0, |it| from <= it) && most.is_none_or(|it| it <= to)
        })
    };
    let chosen = fitting().find(|it| most.map_or(it.0 == stated, |most| most == it.2));
    let chosen = chosen.or_else(|| {
        fitting()
            .find(|it| most.is_some() || least.is_none_or(|least| (least < 0.0) == (it.1 < 0.0)))
    });
    match chosen.map_or("i128", |it| it.0) {
        wide @ ("i128" | "u128") => foreign("Integer", &format!("std::primitive::{wide}")),
        name => {
            let format = name.replace('i', "int").replace('u', "uint");
            json!({"title": "Integer", "type": "integer", "format": format})
        }
    }
}
