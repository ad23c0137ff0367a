//! Why a consumer stops, and telling a client error that will pass from one that will not.

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering};

use rdkafka::ClientContext;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use crate::inbox::InboxError;

/// Why a consumer stopped. No offset was committed past a message that is not settled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConsumerError<E = sqlx::Error> {
    /// A client setting is unknown, invalid or reserved.
    #[error("cannot use the Kafka setting `{key}`: {reason}")]
    #[non_exhaustive]
    Setting {
        /// The setting's name. Its value may be a secret, and is left out.
        key: String,
        /// What is wrong with it.
        reason: String,
    },
    /// The Kafka client cannot start or go on.
    #[error("cannot consume from Kafka")]
    #[non_exhaustive]
    Kafka {
        /// What the client said.
        source: Box<dyn Error + Send + Sync>,
    },
    /// The dispatcher failed in a way that trying again would not mend.
    #[error("stopped at {origin}")]
    #[non_exhaustive]
    Stopped {
        /// The message's topic, partition and offset.
        origin: String,
        /// What the dispatcher said.
        source: Box<InboxError<E>>,
    },
    /// The inbox could not be used at start-up.
    #[error(transparent)]
    #[non_exhaustive]
    Inbox {
        /// What the inbox said.
        source: InboxError<E>,
    },
}

impl<E> ConsumerError<E> {
    pub(super) fn from_client(error: KafkaError) -> Self {
        match error {
            KafkaError::ClientConfig(_, reason, key, _value) => Self::Setting { key, reason },
            other => Self::Kafka { source: other.into() },
        }
    }
}

/// Sees the text of each error just before the loop is given its code.
///
/// librdkafka has one code, `BadMessage`, both for a corrupt batch of records and for an answer
/// that is not Kafka's at all, such as a proxy's `HTTP/1.1 503`. Only the text differs.
#[derive(Default)]
pub struct ErrorWatcher {
    last_was_connection_error: AtomicBool,
}

impl ErrorWatcher {
    /// Why the consumer must stop, if the last error means that records were not decoded.
    ///
    /// librdkafka fetches such a batch again for ever, or skips it. If it skipped it, the offset
    /// of a later record would be stored, and the batch would be lost.
    pub fn undecodable_batch(&self, error: &KafkaError) -> Option<String> {
        let KafkaError::MessageConsumption(code) = error else { return None };
        match code {
            Code::NotImplemented | Code::BadCompression => {
                Some(format!("cannot decode a batch of records: {code}"))
            }
            Code::BadMessage if !self.last_was_connection_error.load(Ordering::Relaxed) => {
                Some(format!("cannot decode a batch of records: {code}; the batch may be corrupt"))
            }
            _ => None,
        }
    }
}

impl ClientContext for ErrorWatcher {
    fn error(&self, error: KafkaError, reason: &str) {
        self.last_was_connection_error.store(reason.contains("Receive failed:"), Ordering::Relaxed);
        tracing::warn!(%error, reason, "the Kafka client reports an error");
    }
}

impl ConsumerContext for ErrorWatcher {}
