//! What the commands print: a list, a change, or all that is known of one event.

use std::fmt::{self, Display, Formatter};

use anyhow::Result;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use sqlx::postgres::PgRow;
use sqlx::{FromRow, Row as _};

use super::audit::Subject;
use super::{Action, Audit};
use crate::text;

/// `show` has the rest.
const ERROR_CHARS_IN_A_LIST: usize = 80;

/// Where a row was set aside.
#[derive(Clone, Copy)]
pub enum Place {
    Relay,
    Inbox,
    /// Any other table, or several.
    Table,
}

pub trait Row: for<'r> FromRow<'r, PgRow> {}

impl<T: for<'r> FromRow<'r, PgRow>> Row for T {}

/// A row of a [`Listing`].
pub trait Listed: Serialize + Sized {
    const PLACE: Place;
    /// What an empty list says.
    const NONE: &str;

    fn table(rows: &[Self]) -> String;
}

/// The first rows of a list.
#[derive(Debug)]
pub struct Listing<T> {
    pub total: i64,
    pub(crate) rows: Vec<T>,
}

/// What was done, or would be.
#[derive(Debug, Serialize)]
#[serde(bound = "T: Listed")]
pub struct Change<T> {
    #[serde(serialize_with = "action_name")]
    pub(super) action: Action,
    pub(super) dry_run: bool,
    #[serde(flatten)]
    pub(super) changed: Listing<T>,
}

impl Place {
    fn noun(self) -> &'static str {
        match self {
            Self::Relay => "event",
            Self::Inbox => "message",
            Self::Table => "row",
        }
    }
}

impl<T: Row> Listing<T> {
    /// Each of `rows` has the whole list's length in its column `total`.
    pub(crate) fn read(rows: &[PgRow]) -> Result<Self> {
        Ok(Self {
            total: rows.first().map_or(Ok(0), |row| row.try_get("total"))?,
            rows: rows.iter().map(T::from_row).collect::<sqlx::Result<_>>()?,
        })
    }
}

impl<T> From<Vec<T>> for Listing<T> {
    fn from(rows: Vec<T>) -> Self {
        Self { total: rows.len() as i64, rows }
    }
}

impl<T: Listed> Serialize for Listing<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("total", &self.total)?;
        map.serialize_entry(&format!("{}s", T::PLACE.noun()), &self.rows)?;
        map.end()
    }
}

impl<T: Listed> Display for Listing<T> {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        if self.rows.is_empty() {
            return writeln!(formatter, "{}", T::NONE);
        }
        write!(formatter, "{}{}", T::table(&self.rows), text::rest(self.total, self.rows.len()))
    }
}

impl<T: Listed> Display for Change<T> {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let (verb, total) = (self.action.name(), self.changed.total);
        if total == 0 {
            return writeln!(formatter, "Nothing to {verb}.");
        }
        let them = text::count_of(total, T::PLACE.noun());
        let summary = match (self.action, T::PLACE) {
            _ if self.dry_run => format!("Would {verb} {them}. Nothing was changed."),
            (Action::Erase, _) => format!("Erased {them}."),
            (Action::Mend, _) => format!("Mended {them}. The audit keeps the old payload."),
            (_, Place::Table) => format!(
                "Discarded {them}. `outbox-contracts capture retry` sends the rows that waited."
            ),
            (Action::Discard, _) => format!("Discarded {them}. The audit keeps a copy."),
            (Action::Resend, _) => format!("Put {them} back in the outbox."),
            (_, Place::Relay) => format!("Handed {them} back to the relay."),
            (_, Place::Inbox) => format!(
                "Asked the consumer to {verb} {them}. `outbox-contracts inbox list` shows what is \
                 still parked."
            ),
        };
        writeln!(formatter, "{}{summary}", self.changed)
    }
}

fn action_name<S: Serializer>(action: &Action, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(action.name())
}

/// Writes a payload so that no number loses a digit. One that is not JSON becomes a string.
pub fn as_stored<S: Serializer>(payload: &Option<String>, out: S) -> Result<S::Ok, S::Error> {
    match serde_json::from_str::<&RawValue>(payload.as_deref().unwrap_or("null")) {
        Ok(json) => json.serialize(out),
        Err(_) => payload.serialize(out),
    }
}

/// Writes the fields that have a value, and then the audit.
pub fn write_details<S: Subject>(
    formatter: &mut Formatter<'_>,
    fields: impl IntoIterator<Item = (&'static str, Option<String>)>,
    audit: &[Audit<S>],
) -> fmt::Result {
    let rows = fields.into_iter().filter_map(|(label, value)| Some([label.to_owned(), value?]));
    formatter.write_str(&text::columns(rows))?;
    if audit.is_empty() { Ok(()) } else { write!(formatter, "\n{}", Audit::table(audit)) }
}

/// The start of an error, for a table's cell.
pub fn shortened(error: &str) -> String {
    outbox_diagnostics::shortened(error, ERROR_CHARS_IN_A_LIST).into_owned()
}
