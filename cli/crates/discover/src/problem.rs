//! What the prober has to say about an event, before the event's place is known.

use outbox_diagnostics::{Diagnostic, Level};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Warning,
    Untrue,
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Rule {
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
        match self.filed_under().level() {
            Level::Warning => Severity::Warning,
            Level::Inaccurate => Severity::Untrue,
            _ => Severity::Error,
        }
    }

    fn filed_under(self) -> outbox_diagnostics::Rule {
        use outbox_diagnostics::Rule as Filed;
        match self {
            Self::InvalidSchema => Filed::InvalidSchema,
            Self::WrongSchema => Filed::SchemaMismatch,
            Self::Unreadable => Filed::UnreadablePayload,
            Self::Unwritable => Filed::UnwritableValue,
            Self::Lossy => Filed::LossyDefault,
            Self::Unstable => Filed::UnstableSchema,
            Self::Unenforced => Filed::UnenforcedLimit,
            Self::Undeclared => Filed::UndeclaredField,
            Self::UnknownDefault => Filed::UnknownDefault,
            Self::Unverified => Filed::UnverifiedSchema,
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

    pub fn into_diagnostic(self) -> Diagnostic {
        let Self { rule, path, predicate, help } = self;
        let subject = if path.is_empty() { "it" } else { &path };
        Diagnostic::new(rule.filed_under(), format!("{subject} {predicate}"))
            .help(help)
            .at_path(outbox_compare::Path::parse(&path))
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
