//! The trait that the derive implements, and what it records about an event.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{DecodeError, EncodeError, EncodedEvent, Envelope};

/// What Debezium's router puts before the aggregate.
pub const TOPIC_PREFIX: &str = "outbox.event.";

/// A versioned event. Derive it, beside `Serialize`, `Deserialize` and `JsonSchema`.
///
/// Implement it only by deriving: a later release may add items that the derive fills in.
///
/// ```
/// # use outbox_contracts::{EventKind, OutboxEvent};
/// /// Doc comments become descriptions in the published schema.
/// #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, OutboxEvent)]
/// #[outbox(name = "StockCounted", aggregate = "stock", version = 2, kind = "snapshot")]
/// struct StockCountedV2 {
///     #[outbox(key)]
///     sku: String,
///     #[outbox(sequence)]
///     revision: u64,
///     on_hand: u32,
/// }
///
/// assert_eq!(StockCountedV2::INFO.topic(), "outbox.event.stock");
/// assert_eq!(StockCountedV2::INFO.kind, EventKind::Snapshot);
/// ```
///
/// | On the struct | Meaning |
/// |---|---|
/// | `aggregate = "order"` | Required. The topic is `outbox.event.order`. |
/// | `version = 1` | Required. A breaking change needs a second struct with the next version. |
/// | `name = "OrderPlaced"` | The payload's `type`. Defaults to the struct's name. |
/// | `kind = "snapshot"` | See [`EventKind`]. Defaults to `"delta"`. |
/// | `deprecated`, `deprecated = "why"` | Warns consumers. Needed before the event is removed. |
/// | `crate = "::outbox"` | The path of this library, if it was renamed or re-exported. |
///
/// | On a field | Meaning |
/// |---|---|
/// | `key` | Required. The aggregate's id: a string, an integer, a UUID or a newtype of one. |
/// | `sequence` | An integer that counts the aggregate's events, for the inbox. |
pub trait OutboxEvent: Serialize + DeserializeOwned + JsonSchema {
    /// What the `#[outbox(...)]` attributes say.
    const INFO: EventInfo;

    /// Writes the flat payload: `type`, `version`, then the event's own fields.
    ///
    /// # Errors
    ///
    /// Refuses values that PostgreSQL would reject or that would not read back.
    fn encode(&self) -> Result<EncodedEvent, EncodeError> {
        EncodedEvent::new(self)
    }

    /// Reads a payload of this name and version. [`Envelope`] reads one of any event.
    ///
    /// # Errors
    ///
    /// Fails if the payload is of another event or version, or does not fit the struct.
    fn decode(payload: impl AsRef<[u8]>) -> Result<Self, DecodeError> {
        Envelope::parse(payload.as_ref())?.decode()
    }

    /// Inserts the event into `public.outbox` within `tx`, and returns its id (a UUID v7).
    ///
    /// [`Outbox`](crate::Outbox) names another table or sets options.
    ///
    /// # Errors
    ///
    /// Only [`EnqueueError::Database`](crate::EnqueueError::Database) aborts the transaction.
    #[cfg(feature = "postgres")]
    fn enqueue(
        &self,
        tx: &mut sqlx::Transaction<'_, sqlx::Postgres>,
    ) -> impl Future<Output = Result<uuid::Uuid, crate::EnqueueError>> + Send {
        crate::Outbox::standard().enqueue(tx, self)
    }
}

/// An event's identity and routing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EventInfo {
    /// The payload's `type`.
    pub name: &'static str,
    /// The kind of entity that the event is about.
    pub aggregate: &'static str,
    /// The payload's `version`.
    pub version: u32,
    /// The wire name of the field that holds the aggregate's id.
    pub key_field: &'static str,
    /// Whether a newer event supersedes an older one.
    pub kind: EventKind,
    /// The wire name of the field that counts the aggregate's events.
    pub sequence_field: Option<&'static str>,
    /// The deprecation note, which may be empty.
    pub deprecated: Option<&'static str>,
}

impl EventInfo {
    /// The topic that the event is published on.
    #[must_use]
    pub fn topic(&self) -> String {
        format!("{TOPIC_PREFIX}{}", self.aggregate)
    }
}

/// How an event relates to earlier ones of the same aggregate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventKind {
    /// A change. Each one counts.
    Delta,
    /// The whole state. A newer one supersedes an older one.
    Snapshot,
}

/// The supertraits of [`OutboxEvent`] under one name.
pub trait Payload: Serialize + DeserializeOwned + JsonSchema {}

impl<T: Serialize + DeserializeOwned + JsonSchema> Payload for T {}

/// The derive's way to build the non-exhaustive [`EventInfo`].
pub const fn event_info(
    name: &'static str,
    aggregate: &'static str,
    version: u32,
    key_field: &'static str,
    kind: EventKind,
    sequence_field: Option<&'static str>,
    deprecated: Option<&'static str>,
) -> EventInfo {
    EventInfo { name, aggregate, version, key_field, kind, sequence_field, deprecated }
}
