//! The two ways out of quarantine.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};
use outbox_contracts::internal::RelayTables;
use sqlx::{AssertSqlSafe, PgConnection};
use uuid::Uuid;

use super::change::{self, Action, Change, Mode};
use super::inspect::{self, Place};
use super::{Event, IN_AGGREGATE, Selection, join_head};

/// Matches the aggregates whose keys are in `$1` and whose types are in `$2`.
const IN_LIST: &str =
    "(aggregateid, aggregatetype) IN (SELECT * FROM unnest($1::text[], $2::text[]))";
const FRESH_TRIES: &str = "attempts = 0, failures = 0, retry_at = now()";

/// Gives exhausted events a new set of tries. Their ids, payloads and places stay.
pub async fn retry(
    connection: &mut PgConnection,
    tables: &RelayTables,
    selection: &Selection,
    mode: &Mode,
) -> Result<Change> {
    let mut tx = change::begin(connection, tables).await?;
    let aggregates = lock_quarantined(&mut tx, tables, selection, mode).await?;
    let heads = heads(&mut tx, tables, &aggregates).await?;
    require_all(&mut tx, tables, &selection.ids, &heads).await?;
    if let Mode::Apply(signature) = mode {
        let ids: Vec<_> = heads.iter().map(|head| head.id).collect();
        change::write_audit(&mut tx, tables, Action::Retry, signature, &ids).await?;
        let sql = format!("UPDATE {} SET {FRESH_TRIES} WHERE {IN_LIST}", tables.blocked);
        aggregates.execute(&mut tx, sql).await?;
    }
    tx.commit().await?;
    Ok(Change::new(Action::Retry, mode, heads.len(), heads))
}

/// Removes quarantined events for good, keeping their payloads in the audit. The events behind
/// a discarded first event go on.
pub async fn discard(
    connection: &mut PgConnection,
    tables: &RelayTables,
    ids: &[Uuid],
    mode: &Mode,
) -> Result<Change> {
    ensure!(!ids.is_empty(), "name each event to discard by its id");
    let RelayTables { held, blocked, .. } = tables;
    let mut tx = change::begin(connection, tables).await?;
    let selection = Selection { ids: ids.to_vec(), ..Selection::default() };
    let aggregates = lock_quarantined(&mut tx, tables, &selection, mode).await?;
    let sql = format!(
        "SELECT id, aggregatetype, aggregateid, type FROM {held} \
         WHERE {IN_LIST} AND id = ANY($3) ORDER BY seq"
    );
    let select = sqlx::query_as(AssertSqlSafe(sql)).bind(&aggregates.keys).bind(&aggregates.types);
    let events: Vec<Event> = select.bind(ids).fetch_all(&mut *tx).await?;
    require_all(&mut tx, tables, ids, &events).await?;
    if let Mode::Apply(signature) = mode {
        let heads = heads(&mut tx, tables, &aggregates).await?;
        change::write_audit(&mut tx, tables, Action::Discard, signature, ids).await?;
        let sql = format!("DELETE FROM {held} WHERE id = ANY($1)");
        sqlx::query(AssertSqlSafe(sql)).bind(ids).execute(&mut *tx).await?;

        let freed = heads.into_iter().filter(|head| ids.contains(&head.id));
        let freed = Aggregates::of(freed.map(|head| (head.key, head.aggregate)));
        let sql = format!("UPDATE {blocked} SET {FRESH_TRIES}, last_error = NULL WHERE {IN_LIST}");
        freed.execute(&mut tx, sql).await?;
        let sql = format!(
            "DELETE FROM {blocked} AS blocked WHERE {IN_LIST} AND NOT EXISTS (\
               SELECT FROM {held} AS held WHERE (held.aggregateid, held.aggregatetype) \
                 = (blocked.aggregateid, blocked.aggregatetype))"
        );
        freed.execute(&mut tx, sql).await?;
    }
    tx.commit().await?;
    Ok(Change::new(Action::Discard, mode, events.len(), events))
}

struct Aggregates {
    keys: Vec<String>,
    types: Vec<String>,
}

impl Aggregates {
    fn of(pairs: impl IntoIterator<Item = (String, String)>) -> Self {
        let (keys, types) = pairs.into_iter().unzip();
        Self { keys, types }
    }

    async fn execute(&self, tx: &mut PgConnection, sql: String) -> Result<()> {
        sqlx::query(AssertSqlSafe(sql)).bind(&self.keys).bind(&self.types).execute(tx).await?;
        Ok(())
    }
}

/// No relay sends from a quarantined aggregate, so while it is locked nothing of it is in flight.
async fn lock_quarantined(
    tx: &mut PgConnection,
    RelayTables { held, blocked, .. }: &RelayTables,
    selection: &Selection,
    mode: &Mode,
) -> Result<Aggregates> {
    let lock = if matches!(mode, Mode::DryRun) { "" } else { "FOR UPDATE" };
    let sql = format!(
        "SELECT aggregateid, aggregatetype FROM {blocked} \
         WHERE retry_at IS NULL AND {IN_AGGREGATE} \
           AND (cardinality($3) = 0 OR (aggregateid, aggregatetype) IN \
             (SELECT aggregateid, aggregatetype FROM {held} WHERE id = ANY($3))) \
         ORDER BY aggregateid, aggregatetype {lock}"
    );
    let select = sqlx::query_as(AssertSqlSafe(sql)).bind(&selection.aggregate).bind(&selection.key);
    Ok(Aggregates::of(select.bind(&selection.ids).fetch_all(tx).await?))
}

async fn heads(tx: &mut PgConnection, tables: &RelayTables, of: &Aggregates) -> Result<Vec<Event>> {
    let sql = format!(
        "SELECT id, aggregatetype, aggregateid, type FROM {} AS blocked {} \
         WHERE {IN_LIST} ORDER BY blocked_at, id",
        tables.blocked,
        join_head(&tables.held)
    );
    Ok(sqlx::query_as(AssertSqlSafe(sql)).bind(&of.keys).bind(&of.types).fetch_all(tx).await?)
}

/// A command that names events acts on all of them or on none.
async fn require_all(
    tx: &mut PgConnection,
    tables: &RelayTables,
    named: &[Uuid],
    found: &[Event],
) -> Result<()> {
    let found: HashSet<_> = found.iter().map(|event| event.id).collect();
    let Some(&id) = named.iter().find(|id| !found.contains(id)) else { return Ok(()) };
    let why = match inspect::locate(tx, tables, id).await?.map(|located| located.place) {
        Some(Place::Waiting { behind }) => format!("waits behind {behind}; start with that one"),
        Some(Place::Retrying) => "is not quarantined: the relay is still trying it".to_owned(),
        Some(Place::Pending) => "is not quarantined: it is in the outbox".to_owned(),
        Some(Place::Delivered) => "was delivered; `replay resend` sends it again".to_owned(),
        Some(Place::Discarded) => "was discarded; `replay show` prints its payload".to_owned(),
        Some(Place::Quarantined) => "is outside the selection, or has just changed".to_owned(),
        None => "is not in quarantine; see `replay list`".to_owned(),
    };
    bail!("nothing was changed, because the event {id} {why}")
}
