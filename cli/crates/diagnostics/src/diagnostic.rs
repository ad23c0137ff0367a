//! One thing that a command has to say.

use std::fmt;
use std::path::PathBuf;

use outbox_schema::Path;
use serde::{Deserialize, Deserializer, Serialize};
use strum::Display;

use crate::rules::Rule;
use crate::text::printable;

/// As JSON it is `rule`, `level`, `message` and `help`, and the other fields where they are set.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnostic {
    pub rule: Rule,
    #[serde(rename = "level")]
    pub severity: Severity,
    pub message: String,
    /// The ways out.
    pub help: Vec<String>,
    /// The name and version of the event that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub event: Option<(String, u32)>,
    /// The place in that event's payload.
    #[serde(default, skip_serializing_if = "Path::is_root", deserialize_with = "path")]
    pub path: Path,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
}

/// Sorts the gravest first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    /// The command fails.
    Error,
    /// Something should be put right, but works for now.
    Warning,
    /// Nothing is wrong.
    Note,
}

/// A line of a file.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location {
    pub file: PathBuf,
    /// Counted from 1.
    pub line: usize,
}

impl Diagnostic {
    /// Has the severity that the rule's table gives, and no help yet.
    pub fn new(rule: Rule, message: impl Into<String>) -> Self {
        Self {
            rule,
            severity: rule.level().severity(),
            message: message.into(),
            help: Vec::new(),
            event: None,
            path: Path::default(),
            location: None,
        }
    }

    pub fn error(rule: Rule, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::new(rule, message).with_severity(Severity::Error).help(help)
    }

    pub fn warning(rule: Rule, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::new(rule, message).with_severity(Severity::Warning).help(help)
    }

    pub fn with_severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help.push(help.into());
        self
    }

    pub fn about(self, event: &str, version: u32) -> Self {
        Self { event: Some((event.to_owned(), version)), ..self }
    }

    pub fn at_path(self, path: Path) -> Self {
        Self { path, ..self }
    }

    pub fn at(self, location: Location) -> Self {
        Self { location: Some(location), ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// Colour is always written. The command's output stream strips it for a pipe.
impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rule, severity, message, .. } = self;
        let colour = match severity {
            Severity::Error => "\x1b[1;31m",
            Severity::Warning => "\x1b[1;33m",
            Severity::Note => "\x1b[1;32m",
        };
        write!(out, "{colour}{severity}[{rule}]\x1b[0m: {}", printable(message))?;
        if let Some(location) = &self.location {
            write!(out, "\n  --> {}", printable(&location.to_string()))?;
        }
        for help in &self.help {
            write!(out, "\n  help: {}", printable(help))?;
        }
        Ok(())
    }
}

impl Location {
    /// The first line, for what concerns a whole file.
    pub fn top(file: impl Into<PathBuf>) -> Self {
        Self { file: file.into(), line: 1 }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.file.display(), self.line)
    }
}

fn path<'de, D: Deserializer<'de>>(input: D) -> Result<Path, D::Error> {
    Ok(Path::parse(&String::deserialize(input)?))
}
