//! A schema as a list of alternatives that have no reference, union or conjunction left.

use anyhow::{Context, Result, ensure};
use outbox_schema::tree::{self, UNIONS};
use serde_json::{Value, json};

use crate::names;

/// Each flattened enum multiplies the alternatives.
const MAX_SHAPES: usize = 4096;
pub const MAX_DEPTH: usize = 128;

pub fn of(root: &Value, schema: &Value) -> Result<Vec<Value>> {
    expand(root, schema, 0)
}

pub fn target<'a>(root: &'a Value, reference: &Value) -> Result<&'a Value> {
    let found = reference.as_str().and_then(|reference| tree::resolve(root, reference));
    found.with_context(|| format!("it refers to {reference}, which is not in its file"))
}

fn expand(root: &Value, schema: &Value, depth: usize) -> Result<Vec<Value>> {
    ensure!(depth < MAX_DEPTH, "a type in it is defined as itself, or is nested too deeply");
    let Value::Object(keywords) = schema else {
        return Ok(Vec::from_iter((*schema == true).then(|| json!({}))));
    };
    let mut own = keywords.clone();
    let mut factors = Vec::new();
    if let Some(reference) = own.remove("$ref") {
        factors.push(vec![target(root, &reference)?]);
    }
    own.remove("allOf");
    factors.extend(tree::list(schema, "allOf").iter().map(|part| vec![part]));
    for union in UNIONS.into_iter().filter(|union| own.remove(*union).is_some()) {
        factors.push(tree::list(schema, union).iter().collect());
    }
    let mut shapes = vec![Value::from(own)];
    for factor in factors {
        let mut merged = Vec::new();
        for branch in factor {
            for other in expand(root, branch, depth + 1)? {
                ensure!(
                    merged.len() + shapes.len() <= MAX_SHAPES,
                    "it has over {MAX_SHAPES} variants"
                );
                merged.extend(shapes.iter().map(|shape| merge(shape.clone(), &other)));
            }
        }
        shapes = merged;
    }
    Ok(shapes)
}

fn merge(mut shape: Value, other: &Value) -> Value {
    for (keyword, value) in other.as_object().into_iter().flatten() {
        match (keyword.as_str(), &mut shape[keyword], value) {
            ("properties", Value::Object(own), Value::Object(more)) => {
                for (name, property) in more {
                    own.entry(name).or_insert_with(|| property.clone());
                }
            }
            ("required", Value::Array(own), Value::Array(more)) => own.extend(more.iter().cloned()),
            ("description", own, _) | (_, own @ Value::Null, _) => *own = value.clone(),
            _ => {}
        }
    }
    shape
}

/// The schemas of the properties that an object does not list.
pub fn map_values(shape: &Value) -> Vec<&Value> {
    tree::map_values(shape).filter(|value| **value != false).collect()
}

/// How serde tells the variants of an enum apart.
pub enum Tagging<'a> {
    /// Each is a string, or an object whose one key is its name.
    External,
    /// This property holds the name. An adjacent tag is the same on the wire.
    Internal(&'a str),
}

pub fn tagging(shapes: &[Value]) -> Option<Tagging<'_>> {
    let are_names = |names: Option<Vec<&str>>| names.is_some_and(names::are_distinct);
    let external: Option<Vec<_>> = shapes.iter().map(external_names).collect();
    let mut tags = tree::strings(shapes.first()?, "required").into_iter();
    if are_names(external.map(|names| names.concat())) {
        return Some(Tagging::External);
    }
    let tag = tags.find(|tag| are_names(shapes.iter().map(|it| tag_value(it, tag)).collect()))?;
    // typify cannot put a flattened map into a variant.
    shapes.iter().all(|shape| map_values(shape).is_empty()).then_some(Tagging::Internal(tag))
}

fn external_names(shape: &Value) -> Option<Vec<&str>> {
    if tree::listed(shape).next().is_some() {
        return tree::listed(shape).map(Value::as_str).collect();
    }
    let names: Vec<_> = tree::entries(shape, "properties").map(|(name, _)| name.as_str()).collect();
    let is_closed = shape["additionalProperties"] == false && map_values(shape).is_empty();
    (is_closed && names.len() == 1 && tree::strings(shape, "required") == names).then_some(names)
}

pub fn tag_value<'a>(shape: &'a Value, tag: &str) -> Option<&'a str> {
    let [only] = tree::listed(&shape["properties"][tag]).collect::<Vec<_>>()[..] else {
        return None;
    };
    only.as_str().filter(|_| tree::strings(shape, "required").contains(&tag))
}
