//! Finding events that the relay gave up on, and sending or discarding them on the record.
//!
//! The locking rules are at the top of the relay's `schema` module.

mod archive;
mod change;
mod inspect;
mod quarantine;
mod report;

use serde::Serialize;
use sqlx::postgres::PgRow;
use sqlx::{FromRow, Row};
use uuid::Uuid;

pub(crate) use self::archive::require_archive;
pub use self::archive::{Period, resend};
pub use self::change::{Change, Mode, Signature};
pub use self::inspect::{Audit, Blocked, Details, Listing, audit, list, show};
pub use self::quarantine::{discard, retry};

/// Which events are meant. Every part that is given must match.
#[derive(Debug, Default)]
pub struct Selection {
    pub ids: Vec<Uuid>,
    pub aggregate: Option<String>,
    pub key: Option<String>,
}

/// What names an event to a person.
#[derive(Clone, Debug, Serialize)]
pub struct Event {
    pub id: Uuid,
    pub aggregate: String,
    pub key: String,
    #[serde(rename = "type")]
    pub name: String,
}

impl FromRow<'_, PgRow> for Event {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        Ok(Self {
            id: row.try_get("id")?,
            aggregate: row.try_get("aggregatetype")?,
            key: row.try_get("aggregateid")?,
            name: row.try_get("type")?,
        })
    }
}

/// Matches `$1` to the aggregate and `$2` to its key, where they are not null.
const IN_AGGREGATE: &str =
    "($1::text IS NULL OR aggregatetype = $1) AND ($2::text IS NULL OR aggregateid = $2)";

/// Joins each row of `blocked` to its first held event, as `head`.
fn join_head(held: &outbox_contracts::Table) -> String {
    format!(
        "CROSS JOIN LATERAL (SELECT id, type FROM {held} AS held \
           WHERE (held.aggregateid, held.aggregatetype) \
               = (blocked.aggregateid, blocked.aggregatetype) \
           ORDER BY seq LIMIT 1) AS head"
    )
}
