//! The one list of our tables, and of what each can hold of an event: a payload, headers or an
//! error's text. `erase` goes by it, and a test compares it with a database that has them all.

use outbox_declaration::{Table, companion};

/// What a table holds, and so what `erase` does to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holds {
    /// Rows that capture set aside. They are deleted, as are those of the next four.
    CapturedRows,
    /// Events under the declaration's column names.
    Outbox,
    /// Events under the default names, and the word for their state.
    Events(&'static str),
    /// The last error of each key that has held events.
    Errors,
    Messages,
    /// Facts, which stay, and copies in these columns, which are emptied.
    Audit(Copies),
    /// Content in these columns that no key leads to, and what to call it.
    Unkeyed(Copies, &'static str),
    Nothing,
}

/// Columns, each with the SQL for its empty value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Copies(pub &'static [(&'static str, &'static str)]);

#[derive(Clone, Copy, Debug)]
pub struct Known {
    /// Empty for the main table of a set.
    pub suffix: &'static str,
    pub holds: Holds,
    /// Where rows stay: the other columns of text, JSON or bytes, none of which holds content.
    pub plain: &'static [&'static str],
}

pub const OUTBOX_AUDIT: Copies = Copies(&[
    ("last_error", "NULL"),
    ("payload", "NULL"),
    ("headers", "NULL"),
    ("raw_payload", "NULL"),
]);
pub const INBOX_AUDIT: Copies =
    Copies(&[("detail", "''"), ("key", "NULL"), ("headers", "NULL"), ("payload", "NULL")]);

/// In the order in which an event passes through them, so that none can slip past an `erase`.
#[rustfmt::skip]
pub const OUTBOX: &[Known] = &[
    known("unmapped", Holds::CapturedRows, &[]),
    known("scheduled", Holds::Events("scheduled"), &[]),
    known("", Holds::Outbox, &[]),
    known("blocked", Holds::Errors, &[]),
    known("held", Holds::Events("unsent"), &[]),
    known("printed", Holds::Events("delivered"), &[]),
    known("archive", Holds::Events("delivered"), &[]),
    known("audit", Holds::Audit(OUTBOX_AUDIT), &[
        "actor", "database_user", "action", "reason", "aggregatetype", "aggregateid", "type",
        "long_aggregatetype", "long_aggregateid",
    ]),
    known("relays", Holds::Unkeyed(Copies(&[("trouble_error", "NULL")]), "a relay's latest error"),
        &["name", "trouble"]),
    known("lease", Holds::Nothing, &["owner", "sink", "address"]),
    known("captures", Holds::Nothing, &["source", "schema", "name", "trigger", "digest", "taken_by"]),
    known("setup", Holds::Nothing, &["delivery", "topics"]),
    known("slot", Holds::Nothing, &["slot", "publication_state"]),
    known("format", Holds::Nothing, &[]),
];

#[rustfmt::skip]
pub const INBOX: &[Known] = &[
    known("parked", Holds::Messages, &[]),
    known("audit", Holds::Audit(INBOX_AUDIT), &[
        "actor", "database_user", "action", "reason", "consumer_id", "parked_reason", "topic",
        "aggregate", "aggregate_id", "event_type",
    ]),
    known("", Holds::Nothing, &["consumer_id", "outcome"]),
    known("positions", Holds::Nothing, &["consumer_id", "aggregate", "aggregate_id", "snapshots"]),
    known("consumers", Holds::Nothing, &["consumer_id", "handled", "wake_after", "forgotten"]),
    known("format", Holds::Nothing, &[]),
];

#[rustfmt::skip]
pub const EFFECTS: &[Known] = &[
    known("", Holds::Unkeyed(Copies(&[("request", "NULL"), ("detail", "''")]), "remote effects"),
        &["key", "name", "state"]),
];

const fn known(suffix: &'static str, holds: Holds, plain: &'static [&'static str]) -> Known {
    Known { suffix, holds, plain }
}

impl Known {
    /// This table, in the set of `main`.
    pub fn table(&self, main: &Table) -> Table {
        if self.suffix.is_empty() { main.clone() } else { companion(main, self.suffix) }
    }
}

impl Copies {
    /// The `SET` list that empties them.
    pub fn emptied(self) -> String {
        self.each(|column, empty| format!("{column} = {empty}")).join(", ")
    }

    /// The condition that a row has any.
    pub fn are_there(self) -> String {
        let each = self.each(|column, empty| match empty {
            "NULL" => format!("{column} IS NOT NULL"),
            _ => format!("{column} <> {empty}"),
        });
        format!("({})", each.join(" OR "))
    }

    fn each(self, sql: impl Fn(&str, &str) -> String) -> Vec<String> {
        self.0.iter().map(|(column, empty)| sql(column, empty)).collect()
    }
}
