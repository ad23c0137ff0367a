//! schemars makes every field of a flattened `Option<Struct>` optional. But if one that the struct
//! needs is absent, serde drops the whole struct and reports nothing.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::json;

use super::{Corrections, SchemaCorrection};
use crate::explore::{Explorer, ProbeSite};

/// `dropped` are those of `optional` that were not written back when each was sent alone.
pub fn learn(
    explorer: &mut Explorer,
    site: &ProbeSite,
    optional: &[&String],
    dropped: &[&String],
    corrections: &mut Corrections,
) -> Result<()> {
    if dropped.is_empty() {
        return Ok(());
    }
    let mut needs = BTreeMap::<&String, BTreeSet<String>>::new();
    let least = site.answer.written().unwrap_or_default();
    let [full, whole] = explorer.fullest_object(site, optional)?;
    for &name in optional {
        let mut less = full.clone();
        less.remove(name);
        let Some(kept) = explorer.rewrite_object(site, &less)? else { continue };
        for &other in dropped.iter().filter(|other| **other != name) {
            if whole.contains_key(other) && !kept.contains_key(other) {
                needs.entry(other).or_default().insert(name.clone());
            }
        }
        if kept.contains_key(name) && site.property(name).0.get(&least).is_none() {
            corrections.add(&site.pointer, SchemaCorrection::WrittenWithGroup(name.clone()));
        }
    }
    if !needs.is_empty() && explorer.is_decisive(site) {
        corrections
            .add(&site.pointer, SchemaCorrection::Keyword("dependentRequired", json!(needs)));
    }
    for (name, companions) in needs {
        explorer.sampler.companions.insert(site.property(name).1, companions);
    }
    Ok(())
}
