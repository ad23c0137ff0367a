//! Merges the findings that one edit causes in one contract, as when a rename removes one name and
//! adds another.

use outbox_compare::{Path, Rule, Segment};
use outbox_schema::{Place, outline, tree};
use outbox_store::contract::Contract;

use crate::fingerprint::joined;
use crate::report::Finding;

const ADDITIONS: [Rule; 3] =
    [Rule::PropertyAdded, Rule::RequiredPropertyAdded, Rule::PropertyAddedToClosedObject];

/// An `Option` can be null and can be absent, so adding or dropping one changes two keywords.
pub fn option_changes(findings: &mut Vec<Finding>, old: &Contract, new: &Contract) {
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
pub fn renames(findings: &mut Vec<Finding>, old: &Contract, new: &Contract) {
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
            merge_renamed_key_or_sequence(findings, &paths, old, new);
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
fn merge_renamed_key_or_sequence(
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

fn name(finding: &Finding) -> String {
    finding.path.segments().last().and_then(Segment::token).unwrap_or_default()
}
