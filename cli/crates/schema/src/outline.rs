//! A schema's keywords as a set, in which order, the names of definitions and inlining leave no
//! trace. It notices edits that the comparison passes over; it never decides a verdict.
//!
//! Waiver fingerprints hash these sets, so the keywords that the walk enters must not change.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{Segment, tree};

/// `title` is left out because it often holds the Rust type's name, which may change freely.
const ANNOTATIONS: [&str; 4] = ["description", "default", "examples", "deprecated"];
const IGNORED: [&str; 6] = ["$schema", "$defs", "$comment", "title", "readOnly", "writeOnly"];

/// The name of the nearest property, a keyword, and one of its values.
pub type Fact<'a> = (&'a str, &'a str, String);

/// The docs of a whole schema.
pub fn annotations(root: &Value) -> BTreeSet<Fact<'_>> {
    facts(root, &[]).into_iter().filter(|fact| ANNOTATIONS.contains(&fact.1)).collect()
}

/// What a schema demands of the value at `path`, and of everything inside it.
pub fn constraints<'a>(root: &'a Value, path: &[Segment]) -> BTreeSet<Fact<'a>> {
    facts(root, path).into_iter().filter(|fact| !ANNOTATIONS.contains(&fact.1)).collect()
}

fn facts<'a>(root: &'a Value, path: &[Segment]) -> BTreeSet<Fact<'a>> {
    let mut facts = BTreeSet::new();
    let mut followed = BTreeSet::new();
    let mut pending = vec![(path, "", root)];
    while let Some((path, property, schema)) = pending.pop() {
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            match (keyword.as_str(), path) {
                (keyword, _) if IGNORED.contains(&keyword) || keyword.starts_with("x-") => {}
                ("$ref", _) => {
                    if followed.insert((path.len(), property, value.as_str())) {
                        pending.extend(tree::target(root, schema).map(|it| (path, property, it)));
                    }
                }
                ("allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else", _) => {
                    pending.extend(listed(value).iter().map(|it| (path, property, it)));
                }
                (keyword, [segment, rest @ ..]) => {
                    let inner = step(keyword, value, segment).into_iter();
                    pending.extend(inner.map(|it| (rest, property, it)));
                }
                ("properties" | "patternProperties", []) => {
                    let members = value.as_object().into_iter().flatten();
                    pending.extend(members.map(|(name, it)| (path, name.as_str(), it)));
                }
                ("items" | "prefixItems" | "additionalProperties" | "propertyNames", [])
                    if !value.is_boolean() =>
                {
                    pending.extend(listed(value).iter().map(|it| (path, property, it)));
                }
                (keyword, []) => {
                    let keyword = if keyword == "const" { "enum" } else { keyword };
                    let is_a_set = matches!(keyword, "type" | "enum" | "required");
                    let values = if is_a_set { listed(value) } else { std::slice::from_ref(value) };
                    let texts = values.iter().map(|it| it.to_string().replace("\\r\\n", "\\n"));
                    facts.extend(texts.map(|text| (property, keyword, text)));
                }
            }
        }
    }
    facts
}

/// The schemas that `keyword` applies to the value one `segment` further in.
fn step<'a>(keyword: &str, value: &'a Value, segment: &Segment) -> Vec<&'a Value> {
    match (keyword, segment) {
        ("properties", Segment::Property(name)) => Vec::from_iter(value.get(name)),
        ("prefixItems", Segment::Index(index)) => Vec::from_iter(value.get(index)),
        ("items", Segment::AnyItem | Segment::Index(_))
        | ("additionalProperties", Segment::AnyValue) => vec![value],
        ("patternProperties", Segment::AnyValue) => {
            value.as_object().into_iter().flat_map(|patterns| patterns.values()).collect()
        }
        _ => Vec::new(),
    }
}

fn listed(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}
