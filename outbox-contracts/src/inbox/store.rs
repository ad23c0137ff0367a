//! One consumer's rows in the inbox and positions tables.

use sqlx::{AssertSqlSafe, PgConnection, PgPool, PgTransaction};
use uuid::Uuid;

use super::InboxError;
use super::sequence::{Place, Position, Role};
use crate::Table;
use crate::tables::{Format, INBOX_FORMAT, InboxTables};

/// One consumer's record of the events that it is done with.
///
/// A [`Dispatcher`](super::Dispatcher) claims events for its handlers. Without one:
///
/// ```no_run
/// # async fn run(pool: sqlx::PgPool, id: uuid::Uuid) -> Result<(), Box<dyn std::error::Error>> {
/// let inbox = outbox_contracts::inbox::Inbox::new("billing");
/// let mut tx = pool.begin().await?;
/// if inbox.claim(&mut tx, id).await? {
///     // The effect goes here.
/// }
/// tx.commit().await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Inbox {
    consumer_id: String,
    table: Table,
}

/// The values of the `outcome` column.
#[derive(Clone, Copy)]
pub enum Mark {
    Applied,
    Stale,
    Ignored,
    Discarded,
}

impl Mark {
    fn as_str(self) -> &'static str {
        match self {
            Self::Applied => "applied",
            Self::Stale => "stale",
            Self::Ignored => "ignored",
            Self::Discarded => "discarded",
        }
    }
}

impl Inbox {
    /// The inbox of `consumer_id` in `public.inbox`. All instances of a service share one id, and
    /// under a new id every event is new again.
    #[must_use]
    pub fn new(consumer_id: impl Into<String>) -> Self {
        Self::in_table(Table::in_public("inbox"), consumer_id)
    }

    /// The inbox of `consumer_id` in `table`.
    #[must_use]
    pub fn in_table(table: Table, consumer_id: impl Into<String>) -> Self {
        Self { consumer_id: consumer_id.into(), table }
    }

    pub(super) fn consumer_id(&self) -> &str {
        &self.consumer_id
    }

    pub(super) fn table(&self) -> &Table {
        &self.table
    }

    /// Records the event within `tx`, and returns whether it is new to this consumer. If another
    /// transaction has just claimed it, this waits for that one to commit or roll back.
    ///
    /// # Errors
    ///
    /// Fails if the statement does, which aborts the transaction.
    pub async fn claim(
        &self,
        tx: &mut PgTransaction<'_>,
        event_id: Uuid,
    ) -> Result<bool, InboxError> {
        self.claim_as(tx, event_id, Mark::Applied).await
    }

    pub(super) async fn claim_as(
        &self,
        tx: &mut PgConnection,
        event_id: Uuid,
        mark: Mark,
    ) -> Result<bool, InboxError> {
        // An ignored event had no effect, so a handler that is added later may still have it.
        let sql = format!(
            "INSERT INTO {} AS seen (consumer_id, event_id, outcome) VALUES ($1, $2, $3) \
             ON CONFLICT (consumer_id, event_id) \
             DO UPDATE SET outcome = $3, processed_at = now() WHERE seen.outcome = 'ignored'",
            self.table,
        );
        let claim = sqlx::query(AssertSqlSafe(sql)).bind(&self.consumer_id).bind(event_id);
        let done = claim.bind(mark.as_str()).execute(tx).await.map_err(self.failed())?;
        Ok(done.rows_affected() == 1)
    }

    /// Corrects the outcome of an event that this transaction has claimed.
    pub(super) async fn mark(
        &self,
        tx: &mut PgConnection,
        event_id: Uuid,
        mark: Mark,
    ) -> Result<(), InboxError> {
        let table = &self.table;
        let sql =
            format!("UPDATE {table} SET outcome = $3 WHERE consumer_id = $1 AND event_id = $2");
        let update = sqlx::query(AssertSqlSafe(sql)).bind(&self.consumer_id).bind(event_id);
        update.bind(mark.as_str()).execute(tx).await.map(drop).map_err(self.failed())
    }

    /// Reads an aggregate's position, and keeps other consumers off it until `tx` ends.
    pub(super) async fn lock_position(
        &self,
        tx: &mut PgConnection,
        place: &Place,
    ) -> Result<Position, InboxError> {
        // A write, unlike `FOR UPDATE`, also locks a new aggregate, and makes a rival under
        // REPEATABLE READ start again rather than miss a message that this transaction parks.
        let sql = format!(
            "INSERT INTO {} AS known (consumer_id, aggregate, aggregate_id) VALUES ($1, $2, $3) \
             ON CONFLICT (consumer_id, aggregate, aggregate_id) \
             DO UPDATE SET reached = known.reached \
             RETURNING reached, last_delta, \
               (SELECT max((snapshots ->> name)::bigint) FROM unnest($4::text[]) AS name)",
            InboxTables::of(&self.table).positions,
        );
        let lock = sqlx::query_as(AssertSqlSafe(sql))
            .bind(&self.consumer_id)
            .bind(place.aggregate)
            .bind(&place.aggregate_id)
            .bind(&place.superseded_by);
        let (reached, last_delta, last_snapshot) =
            lock.fetch_one(tx).await.map_err(self.failed())?;
        Ok(Position { reached, last_delta, last_snapshot })
    }

    /// Moves a locked position up to `place`.
    pub(super) async fn advance(
        &self,
        tx: &mut PgConnection,
        place: &Place,
    ) -> Result<(), InboxError> {
        let sql = format!(
            "UPDATE {} SET reached = greatest(reached, $4), last_delta = greatest(last_delta, $5), \
               snapshots = CASE WHEN $6 IS NULL THEN snapshots \
                                ELSE snapshots || jsonb_build_object($6, $7) END \
             WHERE consumer_id = $1 AND aggregate = $2 AND aggregate_id = $3",
            InboxTables::of(&self.table).positions,
        );
        let update = sqlx::query(AssertSqlSafe(sql))
            .bind(&self.consumer_id)
            .bind(place.aggregate)
            .bind(&place.aggregate_id)
            .bind(place.is_counted().then_some(place.sequence))
            .bind((place.role == Role::Delta).then_some(place.sequence))
            .bind(place.snapshot_name())
            .bind(place.sequence);
        update.execute(tx).await.map(drop).map_err(self.failed())
    }

    pub(super) async fn check_format(&self, pool: &PgPool) -> Result<(), InboxError> {
        let sql = Format::query(&InboxTables::of(&self.table).format);
        let version = sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(pool);
        match version.await.map_err(self.failed())? {
            Some(found) if INBOX_FORMAT.refuse_newer(found).is_err() => {
                Err(InboxError::NewerFormat { table: self.table.clone(), found })
            }
            _ => Ok(()),
        }
    }

    pub(super) fn failed(&self) -> impl FnOnce(sqlx::Error) -> InboxError {
        const UNDEFINED_TABLE: &str = "42P01";
        |source| {
            let table = self.table.clone();
            if has_code(&source, UNDEFINED_TABLE) {
                InboxError::NotSetUp { table, source }
            } else {
                InboxError::Database { table, source }
            }
        }
    }
}

pub fn has_code(error: &sqlx::Error, sqlstate: &str) -> bool {
    error.as_database_error().and_then(|error| error.code()).is_some_and(|code| code == sqlstate)
}
