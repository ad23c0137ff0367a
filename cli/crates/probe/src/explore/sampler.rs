//! Small payloads that reach a chosen part of a schema.

use std::collections::{BTreeMap, BTreeSet};

use outbox_schema::{Path, Segment, tree};
use serde_json::{Map, Value};

use super::scalars;
use crate::draft::Draft;

/// The most values in one sample. Definitions that double at each level would pass any size.
const MAX_VALUES: usize = 10_000;

pub struct Sampler<'a> {
    draft: &'a Draft,
    /// Values that the real types accept, where they refused the first try.
    pub repairs: BTreeMap<(Path, String), Value>,
    /// A key that the real type accepts, by the pointer of its map.
    pub keys: BTreeMap<String, String>,
    /// Optional properties that the real type needs, each with the pointer of its object.
    pub needed: BTreeSet<(String, String)>,
    /// By a property's pointer, the neighbours without which it is dropped.
    pub companions: BTreeMap<String, BTreeSet<String>>,
}

pub struct Sample {
    pub payload: Value,
    /// Where the route ends.
    pub path: Path,
    /// Every subschema that had a say, outer ones first.
    pub parts: Vec<Part>,
}

pub struct Part {
    pub path: Path,
    pub pointer: String,
    /// The route passes through, so the value cannot be swapped for another.
    pub is_on_the_way: bool,
}

impl Sample {
    pub fn value(&self) -> &Value {
        self.path.get(&self.payload).unwrap_or(&Value::Null)
    }

    /// The payload with another value where the route ends.
    pub fn with(&self, value: Value) -> Value {
        self.with_at(&self.path, value)
    }

    pub fn with_at(&self, path: &Path, value: Value) -> Value {
        let mut payload = self.payload.clone();
        if let Some(slot) = payload.pointer_mut(&path.pointer()) {
            *slot = value;
        }
        payload
    }
}

impl<'a> Sampler<'a> {
    pub fn new(draft: &'a Draft) -> Self {
        Self {
            draft,
            repairs: BTreeMap::new(),
            keys: BTreeMap::new(),
            needed: BTreeSet::new(),
            companions: BTreeMap::new(),
        }
    }

    /// `None` if no payload of a sensible size goes that way.
    pub fn sample(&self, route: &[String]) -> Option<Sample> {
        let mut builder = self.builder();
        let payload = builder.build("", &Path::default(), Some(route))?;
        Some(Sample { payload, path: builder.end?, parts: builder.parts })
    }

    /// A value of one subschema that is not null, unless it must be.
    pub fn value(&self, pointer: &str, path: &Path) -> Option<Value> {
        self.builder().build(pointer, path, Some(&[]))
    }

    /// A list of the subschema with one item in it.
    pub fn filled(&self, pointer: &str, path: &Path) -> Option<Value> {
        self.builder().build(pointer, path, Some(&[format!("{pointer}/items")]))
    }

    fn builder(&self) -> Builder<'_> {
        Builder {
            sampler: self,
            parts: Vec::new(),
            end: None,
            open: Vec::new(),
            budget: MAX_VALUES,
        }
    }
}

struct Builder<'a> {
    sampler: &'a Sampler<'a>,
    parts: Vec<Part>,
    end: Option<Path>,
    /// The definitions being built off the route. Entering one again would never end.
    open: Vec<&'a str>,
    budget: usize,
}

/// The rest of the route: empty at its end, and `None` off it.
type Route<'r> = Option<&'r [String]>;

impl<'a> Builder<'a> {
    fn build(&mut self, pointer: &str, path: &Path, route: Route) -> Option<Value> {
        self.budget = self.budget.checked_sub(1)?;
        let schema = &self.sampler.draft.schema;
        let node = schema.pointer(pointer).filter(|node| **node != false)?;
        let is_on_the_way = route.is_some_and(|rest| !rest.is_empty());
        self.parts.push(Part { path: path.clone(), pointer: pointer.to_owned(), is_on_the_way });
        if route == Some(&[]) {
            self.end = Some(path.clone());
        }
        if !is_on_the_way {
            let repair = self.sampler.repairs.get(&(path.clone(), pointer.to_owned()));
            let default = node.get("default").filter(|_| route.is_none());
            let example = node["examples"].get(0).filter(|_| !path.is_root());
            let given = repair.or(node.get("const")).or(default);
            if given.is_none() && route.is_none() && tree::types(schema, node).contains(&"null") {
                return Some(Value::Null);
            }
            if let Some(value) = given.or(example).or(node["enum"].get(0)) {
                return Some(value.clone());
            }
        }

        let types = tree::own_types(node);
        let mut value = match types.iter().find(|each| **each != "null").or(types.first()) {
            Some(&"object") => Some(self.object(node, pointer, path, route)?),
            Some(&"array") => Some(self.array(node, pointer, path, route)?),
            Some(scalar) => Some(scalars::plain(scalar, node)),
            None => None,
        };
        for other in self.alongside(node, pointer, path, route)? {
            match (&mut value, other) {
                (Some(Value::Object(own)), Value::Object(more)) => own.extend(more),
                (Some(Value::Object(_)), _) => {}
                (_, other) => value = Some(other),
            }
        }
        Some(value.unwrap_or_else(|| scalars::plain("string", node)))
    }

    /// Builds a subschema, which is on the route only if it is the route's next step.
    fn inner(&mut self, pointer: &str, path: &Path, route: Route) -> Option<Value> {
        let rest = route.and_then(<[String]>::split_first).filter(|(next, _)| *next == pointer);
        self.build(pointer, path, rest.map(|(_, rest)| rest))
    }

    /// The values of the node's `$ref`, of each `allOf`, and of one branch of each union.
    fn alongside(
        &mut self,
        node: &'a Value,
        pointer: &str,
        path: &Path,
        route: Route,
    ) -> Option<Vec<Value>> {
        let next = route.and_then(<[String]>::first).map(String::as_str);
        let mut values = Vec::new();
        if let Some(target) = tree::reference(node) {
            if next == Some(target) {
                values.push(self.inner(target, path, route)?);
            } else if self.open.contains(&target) {
                return None;
            } else {
                self.open.push(target);
                let value = self.build(target, path, None);
                self.open.pop();
                values.push(value?);
            }
        }
        let branches = |keyword| -> Vec<String> {
            let count = tree::list(node, keyword).len();
            (0..count).map(|index| format!("{pointer}/{keyword}/{index}")).collect()
        };
        for part in branches("allOf") {
            values.push(self.inner(&part, path, route)?);
        }
        for mut choices in tree::UNIONS.map(branches).into_iter().filter(|all| !all.is_empty()) {
            if choices.iter().any(|choice| next == Some(choice)) {
                choices.retain(|choice| next == Some(choice));
            }
            let kept = self.parts.len();
            values.push(choices.iter().find_map(|choice| {
                self.parts.truncate(kept);
                self.inner(choice, path, route)
            })?);
        }
        Some(values)
    }

    /// Holds all that a writer always writes or a reader needs, whatever `required` says.
    fn object(&mut self, node: &Value, pointer: &str, path: &Path, route: Route) -> Option<Value> {
        let next = route.and_then(<[String]>::first);
        let presence = self.sampler.draft.presence.get(pointer);
        let required = tree::strings(node, "required");
        let companions = next.and_then(|next| self.sampler.companions.get(next));
        let mut object = Map::new();
        for name in node["properties"].as_object().into_iter().flat_map(Map::keys) {
            let inner = format!("{pointer}/properties/{}", tree::escape(name));
            let is_present = required.contains(&name.as_str())
                || companions.is_some_and(|names| names.contains(name))
                || self.sampler.needed.contains(&(pointer.to_owned(), name.clone()))
                || presence.is_some_and(|presence| {
                    presence.always_written.contains(name) || presence.needed_to_read.contains(name)
                });
            if is_present || next == Some(&inner) {
                let path = path.then(Segment::Property(name.clone()));
                object.insert(name.clone(), self.inner(&inner, &path, route)?);
            }
        }
        if let Some(entry) = next.filter(|next| entry_pointers(node, pointer).contains(next)) {
            let key = self.sampler.keys.get(pointer).cloned().unwrap_or_else(|| scalars::key(node));
            object.insert(key.clone(), self.inner(entry, &path.then(Segment::Key(key)), route)?);
        }
        Some(object.into())
    }

    fn array(&mut self, node: &Value, pointer: &str, path: &Path, route: Route) -> Option<Value> {
        let mut items = Vec::new();
        for index in 0..tree::list(node, "prefixItems").len() {
            let inner = format!("{pointer}/prefixItems/{index}");
            items.push(self.inner(&inner, &path.then(Segment::Index(index)), route)?);
        }
        let inner = format!("{pointer}/items");
        if route.and_then(<[String]>::first) == Some(&inner) {
            items.push(self.inner(&inner, &path.then(Segment::Item(items.len())), route)?);
        }
        while (items.len() as u64) < node["minItems"].as_u64().unwrap_or(0) {
            items.push(self.build(&inner, &path.then(Segment::Item(items.len())), None)?);
        }
        Some(items.into())
    }
}

/// The subschemas of a map's values.
pub fn entry_pointers(node: &Value, pointer: &str) -> Vec<String> {
    const KEYWORDS: [&str; 3] =
        ["/patternProperties/", "/additionalProperties", "/unevaluatedProperties"];
    let is_entry = |place: &str| KEYWORDS.iter().any(|keyword| place.starts_with(keyword));
    let children = tree::children(node).into_iter();
    let entries = children.filter(|(place, child)| is_entry(place) && **child != false);
    entries.map(|(place, _)| format!("{pointer}{place}")).collect()
}
