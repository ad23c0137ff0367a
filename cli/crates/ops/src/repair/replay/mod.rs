//! The events that the relay has set aside or archived: listing them, and their audit.

mod change;
mod mend;
mod show;

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use outbox_contracts::Declaration;
use outbox_tables::{Names, RelayTables, catalog, sql};
use serde::Serialize;
use sqlx::{AssertSqlSafe, FromRow, PgConnection, PgTransaction};
use uuid::Uuid;

use super::audit::{NO_EVENT, Subject};
use super::report::{Listed, Place, shortened};
use super::{Audit, Listing, Selection};
use crate::database::{exists, require_relay_tables};
use crate::text;

/// What names an event to a person.
#[derive(Clone, Debug, Serialize, FromRow)]
pub struct Event {
    pub id: Uuid,
    #[sqlx(rename = "aggregatetype")]
    pub aggregate: String,
    #[sqlx(rename = "aggregateid")]
    pub key: String,
    #[serde(rename = "type")]
    #[sqlx(rename = "type")]
    pub name: String,
}

/// The event that blocks an aggregate.
#[derive(Clone, Debug, Serialize, FromRow)]
pub struct Blocked {
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub event: Event,
    /// Whether it has used all its tries.
    pub quarantined: bool,
    pub attempts: i32,
    /// How many later events of the aggregate wait behind it.
    pub waiting: i64,
    pub blocked_at: DateTime<Utc>,
    pub retry_at: Option<DateTime<Utc>>,
    pub last_error: Option<String>,
}

/// Hands every quarantined event back.
pub const RETRY_ALL: &str = "outbox-contracts replay retry --all --reason 'the cause is fixed'";

impl Listing<Blocked> {
    /// What to run once the cause is fixed.
    pub fn next_step(&self) -> Option<String> {
        self.rows.iter().any(|blocked| blocked.quarantined).then(|| RETRY_ALL.to_owned())
    }
}

/// The relay's tables, checked, in a transaction.
pub struct Tables<'a> {
    tx: PgTransaction<'a>,
    declaration: &'a Declaration,
    /// The placeholders that every statement here may use.
    names: Names,
    /// Whether `{archive}` names a table: the archive, or else the copies of what went to stdout.
    has_copies: bool,
}

impl<'a> Tables<'a> {
    pub async fn open(mut tx: PgTransaction<'a>, declaration: &'a Declaration) -> Result<Self> {
        require_relay_tables(&mut tx, &RelayTables::of(&declaration.outbox)).await?;
        Self::in_transaction(tx, declaration).await
    }

    /// For [`Self::audit`] alone, which an outbox has under Debezium too.
    pub async fn open_audit(
        mut tx: PgTransaction<'a>,
        declaration: &'a Declaration,
    ) -> Result<Self> {
        require_audit(&mut tx, &RelayTables::of(&declaration.outbox)).await?;
        Self::in_transaction(tx, declaration).await
    }

    async fn in_transaction(
        mut tx: PgTransaction<'a>,
        declaration: &'a Declaration,
    ) -> Result<Self> {
        let tables = RelayTables::of(&declaration.outbox);
        let mut names = Names::of_events(&declaration.outbox, &declaration.columns);
        let mut has_copies = exists(&mut tx, &tables.archive).await?;
        if !has_copies && has_printed(&mut tx, &tables).await? {
            (names, has_copies) = (names.with("archive", tables.printed), true);
        }
        let names = Selection::add_parameters(names);
        let join_head = sql!(names, "list.sql", "join_head");
        let names = names.with("join_head", join_head);
        Ok(Self { tx, declaration, names, has_copies })
    }

    /// The event at the front of each blocked aggregate: quarantined ones first, then the oldest.
    pub async fn list(&mut self, selection: &Selection) -> Result<Listing<Blocked>> {
        selection.list(&mut self.tx, sql!(self.names, "list.sql", "blocked")).await
    }

    /// What operators have done, newest first.
    pub async fn audit(&mut self, selection: &Selection) -> Result<Listing<Audit<Event>>> {
        selection.list(&mut self.tx, sql!(self.names, "list.sql", "audit")).await
    }
}

/// Whether there are copies, which this role may read, of events that went to stdout.
pub(crate) async fn has_printed(tx: &mut PgConnection, tables: &RelayTables) -> Result<bool> {
    let any = AssertSqlSafe(format!("SELECT EXISTS (SELECT FROM {})", tables.printed));
    let is_readable = catalog::is_readable(tx, &tables.printed).await?;
    Ok(is_readable && sqlx::query_scalar(any).fetch_one(tx).await?)
}

/// Fails unless there is an audit, and any tables of the relay's are in this release's format.
pub(crate) async fn require_audit(tx: &mut PgConnection, tables: &RelayTables) -> Result<()> {
    if exists(tx, &tables.format).await? {
        require_relay_tables(tx, tables).await?;
    }
    ensure!(
        exists(tx, &tables.audit).await?,
        "{} is not set up, or has no audit yet; run `outbox-contracts migrate`",
        tables.outbox
    );
    Ok(())
}

pub(crate) async fn require_archive(tx: &mut PgConnection, tables: &RelayTables) -> Result<()> {
    ensure!(
        exists(tx, &tables.archive).await?,
        "there is no archive {}, so delivered events are not kept; to keep them from now on, set \
         `archive = true` under [relay] in outbox.toml and run `outbox-contracts migrate`",
        tables.archive
    );
    Ok(())
}

impl Subject for Event {
    const PLACE: Place = Place::Relay;

    fn label(&self) -> String {
        match (self.id == NO_EVENT, self.name.as_str()) {
            (true, "") => format!("{} {}", self.aggregate, self.key),
            (true, captured_row) => captured_row.to_owned(),
            (false, _) => self.id.to_string(),
        }
    }
}

impl Listed for Event {
    const PLACE: Place = Place::Relay;
    const NONE: &str = "No event matches.";

    fn table(rows: &[Self]) -> String {
        let cells = |event: Self| [event.id.to_string(), event.aggregate, event.key, event.name];
        text::table(["ID", "AGGREGATE", "KEY", "TYPE"], rows.iter().cloned().map(cells))
    }
}

impl Listed for Blocked {
    const PLACE: Place = Place::Relay;
    const NONE: &str = "No aggregate is blocked.";

    fn table(rows: &[Self]) -> String {
        let headings = ["ID", "AGGREGATE", "KEY", "TYPE", "STATE", "TRIES", "BEHIND", "LAST ERROR"];
        let rows = rows.iter().cloned().map(|blocked| {
            [
                blocked.event.id.to_string(),
                blocked.event.aggregate,
                blocked.event.key,
                blocked.event.name,
                if blocked.quarantined { "quarantined" } else { "retrying" }.to_owned(),
                blocked.attempts.to_string(),
                text::count(blocked.waiting),
                shortened(&blocked.last_error.unwrap_or_default()),
            ]
        });
        text::table(headings, rows)
    }
}
