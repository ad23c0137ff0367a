//! Events of any types, gathered for one statement.

use crate::{EncodeError, EncodedEvent, Outgoing};

/// Events to insert in one statement, in the order they were pushed. Their types may differ.
///
/// ```no_run
/// # use outbox_contracts::{Batch, EnqueueError, OutboxEvent};
/// # #[cfg(feature = "postgres")]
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
    pub fn push(&mut self, event: &impl Outgoing) -> Result<&mut Self, EncodeError> {
        self.events.push(event.__to_row()?);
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
}

impl FromIterator<EncodedEvent> for Batch {
    fn from_iter<I: IntoIterator<Item = EncodedEvent>>(events: I) -> Self {
        Self { events: events.into_iter().collect() }
    }
}
