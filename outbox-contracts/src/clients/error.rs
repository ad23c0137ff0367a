//! Why a client did not enqueue or claim.

use crate::{EnqueueError, Table};

/// Why an event was not enqueued or claimed. `E` is the client's own error.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ClientError<E> {
    /// The event was refused before any SQL was sent, so the transaction is still usable.
    #[error(transparent)]
    Refused(#[from] EnqueueError),
    /// The connection is in no transaction. Nothing was written.
    #[error(
        "the connection is in no open transaction, so the event and your own writes would not \
         commit together; begin one first"
    )]
    NoTransaction,
    /// The connection could not say whether it is in a transaction.
    #[error("cannot tell whether the connection is in a transaction")]
    #[non_exhaustive]
    Connection {
        /// What the client said.
        source: E,
    },
    /// The statement failed. PostgreSQL has aborted the transaction, so roll it back.
    #[error("cannot write to {table}")]
    #[non_exhaustive]
    Database {
        /// The outbox or inbox table.
        table: Table,
        /// What the client said.
        source: E,
    },
}

impl<E> ClientError<E> {
    pub(super) fn in_table(table: &Table) -> impl FnOnce(E) -> Self {
        |source| Self::Database { table: table.clone(), source }
    }
}
