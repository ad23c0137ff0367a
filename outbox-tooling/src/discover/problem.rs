//! What discovery has to say about an event, other than its contract.

use std::fmt;
use std::path::PathBuf;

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
