//! One thing that a report says, and the wording that the formats share.

use std::fmt;
use std::path::{Path, PathBuf};

use chrono::NaiveDate;
use outbox_compare::limits::MAX_PATHS;
use outbox_compare::{Breaks, Comparison, Example, Rule, Side};
use serde::Serialize;

use super::printable;
use outbox_consumers::{Problem, Touch};

#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: &'static str,
    pub level: Level,
    /// A JSON pointer into the payload, in which `*` is any item. Empty for the whole event.
    pub path: String,
    pub message: String,
    pub location: Location,
    pub example: Option<Example>,
    pub breaks: Breaks,
    pub affects: Vec<Affected>,
    pub help: Vec<String>,
    /// Set if a waiver can cover the finding.
    pub fingerprint: Option<String>,
    pub waiver: Option<Waived>,
}

/// Only an error fails a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Error,
    Warning,
    Note,
}

#[derive(Clone, Debug)]
pub struct Location {
    /// An absolute path.
    pub file: PathBuf,
    /// Counted from 1.
    pub line: usize,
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

impl Finding {
    pub fn new(rule: &'static str, level: Level, message: impl Into<String>, at: Location) -> Self {
        Self {
            rule,
            level,
            path: String::new(),
            message: message.into(),
            location: at,
            example: None,
            breaks: Breaks::NONE,
            affects: Vec::new(),
            help: Vec::new(),
            fingerprint: None,
            waiver: None,
        }
    }

    /// A finding with the level and the way out that the table of rules gives.
    pub fn of(rule: Rule, message: impl Into<String>, at: Location) -> Self {
        use outbox_compare::Level::{Additive, Breaking, Housekeeping, Undecided, Warning};
        let level = match rule.level() {
            Additive => return Self::new(rule.id(), Level::Note, message, at),
            Warning => Level::Warning,
            Housekeeping | Undecided | Breaking => Level::Error,
        };
        Self::new(rule.id(), level, message, at).help(rule.safe_way())
    }

    /// A change to the payload. The mode, and not its rule, decides whether it is an error.
    pub fn of_change(change: outbox_compare::Finding, at: Location) -> Self {
        let outbox_compare::Finding { rule, verdict, path, message, breaks, example, .. } = change;
        let finding = if verdict.is_compatible() {
            Self::new(rule.id(), Level::Note, message, at)
        } else {
            Self::new(rule.id(), Level::Error, message, at).help(rule.safe_way())
        };
        Self { path: path.to_string(), breaks, example, ..finding }
    }

    pub fn of_manifest(problem: Problem) -> Self {
        let level = if problem.is_warning { Level::Warning } else { Level::Error };
        let location = Location { file: problem.file, line: problem.line };
        Self::new(problem.rule, level, problem.message, location).help(problem.help)
    }

    /// A warning for each keyword that the comparison ignored.
    pub fn of_ignored_keywords(comparison: &Comparison, at: &Location) -> Vec<Self> {
        let warn = |message| Self::new("unknown-keyword", Level::Warning, message, at.clone());
        comparison.warnings.iter().map(|warning| warn(warning.message.clone())).collect()
    }

    /// Stands for the breaks that a limit kept out of the comparison's own findings.
    pub fn of_unlisted_breaks(comparison: &Comparison, at: Location) -> Option<Self> {
        let message = || {
            format!(
                "there may be more breaks: each is listed at its first {MAX_PATHS} places, and \
                 the comparison stops at its limit on work"
            )
        };
        (comparison.has_unlisted_breaks)
            .then(|| Self::new(Rule::Undecided.id(), Level::Error, message(), at))
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help.push(help.into());
        self
    }

    /// For a format that has no room for the example. Part of a payload would prove nothing.
    pub(super) fn without_example(&self) -> Self {
        let mut finding = self.clone();
        match finding.example.take() {
            Some(_) => finding.help("its example is too long to show; `--format json` has it"),
            None => finding,
        }
    }

    /// Labelled lines of plain text, to follow the headline.
    pub(super) fn details(&self) -> Vec<(&'static str, String)> {
        let mut details = Vec::new();
        let victims = [
            (self.breaks.old_consumers, "old consumers"),
            (self.breaks.replay, "replay of old messages"),
        ];
        let victims: Vec<_> = victims.iter().filter(|it| it.0).map(|it| it.1).collect();
        details.extend((!victims.is_empty()).then(|| ("breaks", victims.join(", and "))));
        let payload = self.example.as_ref().map(|example| envelope_first(&example.payload));
        details.extend(self.example_label().zip(payload));
        details.extend(self.affected().map(|affected| ("affects", affected)));
        details.extend(self.help.iter().map(|help| ("help", help.clone())));
        match (&self.fingerprint, &self.waiver) {
            (Some(fingerprint), Some(Waived { reason, expires })) => {
                let until = expires.map(|day| format!(", until {day}")).unwrap_or_default();
                details.push(("waived", format!("{reason} (`{fingerprint}`{until})")));
            }
            (Some(fingerprint), None) => {
                let how =
                    format!("`[[waiver]]` in outbox.toml with `fingerprint = \"{fingerprint}\"`");
                details.push(("help", format!("to accept it, add a {how} and a `reason`")));
            }
            (None, _) => {}
        }
        details.into_iter().map(|(label, detail)| (label, printable(&detail))).collect()
    }

    pub(super) fn in_full(&self, headline: &str) -> String {
        let lines =
            self.details().into_iter().map(|(label, detail)| format!("\n{label}: {detail}"));
        headline.to_owned() + &lines.collect::<String>()
    }

    pub(super) fn example_label(&self) -> Option<&'static str> {
        Some(match self.example.as_ref()?.valid_under {
            Side::New => "old consumers reject",
            Side::Old => "new consumers reject",
        })
    }

    pub(super) fn affected(&self) -> Option<String> {
        let names: Vec<_> = self.affects.iter().map(ToString::to_string).collect();
        (!names.is_empty()).then(|| printable(&names.join(", ")))
    }
}

impl Location {
    pub fn top(file: &Path) -> Self {
        Self { file: file.to_owned(), line: 1 }
    }
}

impl From<Touch<'_>> for Affected {
    fn from(Touch { consumer, fields }: Touch) -> Self {
        let (name, owner) = (consumer.name.clone(), consumer.owner.clone());
        Self { consumer: name, owner, fields, approved: false }
    }
}

impl fmt::Display for Affected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { consumer, owner, fields, approved } = self;
        let fields = if fields.is_empty() { "the event".to_owned() } else { fields.join(", ") };
        let approval = if *approved { "; approved" } else { "" };
        write!(f, "{consumer} (reads {fields}; owner {owner}{approval})")
    }
}

/// The payload on one line, with `type` and `version` first as they are on the wire.
fn envelope_first(payload: &serde_json::Value) -> String {
    let Some(members) = payload.as_object() else { return payload.to_string() };
    let mut members: Vec<_> = members.iter().collect();
    members.sort_by_key(|(name, _)| (*name != "type", *name != "version"));
    let member = |(name, value): (&String, _)| format!("{}:{value}", serde_json::json!(name));
    format!("{{{}}}", members.into_iter().map(member).collect::<Vec<_>>().join(","))
}
