//! The typed dispatcher: its set-up, and what it does with a new message.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use outbox_tables::with_causes;

use super::pools::Pool;
use super::protocol::Limits;
use super::routes::Routes;
use super::settle::Attempt;
use super::{Inbox, InboxError, Message, Outcome, Received};
use crate::{AnyEvent, Declaration, EventInfo, Topics, Upcaster};

/// How often a consumer that waits for `migrate` looks again, and how many looks a warning covers.
const MIGRATION_POLL: Duration = Duration::from_secs(1);
const POLLS_PER_WARNING: u64 = 30;

/// Maps each type and version to a handler, and runs it in the transaction that claims the event.
///
/// A message that cannot be applied is parked in the database, never dropped, and the later
/// messages of its key wait behind it. Any number of tasks and processes can dispatch for one
/// consumer at once. `P` says which client the handlers use: see [`Pool`].
///
/// Handlers run at the database's default isolation level, and work through a transaction pooler.
/// A panic counts as a failure, unless `panic = "abort"` ends the process. Where the inbox retries
/// a failed message, the wait doubles from a second to a minute.
///
/// # Sequences
///
/// An aggregate's deltas share one counter, which starts at 1 and has no gaps. A delta that comes
/// early is parked, and applied right after its predecessor. A snapshot is skipped if one of its
/// type with the same or a higher number has been applied. A snapshot whose sequence field has
/// the same name as the deltas' shares their counter, and so also waits its turn. It is skipped
/// once a later delta has been applied.
///
/// - A snapshot and a delta with the same number are both applied, as they arrive.
/// - A discarded delta advances the counter if its number could be read.
/// - On a topic that aggregates share, an ignored type that has no struct counts for every
///   aggregate with its key. The inbox keeps a key's last 100 such numbers, and sees no gap below.
/// - `cleanup inbox` forgets a quiet key's position, and keeps only a 20-bit hash of the key. Any
///   key with that hash and no position starts at the first number that arrives.
pub struct Dispatcher<
    #[cfg(feature = "postgres")] P: Pool = sqlx::PgPool,
    #[cfg(not(feature = "postgres"))] P: Pool,
> {
    pub(super) pool: P,
    pub(crate) inbox: Inbox,
    pub(super) routes: Routes<P::Job>,
    pub(super) limits: Limits,
    pub(crate) stop_on_unhandled: bool,
    pub(super) claim_sql: OnceLock<Arc<str>>,
    has_started: AtomicBool,
}

impl<P: Pool> Dispatcher<P> {
    /// A dispatcher with no handler yet. `pool` holds both the inbox and the handlers' tables.
    #[must_use]
    pub fn new(pool: P, inbox: Inbox) -> Self {
        Self {
            pool,
            inbox,
            routes: Routes::new(),
            limits: Limits::default(),
            stop_on_unhandled: false,
            claim_sql: OnceLock::new(),
            has_started: AtomicBool::new(false),
        }
    }

    /// The part of each client's `on` that is the same for all.
    #[allow(dead_code, reason = "each client that calls it is behind a feature")]
    pub(super) fn add_handler<E: AnyEvent>(
        mut self,
        job: impl Fn(Received<E>) -> P::Job + Send + Sync + 'static,
    ) -> Self {
        self.routes.add_handler(
            E::EVENTS,
            Box::new(move |id, headers, envelope| {
                Received::decode(id, headers, envelope).map(&job)
            }),
        );
        self.has_started = AtomicBool::new(false);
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
        self.has_started = AtomicBool::new(false);
        self
    }

    /// Takes the topics from `declaration`, usually `declaration!()`, and the inbox's table unless
    /// the [`Inbox`] names its own.
    #[must_use]
    pub fn declaration(mut self, declaration: &Declaration) -> Self {
        if !self.inbox.is_table_named {
            self.inbox = Inbox::in_table(declaration.inbox.clone(), self.inbox.consumer_id());
            self.claim_sql = OnceLock::new();
            self.has_started = AtomicBool::new(false);
        }
        self.topics(declaration.topics.clone())
    }

    /// Names the topics as the producer does. The default is `outbox.event.<aggregate>`. A
    /// generated type knows its topic, and takes only the prefix from here.
    #[must_use]
    pub fn topics(mut self, topics: Topics) -> Self {
        self.routes.topics = topics;
        self
    }

    /// Passes over every version of `E`'s type. It still advances its aggregate's sequence.
    ///
    /// If another version of the type is handled, `E` is passed over only where that version has
    /// been applied. A change that is sent as `E` alone is parked: [`upcast`](Self::upcast) it.
    #[must_use]
    pub fn ignore<E: AnyEvent>(mut self) -> Self {
        self.routes.ignored.extend(E::EVENTS);
        self
    }

    /// Passes over every type that has no handler, rather than parking it. It does not cover a
    /// type that any build of this consumer has handled, or of which a message is parked.
    ///
    /// Such an event counts in its aggregate's sequence if the message has its topic and the
    /// payload has a field with the name of a handled delta's sequence field.
    #[must_use]
    pub fn ignore_other_types(mut self, ignore: bool) -> Self {
        self.routes.ignore_other_types = ignore;
        self
    }

    /// Fails with [`InboxError::Unhandled`] where it would park a new message, for a consumer that
    /// needs order across keys. A message that only waits its turn is still parked.
    #[must_use]
    pub fn stop_on_unhandled(mut self, stop: bool) -> Self {
        self.stop_on_unhandled = stop;
        self
    }

    /// Starts each aggregate's sequence at the first number that arrives, rather than at 1: for a
    /// consumer that does not need the events from before it began.
    #[must_use]
    pub fn join_midstream(mut self, join: bool) -> Self {
        self.routes.join_midstream = join;
        self
    }

    /// Parks a message once its handler has failed `attempts` times. The default is 10.
    #[must_use]
    pub fn max_attempts(mut self, attempts: u32) -> Self {
        self.limits.max_attempts = Some(attempts.max(1));
        self
    }

    /// Fails with [`InboxError::Full`] rather than park more than about this many messages. The
    /// default is a million.
    #[must_use]
    pub fn max_parked(mut self, messages: u64) -> Self {
        self.limits.max_parked = Some(messages.min(i64::MAX.unsigned_abs()));
        self
    }

    /// The deprecated versions that have a handler, for a test to insist that there is none. One
    /// that is only upcast or ignored is not listed.
    #[must_use]
    pub fn deprecated_events(&self) -> Vec<EventInfo> {
        self.routes.handled.iter().filter(|info| info.deprecated.is_some()).copied().collect()
    }

    /// Applies `message` at most once, and then up to 100 parked messages that were waiting for
    /// it. [`retry_requested`](Self::retry_requested) applies the rest.
    ///
    /// # Errors
    ///
    /// After an error, or if the future is dropped, the message must be dispatched again.
    pub async fn dispatch(&self, message: &Message) -> Result<Outcome, InboxError<P::Error>> {
        self.dispatch_within(message, self.limits).await
    }

    /// Like [`dispatch`](Self::dispatch), for a message's last attempt: if a handler fails, the
    /// message is parked as [`Reason::Failed`](super::Reason::Failed).
    pub async fn dispatch_or_park(
        &self,
        message: &Message,
    ) -> Result<Outcome, InboxError<P::Error>> {
        self.dispatch_within(message, self.last_try()).await
    }

    pub(super) async fn dispatch_within(
        &self,
        message: &Message,
        limits: Limits,
    ) -> Result<Outcome, InboxError<P::Error>> {
        let stop_on_unhandled = self.stop_on_unhandled;
        self.settle(message, Attempt { limits, stop_on_unhandled, ..Attempt::default() }).await
    }

    /// Checks the inbox's format and tells it what this build handles, unless that has been done.
    pub(super) async fn start(&self) -> Result<(), InboxError<P::Error>> {
        if !self.has_started.load(Ordering::Relaxed) {
            self.check_format().await?;
            let types = self.routes.readable.iter().map(|info| info.name).collect();
            self.call(&self.inbox.call("start", &[types])).await?;
            self.has_started.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Returns once the inbox has this release's format. While it waits, an outage is no error.
    pub(super) async fn wait_for_migration(&self) -> Result<(), InboxError<P::Error>> {
        for polls in 0_u64.. {
            let error = match self.check_format().await {
                Ok(()) => break,
                Err(error @ InboxError::NotMigrated { .. }) => error,
                Err(error @ (InboxError::Database { .. } | InboxError::Unavailable { .. }))
                    if polls > 0 =>
                {
                    error
                }
                Err(error) => return Err(error),
            };
            if polls % POLLS_PER_WARNING == 0 {
                tracing::warn!(error = with_causes(&error), "waiting for the inbox's migration");
            }
            tokio::time::sleep(MIGRATION_POLL).await;
        }
        Ok(())
    }
}

impl<P: Pool> fmt::Debug for Dispatcher<P> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let handled = self.routes.readable.iter().map(|info| (info.name, info.version));
        formatter
            .debug_struct("Dispatcher")
            .field("inbox", &self.inbox)
            .field("handled", &handled.collect::<Vec<_>>())
            .finish_non_exhaustive()
    }
}
