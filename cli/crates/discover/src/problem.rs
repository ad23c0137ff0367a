//! What discovery has to say about an event, other than its contract.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Event;
use outbox_store::contract::Contract;

/// A line of source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    /// Relative to the workspace's root, if it is inside it.
    pub file: PathBuf,
    /// Counted from 1.
    pub line: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.file.display(), self.line)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Worth knowing. No command fails.
    Warning,
    /// The contract can be written, but it misdescribes the wire: `generate` warns, `check` fails.
    Untrue,
    /// An event is missing or cannot be published: both fail, and `generate` writes nothing.
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// A stable id, such as `duplicate-event`.
    pub rule: &'static str,
    pub severity: Severity,
    /// The name and version, unless the event could not be exported.
    pub event: Option<(String, u32)>,
    /// The place in the payload, such as `/lines/*/sku`. Empty for the whole event.
    pub path: String,
    /// A whole sentence that names the event.
    pub message: String,
    /// The way out.
    pub help: String,
    pub location: Location,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Rule {
    NotExported,
    PerhapsNotExported,
    TestDependent,
    Duplicate,
    Collision,
    EnvelopeClash,
    InvalidKey,
    InvalidSequence,
    InvalidSchema,
    WrongSchema,
    Unreadable,
    Unwritable,
    Lossy,
    Unstable,
    Unenforced,
    Undeclared,
    UnknownDefault,
    Unverified,
}

impl Rule {
    pub fn severity(self) -> Severity {
        self.details().1
    }

    pub fn problem(self, location: Location, message: String, help: impl Into<String>) -> Problem {
        let (rule, severity) = self.details();
        let help = help.into();
        Problem { rule, severity, event: None, path: String::new(), message, help, location }
    }

    fn details(self) -> (&'static str, Severity) {
        use Severity::{Error, Untrue, Warning};
        match self {
            Self::NotExported => ("event-not-exported", Error),
            Self::PerhapsNotExported => ("event-perhaps-not-exported", Warning),
            Self::TestDependent => ("test-dependent-shape", Error),
            Self::Duplicate => ("duplicate-event", Error),
            Self::Collision => ("name-collision", Error),
            Self::EnvelopeClash => ("envelope-clash", Error),
            Self::InvalidKey => ("invalid-key", Error),
            Self::InvalidSequence => ("invalid-sequence", Error),
            Self::InvalidSchema => ("invalid-schema", Error),
            Self::WrongSchema => ("schema-mismatch", Untrue),
            Self::Unreadable => ("unreadable-payload", Untrue),
            Self::Unwritable => ("unwritable-value", Untrue),
            Self::Lossy => ("lossy-default", Untrue),
            Self::Unstable => ("unstable-schema", Untrue),
            Self::Unenforced => ("unenforced-limit", Warning),
            Self::Undeclared => ("undeclared-field", Warning),
            Self::UnknownDefault => ("unknown-default", Warning),
            Self::Unverified => ("unverified-schema", Warning),
        }
    }
}

/// A problem of an event that is known from the context.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Fault {
    pub rule: Rule,
    pub path: String,
    /// A sentence without its subject, which is the path or the event.
    predicate: String,
    help: String,
}

impl Fault {
    pub fn new(
        rule: Rule,
        path: impl Into<String>,
        predicate: impl Into<String>,
        help: impl Into<String>,
    ) -> Self {
        Self { rule, path: path.into(), predicate: predicate.into(), help: help.into() }
    }

    pub fn of(self, event: &Event) -> Problem {
        let Self { rule, path, predicate, help } = self;
        let Contract { name, version, .. } = &event.contract;
        let subject = if path.is_empty() { String::new() } else { format!(": {path}") };
        let message = format!("{name} v{version}{subject} {predicate}");
        let problem = rule.problem(event.locate(&path), message, help);
        Problem { event: Some((name.clone(), *version)), path, ..problem }
    }
}

/// One mistake can show in several ways. This keeps the first of the gravest at each place.
pub(super) fn without_echoes(mut faults: Vec<Fault>) -> Vec<Fault> {
    faults.sort_by_key(|fault| std::cmp::Reverse(fault.rule.severity()));
    let is_grave = faults.first().is_some_and(|fault| fault.rule.severity() > Severity::Warning);
    let mut kept: Vec<Fault> = Vec::new();
    for fault in faults {
        let is_echo = kept
            .iter()
            .any(|other| other.path == fault.path && other.rule.severity() > Severity::Warning);
        let is_explained = is_grave && fault.rule == Rule::Unverified;
        if !is_echo && !is_explained {
            kept.push(fault);
        }
    }
    kept
}
