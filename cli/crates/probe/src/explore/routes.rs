//! A way to reach each part of a schema.

use std::collections::BTreeSet;

use outbox_schema::tree;
use serde_json::Value;

/// Routes are cut here, well within serde_json's limit of 128 levels.
const MAX_DEPTH: usize = 48;

/// For each subschema that describes a value, the shortest chain of pointers from the root to it.
/// Parents come first, and the root's chain is empty.
pub fn routes(schema: &Value) -> Vec<Vec<String>> {
    const ENTERED: [&str; 9] = [
        "properties",
        "patternProperties",
        "additionalProperties",
        "unevaluatedProperties",
        "items",
        "prefixItems",
        "allOf",
        "anyOf",
        "oneOf",
    ];
    let mut routes: Vec<Vec<String>> = vec![Vec::new()];
    let mut seen = BTreeSet::from([String::new()]);
    let mut next = 0;
    while let Some(route) = routes.get(next).cloned() {
        next += 1;
        let pointer = route.last().map_or("", String::as_str);
        let Some(node) = schema.pointer(pointer).filter(|_| route.len() < MAX_DEPTH) else {
            continue;
        };
        let inside = tree::children(node).into_iter().filter(|(place, child)| {
            child.is_object() && place.split('/').nth(1).is_some_and(|each| ENTERED.contains(&each))
        });
        let inside = inside.map(|(place, _)| format!("{pointer}{place}"));
        for step in inside.chain(tree::reference(node).map(str::to_owned)) {
            if seen.insert(step.clone()) {
                routes.push([&route[..], &[step]].concat());
            }
        }
    }
    routes
}
