//! What `erase` found, and what it could not reach.

use std::fmt::{self, Display, Formatter};

use anyhow::Result;
use outbox_contracts::Table;
use outbox_diagnostics::printable;
use serde::Serialize;
use sqlx::Row;
use sqlx::postgres::PgRow;
use uuid::Uuid;

use super::Erase;
use super::numbers::Numbers;
use crate::repair::{Change, Listed, Listing, Place};
use crate::text;

/// True of every database.
const NEVER_REACHED: [&str; 3] = [
    "the broker, and events that a relay or a consumer had already read",
    "the WAL, backups, and old row versions until a vacuum",
    "your own tables and logs, and other databases: run it in each consumer's too",
];

/// A row that was deleted, or an audit's row that was emptied.
#[derive(Debug, Serialize)]
pub struct Erased {
    table: String,
    /// Null for a captured row, or a message that came with none.
    id: Option<Uuid>,
    #[serde(rename = "type")]
    pub name: Option<String>,
    state: String,
    /// Only of a producer's event, for its sequence number.
    #[serde(skip)]
    pub payload: Option<String>,
}

#[derive(Default)]
pub struct Found {
    pub rows: Vec<Erased>,
    pub beyond_reach: Vec<String>,
    pub not_erased: Vec<String>,
    pub spared: i64,
    pub to_do: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Erasure {
    #[serde(flatten)]
    change: Change<Erased>,
    /// How many of the rows will now never take effect.
    unsent: usize,
    /// The sequence numbers that consumers are to skip.
    numbers: Vec<i64>,
    /// How many parked messages come after those numbers, and so stay.
    spared: i64,
    to_do: Vec<String>,
    /// Rows that have the key and no known aggregate.
    not_erased: Vec<String>,
    beyond_reach: Vec<String>,
    /// The tables that it should have reached, each with its error.
    failed: Vec<String>,
}

impl Erased {
    pub fn read(table: &Table, row: &PgRow) -> Result<Self> {
        let (id, name, state) = (row.try_get("id")?, row.try_get("type")?, row.try_get("state")?);
        let payload = row.try_get("payload").unwrap_or_default();
        Ok(Self { table: text::table_name(table), id, name, state, payload })
    }

    /// Debezium does not send an unconfirmed event if its slot never saw the row, or is lost.
    pub fn may_never_arrive(&self) -> bool {
        self.is_unsent() || self.state == "unconfirmed"
    }

    fn is_unsent(&self) -> bool {
        !matches!(self.state.as_str(), "delivered" | "discarded" | "copy" | "unconfirmed")
    }
}

impl Found {
    pub fn extend(&mut self, more: Self) {
        self.rows.extend(more.rows);
        self.beyond_reach.extend(more.beyond_reach);
        self.not_erased.extend(more.not_erased);
        self.spared += more.spared;
        self.to_do.extend(more.to_do);
    }

    pub fn note_rows(&mut self, table: &Table, rows: i64, what: &str) {
        if rows > 0 {
            let (rows, table) = (text::count_of(rows, "row"), text::table_name(table));
            self.beyond_reach.push(format!("{rows} of {table}: {what}"));
        }
    }
}

impl Erasure {
    pub(super) fn new(
        erase: &Erase<'_>,
        mut found: Found,
        numbers: &Numbers,
        failed: Vec<String>,
    ) -> Self {
        found.rows.sort_by_key(|row| !row.is_unsent());
        let unsent = found.rows.iter().filter(|row| row.is_unsent()).count();
        if found.rows.iter().any(|row| row.state == "unconfirmed") {
            let note = "the unconfirmed events: Debezium reads the WAL, and may still send them";
            found.beyond_reach.push(note.to_owned());
        }
        let mut changed = Listing::from(found.rows);
        // No second run could list the unsent ones.
        changed.rows.truncate(unsent.max(erase.selection.limit.unwrap_or(u32::MAX) as usize));
        let (action, dry_run) = (erase.repair.action, erase.repair.note.is_none());
        let beyond_reach = NEVER_REACHED.map(str::to_owned).into_iter().chain(found.beyond_reach);
        let change = Change { action, dry_run, changed };
        let beyond_reach = beyond_reach.collect();
        let Found { spared, not_erased, mut to_do, .. } = found;
        to_do.extend(for_consumers(erase, numbers));
        if !not_erased.is_empty() {
            let help =
                "If the rows that are not erased are this aggregate's, add --unknown-aggregate.";
            to_do.push(help.to_owned());
        }
        let numbers = numbers.known.iter().copied().collect();
        Self { change, unsent, numbers, spared, to_do, not_erased, beyond_reach, failed }
    }

    pub fn is_complete(&self) -> bool {
        self.failed.is_empty() && self.not_erased.is_empty()
    }
}

/// What keeps consumers from waiting for the events that will never come.
fn for_consumers(erase: &Erase<'_>, numbers: &Numbers) -> Vec<String> {
    let mut steps = Vec::new();
    if numbers.known.iter().any(|number| !erase.numbers.contains(number)) {
        let key = erase.selection.key.as_deref().unwrap_or_default();
        let reason = erase.repair.note.as_ref().map_or("...", |note| note.reason.as_str());
        let [aggregate, key, reason] = [erase.aggregate(), key, reason].map(text::shell_word);
        steps.push(format!(
            "For each consumer that this run did not reach, run: outbox-contracts erase \
             --aggregate={aggregate} --key={key} --numbers={numbers} --reason={reason}"
        ));
    }
    if numbers.unknown > 0 {
        steps.push(format!(
            "No contract gives the sequence number of {}. If a consumer waits for one, as `status` \
             shows, let the next message go with `inbox retry --force` before you erase there.",
            text::events(numbers.unknown)
        ));
    }
    steps
}

impl Listed for Erased {
    const PLACE: Place = Place::Table;
    const NONE: &str = "No table holds anything of that key.";

    fn table(rows: &[Self]) -> String {
        let cells = |row: &Self| {
            let [id, name] = [row.id.map(|id| id.to_string()), row.name.clone()]
                .map(|text| text.unwrap_or("-".to_owned()));
            [row.table.clone(), id, name, row.state.clone()]
        };
        text::table(["TABLE", "ID", "TYPE", "STATE"], rows.iter().map(cells))
    }
}

impl Display for Erasure {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.change)?;
        if self.unsent > 0 {
            let verb = if self.change.dry_run { "would" } else { "will" };
            writeln!(formatter, "{} {verb} never take effect.", text::events(self.unsent as i64))?;
        }
        if self.spared > 0 {
            let spared = text::events(self.spared);
            writeln!(formatter, "Spared {spared} that came after the erased numbers.")?;
        }
        for (heading, lines) in [
            ("Beyond reach", &self.beyond_reach),
            ("Not erased, since the aggregate is unknown", &self.not_erased),
            ("Failed", &self.failed),
            ("To do", &self.to_do),
        ] {
            if !lines.is_empty() {
                writeln!(formatter, "\n{heading}:")?;
            }
            for line in lines {
                writeln!(formatter, "  {}", printable(line))?;
            }
        }
        Ok(())
    }
}
