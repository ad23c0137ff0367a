//! One thing that a report says.

use std::ops::{Deref, DerefMut};
use std::path::PathBuf;

use chrono::NaiveDate;
use outbox_compare::limits::MAX_PATHS;
use outbox_compare::{Breaks, Comparison, Example, Path, Verdict, Warning};
use outbox_consumers::Touch;
use outbox_diagnostics::{Diagnostic, Location, Rule, Severity};
use outbox_probe::Proof;
use serde::Serialize;

use crate::policy::{self, Excuse};

/// A diagnostic, with what only the check of a contract can add to it.
#[derive(Clone, Debug)]
pub struct Finding {
    /// Its location is an absolute path, and the policy sets its severity.
    pub diagnostic: Diagnostic,
    /// What it makes of its contract, in the chosen mode.
    pub verdict: Verdict,
    pub excuse: Option<Excuse>,
    /// A payload that one schema accepts and the other rejects.
    pub example: Option<Example>,
    /// A message that one side's code wrote, and the other's refused or misread.
    pub proof: Option<Proof>,
    pub breaks: Breaks,
    pub affects: Vec<Affected>,
    /// Set if a waiver can cover the finding.
    pub fingerprint: Option<String>,
    /// The fingerprint of the edit in its named type, whichever events hold that type.
    pub type_fingerprint: Option<String>,
    /// Where that type is defined. Empty if the sources do not show it.
    pub type_source: Option<String>,
    /// Other ways to waive it. Each is a list of fingerprints that must all be waived.
    pub aliases: Vec<Vec<String>>,
    /// Whether it only doubts the payload as a whole, and names no change.
    pub is_general_doubt: bool,
    pub waiver: Option<Waived>,
    /// Other effects of the same edit. This finding's waiver covers them.
    pub includes: Vec<Included>,
    /// Equal for the findings that one edit causes, in any event.
    pub cause: Option<String>,
    /// The other places with the same cause, for the formats that print a cause once.
    pub also: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Included {
    pub rule: Rule,
    pub path: Path,
    pub fingerprint: Option<String>,
}

/// A consumer that a finding touches.
#[derive(Clone, Debug, Serialize)]
pub struct Affected {
    pub consumer: String,
    pub owner: String,
    /// Empty if it reads the whole event.
    pub fields: Vec<String>,
    /// Whether it has approved the waived break.
    pub approved: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Waived {
    pub reason: String,
    pub expires: Option<NaiveDate>,
}

impl From<Diagnostic> for Finding {
    fn from(diagnostic: Diagnostic) -> Self {
        Self {
            diagnostic,
            verdict: Verdict::Same,
            excuse: None,
            example: None,
            proof: None,
            breaks: Breaks::NONE,
            affects: Vec::new(),
            fingerprint: None,
            type_fingerprint: None,
            type_source: None,
            aliases: Vec::new(),
            is_general_doubt: false,
            waiver: None,
            includes: Vec::new(),
            cause: None,
            also: Vec::new(),
        }
    }
}

impl Deref for Finding {
    type Target = Diagnostic;

    fn deref(&self) -> &Diagnostic {
        &self.diagnostic
    }
}

impl DerefMut for Finding {
    fn deref_mut(&mut self) -> &mut Diagnostic {
        &mut self.diagnostic
    }
}

impl Finding {
    /// A finding with the severity and the way out that the table of rules gives.
    pub fn of(rule: Rule, message: impl Into<String>, at: Location) -> Self {
        Self::from(Diagnostic::new(rule, message).at(at)).with_safe_way(None)
    }

    /// A change to the payload of this `version` of an event.
    pub fn of_change(change: outbox_compare::Finding, version: Option<u32>, at: Location) -> Self {
        let is_general_doubt = change.is_general_doubt();
        let outbox_compare::Finding { rule, verdict, path, message, breaks, example, .. } = change;
        let diagnostic = Diagnostic::new(rule, message).at_path(path).at(at);
        Self { verdict, breaks, example, is_general_doubt, ..diagnostic.into() }
            .with_safe_way(version)
    }

    /// A warning for each keyword that the comparison ignored.
    pub fn of_ignored_keywords(comparison: &Comparison, at: &Location) -> Vec<Self> {
        let warn = |warning: &Warning| Self {
            cause: Some(warning.keyword.clone()),
            ..Diagnostic::new(Rule::UnknownKeyword, warning.to_string()).at(at.clone()).into()
        };
        comparison.warnings.iter().map(warn).collect()
    }

    /// Stands for the breaks that a limit kept out of the comparison's own findings.
    pub fn of_unlisted_breaks(comparison: &Comparison, at: Location) -> Option<Self> {
        let message = format!(
            "there may be more breaks: each is listed at its first {MAX_PATHS} places, and the \
             comparison stops at its limit on work"
        );
        let diagnostic = Diagnostic::new(Rule::Undecided, message).at(at);
        comparison
            .has_unlisted_breaks
            .then(|| Self::from(diagnostic).with_verdict(Verdict::Undecided))
    }

    /// Adds the rule's way out for this `version` of an event. A note needs none.
    pub fn with_safe_way(self, version: Option<u32>) -> Self {
        if policy::own_severity(&self) == Severity::Note {
            return self;
        }
        let safe_way = self.rule.safe_way(version);
        self.with_help(safe_way)
    }

    pub fn with_verdict(self, verdict: Verdict) -> Self {
        Self { verdict, ..self }
    }

    pub fn is_break(&self) -> bool {
        !self.verdict.is_compatible()
    }

    pub fn fails_unless_waived(&self) -> bool {
        policy::own_severity(self) == Severity::Error
    }

    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help.push(help.into());
        self
    }

    /// Takes in a finding that the same edit caused.
    pub fn include(&mut self, other: &Self) {
        self.breaks = self.breaks.or(other.breaks);
        let (rule, path, fingerprint) = (other.rule, other.path.clone(), other.fingerprint.clone());
        self.includes.push(Included { rule, path, fingerprint });
    }

    /// Adds to the consumers that it touches.
    pub fn affect(&mut self, others: &[Affected]) {
        for other in others {
            match self.affects.iter_mut().find(|it| it.consumer == other.consumer) {
                None => self.affects.push(other.clone()),
                Some(known) => known.merge(other),
            }
        }
    }

    /// The message without the path that it starts with.
    pub fn predicate(&self) -> String {
        let rest =
            self.message.strip_prefix(&self.path.to_string()).filter(|it| it.starts_with(' '));
        rest.map_or_else(|| format!(" {}", self.message), str::to_owned)
    }

    /// Every format needs a file and a line, so a finding without them gets an empty name.
    pub fn location(&self) -> &Location {
        static NOWHERE: Location = Location { file: PathBuf::new(), line: 1 };
        self.location.as_ref().unwrap_or(&NOWHERE)
    }
}

impl Affected {
    fn merge(&mut self, other: &Self) {
        self.approved &= other.approved;
        let is_whole = self.fields.is_empty() || other.fields.is_empty();
        let more: Vec<_> = other.fields.iter().filter(|it| !self.fields.contains(it)).collect();
        self.fields.extend(more.into_iter().cloned());
        self.fields.retain(|_| !is_whole);
    }
}

impl From<Touch<'_>> for Affected {
    fn from(Touch { consumer, fields }: Touch) -> Self {
        let (name, owner) = (consumer.name.clone(), consumer.owner.clone());
        Self { consumer: name, owner, fields, approved: false }
    }
}
