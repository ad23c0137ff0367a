//! Assertions for your own tests: which events did this code enqueue?
//!
//! ```no_run
//! # use outbox_contracts::OutboxEvent;
//! # #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema, OutboxEvent)]
//! # #[outbox(aggregate = "order", version = 1)]
//! # struct OrderPlaced { #[outbox(key)] id: u64 }
//! # async fn test(pool: sqlx::PgPool) -> Result<(), Box<dyn std::error::Error>> {
//! use outbox_contracts::testing::Enqueued;
//!
//! let enqueued = Enqueued::read(&pool).await?;
//! assert_eq!(enqueued.names(), ["OrderPlaced"]);
//! assert_eq!(enqueued.of::<OrderPlaced>()?, [OrderPlaced { id: 17 }]);
//! # Ok(()) }
//! ```

use sqlx::{AssertSqlSafe, PgExecutor};

use crate::{DecodeError, Envelope, Outbox, OutboxEvent, Table};

/// The rows of an outbox, in the order that this process enqueued them.
///
/// Rows that the relay or `delete_after_insert` has removed are not among them.
#[derive(Clone, Debug)]
pub struct Enqueued {
    names_and_payloads: Vec<(String, String)>,
}

impl Enqueued {
    /// Reads `public.outbox`. Pass `&mut *tx` to see events that are not committed yet.
    ///
    /// # Errors
    ///
    /// Fails if the table cannot be read.
    pub async fn read(database: impl PgExecutor<'_>) -> sqlx::Result<Self> {
        Self::read_from(database, Outbox::standard().table()).await
    }

    /// Reads the outbox `table`.
    ///
    /// # Errors
    ///
    /// Fails if the table cannot be read.
    pub async fn read_from(database: impl PgExecutor<'_>, table: &Table) -> sqlx::Result<Self> {
        let select = format!("SELECT type::text, payload::text FROM {table} ORDER BY id");
        let names_and_payloads = sqlx::query_as(AssertSqlSafe(select)).fetch_all(database).await?;
        Ok(Self { names_and_payloads })
    }

    /// The name of each event.
    #[must_use]
    pub fn names(&self) -> Vec<&str> {
        self.names_and_payloads.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// The events that have the name and version of `E`.
    ///
    /// # Errors
    ///
    /// Fails if one of them does not decode.
    pub fn of<E: OutboxEvent>(&self) -> Result<Vec<E>, DecodeError> {
        let mut events = Vec::new();
        for (_, payload) in self.names_and_payloads.iter().filter(|row| row.0 == E::INFO.name) {
            let envelope = Envelope::parse(payload.as_bytes())?;
            if envelope.is::<E>() {
                events.push(envelope.decode()?);
            }
        }
        Ok(events)
    }
}
