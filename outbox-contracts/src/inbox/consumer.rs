//! What any broker's loop needs around a dispatcher.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use outbox_tables::with_causes;
use tokio::task::JoinSet;

use super::{Dispatcher, InboxError, Message, Pool};

/// How often a dispatcher looks for parked messages that are due.
const RELEASE_INTERVAL: Duration = Duration::from_millis(500);
const OUTAGE_INTERVAL: Duration = Duration::from_secs(1);

/// A running dispatcher, for a loop over any broker: [`settle`](Self::settle) each message, and
/// then acknowledge it. Until it is dropped, it also retries the parked messages that are due.
pub struct Consumer<
    #[cfg(feature = "postgres")] P: Pool = sqlx::PgPool,
    #[cfg(not(feature = "postgres"))] P: Pool,
> {
    dispatcher: Arc<Dispatcher<P>>,
    /// Dropping the set ends its task.
    _releasing: JoinSet<()>,
}

impl<P: Pool> Consumer<P> {
    /// Starts once the inbox has this release's format.
    ///
    /// # Errors
    ///
    /// Fails if the database cannot be reached, or has no inbox.
    pub async fn start(
        dispatcher: impl Into<Arc<Dispatcher<P>>>,
    ) -> Result<Self, InboxError<P::Error>> {
        let dispatcher = dispatcher.into();
        dispatcher.wait_for_migration().await?;
        let mut releasing = JoinSet::new();
        releasing.spawn(Arc::clone(&dispatcher).release_for_ever());
        Ok(Self { dispatcher, _releasing: releasing })
    }

    /// Returns once the inbox has committed the message, so that it can be acknowledged.
    ///
    /// It waits out an outage of the database. A message whose handler fails is kept in the inbox
    /// and tried again from there, with the later messages of its key behind it.
    ///
    /// # Errors
    ///
    /// Fails if only another build or setting would help. Then stop, and acknowledge nothing more.
    pub async fn settle(&self, message: impl Into<Message>) -> Result<(), InboxError<P::Error>> {
        let message = message.into();
        loop {
            match self.dispatcher.take(&message).await {
                Err(error) if error.is_temporary() => {
                    tracing::warn!(error = with_causes(&error), "will retry a message");
                }
                taken => return taken,
            }
            tokio::time::sleep(OUTAGE_INTERVAL).await;
        }
    }
}

impl<P: Pool> Dispatcher<P> {
    /// Dispatches a message, and leaves a handler's further tries to `release_for_ever`.
    pub(crate) async fn take(&self, message: &Message) -> Result<(), InboxError<P::Error>> {
        match self.dispatch(message).await {
            Err(error @ InboxError::Handler { .. }) if !self.stop_on_unhandled => {
                let (consumer, error) = (self.inbox.consumer_id(), with_causes(&error));
                tracing::warn!(consumer, error, "will retry a message from its inbox");
                Ok(())
            }
            other => other.map(drop),
        }
    }

    pub(crate) async fn release_for_ever(self: Arc<Self>) {
        let mut has_warned = false;
        loop {
            let tried = self.retry_requested().await;
            if let (Err(error), false) = (&tried, has_warned) {
                tracing::warn!(error = with_causes(error), "cannot retry parked messages for now");
            }
            has_warned = tried.is_err();
            if !matches!(tried, Ok(1..)) {
                tokio::time::sleep(RELEASE_INTERVAL).await;
            }
        }
    }
}

impl<P: Pool> fmt::Debug for Consumer<P> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Consumer").field(&self.dispatcher).finish()
    }
}
