//! Gives an edit of a type one fingerprint, in all the events that hold the type.

use std::collections::BTreeMap;

use outbox_compare::Path;
use outbox_discover::Event;
use outbox_schema::Place;
use outbox_store::contract::Contract;
use outbox_store::settings::Waiver;
use serde_json::Value;

use crate::fingerprint::{first_half, in_source, joined, portable, type_fingerprint};
use crate::report::{Finding, Judgement, Status};

/// A place within a named type. Many paths, in many events, can lead to it.
struct TypePlace {
    /// Such as `#/$defs/Money cents`.
    name: String,
    /// Whether the variants on the way are the type's own, and not those of what holds it.
    has_variants: bool,
    /// Such as `Money`.
    type_name: String,
    /// Where the payload has the type.
    start: Path,
}

/// By the innermost definition on the way to `path` that both schemas have there.
fn place_in_type(old: &Value, new: &Value, path: &Path) -> Option<TypePlace> {
    let segments = path.segments();
    let [old, new] = [old, new].map(|schema| Place::root(schema).along(segments));
    old.iter().zip(&new).enumerate().rev().find_map(|(depth, (before, after))| {
        let name = before.references().find(|name| after.references().any(|it| it == *name))?;
        let inside: Path = segments[depth..].iter().cloned().collect();
        let mut steps = old[depth..].iter().flat_map(Place::next_steps);
        let has_variants = steps.any(|step| !step.descends());
        let type_name = name.rsplit('/').next().unwrap_or_default().to_owned();
        let start = segments[..depth].iter().cloned().collect();
        Some(TypePlace { name: format!("{name} {inside}"), has_variants, type_name, start })
    })
}

/// Also sets `type_source`. `change` is told whether the variants on the way are the type's own.
pub fn set_type_fingerprint(
    finding: &mut Finding,
    event: Option<&Event>,
    [old, new]: [&Contract; 2],
    change: impl FnOnce(bool) -> String,
) {
    let (place, has_variants) = match place_in_type(&old.schema, &new.schema, &finding.path) {
        Some(place) => {
            let defined = event.and_then(|it| it.locate_type(&place.start, &place.type_name));
            finding.type_source = Some(defined.map(|it| portable(&it.file)).unwrap_or_default());
            (place.name, place.has_variants)
        }
        // A flattened type has no definition in the schema, but it has one in the sources.
        None => {
            let owner = event.and_then(|it| it.owner_of(&finding.path));
            finding.type_source = owner.map(|(name, at)| format!("{} {name}", portable(&at.file)));
            (new.in_body(&finding.path).to_string(), true)
        }
    };
    finding.type_fingerprint = Some(type_fingerprint(&place, finding.rule, &change(has_variants)));
}

/// The cause is the place in the type and what happened there, without the path to the type.
pub fn set_cause(finding: &mut Finding, old: &Value, new: &Value) {
    let Some(field) = finding.path.segments().last() else { return };
    // A flattened type has no definition, but its fields have a line.
    let is_in_source = finding.location().file.extension().is_some_and(|it| it == "rs");
    let line = || is_in_source.then(|| format!("{} {field}", finding.location()));
    let place = place_in_type(old, new, &finding.path).map(|it| it.name).or_else(line);
    let predicate = finding.message.replacen(&finding.path.to_string(), "", 1);
    finding.cause = place.map(|place| format!("{place} {predicate}"));
}

/// Findings with the same cause get the same fingerprint. Each keeps its own as an alias.
pub fn share_fingerprints(contracts: &mut [Judgement], waivers: &[Waiver]) {
    let in_type = |finding: &Finding| {
        Some(in_source(finding.type_fingerprint.as_ref()?, finding.type_source.as_ref()?))
    };
    let mut groups: BTreeMap<_, Vec<&mut Finding>> = BTreeMap::new();
    for contract in contracts {
        let is_left_out = matches!(contract.status, Status::Unchecked);
        for finding in contract.findings.iter_mut().filter(|it| it.fingerprint.is_some()) {
            if is_left_out {
                accept_any_source(finding, waivers);
            } else if let Some(cause) = in_type(finding).or(finding.cause.clone()) {
                groups.entry((finding.rule, cause)).or_default().push(finding);
            }
        }
    }
    for group in groups.into_values() {
        let own: Vec<String> = group.iter().filter_map(|it| it.fingerprint.clone()).collect();
        let shared = in_type(group[0]).unwrap_or_else(|| joined(&own));
        for (finding, fingerprint) in group.into_iter().zip(&own) {
            // `--package` can leave one event of a group, and the group's waiver must still hold.
            let (shown, alias) =
                if own.len() > 1 { (&shared, fingerprint) } else { (fingerprint, &shared) };
            finding.cause = Some(shared.clone());
            finding.fingerprint = Some(shown.clone());
            finding.aliases.push(vec![alias.clone()]);
        }
    }
}

/// For an event whose package was left out, the source of a type is unknown. So a waiver for this
/// edit of any type with that name covers it. A run on the whole workspace is exact.
fn accept_any_source(finding: &mut Finding, waivers: &[Waiver]) {
    // It keeps its own fingerprint, which holds in any run, so it is told by itself.
    finding.cause = None;
    let Some(edit) = finding.type_fingerprint.as_deref().map(first_half) else { return };
    let waived = waivers.iter().map(|waiver| waiver.fingerprint.get_ref());
    finding.aliases.extend(waived.filter(|it| first_half(it) == edit).map(|it| vec![it.clone()]));
}
