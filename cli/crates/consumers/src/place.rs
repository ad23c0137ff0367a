//! Follows a payload path through a schema, to learn what is declared there.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ptr;

use serde_json::Value;

use super::field::Step;

/// A place in a payload, as every subschema that can apply to it.
#[derive(Clone)]
pub struct Place<'a> {
    root: &'a Value,
    /// The subschemas that are written at this place.
    declared: Vec<&'a Value>,
    /// Those, and all that they bring in by reference, union or conjunction.
    parts: Vec<&'a Value>,
}

impl<'a> Place<'a> {
    pub fn root(schema: &'a Value) -> Self {
        Self::new(schema, vec![schema])
    }

    pub fn new(root: &'a Value, declared: Vec<&'a Value>) -> Self {
        Self { root, parts: expand(root, &declared, |_| true), declared }
    }

    /// The place one step on, if the schema declares one.
    pub fn step(&self, step: &Step) -> Option<Self> {
        let declared: Vec<&Value> = match step {
            Step::Variant { tag, value } => return self.variant(tag, value),
            Step::Any => self.parts.iter().flat_map(|part| members(part)).collect(),
            Step::Name(name) => self.parts.iter().flat_map(|part| member(part, name)).collect(),
        };
        let declared: Vec<&Value> =
            declared.into_iter().filter(|schema| **schema != false).collect();
        if declared.is_empty() {
            // Any path may lead into free-form JSON.
            return self.is_free_form().then(|| self.clone());
        }
        Some(Self::new(self.root, declared))
    }

    pub fn follow(&self, steps: &[Step]) -> Option<Self> {
        steps.iter().try_fold(self.clone(), |place, step| place.step(step))
    }

    /// This place and each one along `steps`, as far as they lead.
    pub fn trail(&self, steps: &[Step]) -> Vec<Self> {
        let mut steps = steps.iter();
        std::iter::successors(Some(self.clone()), |place| place.step(steps.next()?)).collect()
    }

    /// The steps that a manifest could spell from here.
    pub fn next_steps(&self) -> Vec<Step> {
        let properties = || self.parts.iter().flat_map(|part| entries(part, "properties"));
        let names: BTreeSet<&String> = properties().map(|(name, _)| name).collect();
        let tags: BTreeSet<(&String, &str)> = self
            .parts
            .iter()
            .flat_map(|part| branches(part))
            .flat_map(|branch| tags(self.root, branch))
            .collect();
        let has_members =
            self.parts.iter().any(|part| members(part).any(|schema| *schema != false));
        let variant =
            |(tag, value): (&String, &str)| Step::Variant { tag: tag.clone(), value: value.into() };
        let steps = names.into_iter().cloned().map(Step::Name).chain(tags.into_iter().map(variant));
        steps.chain(has_members.then_some(Step::Any)).collect()
    }

    /// Whether a reader may refuse a property that is not declared here.
    pub fn is_closed(&self) -> bool {
        let closes = |part: &Value, keyword| part.get(keyword).is_some_and(|rest| *rest != true);
        self.parts.iter().any(|part| {
            closes(part, "additionalProperties") || closes(part, "unevaluatedProperties")
        })
    }

    /// Whether `name` is a declared property, and not merely a possible key of a map.
    pub fn declares(&self, name: &str) -> bool {
        self.parts
            .iter()
            .any(|part| part.get("properties").is_some_and(|all| all.get(name).is_some()))
    }

    pub fn is_tag(&self, name: &str) -> bool {
        self.next_steps()
            .iter()
            .any(|step| matches!(step, Step::Variant { tag, .. } if tag == name))
    }

    /// The references that are followed at this very place.
    pub fn references(&self) -> impl Iterator<Item = &'a str> {
        self.parts.iter().filter_map(|part| part.get("$ref")?.as_str())
    }

    /// Every definition that is used at this place or beneath it.
    pub fn definitions(&self) -> BTreeMap<&'a str, &'a Value> {
        let mut found = BTreeMap::new();
        let mut pending =
            self.own_keywords().into_iter().map(|(_, value)| value).collect::<Vec<_>>();
        let mut references: Vec<&str> = self.references().collect();
        loop {
            while let Some(value) = pending.pop() {
                references.extend(value.get("$ref").and_then(Value::as_str));
                pending.extend(value.as_object().into_iter().flat_map(|object| object.values()));
                pending.extend(value.as_array().into_iter().flatten());
            }
            let Some(reference) = references.pop() else { return found };
            if let Some(target) = resolve(self.root, reference)
                && found.insert(reference, target).is_none()
            {
                pending.push(target);
            }
        }
    }

    /// Whether both places are written alike, all the way down.
    pub fn is_spelt_like(&self, other: &Place<'_>) -> bool {
        let beneath = |place: &Place<'_>| -> Vec<(String, Value)> {
            let inner = place.own_keywords().into_iter().map(|(_, value)| value).collect();
            let inner = Place { root: place.root, declared: Vec::new(), parts: inner };
            inner
                .definitions()
                .into_iter()
                .map(|(name, body)| (name.into(), body.clone()))
                .collect()
        };
        self.own_keywords() == other.own_keywords() && beneath(self) == beneath(other)
    }

    /// What the parts say themselves, apart from bringing in other parts.
    fn own_keywords(&self) -> Vec<(&'a String, &'a Value)> {
        const ELSEWHERE: [&str; 6] = ["$defs", "definitions", "$ref", "allOf", "anyOf", "oneOf"];
        let keywords = self.parts.iter().filter_map(|part| part.as_object()).flatten();
        keywords.filter(|(keyword, _)| !ELSEWHERE.contains(&keyword.as_str())).collect()
    }

    fn variant(&self, tag: &str, value: &str) -> Option<Self> {
        let wanted = Step::Variant { tag: tag.to_owned(), value: value.to_owned() };
        let is_other = |branch: &'a Value| {
            let values: Vec<_> =
                tags(self.root, branch).into_iter().filter(|t| t.0 == tag).collect();
            !values.is_empty() && values.iter().all(|(_, candidate)| *candidate != value)
        };
        self.next_steps().contains(&wanted).then(|| Self {
            parts: expand(self.root, &self.declared, |branch| !is_other(branch)),
            ..self.clone()
        })
    }

    fn is_free_form(&self) -> bool {
        const SHAPING: [&str; 8] =
            ["type", "const", "enum", "properties", "$ref", "allOf", "anyOf", "oneOf"];
        self.parts.iter().all(|part| {
            let mut keywords = SHAPING.iter().filter(|keyword| part.get(keyword).is_some());
            keywords.all(|keyword| *keyword == "type" && part["type"] == "object")
                && part.get("additionalProperties").is_none_or(|rest| *rest == true)
                && part.get("patternProperties").is_none()
        })
    }
}

/// The target of a reference within the same file.
pub fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let pointer = reference.strip_prefix('#')?;
    root.pointer(&percent_encoding::percent_decode_str(pointer).decode_utf8().ok()?)
}

/// The properties that a union's branch fixes to one string.
pub fn tags<'a>(root: &'a Value, branch: &'a Value) -> Vec<(&'a String, &'a str)> {
    let constant = |schema: &'a Value| match (schema.get("const"), list(schema, "enum")) {
        (Some(only), _) | (None, [only]) => only.as_str(),
        _ => None,
    };
    let parts = expand(root, &[branch], |_| false);
    let properties = parts.into_iter().flat_map(|part| entries(part, "properties"));
    properties.filter_map(|(name, schema)| Some((name, constant(schema)?))).collect()
}

pub fn list<'a>(schema: &'a Value, keyword: &str) -> &'a [Value] {
    schema.get(keyword).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

pub fn entries<'a>(
    schema: &'a Value,
    keyword: &str,
) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    schema.get(keyword).and_then(Value::as_object).into_iter().flatten()
}

pub fn branches(schema: &Value) -> impl Iterator<Item = &Value> {
    list(schema, "oneOf").iter().chain(list(schema, "anyOf"))
}

/// The schemas that apply to the same value as `declared`, each once, so cycles end.
pub fn expand<'a>(
    root: &'a Value,
    declared: &[&'a Value],
    takes_branch: impl Fn(&'a Value) -> bool,
) -> Vec<&'a Value> {
    let mut seen = HashSet::new();
    let mut parts: Vec<&Value> = Vec::new();
    let mut pending: Vec<&Value> = declared.iter().rev().copied().collect();
    while let Some(part) = pending.pop() {
        if !seen.insert(ptr::from_ref(part)) {
            continue;
        }
        parts.push(part);
        let target = part.get("$ref").and_then(Value::as_str).and_then(|to| resolve(root, to));
        let optional = branches(part).chain(part.get("then")).chain(part.get("else"));
        let inner: Vec<&Value> = (target.into_iter().chain(list(part, "allOf")))
            .chain(optional.filter(|branch| takes_branch(branch)))
            .collect();
        pending.extend(inner.into_iter().rev());
    }
    parts
}

/// The schemas of an array's items and of a map's values.
pub fn members(schema: &Value) -> impl Iterator<Item = &Value> {
    list(schema, "prefixItems").iter().chain(schema.get("items")).chain(map_values(schema))
}

fn map_values(schema: &Value) -> impl Iterator<Item = &Value> {
    let patterned = entries(schema, "patternProperties").map(|(_, value)| value);
    patterned.chain(schema.get("additionalProperties")).chain(schema.get("unevaluatedProperties"))
}

fn member<'a>(schema: &'a Value, name: &str) -> Vec<&'a Value> {
    if let Some(property) = schema.get("properties").and_then(|all| all.get(name)) {
        return vec![property];
    }
    let item = |index: usize| list(schema, "prefixItems").get(index).or(schema.get("items"));
    name.parse().ok().and_then(item).into_iter().chain(map_values(schema)).collect()
}
