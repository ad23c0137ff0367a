//! Makes one edit one finding. An edit can change several keywords of a schema, and a type that
//! it changes can be in several events.

use std::collections::BTreeMap;

use outbox_compare::{Path, Rule, Segment};
use outbox_discover::Event;
use outbox_schema::{Place, outline, tree};
use outbox_store::contract::Contract;
use outbox_store::settings::Waiver;
use serde_json::Value;

use crate::fingerprint::{digest, first_half, in_source, portable, type_fingerprint};
use crate::report::{Finding, Judgement, Status};

const ADDITIONS: [Rule; 3] =
    [Rule::PropertyAdded, Rule::RequiredPropertyAdded, Rule::PropertyAddedToClosedObject];

/// A place within a named type. Many paths, in many events, can lead to it.
pub struct TypePlace {
    /// Such as `#/$defs/Money cents`.
    pub name: String,
    /// Whether the variants on the way are the type's own, and not those of what holds it.
    pub has_variants: bool,
    /// Such as `Money`.
    type_name: String,
    /// Where the payload has the type.
    start: Path,
}

/// By the innermost definition on the way to `path` that both schemas have there.
pub fn place_in_type(old: &Value, new: &Value, path: &Path) -> Option<TypePlace> {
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

/// Sets the finding's `type_fingerprint` and `type_source`. `change` is told whether the variants on
/// the way are the type's own.
pub fn name_type(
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

/// Sets the finding's `cause`.
pub fn name_cause(finding: &mut Finding, old: &Value, new: &Value) {
    let Some(field) = finding.path.segments().last() else { return };
    // A flattened type has no definition, but its fields have a line.
    let is_in_source = finding.location().file.extension().is_some_and(|it| it == "rs");
    let line = || is_in_source.then(|| format!("{} {field}", finding.location()));
    let place = place_in_type(old, new, &finding.path).map(|it| it.name).or_else(line);
    let predicate = finding.message.replacen(&finding.path.to_string(), "", 1);
    finding.cause = place.map(|place| format!("{place} {predicate}"));
}

/// Gives the findings that have one cause one fingerprint. The one that each had still covers it.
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

/// Without its package, nothing tells where an event's types are defined. A whole run decides that.
fn accept_any_source(finding: &mut Finding, waivers: &[Waiver]) {
    // It keeps its own fingerprint, which holds in any run, so it is told by itself.
    finding.cause = None;
    let Some(edit) = finding.type_fingerprint.as_deref().map(first_half) else { return };
    let waived = waivers.iter().map(|waiver| waiver.fingerprint.get_ref());
    finding.aliases.extend(waived.filter(|it| first_half(it) == edit).map(|it| vec![it.clone()]));
}

/// An `Option` can be null and can be absent, so adding or dropping one changes two keywords.
pub fn merge_option_changes(findings: &mut Vec<Finding>, old: &Contract, new: &Contract) {
    let can_be_null = |contract: &Contract, path: &Path| {
        let place = Place::root(&contract.schema).follow(path.segments());
        place.is_some_and(|it| it.parts().iter().any(|it| tree::own_types(it).contains(&"null")))
    };
    let is_pair = |kept: &Finding, part: &Finding| {
        let (nullable, other) = match part.rule {
            Rule::PropertyNowOptional => (new, old),
            Rule::PropertyNowRequired => (old, new),
            _ => return false,
        };
        (kept.rule, &kept.path, kept.verdict) == (Rule::TypeChanged, &part.path, part.verdict)
            && can_be_null(nullable, &part.path)
            && !can_be_null(other, &part.path)
    };
    while let Some((kept, part)) = take_pair(findings, is_pair) {
        kept.message += &format!(", and{}", part.predicate());
        kept.include(&part);
    }
}

/// A rename shows as one name that is gone and one that is new.
pub fn merge_renames(findings: &mut Vec<Finding>, old: &Contract, new: &Contract) {
    let constraints = |side: &Contract, it: &Finding| {
        format!("{:?}", outline::constraints(&side.schema, it.path.segments()))
    };
    let is_alike = |gone: &Finding, added: &Finding| {
        gone.rule == Rule::PropertyRemoved
            && ADDITIONS.contains(&added.rule)
            && (gone.is_break() || added.is_break())
            && gone.includes.is_empty()
            && gone.path.parent() == added.path.parent()
            && constraints(old, gone) == constraints(new, added)
    };
    // `rename_all` renames many fields of one type at once.
    let letters = |it: &Finding| name(it).replace(['_', '-'], "").to_lowercase();
    let is_respelt = |a: &Finding, b: &Finding| letters(a) == letters(b) && is_alike(a, b);
    for is_pair in [&is_respelt as &dyn Fn(&Finding, &Finding) -> bool, &is_alike] {
        while let Some((gone, added)) = take_pair(findings, is_pair) {
            describe_rename(gone, &added, old.version);
            let paths = [gone.path.clone(), added.path.clone()];
            merge_breaks(gone, added);
            merge_renamed_role(findings, &paths, old, new);
        }
    }
    let is_renamed_variant = |gone: &Finding, added: &Finding| {
        let rules = [
            (Rule::EnumValueRemoved, Rule::EnumValueAdded),
            (Rule::VariantRemoved, Rule::VariantAdded),
        ];
        rules.contains(&(gone.rule, added.rule))
            && gone.path == added.path
            && gone.is_break()
            && added.is_break()
    };
    while let Some((gone, added)) = take_pair(findings, is_renamed_variant) {
        gone.message += &format!(", and{}", added.predicate());
        gone.help = vec![format!(
            "keep the released names on the wire, or {}",
            Rule::ValuesChanged.safe_way(Some(old.version))
        )];
        merge_breaks(gone, added);
    }
}

fn describe_rename(gone: &mut Finding, added: &Finding, version: u32) {
    gone.message = format!("{} was renamed to `{}`", gone.path, name(added));
    gone.location = added.location.clone();
    gone.help = vec![format!(
        "keep the name {:?} on the wire, whatever the field is called in Rust, or {}",
        name(gone),
        Rule::ValuesChanged.safe_way(Some(version))
    )];
}

/// The key and the sequence are known by their names, so they change with a rename.
fn merge_renamed_role(
    findings: &mut Vec<Finding>,
    [from, to]: &[Path; 2],
    old: &Contract,
    new: &Contract,
) {
    for (rule, before, after) in [
        (Rule::KeyChanged, Some(&old.meta.key), Some(&new.meta.key)),
        (Rule::SequenceChanged, old.meta.sequence.as_ref(), new.meta.sequence.as_ref()),
    ] {
        let Some((before, after)) = before.zip(after) else { continue };
        let is_pair = |gone: &Finding, role: &Finding| {
            (gone.rule, &gone.path, role.rule) == (Rule::PropertyRemoved, from, rule)
        };
        if (&old.path_of(before), &new.path_of(after)) == (from, to)
            && let Some((gone, role)) = take_pair(findings, is_pair)
        {
            merge_breaks(gone, role);
        }
    }
}

/// The result has a fingerprint of its own. The parts' waivers cover it if they are all there.
fn merge_breaks(kept: &mut Finding, part: Finding) {
    kept.include(&part);
    kept.verdict = kept.verdict.max(part.verdict);
    kept.affect(&part.affects);
    if kept.example.is_none() {
        kept.example = part.example;
    }
    kept.proof = kept.proof.take().or(part.proof);
    // The sources no longer show a field that is gone.
    kept.type_source = kept.type_source.take().or(part.type_source);
    match (kept.fingerprint.take(), part.fingerprint) {
        (Some(first), Some(second)) => {
            kept.fingerprint = Some(joined(&[first.clone(), second.clone()]));
            let mut parts = kept.aliases.pop().unwrap_or_else(|| vec![first]);
            parts.push(second);
            kept.aliases.push(parts);
            let in_type = kept.type_fingerprint.take().zip(part.type_fingerprint);
            kept.type_fingerprint = in_type.map(|(first, second)| joined(&[first, second]));
        }
        (None, second) => {
            (kept.fingerprint, kept.type_fingerprint) = (second, part.type_fingerprint);
        }
        (first, None) => kept.fingerprint = first,
    }
}

/// Finds two findings that pair with each other and with no third, and takes the second out.
fn take_pair(
    findings: &mut Vec<Finding>,
    is_pair: impl Fn(&Finding, &Finding) -> bool,
) -> Option<(&mut Finding, Finding)> {
    let only = |is_it: &dyn Fn(&Finding) -> bool| {
        let mut positions = (0..findings.len()).filter(|&at| is_it(&findings[at]));
        positions.next().filter(|_| positions.next().is_none())
    };
    let (first, second) = findings.iter().enumerate().find_map(|(at, first)| {
        let second = only(&|it| is_pair(first, it))?;
        only(&|it| is_pair(it, &findings[second])).and(Some((at, second)))
    })?;
    let taken = findings.remove(second);
    Some((&mut findings[first - usize::from(first > second)], taken))
}

fn joined(fingerprints: &[String]) -> String {
    digest(&fingerprints.iter().map(String::as_str).collect::<Vec<_>>())
}

fn name(finding: &Finding) -> String {
    finding.path.segments().last().and_then(Segment::token).unwrap_or_default()
}
