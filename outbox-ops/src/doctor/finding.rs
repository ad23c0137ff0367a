//! What `doctor` reports.

use std::fmt;

use anyhow::{Result, bail};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Events are being lost, altered or held up, or will be at the first write.
    Error,
    /// Delivery works for now.
    Warning,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub rule: &'static str,
    pub severity: Severity,
    pub message: String,
    pub fix: String,
}

impl Finding {
    pub(super) fn error(
        rule: &'static str,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self { rule, severity: Severity::Error, message: message.into(), fix: fix.into() }
    }

    pub(super) fn warning(
        rule: &'static str,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self { severity: Severity::Warning, ..Self::error(rule, message, fix) }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rule, message, fix, .. } = self;
        let label = match self.severity {
            Severity::Error => "\x1b[1;31merror",
            Severity::Warning => "\x1b[1;33mwarning",
        };
        write!(formatter, "{label}[{rule}]\x1b[0m: {message}\n  fix: {fix}")
    }
}

/// For the commands that must not go on past a fault.
pub(crate) fn refuse_errors(findings: Vec<Finding>) -> Result<()> {
    let errors = findings.iter().filter(|finding| finding.severity == Severity::Error);
    let errors: Vec<_> =
        errors.map(|error| format!("{}\n  fix: {}", error.message, error.fix)).collect();
    if !errors.is_empty() {
        bail!("{}", errors.join("\n"));
    }
    Ok(())
}
