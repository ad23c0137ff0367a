//! Finding work and handing it to the publisher.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::{Published, Session};
use crate::relay::Sink;
use crate::relay::horizon::{Horizon, START};
use crate::relay::shard::Shard;

const BUSY_POLL: Duration = Duration::from_millis(10);
const LONGEST_REST: Duration = Duration::from_secs(1);
/// Reading `pg_locks` briefly takes the lock manager's own locks, so it is not done per batch.
const HORIZON_INTERVAL: Duration = Duration::from_millis(250);
/// How soon an operator's replay is noticed.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// How often an idle relay looks below its floors, for rows put there with a `seq` of their own.
pub const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

impl<S: Sink> Session<'_, S> {
    pub(super) async fn watch_horizon(&mut self) -> sqlx::Result<()> {
        let now = Instant::now();
        if now < self.next.horizon {
            return Ok(());
        }
        self.next.horizon = now + HORIZON_INTERVAL;
        let last_value = self.store.last_value().await?.unwrap_or(START);
        if self.horizon.is_past(last_value) {
            tracing::warn!("the outbox's sequence was set back; reading from the start");
            self.horizon = Horizon::new();
            self.shards.values_mut().for_each(Shard::rewind);
        }
        if last_value != self.horizon.seq() {
            self.horizon.advance(self.store.sight_writers(last_value).await?);
        }
        if now >= self.next.sweep && !self.shards.values().any(|shard| shard.has_backlog) {
            self.next.sweep = now + SWEEP_INTERVAL;
            self.shards.values_mut().for_each(Shard::rewind);
        }
        Ok(())
    }

    pub(super) async fn start_fresh(&mut self) -> sqlx::Result<()> {
        let now = Instant::now();
        let is_poll = now >= self.next.poll;
        let wanted: Vec<(i64, &Shard)> = (self.shards.iter().take(self.fair_share))
            .filter(|(_, shard)| !shard.is_busy && (is_poll || shard.has_backlog))
            .map(|(number, shard)| (*number, shard))
            .collect();
        let pages = if wanted.is_empty() { Vec::new() } else { self.store.read(&wanted).await? };
        for page in pages {
            let shard = self.shards.get_mut(&page.shard);
            if let Some(mut batch) = shard.and_then(|shard| shard.begin(page, self.horizon.seq())) {
                self.last_event = now;
                let publisher = Arc::clone(self.publisher);
                self.in_flight.spawn(async move {
                    publisher.publish(&mut batch.runs).await;
                    Published::Fresh(batch)
                });
            }
        }
        if is_poll {
            // Polls thin out as the quiet lasts.
            let interval = ((now - self.last_event) / 8).max(BUSY_POLL);
            // A read steps over every uncommitted row, so a bulk insert can make one slow and
            // still empty. Such reads are followed by a longer rest.
            let rest = if self.last_event == now { Duration::ZERO } else { now.elapsed() * 5 };
            self.next.poll =
                now + interval.min(self.config.poll_interval).max(rest.min(LONGEST_REST));
        }
        Ok(())
    }

    pub(super) async fn start_retries(&mut self) -> sqlx::Result<()> {
        if !self.retrying.is_empty() || Instant::now() < self.next.retry {
            return Ok(());
        }
        let shards: Vec<i64> = self.shards.keys().take(self.fair_share).copied().collect();
        let (due, wait) = self.store.due(&shards).await?;
        self.next.retry = Instant::now() + wait.unwrap_or(RETRY_INTERVAL).min(RETRY_INTERVAL);
        if due.is_empty() {
            return Ok(());
        }
        let mut runs = self.store.read_held(&due, &mut self.retry_window).await?;
        self.retrying = due.iter().map(|due| due.shard).collect();
        let publisher = Arc::clone(self.publisher);
        self.in_flight.spawn(async move {
            publisher.publish(&mut runs).await;
            Published::Retried(due, runs)
        });
        Ok(())
    }
}
