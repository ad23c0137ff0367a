//! Remembers removed properties, because old messages that hold them are still in the topic.

use std::collections::BTreeMap;

use anyhow::Result;
use outbox_compare::{Mode, Options, Path, Rule, Schema, Segment};
use outbox_schema::{Place, tree};
use outbox_store::contract::{Contract, RemovedProperty};
use serde_json::Value;

use crate::revision;

/// A removed property that is back, and cannot hold its old values.
pub struct Reuse {
    pub path: Path,
    /// What the first difference is, in words.
    pub difference: String,
    /// Both shapes, for the fingerprint.
    pub change: String,
}

/// The properties that `old` declares or lists as removed, and that `new` does not declare.
pub fn remembered(old: &Contract, new: &Contract) -> Vec<RemovedProperty> {
    let mut removed = old.meta.removed.clone();
    if old.schema != new.schema {
        let changes = revision::changes(old, new).into_iter().flat_map(|it| it.findings);
        for change in changes.filter(|change| change.rule == Rule::PropertyRemoved) {
            removed.extend(declarations(&old.schema, &change.path));
        }
    }
    removed.retain(|property| declared_again(property, new).is_empty());
    removed.sort();
    removed.dedup();
    removed
}

pub fn reused(old: &Contract, new: &Contract) -> Result<Vec<Reuse>> {
    let mut reuses = Vec::new();
    for before in &old.meta.removed {
        for now in declared_again(before, new) {
            if let Some(difference) = first_difference(before, &now)? {
                let change = format!("{} -> {}", before.schema, now.schema);
                reuses.push(Reuse { path: Path::parse(&before.path), difference, change });
                break;
            }
        }
    }
    Ok(reuses)
}

fn first_difference(before: &RemovedProperty, now: &RemovedProperty) -> Result<Option<String>> {
    let (was, is) = (Schema::parse(&before.schema)?, Schema::parse(&now.schema)?);
    let options = Options { mode: Mode::Backward, examples: false };
    let changes = outbox_compare::compare(&was, &is, &options)?.findings;
    let first = changes.into_iter().find(|it| !it.verdict.is_compatible());
    Ok(first.map(|first| match first.path.is_root() {
        true => first.message.replacen("the payload", "it", 1),
        false => format!("its {}", first.message),
    }))
}

/// Each declaration that an old message with the removed property can meet.
fn declared_again(removed: &RemovedProperty, contract: &Contract) -> Vec<RemovedProperty> {
    let declared = declarations(&contract.schema, &Path::parse(&removed.path));
    let can_be_one_message = |now: &RemovedProperty| {
        now.variant.iter().all(|(tag, value)| removed.variant.get(tag).is_none_or(|it| it == value))
    };
    declared.into_iter().filter(can_be_one_message).collect()
}

/// The property at `path`, once for each variant that has it.
fn declarations(schema: &Value, path: &Path) -> Vec<RemovedProperty> {
    let Some((Segment::Property(name), outer)) = path.segments().split_last() else {
        return Vec::new();
    };
    let Some(place) = Place::root(schema).follow(outer) else { return Vec::new() };
    let mut declared = Vec::new();
    for &holder in place.parts() {
        let property = holder["properties"].get(name);
        let Some(property) = property.and_then(|it| outbox_probe::standalone(schema, it)) else {
            continue;
        };
        let mut property = property.json().clone();
        tree::edit(&mut property, &mut |node| {
            node.retain(|keyword, _| !["description", "title", "examples"].contains(&&**keyword));
        });
        // The root's constants are the envelope, and not a variant's tags.
        let mut variant = BTreeMap::new();
        if !std::ptr::eq(holder, schema) {
            let tags = tree::tags(schema, holder).into_iter();
            variant.extend(tags.map(|(tag, value)| (tag.clone(), value.to_owned())));
        }
        declared.push(RemovedProperty {
            path: path.to_string(),
            variant,
            schema: property.to_string(),
        });
    }
    declared
}
