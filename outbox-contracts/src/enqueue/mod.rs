//! Inserting events within the caller's transaction.

mod batch;
mod statements;

use std::sync::LazyLock;

use sqlx::{Postgres, Transaction};
use uuid::Uuid;

pub use self::batch::Batch;
use self::statements::Statements;
use crate::{EncodeError, EncodedEvent, OutboxEvent, Table};

/// Kafka's default `max.request.size` is 1,048,576 bytes, and the key and headers count.
pub const DEFAULT_MAX_PAYLOAD_BYTES: usize = 1_040_000;
/// Half of the largest message that PostgreSQL reads.
const MAX_BATCH_BYTES: usize = 512 * 1024 * 1024;

/// An outbox table and how to write to it. Build one at start-up and share it.
///
/// ```no_run
/// # use outbox_contracts::{Outbox, OutboxEvent, Table};
/// # async fn run(mut tx: sqlx::PgTransaction<'_>, event: impl OutboxEvent)
/// # -> Result<(), Box<dyn std::error::Error>> {
/// let outbox = Outbox::new(Table::new("billing", "outbox")?).lock_aggregates(true);
/// let id = outbox.enqueue(&mut tx, &event).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Outbox {
    table: Table,
    statements: Statements,
    max_payload_bytes: usize,
    delete_after_insert: bool,
}

/// Why an event was not enqueued. After any error but `Database`, no SQL was sent and the
/// transaction is still usable.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EnqueueError {
    /// The event holds a value that cannot be stored.
    #[error(transparent)]
    Encode(#[from] EncodeError),
    /// The payload would be too large for the broker, which would stop Debezium.
    #[error(
        "{event} would be delivered as {bytes} bytes, over the limit of {limit}; send a reference \
         to the data instead, or raise the broker's limit and `Outbox::max_payload_bytes`"
    )]
    #[non_exhaustive]
    TooLarge {
        /// The event's name.
        event: &'static str,
        /// The payload's size as delivered.
        bytes: usize,
        /// The limit in force.
        limit: usize,
    },
    /// The batch is too large for one statement.
    #[error("the batch holds {bytes} bytes, over the limit of {MAX_BATCH_BYTES}; split it")]
    #[non_exhaustive]
    BatchTooLarge {
        /// The size of all its rows.
        bytes: usize,
    },
    /// The statement failed. PostgreSQL has aborted the transaction, so roll it back.
    #[error("cannot write to the outbox {table}{}", hint(source))]
    #[non_exhaustive]
    Database {
        /// The outbox table.
        table: Table,
        /// What the driver said.
        source: sqlx::Error,
    },
}

fn hint(error: &sqlx::Error) -> &'static str {
    const UNDEFINED_TABLE: &str = "42P01";
    match error.as_database_error().and_then(|error| error.code()).as_deref() {
        Some(UNDEFINED_TABLE) => " (create it with `outbox-contracts migrate`)",
        _ => "",
    }
}

/// The table `public.outbox`, with no option set.
impl Default for Outbox {
    fn default() -> Self {
        Self::new(Table::in_public("outbox"))
    }
}

impl Outbox {
    /// Writes to `table`.
    #[must_use]
    pub fn new(table: Table) -> Self {
        Self {
            statements: Statements::new(&table, false),
            table,
            max_payload_bytes: DEFAULT_MAX_PAYLOAD_BYTES,
            delete_after_insert: false,
        }
    }

    pub(crate) fn standard() -> &'static Self {
        static STANDARD: LazyLock<Outbox> = LazyLock::new(Outbox::default);
        &STANDARD
    }

    /// The table that is written to.
    #[must_use]
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// Sets the largest payload, measured as it is delivered. The default, 1,040,000 bytes,
    /// fits Kafka's default limits with the key and headers.
    #[must_use]
    pub fn max_payload_bytes(mut self, bytes: usize) -> Self {
        self.max_payload_bytes = bytes;
        self
    }

    /// Makes writers of one aggregate take turns until they commit, so that the polling relay
    /// delivers in commit order. Not needed with Debezium, or if the aggregate's row is locked
    /// before enqueueing.
    ///
    /// Two transactions that lock two aggregates in opposite order deadlock; a batch takes its
    /// locks in sorted order. A default server has room for about 10,000 locks in all.
    #[must_use]
    pub fn lock_aggregates(mut self, lock: bool) -> Self {
        self.statements = Statements::new(&self.table, lock);
        self
    }

    /// Deletes each row in the transaction that inserts it. Debezium still reads the insert
    /// from the WAL, and the table stays empty.
    ///
    /// Nothing is left to replay if the replication slot is lost, and **the polling relay never
    /// sees such an event**.
    #[must_use]
    pub fn delete_after_insert(mut self, delete: bool) -> Self {
        self.delete_after_insert = delete;
        self
    }

    /// Inserts `event` within `tx`, and returns its id (a UUID v7).
    ///
    /// # Errors
    ///
    /// Only [`EnqueueError::Database`] aborts the transaction.
    pub fn enqueue<'a, 'c, E: OutboxEvent>(
        &'a self,
        tx: &'a mut Transaction<'c, Postgres>,
        event: &E,
    ) -> impl Future<Output = Result<Uuid, EnqueueError>> + Send + use<'a, 'c, E> {
        // Encoding first keeps the future `Send` even when the event is not `Sync`.
        self.insert(tx, event.encode())
    }

    async fn insert(
        &self,
        tx: &mut Transaction<'_, Postgres>,
        event: Result<EncodedEvent, EncodeError>,
    ) -> Result<Uuid, EnqueueError> {
        let event = event?;
        self.check_size(&event)?;
        let id = Uuid::now_v7();
        let insert = sqlx::query(self.statements.insert_one.clone())
            .bind(id)
            .bind(event.info().aggregate)
            .bind(event.key())
            .bind(event.info().name)
            .bind(event.payload());
        insert.execute(&mut **tx).await.map_err(|error| self.failed(error))?;
        self.delete_if_asked(tx, &[id]).await?;
        Ok(id)
    }

    /// Inserts all of `batch` in one statement, and returns the ids in the batch's order.
    ///
    /// # Errors
    ///
    /// If one event is refused, none is inserted. Only [`EnqueueError::Database`] aborts the
    /// transaction.
    pub async fn enqueue_batch(
        &self,
        tx: &mut Transaction<'_, Postgres>,
        batch: &Batch,
    ) -> Result<Vec<Uuid>, EnqueueError> {
        if batch.is_empty() {
            return Ok(Vec::new());
        }
        batch.events.iter().try_for_each(|event| self.check_size(event))?;
        let bytes = batch.bytes();
        if bytes > MAX_BATCH_BYTES {
            return Err(EnqueueError::BatchTooLarge { bytes });
        }
        let ids: Vec<Uuid> = batch.events.iter().map(|_| Uuid::now_v7()).collect();
        let insert = sqlx::query(self.statements.insert_many.clone())
            .bind(&ids)
            .bind(batch.column(|event| event.info().aggregate))
            .bind(batch.column(EncodedEvent::key))
            .bind(batch.column(|event| event.info().name))
            .bind(batch.column(EncodedEvent::payload));
        insert.execute(&mut **tx).await.map_err(|error| self.failed(error))?;
        self.delete_if_asked(tx, &ids).await?;
        Ok(ids)
    }

    fn check_size(&self, event: &EncodedEvent) -> Result<(), EnqueueError> {
        let (bytes, limit) = (event.delivered_bytes(), self.max_payload_bytes);
        if bytes > limit {
            return Err(EnqueueError::TooLarge { event: event.info().name, bytes, limit });
        }
        Ok(())
    }

    async fn delete_if_asked(
        &self,
        tx: &mut Transaction<'_, Postgres>,
        ids: &[Uuid],
    ) -> Result<(), EnqueueError> {
        if self.delete_after_insert {
            let delete = sqlx::query(self.statements.delete.clone()).bind(ids);
            delete.execute(&mut **tx).await.map_err(|error| self.failed(error))?;
        }
        Ok(())
    }

    fn failed(&self, source: sqlx::Error) -> EnqueueError {
        EnqueueError::Database { table: self.table.clone(), source }
    }
}
