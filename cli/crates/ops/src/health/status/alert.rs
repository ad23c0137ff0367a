//! One reason why delivery is unhealthy.

use std::fmt::{self, Display, Formatter};

use chrono::{DateTime, TimeDelta, Utc};
use outbox_diagnostics::{Diagnostic, Rule, printable};
use serde::Serialize;

use crate::invocation::Invocation;
use crate::text;

#[derive(Clone, Debug, Serialize)]
pub struct Alert {
    #[serde(flatten)]
    pub diagnostic: Diagnostic,
    /// When it began, if the database or the monitor knows.
    pub since: Option<DateTime<Utc>>,
    /// The next step, ready to be pasted into a shell. Only quoted names are put into it.
    pub command: String,
}

impl Alert {
    pub(super) fn new(
        rule: Rule,
        message: impl Into<String>,
        help: impl Into<String>,
        command: impl Into<String>,
    ) -> Self {
        let diagnostic = Diagnostic::new(rule, message).help(help);
        Self { diagnostic, since: None, command: command.into() }
    }

    pub(super) fn since(self, since: Option<DateTime<Utc>>) -> Self {
        Self { since, ..self }
    }

    /// Began `seconds` before `now`.
    pub(super) fn lasting(self, seconds: f64, now: DateTime<Utc>) -> Self {
        let lasted = TimeDelta::try_milliseconds((seconds * 1000.0) as i64);
        self.since(lasted.and_then(|lasted| now.checked_sub_signed(lasted)))
    }

    /// Makes every command in it one about the outbox that was looked at.
    pub(crate) fn complete_commands(&mut self, invocation: &Invocation) {
        invocation.complete(&mut self.diagnostic);
        self.command = invocation.command(&self.command);
    }

    pub fn rule(&self) -> Rule {
        self.diagnostic.rule
    }

    /// Whether events wait that a relay should have sent. That leaves out the trouble of a
    /// consumer or a connector, and events that were enqueued a moment ago.
    pub(crate) fn stops_polled_events(&self) -> bool {
        [Rule::Age, Rule::Quarantined, Rule::Unmapped, Rule::Overdue, Rule::Unmovable]
            .contains(&self.rule())
    }
}

/// The colour is written only for `{:#}`.
impl Display for Alert {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Diagnostic { rule, message, help, .. } = &self.diagnostic;
        let (red, plain) = if out.alternate() { ("\x1b[1;31m", "\x1b[0m") } else { ("", "") };
        writeln!(out, "{red}alert[{rule}]{plain}: {}", printable(message))?;
        if let Some(since) = self.since {
            writeln!(out, "  since: {}", text::time(since))?;
        }
        for help in help {
            writeln!(out, "  help: {}", printable(help))?;
        }
        writeln!(out, "  run: {}", printable(&self.command))
    }
}
