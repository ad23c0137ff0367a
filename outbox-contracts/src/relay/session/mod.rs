//! A relay's life on one connection.
//!
//! One loop does all the database work: settle what the sink has finished, keep the leases, read
//! more. Publishing runs in tasks beside it, a batch for each shard and one of retries, so no
//! transaction is open while the sink works and a slow shard holds up no other.

mod leasing;
mod reading;
mod settling;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::{JoinError, JoinSet};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::builder::Config;
use super::error::Interruption;
use super::health::SinkHealth;
use super::horizon::{Horizon, START};
use super::publish::{Publisher, Run};
use super::shard::{Batch, Shard, Window};
use super::store::{Due, Store};
use super::{Drained, Relay, RelayError, SHARDS, Sink, Stats};

const GOAL_CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// When a drain is over.
pub struct Goal {
    pub patience: Duration,
    /// The last `seq` drawn when the drain began.
    last_seq: Option<i64>,
}

impl Goal {
    pub fn new(patience: Duration) -> Self {
        Self { patience, last_seq: None }
    }
}

enum Published {
    Fresh(Batch),
    Retried(Vec<Due>, Vec<Run>),
}

pub struct Session<'a, S> {
    config: &'a Config,
    stats: &'a Stats,
    publisher: &'a Arc<Publisher<S>>,
    health: &'a mut SinkHealth,
    goal: Option<&'a mut Goal>,
    store: Store<'a>,
    shards: BTreeMap<i64, Shard>,
    /// Shards beyond the first this many get no new work, and are released when idle.
    fair_share: usize,
    horizon: Horizon,
    in_flight: JoinSet<Published>,
    published: Vec<Published>,
    /// The shards of the retries in flight. Empty if there are none.
    retrying: Vec<i64>,
    retry_window: Window,
    last_event: Instant,
    next: Timetable,
    ending: Option<Ending>,
}

/// When each periodic job is next due.
struct Timetable {
    heartbeat: Instant,
    poll: Instant,
    retry: Instant,
    horizon: Instant,
    sweep: Instant,
    goal_check: Instant,
}

/// No new work starts. What is in flight has until the deadline.
struct Ending {
    deadline: Instant,
    result: Result<Drained, RelayError>,
}

impl<'a, S: Sink> Session<'a, S> {
    pub async fn open(
        relay: &'a Relay<S>,
        health: &'a mut SinkHealth,
        goal: Option<&'a mut Goal>,
    ) -> Result<Self, Interruption> {
        let config = &relay.config;
        let store = within(config, Store::connect(config)).await?;
        tracing::info!(name = config.name, outbox = %config.tables.outbox, "connected");
        let now = Instant::now();
        Ok(Self {
            config,
            stats: &relay.stats,
            publisher: &relay.publisher,
            health,
            goal,
            store,
            shards: BTreeMap::new(),
            fair_share: 0,
            horizon: Horizon::new(),
            in_flight: JoinSet::new(),
            published: Vec::new(),
            retrying: Vec::new(),
            retry_window: Window::new(config.batch_size),
            last_event: now,
            next: Timetable {
                heartbeat: now,
                poll: now,
                retry: now,
                horizon: now,
                sweep: now + reading::SWEEP_INTERVAL,
                goal_check: now,
            },
            ending: None,
        })
    }

    pub async fn serve(mut self, stopping: &CancellationToken) -> Result<Drained, Interruption> {
        let result = loop {
            if stopping.is_cancelled() {
                self.end(Ok(Drained::Partly));
            }
            within(self.config, self.step()).await?;
            let is_over = |ending: &mut Ending| {
                self.in_flight.is_empty() || Instant::now() >= ending.deadline
            };
            if let Some(ending) = self.ending.take_if(is_over) {
                break ending.result;
            }
            let wake_at = self.next_wake();
            tokio::select! {
                Some(joined) = self.in_flight.join_next() => self.collect(joined),
                () = stopping.cancelled(), if self.ending.is_none() => {}
                () = sleep_until(wake_at) => {}
            }
            while let Some(joined) = self.in_flight.try_join_next() {
                self.collect(joined);
            }
        };
        if !self.in_flight.is_empty() {
            tracing::warn!("the sink has not answered; what is in flight will be sent again");
            self.in_flight.shutdown().await;
        }
        if let Err(error) = within(self.config, async { Ok(self.store.leave().await?) }).await {
            tracing::warn!(?error, "leaving the leases to expire");
        }
        Ok(result?)
    }

    async fn step(&mut self) -> Result<(), Interruption> {
        self.settle().await?;
        if let Some(source) = self.health.fatal.clone() {
            self.end(Err(RelayError::Sink { source }));
        }
        self.keep_leases().await?;
        self.check_goal().await?;
        if self.ending.is_none() && Instant::now() >= self.health.paused_until {
            self.watch_horizon().await?;
            self.start_retries().await?;
            self.start_fresh().await?;
        }
        Ok(())
    }

    fn next_wake(&self) -> Instant {
        let next = &self.next;
        let work = match &self.ending {
            Some(ending) => ending.deadline,
            None if self.retrying.is_empty() => {
                next.poll.min(next.retry).max(self.health.paused_until)
            }
            None => next.poll.max(self.health.paused_until),
        };
        work.min(next.heartbeat)
    }

    fn collect(&mut self, joined: Result<Published, JoinError>) {
        match joined.map_err(JoinError::try_into_panic) {
            Ok(published) => self.published.push(published),
            Err(Ok(sinks_panic)) => std::panic::resume_unwind(sinks_panic),
            // Only a runtime that is shutting down cancels a task.
            Err(Err(_)) => self.end(Ok(Drained::Partly)),
        }
    }

    fn end(&mut self, result: Result<Drained, RelayError>) {
        let deadline = Instant::now() + self.config.shutdown_grace;
        self.ending.get_or_insert(Ending { deadline, result });
    }

    async fn check_goal(&mut self) -> Result<(), Interruption> {
        let Some(goal) = self.goal.as_deref_mut().filter(|_| self.ending.is_none()) else {
            return Ok(());
        };
        // Before the first read there are no floors, and the check would scan every dead row.
        let Some(last_seq) = goal.last_seq else {
            goal.last_seq = Some(self.store.last_value().await?.unwrap_or(i64::MAX));
            return Ok(());
        };
        if self.health.failing_since.is_some_and(|since| since.elapsed() >= goal.patience) {
            let outage = self.health.outage.clone();
            self.end(outage.map_or(Ok(Drained::Partly), |source| Err(RelayError::Sink { source })));
        } else if self.in_flight.is_empty() || Instant::now() >= self.next.goal_check {
            let floors: Vec<i64> = (0..SHARDS as i64)
                .map(|number| self.shards.get(&number).map_or(START, |shard| shard.floor))
                .collect();
            match self.store.unfinished(&floors, last_seq).await? {
                (true, _) => self.next.goal_check = Instant::now() + GOAL_CHECK_INTERVAL,
                (false, true) => self.end(Ok(Drained::AllButQuarantined)),
                (false, false) => self.end(Ok(Drained::Everything)),
            }
        }
        Ok(())
    }
}

/// A connection can die without a word, and the server's own timeout would not show that.
async fn within<T>(
    config: &Config,
    work: impl Future<Output = Result<T, Interruption>>,
) -> Result<T, Interruption> {
    let limit = config.database_timeout();
    timeout(limit, work).await.map_err(|_| {
        sqlx::Error::Io(io::Error::new(io::ErrorKind::TimedOut, format!("no answer in {limit:?}")))
    })?
}
