//! Random schemas and values over a vocabulary so small that they often meet.

use fastrand::Rng;
use serde_json::{Value, json};

const NAMES: [&str; 3] = ["a", "b", "ab"];
const TYPES: [&str; 7] = ["string", "integer", "number", "boolean", "null", "object", "array"];
const PATTERNS: [&str; 6] = ["^a", "b$", "^[ab]*$", "^.{2}$", "a|^$", r"^\d+$"];
const FORMATS: [&str; 6] = ["uuid", "date", "email", "int8", "uint8", "colour"];

pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

pub fn value(rng: &mut Rng, depth: usize) -> Value {
    match rng.usize(..if depth == 0 { 5 } else { 9 }) {
        0 => pick(rng, &[json!(null), json!(true), json!(false)]),
        1 | 2 => {
            pick(rng, &[json!(-1), json!(0), json!(1), json!(1.5), json!(2), json!(3), json!(6)])
        }
        3 | 4 => json!(pick(rng, &["", "a", "b", "ab", "ba", "abc", "1"])),
        5 => (0..rng.usize(..4)).map(|_| value(rng, depth - 1)).collect(),
        _ => {
            let names: Vec<_> = ["a", "b", "ab", "1"].into_iter().filter(|_| rng.bool()).collect();
            names.into_iter().map(|name| (name, value(rng, depth - 1))).collect()
        }
    }
}

/// A whole schema, which may refer to itself inside properties and items.
pub fn document(rng: &mut Rng) -> Value {
    json!({"allOf": [subschema(rng, 3, false)]})
}

fn subschema(rng: &mut Rng, depth: usize, is_inside: bool) -> Value {
    match rng.usize(..20) {
        0 => json!(rng.bool()),
        1 if is_inside => json!({"$ref": "#"}),
        _ => (0..rng.usize(1..4)).map(|_| keyword(rng, depth, is_inside)).collect(),
    }
}

fn keyword(rng: &mut Rng, depth: usize, is_inside: bool) -> (&'static str, Value) {
    let inner = |rng: &mut Rng| subschema(rng, depth - 1, true);
    let branch = |rng: &mut Rng| subschema(rng, depth - 1, is_inside);
    match rng.usize(..if depth == 0 { 12 } else { 28 }) {
        0..=2 => ("type", json!(pick(rng, &TYPES))),
        3 => ("type", json!([pick(rng, &TYPES[..4]), pick(rng, &TYPES[4..])])),
        4 => ("const", value(rng, 1)),
        5 => ("enum", (0..3).map(|_| value(rng, 0)).collect()),
        6 => {
            let bounds = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"];
            (pick(rng, &bounds), pick(rng, &[json!(0), json!(1), json!(1.5), json!(3)]))
        }
        7 => {
            let sizes = [
                "minLength",
                "maxLength",
                "minItems",
                "maxItems",
                "minProperties",
                "maxProperties",
            ];
            (pick(rng, &sizes), json!(rng.usize(..4)))
        }
        8 => ("pattern", json!(pick(rng, &PATTERNS))),
        9 => pick(
            rng,
            &[("multipleOf", json!(2)), ("multipleOf", json!(1.5)), ("uniqueItems", json!(true))],
        ),
        10 => ("required", json!([pick(rng, &NAMES)])),
        11 => ("dependentRequired", json!({pick(rng, &NAMES): [pick(rng, &NAMES)]})),
        12..=15 => ("properties", (0..2).map(|_| (pick(rng, &NAMES), inner(rng))).collect()),
        16 => ("patternProperties", json!({pick(rng, &PATTERNS): inner(rng)})),
        17 => {
            (pick(rng, &["additionalProperties", "unevaluatedProperties", "items"]), json!(false))
        }
        18..=20 => {
            let keywords = [
                "additionalProperties",
                "items",
                "items",
                "contains",
                "propertyNames",
                "unevaluatedProperties",
                "unevaluatedItems",
            ];
            (pick(rng, &keywords), inner(rng))
        }
        21 => ("prefixItems", (0..rng.usize(1..3)).map(|_| inner(rng)).collect()),
        22..=24 => {
            let branches = (0..rng.usize(2..4)).map(|_| branch(rng)).collect();
            (pick(rng, &["allOf", "anyOf", "oneOf"]), branches)
        }
        25 => ("not", branch(rng)),
        26 => ("dependentSchemas", json!({pick(rng, &NAMES): branch(rng)})),
        _ => ("allOf", json!([{"if": branch(rng), "then": branch(rng), "else": branch(rng)}])),
    }
}

/// The schema with one keyword added, replaced or removed.
pub fn mutation(rng: &mut Rng, schema: &Value) -> Value {
    let mut mutated = schema.clone();
    let target = pick(rng, &subschemas(schema));
    match mutated.pointer_mut(&target).unwrap() {
        Value::Object(keywords) if !keywords.is_empty() && rng.bool() => {
            let name = keywords.keys().nth(rng.usize(..keywords.len())).unwrap().clone();
            keywords.remove(&name);
        }
        Value::Object(keywords) => {
            let (name, value) = keyword(rng, 1, false);
            keywords.insert(name.to_owned(), value);
        }
        boolean => *boolean = subschema(rng, 1, false),
    }
    mutated
}

/// The schema with a format, a default or an optional property added or replaced.
pub fn decoration(rng: &mut Rng, schema: &Value) -> Value {
    let mut decorated = schema.clone();
    let target = pick(rng, &subschemas(schema));
    let node = decorated.pointer_mut(&target).unwrap();
    if node.is_object() {
        match rng.usize(..3) {
            0 => node["format"] = json!(pick(rng, &FORMATS)),
            1 => node["default"] = value(rng, 1),
            _ => node["properties"][pick(rng, &["a", "b", "1"])] = subschema(rng, 0, true),
        }
    }
    decorated
}

/// A value that tells formats apart, alone or one level down.
pub fn formatted_value(rng: &mut Rng) -> Value {
    let texts = ["0190a6f2-7c3e-7b1a-9d4e-5f6a7b8c9d0e", "2024-05-17", "a@b", "ab@example.com"];
    let inner =
        if rng.bool() { json!(pick(rng, &texts)) } else { json!(pick(rng, &[-200, 200, 300])) };
    match rng.usize(..3) {
        0 => inner,
        1 => json!([inner]),
        _ => json!({pick(rng, &NAMES): inner}),
    }
}

/// The schema with a few subschemas written differently.
pub fn respelling(rng: &mut Rng, schema: &Value) -> Value {
    let mut respelt = schema.clone();
    for round in 0..3 {
        let target = pick(rng, &subschemas(&respelt));
        let mut old = respelt.pointer(&target).unwrap().clone();
        let mut take = |name| old.as_object_mut().and_then(|keywords| keywords.remove(name));
        let new = match rng.usize(..6) {
            0 => {
                respelt["$defs"][format!("moved{round}")] = old;
                json!({"$ref": format!("#/$defs/moved{round}"), "description": "Moved."})
            }
            1 => json!({pick(rng, &["allOf", "anyOf", "oneOf"]): [old]}),
            2 => json!({"anyOf": [old, false, old]}),
            3 => match take("type") {
                Some(Value::Array(types)) => {
                    let branches: Vec<_> = types.iter().map(|name| json!({"type": name})).collect();
                    json!({"allOf": [old], "oneOf": branches})
                }
                Some(name) => json!({"allOf": [old], "type": [name]}),
                None => old,
            },
            4 => match take("enum") {
                Some(Value::Array(values)) => {
                    let branches: Vec<_> = values.iter().map(|it| json!({"const": it})).collect();
                    json!({"allOf": [old], "anyOf": branches})
                }
                _ => old,
            },
            _ => {
                for name in ["allOf", "anyOf", "oneOf"] {
                    old.get_mut(name)
                        .and_then(Value::as_array_mut)
                        .into_iter()
                        .for_each(|it| it.reverse());
                }
                old
            }
        };
        *respelt.pointer_mut(&target).unwrap() = new;
    }
    respelt
}

/// The pointers of all subschemas below the root.
fn subschemas(root: &Value) -> Vec<String> {
    let mut found = vec![String::new()];
    let mut next = 0;
    while let Some(pointer) = found.get(next).cloned() {
        for (name, value) in root.pointer(&pointer).unwrap().as_object().into_iter().flatten() {
            let here = format!("{pointer}/{name}");
            match (name.as_str(), value) {
                (
                    "const" | "enum" | "type" | "required" | "dependentRequired" | "uniqueItems"
                    | "default",
                    _,
                ) => {}
                (
                    "properties" | "patternProperties" | "dependentSchemas" | "$defs",
                    Value::Object(all),
                ) => {
                    found.extend(all.keys().map(|key| format!("{here}/{key}")));
                }
                (_, Value::Array(all)) => {
                    found.extend((0..all.len()).map(|at| format!("{here}/{at}")))
                }
                (_, Value::Object(_) | Value::Bool(_)) => found.push(here),
                _ => {}
            }
        }
        next += 1;
    }
    found.split_off(1)
}
