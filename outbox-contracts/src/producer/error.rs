//! Why an event was not enqueued.

use std::convert::Infallible;

use super::writer::MAX_BATCH_BYTES;
use crate::clients::DefaultClientError;
use crate::{EncodeError, Table};

/// An error from before any client was asked.
pub type Refusal = EnqueueError<Infallible>;

/// Why an event was not enqueued. `E` is the client's own error, by default that of sqlx 0.9.
///
/// After any error but `Database`, nothing was written and the transaction is still usable.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EnqueueError<E = DefaultClientError> {
    /// The event holds a value that cannot be stored.
    #[error(transparent)]
    Encode(#[from] EncodeError),
    /// The message would be too large for the broker, which would stop Debezium.
    #[error(
        "{event} would be delivered as {bytes} bytes, over the limit of {limit}; send a reference \
         to the data instead, or raise the broker's limit and max-payload-bytes in outbox.toml"
    )]
    #[non_exhaustive]
    TooLarge {
        /// The event's name.
        event: &'static str,
        /// The size of the payload as delivered, and of the headers' names and values.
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
    /// A header would not arrive unchanged, or Debezium has no column for it.
    #[error("the header {name:?} of {event} {reason}")]
    #[non_exhaustive]
    Header {
        /// The event's name.
        event: &'static str,
        /// The header's name.
        name: String,
        /// What is wrong, and the way out.
        reason: &'static str,
    },
    /// Two events of a batch were given one id, so an inbox would apply only the first.
    #[error("two events of the batch have the id {id}; give each its own")]
    #[non_exhaustive]
    RepeatedId {
        /// The id.
        id: uuid::Uuid,
    },
    /// A chosen id has the form that ties together the versions of one change.
    #[error(
        "{event} has the id {id}, which an inbox would take for one version of a change that is sent \
         in several; choose an id that is not of version 8, or that does not end in `c0b`"
    )]
    #[non_exhaustive]
    ReservedId {
        /// The event's name.
        event: &'static str,
        /// The id.
        id: uuid::Uuid,
    },
    /// The event would be stale by its time, or that time cannot be stored.
    #[error("{event} cannot be scheduled: {reason}")]
    #[non_exhaustive]
    Unschedulable {
        /// The event's name.
        event: &'static str,
        /// Why, and the way out.
        reason: &'static str,
    },
    /// The running program sees an `outbox.toml` that the event's crate was not built with.
    #[error(
        "{event} {reason}; if that file is new, rebuild the event's crate after `cargo clean -p`; \
         if it is not above that crate, move it or enqueue through `Outbox::from(declaration!())`"
    )]
    #[non_exhaustive]
    WrongOutbox {
        /// The event's name.
        event: &'static str,
        /// The file and the two tables.
        reason: String,
    },
    /// The connection is in no transaction.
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
    #[error(
        "cannot write to the outbox {table} (if a table or a column is missing, run `outbox-contracts \
         migrate`, and see that this build had your outbox.toml; under Debezium, declare each \
         header there)"
    )]
    #[non_exhaustive]
    Database {
        /// The outbox table.
        table: Table,
        /// What the client said.
        source: E,
    },
}

impl Refusal {
    pub(crate) fn on_client<E>(self) -> EnqueueError<E> {
        use EnqueueError::*;
        match self {
            Encode(error) => Encode(error),
            TooLarge { event, bytes, limit } => TooLarge { event, bytes, limit },
            BatchTooLarge { bytes } => BatchTooLarge { bytes },
            Header { event, name, reason } => Header { event, name, reason },
            ReservedId { event, id } => ReservedId { event, id },
            RepeatedId { id } => RepeatedId { id },
            Unschedulable { event, reason } => Unschedulable { event, reason },
            WrongOutbox { event, reason } => WrongOutbox { event, reason },
            NoTransaction => NoTransaction,
        }
    }
}
