//! What `doctor` reports.

use std::fmt;

use anyhow::{Result, bail};
use serde::{Serialize, Serializer};

/// Every rule that a finding can name.
pub const RULES: &[&str] = &[
    "server-version",
    "wal-level",
    "no-free-slot",
    "no-free-sender",
    "wal-unlimited",
    "long-transaction",
    "role-missing",
    "role-privileges",
    "role-superuser",
    "table-missing",
    "table-shape",
    "table-unlogged",
    "autovacuum",
    "relay-tables",
    "publication-missing",
    "table-not-published",
    "partition-root",
    "publication-operations",
    "publication-filter",
    "slot-missing",
    "slot-mismatch",
    "slot-inactive",
    "slot-lag",
    "slot-lost",
    "unsent-rows",
    "slot-failover",
    "connector-mismatch",
    "connector-table",
    "connector-loses-events",
    "connector-router",
    "payload-expansion",
    "converters",
    "heartbeats",
    "plain-secret",
    "not-inspected",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Events are being lost, altered or held up, or will be at the first write.
    Error,
    /// Delivery works for now.
    Warning,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub rule: &'static str,
    pub level: Level,
    pub message: String,
    #[serde(serialize_with = "as_list")]
    pub help: String,
}

impl Finding {
    pub(super) fn error(
        rule: &'static str,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Self {
        debug_assert!(RULES.contains(&rule), "add {rule} to RULES");
        Self { rule, level: Level::Error, message: message.into(), help: help.into() }
    }

    pub(super) fn warning(
        rule: &'static str,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Self {
        Self { level: Level::Warning, ..Self::error(rule, message, help) }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rule, message, help, .. } = self;
        let label = match self.level {
            Level::Error => "\x1b[1;31merror",
            Level::Warning => "\x1b[1;33mwarning",
        };
        write!(formatter, "{label}[{rule}]\x1b[0m: {message}\n  help: {help}")
    }
}

/// Every report gives `help` as a list, so that one script can read them all.
pub(crate) fn as_list<S: Serializer>(help: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq([help])
}

/// For the commands that must not go on past a fault.
pub(crate) fn refuse_errors(findings: Vec<Finding>) -> Result<()> {
    let errors = findings.iter().filter(|finding| finding.level == Level::Error);
    let errors: Vec<_> =
        errors.map(|error| format!("{}\n  help: {}", error.message, error.help)).collect();
    if !errors.is_empty() {
        bail!("{}", errors.join("\n"));
    }
    Ok(())
}
