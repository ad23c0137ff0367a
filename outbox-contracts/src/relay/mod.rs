//! The polling relay, for delivery without Kafka Connect.
//!
//! A [`Relay`] reads committed events from the outbox, hands them to a [`Sink`] and deletes the
//! ones that the sink acknowledged. Delivery is at least once, and in order within an aggregate.
//! Any number of relays can serve one outbox: they share it out through leases in PostgreSQL.
//!
//! ```no_run
//! use outbox_contracts::relay::{Message, Relay, Sink, SinkError};
//!
//! struct Log;
//!
//! impl Sink for Log {
//!     async fn send(&self, message: &Message) -> Result<(), SinkError> {
//!         eprintln!("{} {}", message.topic(), message.payload());
//!         Ok(())
//!     }
//! }
//!
//! # async fn example(stop: impl Future) -> Result<(), Box<dyn std::error::Error>> {
//! let database = "postgres://localhost/shop".parse()?;
//! Relay::builder(database, Log).name("shop-1").build()?.run(stop).await?;
//! # Ok(())
//! # }
//! ```
//!
//! The outbox needs the additions that [`setup_sql_for`] makes. [`archive_sql`] adds an archive.
//!
//! # Limits
//!
//! - A relay needs one connection, and under a backlog uses a second if it gets one. It commits
//!   with `synchronous_commit = off`, so a database crash can repeat events, but cannot lose one.
//! - It holds one batch of about 1 MiB for each shard, and up to 4 MiB for each shard's slow sends.
//! - Relays beyond 16 stand by. One that dies or hangs is replaced within a lease and a second.
//! - While the sink is unavailable, sending pauses for up to 10 seconds at a time. The relay also
//!   takes it to be out once the first tries of 10,000 events in a row have failed, which delays
//!   any healthy events behind them.
//! - If many events are told to wait and then get through, the sink is limiting its rate. For the
//!   next minute, such an answer pauses all sending.
//! - An old snapshot keeps deleted rows from being vacuumed. The relay reads past them, because
//!   each shard remembers its position, also across restarts.
//! - An open transaction that has written to the outbox delays no event. But until it ends, each
//!   read steps over the rows delivered since it began.

mod builder;
mod config;
mod destination;
mod embedded;
mod error;
mod hazard;
mod health;
mod horizon;
mod message;
mod publish;
mod run;
mod session;
mod settings;
mod shard;
mod sink;
mod sinks;
mod stats;
mod store;
mod trouble;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use outbox_tables::relay::{archive_sql, setup_sql_for};
use outbox_tables::with_causes;
use sqlx::postgres::PgConnectOptions;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

pub use self::builder::RelayBuilder;
use self::config::Config;
pub use self::destination::Destination;
pub use self::embedded::{Embedded, Monitor};
use self::error::Interruption;
pub use self::error::RelayError;
pub use self::hazard::{Hazard, Risk};
use self::health::SinkHealth;
pub use self::message::Message;
use self::publish::Publisher;
use self::session::{Drain, Session};
pub use self::settings::{BrokerSettings, HttpSettings, KafkaSettings, Settings, SinkName, expand};
pub use self::sink::{Sink, SinkError, SinkErrorKind};
#[cfg(any(feature = "nats", feature = "rabbitmq", feature = "redis", feature = "sqs"))]
pub use self::sinks::broker::BrokerSink;
pub use self::sinks::dispatchers::DispatcherSink;
#[cfg(feature = "http")]
pub use self::sinks::http::{HttpSink, HttpSinkBuilder};
#[cfg(feature = "kafka")]
pub use self::sinks::kafka::KafkaSink;
pub use self::sinks::lines::LineSink;
pub use self::sinks::named::NamedSink;
#[cfg(any(feature = "http", feature = "nats", feature = "redis"))]
pub use self::sinks::tls::install_tls_provider;
pub use self::stats::{Snapshot, Stats};
pub use self::trouble::{Trouble, TroubleKind};
use crate::backoff::Backoff;

const RECONNECT: Backoff = Backoff { min: Duration::from_millis(100), max: Duration::from_secs(5) };
/// The time that a stopping relay gives the database, beyond the sink's grace.
const TIME_TO_LEAVE: Duration = Duration::from_secs(5);

/// Delivers an outbox's events to a sink.
///
/// It needs one database connection. Under a backlog it uses a second, if it can get one.
pub struct Relay<S> {
    config: Config,
    publisher: Arc<Publisher<S>>,
    stats: Stats,
}

/// What [`Relay::drain`] left behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Drained {
    /// Every event was delivered.
    Everything,
    /// Only quarantined events, and those waiting behind them, are left.
    AllButQuarantined,
    /// The relay was stopped, or gave up on an event that is still being retried, or on a
    /// scheduled one that is due and cannot be moved into the outbox.
    Partly,
}

impl<S: Sink> Relay<S> {
    /// Starts describing a relay for the outbox in `database`.
    ///
    /// The connection may go through a pooler, in session or in transaction mode.
    pub fn builder(database: PgConnectOptions, sink: S) -> RelayBuilder<S> {
        RelayBuilder::new(database, sink)
    }

    /// A handle on this relay's counters, to keep while it runs.
    #[must_use]
    pub fn stats(&self) -> Stats {
        self.stats.clone()
    }

    /// Delivers until `stop` completes, then finishes what is in flight and gives its leases up.
    ///
    /// It outlasts database and sink outages. Dropping the future instead loses nothing, but the
    /// events in flight are sent again and other relays have to wait for the leases to expire.
    ///
    /// # Errors
    ///
    /// Fails if the database refuses the relay or is not set up when it starts, or if the sink
    /// reports a [fatal](SinkError::fatal) error. On tables of an older format it reports trouble,
    /// and waits for `outbox-contracts migrate`.
    pub async fn run(self, stop: impl Future) -> Result<(), RelayError> {
        self.work(None, stop).await.map(drop)
    }

    /// Delivers the events that are in the outbox or due now, and returns when each is delivered or
    /// quarantined, by this relay or another. It ends early if `stop` completes, or if events
    /// keep failing and none gets through for as long as `stall_timeout`.
    ///
    /// # Errors
    ///
    /// Fails as [`run`](Self::run) does, on tables of an older format, and if a database or sink
    /// outage outlasts `stall_timeout`.
    pub async fn drain(
        mut self,
        stall_timeout: Duration,
        stop: impl Future,
    ) -> Result<Drained, RelayError> {
        self.config.takeover.may_stand_by = false;
        self.work(Some(Drain::new(stall_timeout)), stop).await
    }

    async fn work(self, drain: Option<Drain>, stop: impl Future) -> Result<Drained, RelayError> {
        let stopping = CancellationToken::new();
        let overdue = async {
            stop.await;
            stopping.cancel();
            sleep(self.config.shutdown_grace + TIME_TO_LEAVE).await;
            tracing::warn!("the database does not answer; leaving the leases to expire");
        };
        let ended = tokio::select! {
            ended = self.keep_connected(drain, &stopping) => ended,
            () = overdue => Ok(Drained::Partly),
        };
        ended.inspect_err(|error| {
            self.stats.record_end(format!("the relay has ended: {}", with_causes(error)));
        })
    }

    /// A broker that is down does not keep a relay from starting. Its sink looks again before it
    /// sends.
    async fn hazards(&self) -> Vec<Hazard> {
        self.publisher.sink.hazards(&self.config.topics).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "cannot read the broker's settings");
            Vec::new()
        })
    }

    async fn keep_connected(
        &self,
        mut drain: Option<Drain>,
        stopping: &CancellationToken,
    ) -> Result<Drained, RelayError> {
        if let Some(hazards) = stopping.run_until_cancelled(self.hazards()).await {
            refuse_or_log(&hazards)?;
        }
        let Config { backoff, max_attempts, .. } = self.config;
        let mut health = SinkHealth::new(backoff, max_attempts, self.stats.clone());
        let mut has_started = false;
        let mut failures = 0;
        loop {
            let opening = Session::open(self, &mut health, drain.as_mut());
            let interruption = match stopping.run_until_cancelled(opening).await {
                None => return Ok(Drained::Partly),
                Some(Err(interruption)) => interruption,
                Some(Ok(session)) => {
                    has_started = true;
                    let opened_at = Instant::now();
                    let ended = session.serve(stopping).await;
                    if opened_at.elapsed() > RECONNECT.max {
                        failures = 0;
                    }
                    match ended {
                        Ok(drained) => return Ok(drained),
                        Err(interruption) => interruption,
                    }
                }
            };
            failures += 1;
            if matches!(interruption, Interruption::LeaseLost) || self.stats.has_lapsed() {
                self.stats.update(|stats| stats.leases_lost += 1);
                let warning = "a lease expired; what was in flight will be sent again";
                self.stats.report(TroubleKind::DatabaseSlow, warning.to_owned());
                tracing::warn!("{warning}");
            }
            if let Interruption::Error(error) = &interruption {
                self.stats.report(error.trouble_kind(), with_causes(error));
            }
            self.stats.disconnected();
            match interruption {
                Interruption::LeaseLost => {}
                Interruption::FormatChanged => tracing::info!("the tables have a new format"),
                Interruption::Error(error) => {
                    let gives_up =
                        drain.as_ref().is_some_and(|drain| drain.gives_up_on_database(&self.stats));
                    let awaits_migration = drain.is_none() && error.needs_migration();
                    if gives_up || error.ends_relay(has_started) && !awaits_migration {
                        return Err(error);
                    }
                    self.stats.update(|stats| stats.reconnects += 1);
                    tracing::warn!(error = %with_causes(&error), "connecting again");
                }
            }
            self.stats.back_within(RECONNECT.max);
            stopping.run_until_cancelled(sleep(RECONNECT.delay(failures))).await;
        }
    }
}

/// Records the end even if the relay panics or its task is dropped.
impl<S> Drop for Relay<S> {
    fn drop(&mut self) {
        self.stats.record_end("the relay has ended".to_owned());
    }
}

fn refuse_or_log(hazards: &[Hazard]) -> Result<(), RelayError> {
    for hazard in hazards {
        match hazard.risk {
            Risk::Refused => return Err(RelayError::settings(hazard.to_string())),
            Risk::Warning => tracing::warn!("{hazard}"),
            Risk::Note => tracing::info!("{hazard}"),
        }
    }
    Ok(())
}

/// No lock of the relay's guards anything that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Leaves out the connection options, which hold the password.
impl<S> fmt::Debug for Relay<S> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Relay").field("name", &self.config.name).finish_non_exhaustive()
    }
}
