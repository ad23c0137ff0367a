//! Walking a schema by position, since a property may be named like any keyword.

use serde_json::{Map, Value};

pub const UNIONS: [&str; 2] = ["oneOf", "anyOf"];
const ONE: [&str; 11] = [
    "additionalProperties",
    "contains",
    "contentSchema",
    "else",
    "if",
    "items",
    "not",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
];
const LISTED: [&str; 4] = ["allOf", "anyOf", "oneOf", "prefixItems"];
const NAMED: [&str; 4] = ["$defs", "dependentSchemas", "patternProperties", "properties"];

/// The subschemas directly inside `node`, each with its pointer from there.
pub fn children(node: &Value) -> Vec<(String, &Value)> {
    let mut found = Vec::new();
    for (keyword, value) in node.as_object().into_iter().flatten() {
        match value {
            Value::Array(list) if LISTED.contains(&keyword.as_str()) => {
                let places = (0..).map(|index| format!("/{keyword}/{index}"));
                found.extend(places.zip(list));
            }
            Value::Object(named) if NAMED.contains(&keyword.as_str()) => {
                let place = |name: &str| format!("/{keyword}/{}", escape(name));
                found.extend(named.iter().map(|(name, child)| (place(name), child)));
            }
            _ if ONE.contains(&keyword.as_str()) => found.push((format!("/{keyword}"), value)),
            _ => {}
        }
    }
    found
}

/// Every subschema with its pointer, parents first.
pub fn all(schema: &Value) -> Vec<(String, &Value)> {
    let mut found = vec![(String::new(), schema)];
    let mut next = 0;
    while let Some((pointer, node)) = found.get(next).cloned() {
        let inside = children(node).into_iter();
        found.extend(inside.map(|(place, child)| (format!("{pointer}{place}"), child)));
        next += 1;
    }
    found
}

/// Edits every subschema, children first.
pub fn edit(node: &mut Value, change: &mut impl FnMut(&mut Map<String, Value>)) {
    let Value::Object(keywords) = node else { return };
    for (keyword, value) in keywords.iter_mut() {
        match value {
            Value::Array(list) if LISTED.contains(&keyword.as_str()) => {
                list.iter_mut().for_each(|child| edit(child, change));
            }
            Value::Object(named) if NAMED.contains(&keyword.as_str()) => {
                named.values_mut().for_each(|child| edit(child, change));
            }
            _ if ONE.contains(&keyword.as_str()) => edit(value, change),
            _ => {}
        }
    }
    change(keywords);
}

/// The pointer that the node's `$ref` names.
pub fn reference(node: &Value) -> Option<&str> {
    node.get("$ref")?.as_str()?.strip_prefix('#')
}

/// `node`, and the subschemas that describe the same value through references and unions.
pub fn alongside<'a>(schema: &'a Value, node: &'a Value) -> Vec<&'a Value> {
    let mut found = vec![node];
    let mut next = 0;
    while let Some(&node) = found.get(next) {
        let branches =
            ["allOf", "anyOf", "oneOf"].into_iter().flat_map(|keyword| list(node, keyword));
        for other in branches.chain(reference(node).and_then(|pointer| schema.pointer(pointer))) {
            if !found.iter().any(|seen| std::ptr::eq(*seen, other)) {
                found.push(other);
            }
        }
        next += 1;
    }
    found
}

/// The JSON types that the value can have. Empty if the schema names none.
pub fn types<'a>(schema: &'a Value, node: &'a Value) -> Vec<&'a str> {
    let mut types: Vec<_> = alongside(schema, node).into_iter().flat_map(own_types).collect();
    types.sort_unstable();
    types.dedup();
    types
}

pub fn own_types(node: &Value) -> Vec<&str> {
    node["type"].as_str().into_iter().chain(strings(node, "type")).collect()
}

pub fn list<'a>(node: &'a Value, keyword: &str) -> &'a [Value] {
    node[keyword].as_array().map_or(&[], Vec::as_slice)
}

pub fn strings<'a>(node: &'a Value, keyword: &str) -> Vec<&'a str> {
    list(node, keyword).iter().filter_map(Value::as_str).collect()
}

pub fn integer(value: &Value) -> Option<i128> {
    value.as_i64().map(i128::from).or(value.as_u64().map(i128::from))
}

pub fn escape(name: &str) -> String {
    name.replace('~', "~0").replace('/', "~1")
}

/// The steps of a JSON pointer.
pub fn steps(pointer: &str) -> Vec<String> {
    pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~")).collect()
}
