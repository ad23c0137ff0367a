//! Checks consumer manifests against a folder of published contracts.

use std::path::Path;

use anyhow::{Context, Result};
use outbox_compare::Mode;

use super::baseline;
use crate::report::{Finding, Report};
use outbox_consumers::{Consumers, Problem};
use outbox_store::folder;

pub fn manifests(consumers: &Consumers, schemas: &Path, deny_deprecated: bool) -> Result<Report> {
    let contracts = folder::read(schemas)?;
    let here = std::env::current_dir().context("cannot find the current folder")?;
    let deprecations = consumers.deprecations(&contracts).into_iter();
    let deprecations = deprecations.map(|it| Problem { is_warning: !deny_deprecated, ..it });
    let problems = consumers.problems(&contracts, &[]).into_iter().chain(deprecations);
    let located = |it: Problem| Problem { file: baseline::resolved(&here.join(&it.file)), ..it };
    Ok(Report {
        root: baseline::repository_root(&here).unwrap_or_else(|| baseline::resolved(&here)),
        baseline: schemas.display().to_string(),
        mode: Mode::Full,
        manifests: Some(consumers.all().len()),
        contracts: Vec::new(),
        findings: problems.map(located).map(Finding::of_manifest).collect(),
    })
}
