//! Events of any types, gathered for one statement.

use sqlx::{Postgres, Transaction};
use uuid::Uuid;

use crate::{EncodeError, EncodedEvent, EnqueueError, Outbox, OutboxEvent};

/// Events to insert in one statement, in the order they were pushed. Their types may differ.
///
/// ```no_run
/// # use outbox_contracts::{Batch, EnqueueError, OutboxEvent};
/// # async fn run(mut tx: sqlx::PgTransaction<'_>, placed: impl OutboxEvent, paid: impl OutboxEvent)
/// # -> Result<(), EnqueueError> {
/// let mut batch = Batch::new();
/// batch.push(&placed)?.push(&paid)?;
/// let ids = batch.enqueue(&mut tx).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub(super) events: Vec<EncodedEvent>,
}

impl Batch {
    /// An empty batch.
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `event`.
    ///
    /// # Errors
    ///
    /// Fails, leaving the batch as it was, if the event cannot be encoded.
    pub fn push(&mut self, event: &impl OutboxEvent) -> Result<&mut Self, EncodeError> {
        self.events.push(event.encode()?);
        Ok(self)
    }

    /// The number of events.
    #[must_use]
    pub fn len(&self) -> usize {
        self.events.len()
    }

    /// Whether there is no event.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    /// Inserts the events into `public.outbox` within `tx`, and returns their ids.
    ///
    /// # Errors
    ///
    /// As for [`Outbox::enqueue_batch`].
    pub async fn enqueue(
        &self,
        tx: &mut Transaction<'_, Postgres>,
    ) -> Result<Vec<Uuid>, EnqueueError> {
        Outbox::standard().enqueue_batch(tx, self).await
    }

    pub(super) fn column(&self, value: fn(&EncodedEvent) -> &str) -> Vec<&str> {
        self.events.iter().map(value).collect()
    }

    /// The size of the statement's parameters.
    pub(super) fn bytes(&self) -> usize {
        const ID_AND_LENGTHS: usize = 16 + 5 * 4;
        let row = |event: &EncodedEvent| {
            let names = event.info().aggregate.len() + event.info().name.len();
            ID_AND_LENGTHS + names + event.key().len() + event.payload().len()
        };
        self.events.iter().map(row).sum()
    }
}

impl FromIterator<EncodedEvent> for Batch {
    fn from_iter<I: IntoIterator<Item = EncodedEvent>>(events: I) -> Self {
        Self { events: events.into_iter().collect() }
    }
}
