//! One self-contained document from schemars' root and definitions.

use std::collections::{BTreeMap, BTreeSet};

use outbox_schema::tree;
use serde_json::{Map, Value, json};

use crate::code::RawSchema;

/// Marks a variant whose struct has a field with the name of the enum's tag.
pub const TAG_USED_AS_FIELD: &str = "x-outbox-tag-used-as-field";
/// A chain of newtypes around the event's body is never this long.
const MAX_WRAPPERS: usize = 32;

pub fn assemble(raw: &RawSchema, title: &str) -> Value {
    let mut document = if raw.root.is_object() { raw.root.clone() } else { json!({}) };
    let names = definition_names(raw, title);
    let definitions =
        raw.definitions.iter().map(|(name, body)| (names[name].clone(), body.clone()));
    document["$defs"] = definitions.collect::<Map<_, _>>().into();
    tree::edit(&mut document, &mut |node| {
        let name = node.get("$ref").and_then(Value::as_str).and_then(referenced_name);
        if let Some(name) = name.and_then(|name| names.get(&name)) {
            node.insert("$ref".into(), format!("#/$defs/{name}").into());
        }
    });

    // Code generators drop one half of a `$ref` that has `properties` beside it.
    let before = document.clone();
    tree::edit(&mut document, &mut |node| {
        if node.contains_key("properties") {
            inline_reference(node, &before);
        }
    });
    // The root gets a copy of the body, so a nested copy of the event needs no envelope.
    let before = document.clone();
    if let Value::Object(root) = &mut document {
        (0..MAX_WRAPPERS).for_each(|_| inline_reference(root, &before));
    }
    drop_unused_definitions(&mut document);
    document
}

/// `wanted` as an identifier that is not yet taken.
pub fn fresh_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let stem: String =
        wanted.chars().map(|each| if each.is_ascii_alphanumeric() { each } else { '_' }).collect();
    let mut name = stem.clone();
    for number in 2.. {
        if !name.is_empty() && !is_taken(&name) {
            break;
        }
        name = format!("{stem}{number}");
    }
    name
}

/// Names that need no escaping, and that leave the event's own name to the whole payload.
fn definition_names(raw: &RawSchema, title: &str) -> BTreeMap<String, String> {
    let mut names = BTreeMap::new();
    let mut taken: BTreeSet<String> = raw.definitions.keys().cloned().collect();
    for name in taken.clone() {
        taken.remove(&name);
        let wanted = if name == title { format!("{name}Body") } else { name.clone() };
        let fresh = fresh_name(&wanted, |name| taken.contains(name));
        taken.insert(fresh.clone());
        names.insert(name, fresh);
    }
    names
}

fn referenced_name(reference: &str) -> Option<String> {
    let encoded = reference.strip_prefix("#/$defs")?;
    tree::steps(&percent_encoding::percent_decode_str(encoded).decode_utf8().ok()?).pop()
}

fn inline_reference(node: &mut Map<String, Value>, document: &Value) {
    let pointer = node.get("$ref").and_then(Value::as_str).and_then(|text| text.strip_prefix('#'));
    let Some(Value::Object(body)) = pointer.and_then(|pointer| document.pointer(pointer)) else {
        return;
    };
    node.remove("$ref");
    let own = node.get("properties").and_then(Value::as_object).into_iter().flatten();
    let mut tags = own.filter(|(_, property)| property["const"].is_string()).map(|tag| tag.0);
    if let Some(tag) =
        tags.find(|tag| body.get("properties").is_some_and(|it| it.get(tag).is_some()))
    {
        node.insert(TAG_USED_AS_FIELD.to_owned(), tag.clone().into());
    }
    for (keyword, value) in body.clone() {
        match (keyword.as_str(), node.get_mut(&keyword), value) {
            (_, None, value) => drop(node.insert(keyword, value)),
            ("required", Some(Value::Array(own)), Value::Array(more)) => own.extend(more),
            ("properties", Some(Value::Object(own)), Value::Object(more)) => {
                for (name, property) in more {
                    own.entry(name).or_insert(property);
                }
            }
            _ => {}
        }
    }
}

pub fn drop_unused_definitions(document: &mut Value) {
    let Some(Value::Object(mut unused)) =
        document.as_object_mut().and_then(|root| root.remove("$defs"))
    else {
        return;
    };
    let references = |node: &Value| -> Vec<String> {
        let nodes = tree::all(node).into_iter();
        nodes
            .filter_map(|(_, node)| tree::steps(tree::reference(node)?).into_iter().nth(1))
            .collect()
    };
    let (mut used, mut pending) = (Map::new(), references(document));
    while let Some(name) = pending.pop() {
        if let Some(body) = unused.remove(&name) {
            pending.extend(references(&body));
            used.insert(name, body);
        }
    }
    if !used.is_empty() {
        document["$defs"] = used.into();
    }
}
