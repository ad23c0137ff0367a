//! A field that gains a default, and is still always written, changes no byte on the wire. Only the
//! Rust reader became more lenient, so the contract keeps promising the field to everyone else.

use outbox_schema::tree;
use serde_json::Value;

use crate::draft::{AlwaysWritten, counterparts, sort_required};

/// `schema`, with the promises of `released` that the writer still keeps.
pub fn keep_released(schema: &Value, always_written: &AlwaysWritten, released: &Value) -> Value {
    let mut kept = schema.clone();
    for (pointer, old) in counterparts(schema, released) {
        let Some((names, node)) = always_written.get(&pointer).zip(kept.pointer_mut(&pointer))
        else {
            continue;
        };
        // A `String` that became an `Option` is another matter.
        let has_same_types = |name: &String| {
            let new = schema.pointer(&pointer).map_or(&Value::Null, |it| &it["properties"][name]);
            tree::types(schema, new) == tree::types(released, &old["properties"][name])
        };
        for name in &names.always {
            if tree::strings(old, "required").contains(&name.as_str()) && has_same_types(name) {
                push(&mut node["required"], name);
                restore_default(node, old, name);
            }
        }
        for (dependent, needed) in tree::entries(old, "dependentRequired") {
            for name in &names.with_group {
                let is_promised =
                    needed.as_array().is_some_and(|all| all.iter().any(|it| it == name));
                if is_promised
                    && has_same_types(name)
                    && node["properties"].get(dependent).is_some()
                {
                    push(&mut node["dependentRequired"][dependent], name);
                    restore_default(node, old, name);
                }
            }
        }
        if let Value::Object(keywords) = node {
            sort_required(keywords);
        }
    }
    kept.sort_all_objects();
    kept
}

fn push(list: &mut Value, name: &str) {
    let mut names = list.as_array().cloned().unwrap_or_default();
    names.push(name.into());
    names.sort_by_cached_key(Value::to_string);
    names.dedup();
    *list = names.into();
}

/// The default of a property that is always there says nothing to consumers.
fn restore_default(node: &mut Value, old: &Value, name: &str) {
    let property = node.get_mut("properties").and_then(|all| all.get_mut(name));
    if let Some(Value::Object(keywords)) = property
        && old["properties"][name].get("default").is_none()
    {
        keywords.remove("default");
    }
}
