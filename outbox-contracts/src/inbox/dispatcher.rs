//! The typed dispatcher: its set-up, and its operations on new and parked messages.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};

use sqlx::{PgPool, PgTransaction};

use super::handler::erase;
use super::repair::discard_parked;
use super::routes::Routes;
use super::settle::Attempt;
use super::{Handler, HandlerError, Inbox, InboxError, Message, Outcome, ParkedMessage, Received};
use crate::{AnyEvent, Topics, Upcaster};

/// A parked message stays parked whatever goes wrong, under its new reason.
const RETRY: Attempt = Attempt { park_unhandled: true, park_failure: true, force: false };
/// Payloads can be a megabyte each.
const RETRY_PAGE: u32 = 50;

/// Maps each type and version to a handler, and runs it in the transaction that claims the event.
///
/// A message that cannot be handled is parked in the database, never dropped. Any number of
/// tasks and processes can dispatch for one consumer at once.
///
/// # Sequences
///
/// An aggregate's deltas share one counter, which starts at 1 and has no gaps. A delta that comes
/// early is parked, and applied right after its predecessor. A snapshot is skipped if one of its
/// type with the same or a higher number has been applied. A snapshot whose sequence field has
/// the same name as the deltas' shares their counter, and so also waits its turn.
pub struct Dispatcher {
    pub(super) pool: PgPool,
    pub(super) inbox: Inbox,
    pub(super) routes: Routes,
    pub(super) join_midstream: bool,
    stop_on_unhandled: bool,
    format_checked: AtomicBool,
}

impl Dispatcher {
    /// A dispatcher with no handler yet. `pool` holds both the inbox and the handlers' tables.
    #[must_use]
    pub fn new(pool: PgPool, inbox: Inbox) -> Self {
        Self {
            pool,
            inbox,
            routes: Routes::default(),
            join_midstream: false,
            stop_on_unhandled: false,
            format_checked: AtomicBool::new(false),
        }
    }

    /// Handles `E` with an `async fn`, or an async closure that is cloned for each message. `E` is
    /// one event, or an enum of events. Several handlers of one event run in order, in one transaction.
    #[must_use]
    pub fn on<E, H>(mut self, handler: H) -> Self
    where
        E: AnyEvent + Send + 'static,
        H: AsyncFnOnce(&mut PgTransaction<'static>, Received<E>) -> Result<(), HandlerError>,
        H: for<'a> Handler<'a, E> + Clone + Send + Sync + 'static,
    {
        self.routes.add_handler(E::EVENTS, erase(handler));
        self
    }

    /// Converts `Old` to `New` by `From` or `TryFrom`, so that only the newest version needs a
    /// handler. Conversions are followed until a version has one. If one fails, the message is
    /// parked as [`Reason::Undecodable`](super::Reason::Undecodable).
    #[must_use]
    pub fn upcast<Old, New>(mut self) -> Self
    where
        Old: AnyEvent,
        New: AnyEvent + TryFrom<Old, Error: fmt::Display>,
    {
        self.routes.add_upcast(Upcaster::upcast::<Old, New>);
        self
    }

    /// Names the topics as the producer does. The default is `outbox.event.<aggregate>`.
    #[must_use]
    pub fn topics(mut self, topics: Topics) -> Self {
        self.routes.topics = topics;
        self
    }

    /// Passes over `E`, and over every version of its type if none is handled. It still
    /// advances its aggregate's sequence, unless another version of it is handled.
    ///
    /// A change that is sent in this version alone is dropped. To read an old version as the new
    /// one, use [`upcast`](Self::upcast).
    #[must_use]
    pub fn ignore<E: AnyEvent>(mut self) -> Self {
        self.routes.ignored.extend(E::EVENTS);
        self
    }

    /// Passes over every type that has no handler, rather than parking it. Other versions of a
    /// handled type are still parked.
    ///
    /// Such an event counts in its aggregate's sequence if the message has its topic and the
    /// payload has a field with the name of a handled delta's sequence field.
    #[must_use]
    pub fn ignore_other_types(mut self, ignore: bool) -> Self {
        self.routes.ignore_other_types = ignore;
        self
    }

    /// Fails with [`InboxError::Unhandled`] where it would park a new message. One that waits for
    /// its predecessor, or for another version of its change, is still parked.
    #[must_use]
    pub fn stop_on_unhandled(mut self, stop: bool) -> Self {
        self.stop_on_unhandled = stop;
        self
    }

    /// Starts each aggregate's sequence at the first number that arrives, rather than at 1: for a
    /// consumer that does not need the events from before it began.
    #[must_use]
    pub fn join_midstream(mut self, join: bool) -> Self {
        self.join_midstream = join;
        self
    }

    /// Applies `message` at most once, and then any parked messages that were waiting for it.
    ///
    /// # Errors
    ///
    /// After an error, or if the future is dropped, the message must be dispatched again.
    pub async fn dispatch(&self, message: &Message) -> Result<Outcome, InboxError> {
        self.settle(message, self.delivery()).await
    }

    /// Like [`dispatch`](Self::dispatch), for a message's last attempt: if a handler fails, the
    /// message is parked as [`Reason::Failed`](super::Reason::Failed).
    ///
    /// # Errors
    ///
    /// As for `dispatch`.
    pub async fn dispatch_or_park(&self, message: &Message) -> Result<Outcome, InboxError> {
        self.settle(message, Attempt { park_failure: true, ..self.delivery() }).await
    }

    /// Lists up to `limit` parked messages, oldest first. `after` is 0, or the last id of the
    /// page before.
    ///
    /// # Errors
    ///
    /// Fails if the inbox cannot be read.
    pub async fn parked(&self, after: i64, limit: u32) -> Result<Vec<ParkedMessage>, InboxError> {
        self.check_format().await?;
        self.inbox.parked_page(&self.pool, after, limit).await
    }

    /// Dispatches the parked message `id` again. Returns `None` if there is no such message.
    ///
    /// # Errors
    ///
    /// Fails if the inbox cannot be used. A handler's failure is an outcome.
    pub async fn retry(&self, id: i64) -> Result<Option<Outcome>, InboxError> {
        self.retry_by_id(id, RETRY).await
    }

    /// Retries every parked message, as after a deployment that adds or mends a handler. Returns
    /// how many are still parked.
    ///
    /// # Errors
    ///
    /// As for [`retry`](Self::retry).
    pub async fn retry_all(&self) -> Result<u64, InboxError> {
        let mut page = self.parked(0, RETRY_PAGE).await?;
        while let Some(last) = page.last().map(|parked| parked.id) {
            for parked in page.iter().filter(|parked| parked.message.id.is_some()) {
                self.settle(&parked.message, RETRY).await?;
            }
            page = self.parked(last, RETRY_PAGE).await?;
        }
        self.inbox.count_parked(&self.pool).await
    }

    /// Carries out the retries that were asked for with `outbox-contracts inbox retry`, up to 50
    /// of them, and returns how many. `KafkaConsumer` does this by itself. Any other loop should
    /// call it every few seconds.
    ///
    /// # Errors
    ///
    /// As for [`retry`](Self::retry).
    pub async fn retry_requested(&self) -> Result<usize, InboxError> {
        self.check_format().await?;
        let requests = self.inbox.retry_requests(&self.pool, RETRY_PAGE).await?;
        for request in &requests {
            let attempt = Attempt { force: request.force, ..RETRY };
            let outcome = self.retry_by_id(request.parked_id, attempt).await?;
            tracing::info!(parked_id = request.parked_id, ?outcome, "retried a parked message");
            // Closing it last means that a crash repeats the retry, and never forgets it.
            self.inbox.close_retry_request(&self.pool, request).await?;
        }
        Ok(requests.len())
    }

    /// Retries the parked message `id` even though it is not its turn, which gives up on its
    /// missing predecessors. Force an aggregate's lowest number: the rest then follow.
    ///
    /// # Errors
    ///
    /// As for [`retry`](Self::retry).
    pub async fn force(&self, id: i64) -> Result<Option<Outcome>, InboxError> {
        self.retry_by_id(id, Attempt { force: true, ..RETRY }).await
    }

    /// Deletes the parked message `id`, and returns whether there was one. Its event is recorded
    /// as discarded, so a later delivery is a duplicate, in whichever version. A discarded delta
    /// leaves a gap.
    ///
    /// # Errors
    ///
    /// Fails if the inbox cannot be used.
    pub async fn discard(&self, id: i64) -> Result<bool, InboxError> {
        self.check_format().await?;
        let Some(parked) = self.inbox.parked_by_id(&self.pool, id).await? else { return Ok(false) };
        let mut tx = self.begin().await?;
        let deleted = discard_parked(&self.inbox, &mut tx, id, parked.message.id, None).await?;
        tx.commit().await.map_err(self.inbox.failed())?;
        Ok(!deleted.is_empty())
    }

    fn delivery(&self) -> Attempt {
        Attempt { park_unhandled: !self.stop_on_unhandled, park_failure: false, force: false }
    }

    async fn retry_by_id(&self, id: i64, attempt: Attempt) -> Result<Option<Outcome>, InboxError> {
        self.check_format().await?;
        let Some(parked) = self.inbox.parked_by_id(&self.pool, id).await? else { return Ok(None) };
        if parked.message.id.is_none() {
            // It cannot have gained an id, and parking it again could make a second row.
            return Ok(Some(Outcome::Parked(parked.reason)));
        }
        self.settle(&parked.message, attempt).await.map(Some)
    }

    pub(super) async fn check_format(&self) -> Result<(), InboxError> {
        if !self.format_checked.load(Ordering::Relaxed) {
            self.inbox.check_format(&self.pool).await?;
            if self.routes.needs_type_header() && !self.inbox.is_migrated(&self.pool).await? {
                return Err(InboxError::NotMigrated { table: self.inbox.tables().inbox.clone() });
            }
            self.format_checked.store(true, Ordering::Relaxed);
        }
        Ok(())
    }
}

impl fmt::Debug for Dispatcher {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let handled = self.routes.readable().iter().map(|info| (info.name, info.version));
        formatter
            .debug_struct("Dispatcher")
            .field("inbox", &self.inbox)
            .field("handled", &handled.collect::<Vec<_>>())
            .finish_non_exhaustive()
    }
}
