//! The messages that one build really writes.

use anyhow::Result;
use outbox_compare::Schema;
use outbox_schema::{Path, tree};
use serde_json::{Map, Value, json};

use super::own_rules;
use crate::code::Answer;
use crate::examine::Examination;
use crate::explore::{Explorer, ProbeSite, entry_pointers, scalars};
use crate::jsonb;

/// The most payloads that are tried beyond those of the examination.
const MAX_CANDIDATES: usize = 6_000;
const LIMITS: [&str; 7] =
    ["minimum", "maximum", "minLength", "maxLength", "pattern", "maxItems", "uniqueItems"];

pub struct Message {
    /// As `jsonb` delivers it.
    pub text: String,
    pub value: Value,
    pub key: Option<String>,
    /// The values that an open enum or union in it does not know.
    pub unknown: Vec<String>,
    /// Whether it is a copy of the other side's message. Those are not copied again.
    pub is_echo: bool,
}

impl Message {
    pub fn of(answer: &Answer) -> Option<Self> {
        let Answer::Written { body, key, unknown } = answer else { return None };
        let text = jsonb::store(body).text;
        let value = serde_json::from_str(&text).ok()?;
        Some(Self { text, value, key: key.clone(), unknown: unknown.clone(), is_echo: false })
    }
}

/// The smallest messages come first, so a break is shown by a short one.
///
/// There are two rounds: the usual values, and then those for fields with rules of their own.
pub fn collect(examination: &mut Examination) -> Result<[Vec<Message>; 2]> {
    let Examination { explorer, sites, .. } = examination;
    let mut candidates = Vec::new();
    for site in sites.iter().filter(|site| site.answer.is_accepted()) {
        if site.object().is_some() {
            let absent = tree::entries(site.node, "properties").map(|(name, _)| name);
            let absent = absent.filter(|name| site.sample.value().get(name).is_none());
            explorer.fullest_object(site, &absent.collect::<Vec<_>>())?;
        }
        candidates.push((site, values_for(explorer, site)));
    }
    explorer.ask_in_turns(candidates, MAX_CANDIDATES)?;
    for payload in explorer.captured {
        explorer.ask_once(payload, &Path::default())?;
    }
    let usual = explorer.round_trips.len();
    own_rules::ask(explorer, sites)?;
    let (usual, further) = explorer.round_trips.split_at(usual);
    Ok([usual, further]
        .map(|trips| trips.iter().filter_map(|it| Message::of(&it.answer)).collect()))
}

fn values_for(explorer: &Explorer, site: &ProbeSite) -> Vec<Value> {
    let (node, typical) = (site.node, site.sample.value());
    if tree::listed(node).next().is_some() || tree::own_types(node).is_empty() {
        return Vec::new();
    }
    let mut values = Vec::new();
    values.extend(tree::own_types(node).contains(&"null").then_some(Value::Null));
    values.extend(["minimum", "maximum"].iter().filter_map(|end| node.get(end)).cloned());
    values.extend(tree::list(node, "examples").iter().cloned());
    values.extend(scalars::others(typical));
    values.extend(scalars::edge_cases(typical));
    if typical.is_string() {
        values.extend(scalars::prefixed(&explorer.hints.words(site.path())));
    }
    if typical.is_array() && node.get("prefixItems").is_none() {
        values.extend(longer_lists(explorer, site));
    }
    if typical.is_object() && node.get("properties").is_none() {
        values.extend(maps_with_other_keys(explorer, site));
    }

    // A value beyond a stated limit breaks the contract by itself, whoever reads it.
    let stated =
        LIMITS.iter().filter_map(|name| Some(((*name).to_owned(), node.get(name)?.clone())));
    let stated: Map<_, _> = stated.collect();
    if !stated.is_empty()
        && let Ok(limits) = Schema::new(stated.into())
    {
        values.retain(|value| limits.accepts(value));
    }
    values
}

/// An item twice, and two items in each order.
fn longer_lists(explorer: &Explorer, site: &ProbeSite) -> Vec<Value> {
    let filled = explorer.sampler.filled(&site.pointer, site.path()).unwrap_or_default();
    let Some(item) = filled.get(0) else { return Vec::new() };
    let mut lists = vec![json!([item, item]), Value::from(vec![item.clone(); 33])];
    if let Some(other) = scalars::others(item).into_iter().find(|other| other != item) {
        lists.extend([json!([item, other]), json!([other, item])]);
    }
    lists
}

fn maps_with_other_keys(explorer: &Explorer, site: &ProbeSite) -> Vec<Value> {
    let Some(entry) = entry_pointers(site.node, &site.pointer).pop() else { return Vec::new() };
    let Some(value) = explorer.sampler.value(&entry, site.path()) else { return Vec::new() };
    let keys = scalars::edge_cases(&"".into()).into_iter().chain(scalars::others(&"".into()));
    keys.filter_map(|key| Some(json!({key.as_str()?: value}))).collect()
}
