//! Where events go, and how that can fail.

use std::fmt::{self, Display};
use std::time::Duration;

use uuid::Uuid;

use crate::causes::storable;
use crate::topics::TOPIC_PREFIX;

/// A destination for events.
///
/// The relay sends different aggregates at the same time, and an aggregate's next event only
/// after the one before was acknowledged. It may drop a call's future at any point.
pub trait Sink: Send + Sync + 'static {
    /// Delivers one event. Return `Ok` only once it is safe: the relay then deletes it.
    fn send(&self, message: &Message) -> impl Future<Output = Result<(), SinkError>> + Send;

    /// Delivers the first few of one aggregate's events, at least one, and says how many. An
    /// error is about the first. The relay calls again with the rest.
    ///
    /// The default sends the first alone, so a round trip bounds the rate of one aggregate.
    /// Override it only if no event can arrive unless all those before it did.
    fn send_prefix(
        &self,
        messages: &[Message],
    ) -> impl Future<Output = Result<usize, SinkError>> + Send {
        async move {
            match messages.first() {
                Some(first) => self.send(first).await.map(|()| 1),
                None => Ok(0),
            }
        }
    }

    /// The most calls to have in flight at once. The default is 64.
    fn concurrency(&self) -> usize {
        64
    }
}

/// An event on its way to a sink.
#[derive(Clone, PartialEq, Eq)]
pub struct Message {
    id: Uuid,
    /// The topic, key, type and payload in one allocation, since thousands are in flight.
    text: Box<str>,
    key_at: usize,
    type_at: usize,
    payload_at: usize,
    /// Its place in the table that it was read from.
    pub(super) seq: i64,
}

impl Message {
    /// Makes a message from an outbox row's columns, as a test of a sink needs to.
    #[must_use]
    pub fn new(id: Uuid, aggregate: &str, key: &str, event_type: &str, payload: &str) -> Self {
        let text = [TOPIC_PREFIX, aggregate, key, event_type, payload].concat().into();
        let key_at = TOPIC_PREFIX.len() + aggregate.len();
        let type_at = key_at + key.len();
        Self { id, text, key_at, type_at, payload_at: type_at + event_type.len(), seq: 0 }
    }

    /// The event's id, which is the same on every delivery.
    #[must_use]
    pub fn id(&self) -> Uuid {
        self.id
    }

    /// `outbox.event.<aggregate>`.
    #[must_use]
    pub fn topic(&self) -> &str {
        &self.text[..self.key_at]
    }

    /// The `aggregatetype` column.
    #[must_use]
    pub fn aggregate(&self) -> &str {
        &self.text[TOPIC_PREFIX.len()..self.key_at]
    }

    /// The `aggregateid` column.
    #[must_use]
    pub fn key(&self) -> &str {
        &self.text[self.key_at..self.type_at]
    }

    /// The `type` column.
    #[must_use]
    pub fn event_type(&self) -> &str {
        &self.text[self.type_at..self.payload_at]
    }

    /// The JSON as PostgreSQL prints it, which is what Debezium sends.
    #[must_use]
    pub fn payload(&self) -> &str {
        &self.text[self.payload_at..]
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("Message"))
            .field("id", &self.id)
            .field("topic", &self.topic())
            .field("key", &self.key())
            .field("event_type", &self.event_type())
            .field("payload", &self.payload())
            .finish()
    }
}

/// Why a sink did not acknowledge an event.
///
/// The text is logged and stored for operators, so keep secrets out of it. It is cut to one line
/// of 500 characters.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{text}")]
pub struct SinkError {
    kind: SinkErrorKind,
    text: String,
    retry_after: Option<Duration>,
}

/// What a [`SinkError`] blames, which decides what the relay does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SinkErrorKind {
    /// See [`SinkError::rejected`].
    Rejected,
    /// See [`SinkError::unavailable`].
    Unavailable,
    /// See [`SinkError::unclear`].
    Unclear,
    /// See [`SinkError::fatal`].
    Fatal,
}

impl SinkError {
    /// The sink works but refuses this event. The event is retried with backoff and in the end
    /// quarantined, and only its own aggregate waits.
    pub fn rejected(cause: impl Display) -> Self {
        Self::new(SinkErrorKind::Rejected, &cause)
    }

    /// The sink would refuse any event now. The relay pauses, and no try is counted.
    pub fn unavailable(cause: impl Display) -> Self {
        Self::new(SinkErrorKind::Unavailable, &cause)
    }

    /// The event or the sink may be at fault, as with a timeout. The event is retried like a
    /// rejected one, but a try counts only if the sink has taken other events since the last.
    pub fn unclear(cause: impl Display) -> Self {
        Self::new(SinkErrorKind::Unclear, &cause)
    }

    /// The sink will never work again, as with a closed pipe. The relay ends with this error.
    pub fn fatal(cause: impl Display) -> Self {
        Self::new(SinkErrorKind::Fatal, &cause)
    }

    fn new(kind: SinkErrorKind, cause: &dyn Display) -> Self {
        let text = storable(&cause.to_string().replace(char::is_control, " "), 500);
        Self { kind, text, retry_after: None }
    }

    /// Asks for a wait of at least `delay` before the next try. An hour is the most.
    #[must_use]
    pub fn with_retry_after(mut self, delay: Duration) -> Self {
        self.retry_after = Some(delay.min(Duration::from_secs(60 * 60)));
        self
    }

    /// What is to blame.
    #[must_use]
    pub fn kind(&self) -> SinkErrorKind {
        self.kind
    }

    /// The wait that the sink asked for.
    #[must_use]
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }
}
