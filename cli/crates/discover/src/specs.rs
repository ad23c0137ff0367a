//! Matches the names on the command line with a workspace's packages and features.

use anyhow::{Result, bail};
use cargo_metadata::Metadata;

use crate::selection::Selection;

pub fn is_selected(package: &cargo_metadata::Package, selection: &Selection) -> bool {
    let is_in = |specs: &[String]| specs.iter().any(|spec| is_named(package, spec));
    let is_everything = selection.workspace || selection.packages.is_empty();
    (is_everything || is_in(&selection.packages)) && !is_in(&selection.exclude)
}

pub fn refuse_unknown_packages(
    metadata: &Metadata,
    outsiders: &[cargo_metadata::Package],
    selection: &Selection,
) -> Result<()> {
    let is_outside = |spec: &&String| outsiders.iter().any(|package| is_named(package, spec));
    for spec in
        selection.packages.iter().chain(selection.exclude.iter().filter(|spec| !is_outside(spec)))
    {
        if !metadata.packages.iter().any(|package| is_named(package, spec)) {
            let names: Vec<_> = metadata.packages.iter().map(|each| each.name.as_str()).collect();
            bail!("no package of the workspace matches `{spec}`; it has {}", names.join(", "));
        }
    }
    Ok(())
}

/// Cargo's package specs: an id, `name`, `name@version`, or a glob.
pub fn is_named(package: &cargo_metadata::Package, spec: &str) -> bool {
    let (name, version) = spec.split_once('@').unwrap_or((spec, ""));
    // A partial version names whole components: 1.1 is not 1.10.
    let own = format!("{}.", package.version);
    package.id.repr == spec
        || (glob::Pattern::new(name).is_ok_and(|pattern| pattern.matches(&package.name))
            && (version.is_empty() || own.starts_with(&format!("{version}."))))
}

/// Leaves out the packages and features that an earlier commit did not have yet.
pub fn drop_unknown_names(metadata: &Metadata, selection: &mut Selection) {
    let is_member = |spec: &String| metadata.packages.iter().any(|member| is_named(member, spec));
    selection.packages.retain(is_member);
    selection.exclude.retain(is_member);
    let mut known = Vec::new();
    for feature in selection.each_feature() {
        let mut selected = metadata.packages.iter().filter(|member| is_selected(member, selection));
        if selected.any(|member| has_feature(member, feature)) {
            known.push(feature.to_owned());
        }
    }
    selection.features = known;
}

/// A feature is `name`, `member/name` or `dependency/name`.
fn has_feature(package: &cargo_metadata::Package, feature: &str) -> bool {
    let Some((owner, name)) = feature.split_once('/') else {
        return package.features.contains_key(feature);
    };
    let owner = owner.trim_end_matches('?');
    if owner == package.name.as_str() {
        return package.features.contains_key(name);
    }
    package.dependencies.iter().any(|each| each.rename.as_deref().unwrap_or(&each.name) == owner)
}
