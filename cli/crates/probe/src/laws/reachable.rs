//! Law: a reader arrives at every variant of an untagged enum. serde takes the first variant that
//! fits, and a later one with the same bytes looks fine on the wire, so only the schema shows it.

use outbox_diagnostics::{Diagnostic, Rule};
use outbox_schema::tree;
use serde_json::Value;

use crate::explore::{Explorer, ProbeSite};
use crate::fault::fault;
use crate::view::{resembles, standalone};

/// Judges a site that is a branch of an `anyOf`.
pub fn hidden_variant(explorer: &Explorer, site: &ProbeSite) -> Option<Diagnostic> {
    let (union, index) = site.pointer.rsplit_once("/anyOf/")?;
    let index: usize = index.parse().ok()?;
    let root = explorer.schema;
    let branches = tree::list(root.pointer(union)?, "anyOf");
    let is_unit = |node: &Value| node["type"] == "null";
    let is_plain = explorer.hints.is_plain(site.path());

    // An enum is a definition of its own, so this is an `Option`, which takes null for itself.
    let is_definition = union.strip_prefix("/$defs/").is_some_and(|name| !name.contains('/'));
    if is_unit(site.node) && branches.len() == 2 && !is_definition {
        let has_unit_variant = tree::alongside(root, &branches[0]).into_iter().any(is_unit);
        return (index == 1 && has_unit_variant && is_plain).then(|| {
            let predicate = "has a variant that is written as null, and so is read back as `None`";
            fault(Rule::LostOnReading, site.path(), predicate, "give the variant a name or a value")
        });
    }

    let hides_it = |earlier: &Value| {
        is_unit(earlier) && is_unit(site.node)
            || is_plain
                && resembles(root, earlier, site.sample.value())
                && takes_all(root, earlier, site.node) == Some(true)
    };
    let earlier = branches.get(..index)?.iter().position(hides_it)?;
    Some(fault(
        Rule::LostOnReading,
        site.path(),
        format!(
            "is never read as its variant {}: variant {} takes it first",
            index + 1,
            earlier + 1
        ),
        "put the narrower variant first, or tag the enum",
    ))
}

fn takes_all(root: &Value, earlier: &Value, later: &Value) -> Option<bool> {
    let earlier = standalone(root, earlier)?;
    // A map's key type can refuse names, and the schema does not say which.
    let has_map = |(_, node): &(String, &Value)| tree::map_values(node).any(Value::is_object);
    if tree::all(earlier.json()).iter().any(has_map) {
        return None;
    }
    let samples = standalone(root, later)?.samples();
    for sample in &samples {
        if !earlier.violations(sample).ok()?.is_empty() {
            return Some(false);
        }
    }
    Some(!samples.is_empty())
}
