//! What became of a message.

use std::error::Error;
use std::fmt;

use outbox_tables::{INBOX_FORMAT, storable};
use uuid::Uuid;

use super::Inbox;
use crate::Table;
use crate::clients::DefaultClientError;

/// An error can quote the whole payload.
const MAX_DETAIL_CHARS: usize = 2000;

/// `E` is the client's own error.
pub type Result<T, E> = std::result::Result<T, InboxError<E>>;

/// What was committed for a message. After any outcome it is safe to acknowledge the message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// Its handlers ran.
    Applied,
    /// This consumer was already done with the event.
    Duplicate,
    /// It is a snapshot, and newer state has been applied.
    Stale,
    /// The dispatcher was told to ignore its type.
    Ignored,
    /// It was not applied, and is kept in the parking table.
    Parked(Reason),
}

/// Why a message was not applied. It is displayed as the parking table names it: `unknown-type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// It has no event id, so a second delivery could not be recognised.
    MissingId,
    /// It is not an event, does not fit the handler's struct, or cannot be upcast.
    Undecodable,
    /// Its type is neither handled nor ignored.
    UnknownType,
    /// Its version is above every one that is handled.
    NewerVersion,
    /// Its version is not handled, though a later one is.
    OlderVersion,
    /// It is not its turn: an earlier message of its key is parked, or has not arrived. Or its
    /// handler failed, and is tried again. It is applied with nobody's help once it can be.
    Waiting,
    /// It is a new delta, but its sequence number is not above the last one applied, or is
    /// below that of an applied snapshot on the same counter.
    OutOfSequence,
    /// Its handler returned [`HandlerError::reject`](super::HandlerError::reject).
    Rejected,
    /// Its handler failed on the last attempt.
    Failed,
    /// Another program parked it, under a reason that this release does not know.
    Other,
    /// Its change was sent in several versions, and this one has no handler. It is kept until
    /// another of them has been applied.
    AwaitingCopy,
}

impl Reason {
    fn as_str(self) -> &'static str {
        match self {
            Self::MissingId => "missing-id",
            Self::Undecodable => "undecodable",
            Self::UnknownType => "unknown-type",
            Self::NewerVersion => "newer-version",
            Self::OlderVersion => "older-version",
            Self::Waiting => "waiting",
            Self::OutOfSequence => "out-of-sequence",
            Self::Rejected => "rejected",
            Self::Failed => "failed",
            Self::Other => "other",
            Self::AwaitingCopy => "awaiting-copy",
        }
    }

    /// Whether a later message ends the wait, with nobody's help.
    pub(super) fn is_a_wait(self) -> bool {
        matches!(self, Self::Waiting | Self::AwaitingCopy)
    }

    pub(super) fn from_column(name: &str) -> Self {
        let known = [
            Self::MissingId,
            Self::Undecodable,
            Self::UnknownType,
            Self::NewerVersion,
            Self::OlderVersion,
            Self::Waiting,
            Self::OutOfSequence,
            Self::Rejected,
            Self::Failed,
            Self::AwaitingCopy,
        ];
        known.into_iter().find(|reason| reason.as_str() == name).unwrap_or(Self::Other)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

/// A reason, and its particulars for the operator.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Refusal {
    #[serde(serialize_with = "reason_name")]
    pub reason: Reason,
    pub detail: String,
}

impl Refusal {
    pub fn new(reason: Reason, detail: impl ToString) -> Self {
        Self { reason, detail: storable(&detail.to_string(), MAX_DETAIL_CHARS) }
    }
}

fn reason_name<S: serde::Serializer>(
    reason: &Reason,
    to: S,
) -> std::result::Result<S::Ok, S::Error> {
    to.collect_str(reason)
}

impl<E> From<Refusal> for InboxError<E> {
    fn from(Refusal { reason, detail }: Refusal) -> Self {
        Self::Unhandled { reason, detail }
    }
}

/// Why a message is not settled. Do not acknowledge it; dispatching it again is always safe.
///
/// `E` is the client's own error, by default that of sqlx 0.9.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InboxError<E = DefaultClientError> {
    /// A handler failed or panicked, its transaction was rolled back, and it has attempts left.
    #[error("the handler of event {event_id} failed")]
    #[non_exhaustive]
    Handler {
        /// The message's event, or one that was waiting for it.
        event_id: Uuid,
        /// What the handler returned.
        source: Box<dyn Error + Send + Sync>,
    },
    /// The message cannot be handled, and the dispatcher was told to stop rather than park.
    #[error("cannot handle the message ({reason}): {detail}")]
    #[non_exhaustive]
    Unhandled {
        /// Why it would have been parked.
        reason: Reason,
        /// The particulars.
        detail: String,
    },
    /// The inbox's tables do not exist.
    #[error(
        "the inbox {table} is not set up; create it with `outbox-contracts migrate --inbox-only`"
    )]
    #[non_exhaustive]
    NotSetUp {
        /// The inbox table.
        table: Table,
        /// What the driver said.
        source: E,
    },
    /// The inbox's tables have an older format. `KafkaConsumer` and `retry_all` wait instead.
    #[error(
        "the inbox {table} has format {found}, and this release reads format {}; run \
         `outbox-contracts migrate --inbox-only`",
        INBOX_FORMAT.current
    )]
    #[non_exhaustive]
    NotMigrated {
        /// The inbox table.
        table: Table,
        /// Its format version.
        found: i32,
    },
    /// A later release has changed the inbox's tables.
    #[error(
        "the inbox {table} has format {found}, and this release knows format {}; upgrade \
         outbox-contracts",
        INBOX_FORMAT.current
    )]
    #[non_exhaustive]
    NewerFormat {
        /// The inbox table.
        table: Table,
        /// Its format version.
        found: i32,
    },
    /// The database could not be reached, or refused a statement.
    #[error("cannot use the inbox {table}")]
    #[non_exhaustive]
    Database {
        /// The inbox table.
        table: Table,
        /// What the driver said.
        source: E,
    },
    /// The database cannot be written to for now, or a pool gave no connection.
    #[error("the database of the inbox {table} is unavailable")]
    #[non_exhaustive]
    Unavailable {
        /// The inbox table.
        table: Table,
        /// What went wrong.
        source: Box<dyn Error + Send + Sync>,
    },
    /// The message would be parked, and the consumer has parked as many as it may.
    #[error(
        "the inbox {table} is full of parked messages; see `outbox-contracts inbox list`, then \
         retry or discard some"
    )]
    #[non_exhaustive]
    Full {
        /// The inbox table.
        table: Table,
    },
}

impl<E> InboxError<E> {
    /// Whether a retry can succeed with no change to this build or its settings.
    pub(super) fn is_temporary(&self) -> bool {
        use InboxError::{Database, Full, Handler, Unavailable};
        matches!(self, Handler { .. } | Database { .. } | Unavailable { .. } | Full { .. })
    }
}

impl Inbox {
    pub(super) fn wrong_format<E>(&self, found: i32) -> InboxError<E> {
        let table = self.table().clone();
        if found > INBOX_FORMAT.current {
            InboxError::NewerFormat { table, found }
        } else {
            InboxError::NotMigrated { table, found }
        }
    }
}
