//! A lenient reader takes several JSON types and writes one, as when it reads `7` and `"7"` alike.
//! Its schema lists them all, though no message ever holds the others.

use anyhow::Result;
use outbox_schema::tree;
use serde_json::Value;

use super::{Corrections, SchemaCorrection};
use crate::explore::{Explorer, ProbeSite, scalars};
use crate::view::has_type;

pub fn learn(
    explorer: &mut Explorer,
    site: &ProbeSite,
    corrections: &mut Corrections,
) -> Result<()> {
    let types = tree::types(explorer.schema, site.node);
    if types.len() < 2 || !site.is_outermost() || !site.answer.is_accepted() {
        return Ok(());
    }
    for name in types {
        if !has_type(site.sample.value(), name) || !is_kept(site) {
            let candidates = candidates(explorer, site, name);
            if is_always_converted(explorer, site, name, candidates)? {
                corrections.add(&site.pointer, SchemaCorrection::NeverWritten(name.to_owned()));
            }
        }
    }
    Ok(())
}

/// Whether the site's own sample was written back as it was.
fn is_kept(site: &ProbeSite) -> bool {
    site.answer.written().is_some_and(|it| site.path().get(&it) == Some(site.sample.value()))
}

/// Values of the JSON type `name`, the extreme ones included.
fn candidates(explorer: &Explorer, site: &ProbeSite, name: &str) -> Vec<Value> {
    if !["array", "object"].contains(&name) {
        let plain = scalars::plain(name, &Value::Null);
        return [vec![plain.clone()], scalars::others(&plain), scalars::edge_cases(&plain)]
            .concat();
    }
    let union = tree::reference(site.node).unwrap_or(&site.pointer);
    let branches = explorer.schema.pointer(union).map_or(0, |it| tree::list(it, "anyOf").len());
    let value = |index| explorer.sampler.value(&format!("{union}/anyOf/{index}"), site.path());
    (0..branches).filter_map(value).filter(|value| has_type(value, name)).collect()
}

fn is_always_converted(
    explorer: &mut Explorer,
    site: &ProbeSite,
    name: &str,
    candidates: Vec<Value>,
) -> Result<bool> {
    let mut is_converted = false;
    for candidate in candidates {
        let Some(written) = explorer.ask_aside(site, candidate)?.written() else { continue };
        if site.path().get(&written).is_none_or(|value| has_type(value, name)) {
            return Ok(false);
        }
        is_converted = true;
    }
    Ok(is_converted)
}
