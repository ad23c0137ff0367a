//! Recording what the sink did.

use tokio::time::Instant;

use super::{Sent, Session};
use crate::relay::error::Interruption;
use crate::relay::run::Run;
use crate::relay::{Message, Sink};

/// What has come back from the sink and is not yet committed.
#[derive(Default)]
pub struct Outcomes {
    runs: Vec<Run>,
    /// How many of the first `runs` the sink's health has judged.
    judged: usize,
    blocked_events: Vec<Message>,
    /// The shards whose batch has ended.
    batches: Vec<i64>,
}

impl Outcomes {
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty() && self.batches.is_empty()
    }
}

impl<S: Sink> Session<'_, S> {
    pub(super) fn take_in(&mut self, sent: Sent) {
        let batch = match sent {
            Sent::Straggler(run) => return self.outcomes.runs.push(run),
            Sent::Retries(batch) => {
                self.retries.has_batch = false;
                self.next.retry = Instant::now();
                batch
            }
            Sent::Page { shard, blocked_events, mut batch } => {
                self.outcomes.batches.push(shard);
                self.outcomes.blocked_events.extend(blocked_events);
                if let Some(shard) = self.shards.get_mut(&shard) {
                    for messages in batch.unfinished.drain(..) {
                        shard.add_straggler(messages);
                    }
                }
                batch
            }
        };
        self.outcomes.runs.extend(batch.finished);
        for straggler in batch.stragglers {
            self.in_flight.spawn(async move { Sent::Straggler(straggler.await) });
        }
    }

    pub(super) fn judge_outcomes(&mut self) {
        let Outcomes { runs, judged, .. } = &mut self.outcomes;
        self.health.judge(&mut runs[*judged..]);
        *judged = runs.len();
    }

    pub(super) async fn settle(&mut self) -> Result<(), Interruption> {
        if self.outcomes.is_empty() {
            return Ok(());
        }
        let leases = self.leases();
        self.store.settle(&leases, &self.outcomes.runs, &self.outcomes.blocked_events).await?;
        self.stats.database_recovered();

        let Outcomes { runs, blocked_events, batches, .. } = std::mem::take(&mut self.outcomes);
        for run in &runs {
            self.finish_run(run);
        }
        for number in batches {
            if let Some(shard) = self.shards.get_mut(&number) {
                shard.finish_batch();
            }
        }
        if !blocked_events.is_empty() {
            self.retry_soon();
        }
        if runs.iter().any(|run| run.delivered > 0) {
            self.note_progress();
            self.note_advance();
        }
        Ok(())
    }

    fn finish_run(&mut self, run: &Run) {
        if let Some(retry) = &run.retry {
            self.retries.in_flight.remove(&(retry.key.clone(), retry.aggregate.clone()));
            self.retries.first_tries -= usize::from(retry.failures == 0);
            self.retry_soon();
        } else if let Some(shard) = self.shards.get_mut(&run.shard) {
            shard.finish_run(run);
        }
        let (Some(attempt), Some(event)) = (&run.failed_attempt, run.remaining().first()) else {
            return;
        };
        self.retry_soon();
        if attempt.retry_in.is_none() {
            self.note_advance();
            self.stats.update(|stats| stats.quarantined += 1);
            tracing::error!(
                id = %event.id(), topic = ?event.topic(), key = ?event.key(),
                "an event is quarantined, and its aggregate waits; see `outbox-contracts replay`",
            );
        }
    }

    fn retry_soon(&mut self) {
        self.retries.are_waiting = true;
        self.next.retry = Instant::now();
    }

    fn note_advance(&mut self) {
        if let Some(goal) = &mut self.goal {
            goal.last_advance = Instant::now();
        }
    }
}
