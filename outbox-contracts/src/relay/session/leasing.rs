//! Keeping a fair share of the shards.

use tokio::time::Instant;

use super::Session;
use crate::relay::Sink;
use crate::relay::error::Interruption;
use crate::relay::shard::Shard;
use crate::relay::stats::LONGEST_HEARTBEAT;
use crate::relay::store::Leases;

impl<S: Sink> Session<'_, S> {
    pub(super) async fn heartbeat_if_due(&mut self) -> Result<(), Interruption> {
        // Taken before asking, so that a lease ends here no later than in the database.
        let asked_at = Instant::now();
        if asked_at < self.next.heartbeat {
            return Ok(());
        }
        let (held, may_claim) = (self.leases(), self.ending.is_none());
        let beat = self.store.heartbeat(&held, may_claim, &self.stats.snapshot()).await?;
        let lease = self.store.lease();
        self.publisher.allow_until(asked_at + lease);
        self.stats.heartbeat(asked_at.into_std(), lease);
        self.next.heartbeat = asked_at + (self.config.lease / 4).min(LONGEST_HEARTBEAT);
        self.fair_share = beat.fair_share;
        if beat.claimed.is_empty() {
            return Ok(());
        }
        for (number, token, floor) in beat.claimed {
            self.shards.insert(number, Shard::new(token, floor, self.config.batch_size));
        }
        self.announce_share();
        // A stored floor is checked before the shard is first read.
        (self.next.horizon, self.next.sweep, self.next.retry) = (asked_at, asked_at, asked_at);
        Ok(())
    }

    pub(super) async fn release_surplus(&mut self) -> sqlx::Result<()> {
        let mut surplus = Vec::new();
        for (number, shard) in self.shards.iter().skip(self.fair_share) {
            if shard.is_idle() && !self.retries.in_flight.values().any(|other| other == number) {
                surplus.push(*number);
            }
        }
        if !surplus.is_empty() {
            self.store.release(&surplus).await?;
            self.shards.retain(|number, _| !surplus.contains(number));
            self.announce_share();
        }
        Ok(())
    }

    pub(super) fn leases(&self) -> Leases {
        Leases {
            shards: self.shards.keys().copied().collect(),
            tokens: self.shards.values().map(|shard| shard.token).collect(),
            floors: self.shards.values().map(|shard| shard.floor).collect(),
        }
    }

    fn announce_share(&self) {
        self.stats.update(|stats| stats.shards = self.shards.len());
        tracing::info!(shards = self.shards.len(), "the relay's share changed");
    }
}
