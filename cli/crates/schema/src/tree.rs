//! Walking a schema by position, since a property may be named like any keyword.

use std::collections::HashSet;
use std::ptr;

use serde_json::{Map, Value};

pub use crate::path::escape;
use crate::path::unescape;

/// The keywords whose value is a list of alternatives.
pub const UNIONS: [&str; 2] = ["oneOf", "anyOf"];

/// How a keyword holds subschemas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holds {
    /// Its value is a schema.
    One,
    /// Its value is an array of schemas.
    List,
    /// Its value is an object whose members are schemas.
    ByName,
}

/// How `keyword` holds subschemas in draft 2020-12, or `None` if its value is plain data.
pub fn holds(keyword: &str) -> Option<Holds> {
    match keyword {
        "additionalProperties" | "propertyNames" | "unevaluatedProperties" => Some(Holds::One),
        "contains" | "items" | "unevaluatedItems" => Some(Holds::One),
        "contentSchema" | "else" | "if" | "not" | "then" => Some(Holds::One),
        "allOf" | "anyOf" | "oneOf" | "prefixItems" => Some(Holds::List),
        "$defs" | "dependentSchemas" | "patternProperties" | "properties" => Some(Holds::ByName),
        _ => None,
    }
}

/// The subschemas directly inside `node`, each with its pointer from there.
pub fn children(node: &Value) -> Vec<(String, &Value)> {
    let mut found = Vec::new();
    for (keyword, value) in node.as_object().into_iter().flatten() {
        match (holds(keyword), value) {
            (Some(Holds::One), _) => found.push((format!("/{keyword}"), value)),
            (Some(Holds::List), Value::Array(list)) => {
                for (index, child) in list.iter().enumerate() {
                    found.push((format!("/{keyword}/{index}"), child));
                }
            }
            (Some(Holds::ByName), Value::Object(named)) => {
                for (name, child) in named {
                    found.push((format!("/{keyword}/{}", escape(name)), child));
                }
            }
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
        for (place, child) in children(node) {
            found.push((format!("{pointer}{place}"), child));
        }
        next += 1;
    }
    found
}

/// Edits every subschema, children first.
pub fn edit(node: &mut Value, change: &mut impl FnMut(&mut Map<String, Value>)) {
    let Value::Object(keywords) = node else { return };
    for (keyword, value) in keywords.iter_mut() {
        match (holds(keyword), value) {
            (Some(Holds::One), child) => edit(child, change),
            (Some(Holds::List), Value::Array(list)) => {
                list.iter_mut().for_each(|child| edit(child, change));
            }
            (Some(Holds::ByName), Value::Object(named)) => {
                named.values_mut().for_each(|child| edit(child, change));
            }
            _ => {}
        }
    }
    change(keywords);
}

/// The pointer in the node's `$ref`, as it is written. To follow it, use [`target`].
pub fn reference(node: &Value) -> Option<&str> {
    node.get("$ref")?.as_str()?.strip_prefix('#')
}

/// What a reference within the same file, such as `#/$defs/Money`, leads to.
pub fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let pointer = reference.strip_prefix('#')?;
    root.pointer(&percent_encoding::percent_decode_str(pointer).decode_utf8().ok()?)
}

/// What the node's `$ref` leads to.
pub fn target<'a>(root: &'a Value, node: &Value) -> Option<&'a Value> {
    resolve(root, node.get("$ref")?.as_str()?)
}

/// `node`, and every subschema that can describe the same value: through references, `allOf`,
/// unions, `then` and `else`.
pub fn alongside<'a>(root: &'a Value, node: &'a Value) -> Vec<&'a Value> {
    alongside_where(root, &[node], |_| true)
}

/// Like [`alongside`], but enters a union's branch, a `then` or an `else` only if `takes_branch`
/// says so. Each subschema is listed once, so cycles end.
pub fn alongside_where<'a>(
    root: &'a Value,
    nodes: &[&'a Value],
    takes_branch: impl Fn(&'a Value) -> bool,
) -> Vec<&'a Value> {
    let mut seen = HashSet::new();
    let mut found = Vec::new();
    let mut pending: Vec<&Value> = nodes.iter().rev().copied().collect();
    while let Some(node) = pending.pop() {
        if !seen.insert(ptr::from_ref(node)) {
            continue;
        }
        found.push(node);
        let mut inner = Vec::from_iter(target(root, node));
        inner.extend(list(node, "allOf"));
        let optional = branches(node).chain(node.get("then")).chain(node.get("else"));
        inner.extend(optional.filter(|branch| takes_branch(branch)));
        pending.extend(inner.into_iter().rev());
    }
    found
}

/// The branches of the node's unions.
pub fn branches(node: &Value) -> impl Iterator<Item = &Value> {
    UNIONS.into_iter().flat_map(|keyword| list(node, keyword))
}

/// The properties that a union's branch fixes to one string, each with that string.
pub fn tags<'a>(root: &'a Value, branch: &'a Value) -> Vec<(&'a String, &'a str)> {
    let mut tags = Vec::new();
    for part in alongside_where(root, &[branch], |_| false) {
        for (name, property) in entries(part, "properties") {
            if let (Some(Value::String(only)), _) | (None, [Value::String(only)]) =
                (property.get("const"), list(property, "enum"))
            {
                tags.push((name, only.as_str()));
            }
        }
    }
    tags
}

/// The schemas of an array's items and of a map's values.
pub fn members(node: &Value) -> impl Iterator<Item = &Value> {
    list(node, "prefixItems").iter().chain(node.get("items")).chain(map_values(node))
}

/// The schemas of the properties that the node does not list by name.
pub fn map_values(node: &Value) -> impl Iterator<Item = &Value> {
    let patterned = entries(node, "patternProperties").map(|(_, value)| value);
    patterned.chain(node.get("additionalProperties")).chain(node.get("unevaluatedProperties"))
}

/// The JSON types that the value can have. Empty if the schema names none.
pub fn types<'a>(root: &'a Value, node: &'a Value) -> Vec<&'a str> {
    let mut types: Vec<_> = alongside(root, node).into_iter().flat_map(own_types).collect();
    types.sort_unstable();
    types.dedup();
    types
}

/// The JSON types that the node's own `type` names.
pub fn own_types(node: &Value) -> Vec<&str> {
    node["type"].as_str().into_iter().chain(strings(node, "type")).collect()
}

/// The items of a keyword whose value is an array.
pub fn list<'a>(node: &'a Value, keyword: &str) -> &'a [Value] {
    node[keyword].as_array().map_or(&[], Vec::as_slice)
}

/// The values that the node lists with `enum` or `const`.
pub fn listed(node: &Value) -> impl Iterator<Item = &Value> {
    list(node, "enum").iter().chain(node.get("const"))
}

/// The name that a schema's `type` has for `value`.
pub fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// Whether this is the branch of an `OpenUnion` that takes the variants still to come.
pub fn is_unknown_variant(branch: &Value) -> bool {
    let mut parts = entries(branch, "properties").map(|(_, tag)| tag).chain([branch]);
    parts.any(|part| part["x-unknown-variant"] == true)
}

/// Whether the node brings in other subschemas: by reference, union or conjunction.
pub fn is_composed(node: &Value) -> bool {
    ["$ref", "allOf", "anyOf", "oneOf"].iter().any(|keyword| node.get(keyword).is_some())
}

/// The strings in a keyword whose value is an array.
pub fn strings<'a>(node: &'a Value, keyword: &str) -> Vec<&'a str> {
    list(node, keyword).iter().filter_map(Value::as_str).collect()
}

/// The members of a keyword whose value is an object.
pub fn entries<'a>(
    node: &'a Value,
    keyword: &str,
) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    node.get(keyword).and_then(Value::as_object).into_iter().flatten()
}

/// A number that is written as an integer.
pub fn integer(value: &Value) -> Option<i128> {
    value.as_i64().map(i128::from).or(value.as_u64().map(i128::from))
}

/// The names in a JSON pointer.
pub fn steps(pointer: &str) -> Vec<String> {
    pointer.split('/').skip(1).map(unescape).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_property_named_like_a_keyword_is_a_property() {
        let schema = json!({"properties": {"items": {"const": {"not": {}}}}, "not": true});
        let pointers: Vec<_> = all(&schema).into_iter().map(|(pointer, _)| pointer).collect();
        assert_eq!(pointers, ["", "/not", "/properties/items"]);
    }

    #[test]
    fn escaped_references_conditions_and_cycles_are_followed() {
        let schema = json!({
            "$ref": "#/$defs/a%20b",
            "$defs": {"a b": {"then": {"type": "string"}, "anyOf": [{"$ref": "#"}, {"type": "null"}]}},
        });
        assert_eq!(types(&schema, &schema), ["null", "string"]);
    }
}
