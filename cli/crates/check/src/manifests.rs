//! Checks consumer manifests against a folder of published contracts.

use std::path::Path;

use anyhow::{Context, Result};
use outbox_compare::Mode;

use super::baseline;
use crate::report::Report;
use outbox_consumers::Consumers;
use outbox_diagnostics::Severity;
use outbox_store::{files, folder};

pub fn manifests(consumers: &Consumers, schemas: &Path, deny_deprecated: bool) -> Result<Report> {
    let contracts = folder::read(schemas)?;
    let here = std::env::current_dir().context("cannot find the current folder")?;
    let mut problems = consumers.problems(&contracts, &[]);
    let severity = if deny_deprecated { Severity::Error } else { Severity::Warning };
    for deprecation in consumers.deprecations(&contracts) {
        problems.push(deprecation.with_severity(severity));
    }
    for location in problems.iter_mut().filter_map(|problem| problem.location.as_mut()) {
        location.file = files::resolved(&here.join(&location.file));
    }
    Ok(Report {
        root: baseline::repository_root(&here).unwrap_or_else(|| files::resolved(&here)),
        baseline: schemas.display().to_string(),
        mode: Mode::Full,
        manifests: Some(consumers.all().len()),
        cross_reading: None,
        contracts: Vec::new(),
        findings: problems.into_iter().map(Into::into).collect(),
    })
}
