//! Finding work and handing it to the publisher.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::{Sent, Session};
use crate::relay::Sink;
use crate::relay::horizon::{Horizon, START};
use crate::relay::run::Run;
use crate::relay::shard::{Page, Shard};

const BUSY_POLL: Duration = Duration::from_millis(10);
const LONGEST_REST: Duration = Duration::from_secs(1);
/// Reading `pg_locks` briefly takes the lock manager's own locks, so it is not done per batch.
const HORIZON_INTERVAL: Duration = Duration::from_millis(250);
/// How soon an operator's replay is noticed.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// How often the relay looks below its floors, for rows put there with a `seq` of their own.
pub const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

impl<S: Sink> Session<'_, S> {
    pub(super) async fn watch_horizon(&mut self) -> sqlx::Result<()> {
        let now = Instant::now();
        if now < self.next.horizon {
            return Ok(());
        }
        let writers = self.store.sequence_writers(self.horizon.seq()).await?;
        let is_below_a_floor = self.shards.values().any(|shard| writers.last_value < shard.floor);
        if self.store.take_restart() || self.horizon.is_past(writers.last_value) || is_below_a_floor
        {
            self.start_over();
        } else if writers.last_value != self.horizon.seq() {
            self.horizon.advance(writers);
        }
        self.next.horizon = now + HORIZON_INTERVAL;
        Ok(())
    }

    fn start_over(&mut self) {
        tracing::warn!("the outbox's sequence was restarted; reading from the start");
        self.horizon = Horizon::new();
        self.shards.values_mut().for_each(Shard::rewind);
    }

    pub(super) async fn sweep_if_due(&mut self) -> sqlx::Result<()> {
        let now = Instant::now();
        if now < self.next.sweep || self.ending.is_some() {
            return Ok(());
        }
        // A shard that was just claimed has not been compared with the sequence yet.
        self.watch_horizon().await?;
        let leases = self.leases();
        self.store.undo_clock_change().await?;
        if leases.floors.iter().any(|floor| *floor > START) {
            for number in self.store.shards_with_rows_below_floor(&leases).await? {
                if let Some(shard) = self.shards.get_mut(&number) {
                    shard.rewind();
                }
            }
        }
        self.next.sweep = now + SWEEP_INTERVAL;
        Ok(())
    }

    pub(super) async fn start_pages(&mut self) -> sqlx::Result<()> {
        self.sweep_if_due().await?;
        let now = Instant::now();
        let is_poll = now >= self.next.poll;
        let wanted: Vec<(i64, &Shard)> = (self.shards.iter().take(self.fair_share))
            .filter(|(_, shard)| shard.can_read() && (is_poll || shard.has_backlog))
            .map(|(number, shard)| (*number, shard))
            .collect();
        let pages = if wanted.is_empty() { Vec::new() } else { self.store.read(&wanted).await? };
        if self.store.take_restart() {
            // These pages begin at floors of the old numbering, and may lack their first events.
            self.start_over();
            return Ok(());
        }
        for page in pages {
            self.start_page(page, now);
        }
        if is_poll {
            self.schedule_poll(now);
            self.note_if_nothing_waits();
        }
        Ok(())
    }

    fn start_page(&mut self, page: Page, now: Instant) {
        let Some(shard) = self.shards.get_mut(&page.shard) else { return };
        if !shard.begin_batch(&page, self.horizon.seq()) {
            return;
        }
        self.last_event = now;
        let Page { shard, messages, blocked_events, .. } = page;
        let runs = Run::split(shard, messages);
        let publishing = Arc::clone(self.publisher).publish(runs, self.health.needs_care());
        self.in_flight
            .spawn(async move { Sent::Page { shard, blocked_events, batch: publishing.await } });
    }

    fn schedule_poll(&mut self, polled_at: Instant) {
        // Polls thin out as the quiet lasts.
        let interval = ((polled_at - self.last_event) / 8).max(BUSY_POLL);
        // A read steps over every uncommitted row, so a bulk insert can make one slow and
        // still empty. Such reads are followed by a longer rest.
        let has_found_events = self.last_event == polled_at;
        let rest = if has_found_events { Duration::ZERO } else { polled_at.elapsed() * 5 };
        self.next.poll =
            polled_at + interval.min(self.config.poll_interval).max(rest.min(LONGEST_REST));
    }

    fn note_if_nothing_waits(&mut self) {
        if !self.is_idle() {
            return;
        }
        self.note_progress();
        self.stats.database_recovered();
        if !self.retries.are_waiting {
            self.health.recover();
        }
    }

    pub(super) async fn start_retries(&mut self) -> sqlx::Result<()> {
        let now = Instant::now();
        if self.retries.has_batch || now < self.next.retry.max(self.health.retries_paused_until) {
            return Ok(());
        }
        let shards: Vec<i64> = self.shards.keys().take(self.fair_share).copied().collect();
        let in_flight = self.retries.in_flight.keys();
        let (runs, wait) =
            self.store.read_due(&shards, in_flight, &mut self.retries.window).await?;
        self.next.retry = Instant::now() + wait.unwrap_or(RETRY_INTERVAL).min(RETRY_INTERVAL);
        self.retries.are_waiting = !runs.is_empty() || wait.is_some();
        if runs.is_empty() {
            return Ok(());
        }
        for run in &runs {
            if let Some(retry) = &run.retry {
                let aggregate = (retry.key.clone(), retry.aggregate.clone());
                self.retries.in_flight.insert(aggregate, run.shard);
                self.retries.first_tries += usize::from(retry.failures == 0);
            }
        }
        self.retries.has_batch = true;
        let publishing = Arc::clone(self.publisher).publish(runs, self.health.needs_care());
        self.in_flight.spawn(async move { Sent::Retries(publishing.await) });
        Ok(())
    }
}
