//! Recording what the sink did.

use tokio::time::Instant;

use super::{Published, Session};
use crate::relay::error::Interruption;
use crate::relay::publish::Run;
use crate::relay::shard::Batch;
use crate::relay::store::{Due, Holding, Setback};
use crate::relay::{Message, Sink, SinkErrorKind};

impl<S: Sink> Session<'_, S> {
    pub(super) async fn settle(&mut self) -> Result<(), Interruption> {
        let mut batches = Vec::new();
        for published in std::mem::take(&mut self.published) {
            match published {
                Published::Fresh(batch) => {
                    self.health.observe(&batch.runs, false);
                    batches.push(batch);
                }
                Published::Retried(due, runs) => {
                    self.health.observe(&runs, true);
                    self.settle_retries(&due, &runs).await?;
                }
            }
        }
        if batches.is_empty() { Ok(()) } else { self.settle_fresh(&batches).await }
    }

    async fn settle_fresh(&mut self, batches: &[Batch]) -> Result<(), Interruption> {
        let mut delivered = Vec::new();
        let mut holding = Holding::default();
        let mut quarantined = Vec::new();
        for batch in batches {
            for run in &batch.runs {
                delivered.extend(run.acknowledged().iter().map(Message::id));
                if let Some(setback) = self.judge(run, None, &mut quarantined) {
                    holding.add_failed(run, setback);
                }
            }
            batch.followers.iter().for_each(|follower| holding.add_follower(follower));
        }
        let leases = self.leases(|number| batches.iter().any(|batch| batch.shard == number));
        self.store.settle(&leases, &delivered, &holding).await?;
        for batch in batches {
            if let Some(shard) = self.shards.get_mut(&batch.shard) {
                shard.finish(batch);
            }
        }
        if !holding.is_empty() {
            self.next.retry = Instant::now();
        }
        self.report(&quarantined);
        Ok(())
    }

    async fn settle_retries(&mut self, due: &[Due], runs: &[Run]) -> Result<(), Interruption> {
        let mut quarantined = Vec::new();
        let mut outcomes = Vec::new();
        for (due, run) in due.iter().zip(runs) {
            // Once the old head is delivered, the history in `due` is not the new head's.
            let history = (run.delivered == 0).then_some(due);
            outcomes.push((due, run, self.judge(run, history, &mut quarantined)));
        }
        let leases = self.leases(|number| self.retrying.contains(&number));
        self.store.settle_held(&leases, &outcomes).await?;
        self.retrying.clear();
        self.next.retry = Instant::now();
        self.report(&quarantined);
        Ok(())
    }

    /// Decides what follows if a run's first undelivered event may have failed by its own fault.
    fn judge<'r>(
        &self,
        run: &'r Run,
        history: Option<&Due>,
        quarantined: &mut Vec<&'r Message>,
    ) -> Option<Setback> {
        let (failure, head) = (run.own_failure()?, run.remaining().first()?);
        let counts = failure.kind() == SinkErrorKind::Rejected
            || history.is_some_and(|due| {
                due.failures > 0 && self.health.has_delivered_since(due.last_attempt)
            });
        let attempts = history.map_or(0, |due| due.attempts) + u32::from(counts);
        let failures = history.map_or(0, |due| due.failures) + 1;
        let is_exhausted = counts && attempts >= self.config.max_attempts;
        if is_exhausted {
            quarantined.push(head);
        }
        tracing::warn!(
            id = %head.id(), topic = ?head.topic(), key = ?head.key(), attempts, error = %failure,
            "an event was not delivered",
        );
        let wait =
            self.config.backoff.delay(failures).max(failure.retry_after().unwrap_or_default());
        let retry_in = (!is_exhausted).then_some(wait);
        Some(Setback { attempts, failures, error: failure.to_string(), retry_in })
    }

    fn report(&mut self, quarantined: &[&Message]) {
        for event in quarantined {
            self.health.failing_since = None;
            self.stats.update(|stats| stats.quarantined += 1);
            tracing::error!(
                id = %event.id(), topic = ?event.topic(), key = ?event.key(),
                "an event is quarantined, and its aggregate waits; see `outbox-contracts replay`",
            );
        }
    }
}
