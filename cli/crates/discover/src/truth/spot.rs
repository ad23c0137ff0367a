//! Places in a payload, and a way to reach each part of a schema.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::schema::tree;

/// Routes are cut here, well within serde_json's limit of 128 levels.
const MAX_DEPTH: usize = 48;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Property(String),
    /// An entry of a map.
    Key(String),
    /// A position of a tuple.
    Position(usize),
    /// An item of a list.
    Item(usize),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path(pub Vec<Step>);

impl Path {
    pub fn then(&self, step: Step) -> Self {
        Self([&self.0[..], &[step]].concat())
    }

    /// As a JSON pointer into one payload.
    pub fn pointer(&self) -> String {
        let step = |step: &Step| match step {
            Step::Property(name) | Step::Key(name) => format!("/{}", tree::escape(name)),
            Step::Position(index) | Step::Item(index) => format!("/{index}"),
        };
        self.0.iter().map(step).collect()
    }

    /// As findings show it: `/lines/*/sku`.
    pub fn pattern(&self) -> String {
        let step = |step: &Step| match step {
            Step::Property(name) => format!("/{}", tree::escape(name)),
            Step::Position(index) => format!("/{index}"),
            Step::Key(_) | Step::Item(_) => "/*".to_owned(),
        };
        self.0.iter().map(step).collect()
    }

    /// Every subschema of `schema` that can describe the value here, in any variant.
    pub fn subschemas<'a>(&self, schema: &'a Value) -> Vec<&'a Value> {
        let mut nodes = tree::alongside(schema, schema);
        for step in &self.0 {
            let inside = nodes.into_iter().flat_map(|node| match step {
                Step::Property(name) => vec![&node["properties"][name]],
                Step::Position(index) => vec![&node["prefixItems"][index]],
                Step::Item(_) => vec![&node["items"]],
                Step::Key(_) => {
                    let patterns = node["patternProperties"].as_object().into_iter().flatten();
                    let others = [&node["additionalProperties"], &node["unevaluatedProperties"]];
                    patterns.map(|(_, entry)| entry).chain(others).collect()
                }
            });
            let inside = inside.filter(|node| node.is_object());
            nodes = inside.flat_map(|node| tree::alongside(schema, node)).collect();
            // Variants that share a definition would multiply it at each step.
            nodes.sort_by_key(|node| std::ptr::from_ref(*node));
            nodes.dedup_by_key(|node| std::ptr::from_ref(*node));
        }
        nodes
    }

    /// Whether this is at or below the place that serde reported.
    pub fn is_within(&self, reported: &str) -> bool {
        is_within(&self.pointer(), &reported_pointer(reported))
    }

    /// `value` as text with this path first at each level. serde stops at the first fault, so a
    /// probe is then answered even if some other field is refused.
    pub fn lead(&self, value: &Value) -> String {
        fn write(value: &Value, path: &[Step]) -> String {
            match (value, path.split_first()) {
                (
                    Value::Object(members),
                    Some((Step::Property(first) | Step::Key(first), rest)),
                ) => {
                    let mut members: Vec<_> = members.iter().collect();
                    members.sort_by_key(|member| member.0 != first);
                    let member = |(name, value): (&String, &Value)| {
                        let rest = if name == first { rest } else { &[] };
                        format!("{}:{}", Value::from(name.as_str()), write(value, rest))
                    };
                    format!("{{{}}}", members.into_iter().map(member).collect::<Vec<_>>().join(","))
                }
                (Value::Array(items), Some((_, rest))) => {
                    let items: Vec<_> = items.iter().map(|item| write(item, rest)).collect();
                    format!("[{}]", items.join(","))
                }
                _ => value.to_string(),
            }
        }
        write(value, &self.0)
    }
}

/// serde's `lines[0].sku` as `/lines/0/sku`, up to any part that it could not name.
pub fn reported_pointer(reported: &str) -> String {
    let steps = reported.split(['.', '[', ']']).filter(|step| !step.is_empty());
    steps.take_while(|step| *step != "?").map(|step| format!("/{}", tree::escape(step))).collect()
}

pub fn is_within(inner: &str, outer: &str) -> bool {
    // serde's notation cannot tell a dot in a name from one between names.
    let (inner, outer) = (inner.replace('.', "/"), outer.replace('.', "/"));
    inner.strip_prefix(&outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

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
