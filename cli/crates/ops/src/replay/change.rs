//! What retrying, discarding and resending share: a dry run, or a commit with its audit rows.

use anyhow::{Result, ensure};
use outbox_contracts::internal::RelayTables;
use serde::Serialize;
use sqlx::{AssertSqlSafe, Connection, PgConnection, PgTransaction};
use uuid::Uuid;

use super::Event;
use crate::status::polling;

pub enum Mode {
    DryRun,
    Apply(Signature),
}

/// Who made a change, and why.
pub struct Signature {
    actor: Option<String>,
    reason: String,
}

impl Signature {
    /// Without an actor, the database user is recorded.
    pub fn new(actor: Option<String>, reason: String) -> Result<Self> {
        ensure!(!reason.trim().is_empty(), "the reason is empty; say why with --reason");
        Ok(Self { actor: actor.filter(|actor| !actor.trim().is_empty()), reason })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Retry,
    Discard,
    Resend,
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Retry => "retry",
            Self::Discard => "discard",
            Self::Resend => "resend",
        }
    }
}

/// What was done, or would be.
#[derive(Debug, Serialize)]
pub struct Change {
    pub(super) action: Action,
    pub(super) dry_run: bool,
    pub(super) total: i64,
    pub(super) events: Vec<Event>,
}

impl Change {
    pub(super) fn new(action: Action, mode: &Mode, total: usize, events: Vec<Event>) -> Self {
        let dry_run = matches!(mode, Mode::DryRun);
        Self { action, dry_run, total: total as i64, events }
    }

    /// Keeps only the first events in the list. The total stays.
    pub fn listing_at_most(mut self, limit: u32) -> Self {
        self.events.truncate(limit as usize);
        self
    }
}

/// Whatever the server's default, a statement after a lock must see what the lock waited for.
pub async fn begin<'c>(
    connection: &'c mut PgConnection,
    tables: &RelayTables,
) -> Result<PgTransaction<'c>> {
    polling::check_format(connection, tables).await?;
    Ok(connection.begin_with("BEGIN ISOLATION LEVEL READ COMMITTED").await?)
}

/// Writes an audit row for each of `ids`, from the table that the action takes them from.
pub async fn write_audit(
    tx: &mut PgConnection,
    tables: &RelayTables,
    action: Action,
    signature: &Signature,
    ids: &[Uuid],
) -> Result<()> {
    let RelayTables { audit, held, blocked, archive, .. } = tables;
    let held = format!("{held} LEFT JOIN {blocked} USING (aggregateid, aggregatetype)");
    let (last_error, payload, source) = match action {
        Action::Retry => ("last_error", "NULL::jsonb", held),
        Action::Discard => ("last_error", "payload", held),
        Action::Resend => ("NULL", "NULL::jsonb", archive.to_string()),
    };
    let sql = format!(
        "INSERT INTO {audit} (actor, action, reason, event_id, aggregatetype, aggregateid, type, \
           last_error, payload) \
         SELECT coalesce($1, session_user), $2, $3, id, aggregatetype, aggregateid, type, \
           {last_error}, {payload} \
         FROM {source} WHERE id = ANY($4) ORDER BY seq"
    );
    let insert = sqlx::query(AssertSqlSafe(sql)).bind(&signature.actor).bind(action.name());
    insert.bind(&signature.reason).bind(ids).execute(tx).await?;
    Ok(())
}
