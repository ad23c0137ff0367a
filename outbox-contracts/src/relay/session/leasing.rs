//! Keeping a fair share of the shards.

use std::time::Duration;

use tokio::time::Instant;

use super::Session;
use crate::relay::Sink;
use crate::relay::error::Interruption;
use crate::relay::shard::Shard;
use crate::relay::store::Leases;

/// Heartbeats are also when shards change hands, so a long lease does not make them rare.
const LONGEST_HEARTBEAT: Duration = Duration::from_secs(1);

impl<S: Sink> Session<'_, S> {
    pub(super) async fn keep_leases(&mut self) -> Result<(), Interruption> {
        let before = self.shards.len();
        if Instant::now() >= self.next.heartbeat {
            self.heartbeat().await?;
        }
        let surplus: Vec<i64> = (self.shards.iter().skip(self.fair_share))
            .filter(|(number, shard)| !shard.is_busy && !self.retrying.contains(number))
            .map(|(number, _)| *number)
            .collect();
        if !surplus.is_empty() {
            self.store.release(&surplus).await?;
            self.shards.retain(|number, _| !surplus.contains(number));
        }
        self.stats.update(|stats| stats.shards = self.shards.len());
        if self.shards.len() != before {
            tracing::info!(shards = self.shards.len(), "the relay's share changed");
        }
        Ok(())
    }

    async fn heartbeat(&mut self) -> Result<(), Interruption> {
        // Taken before asking, so that a lease ends here no later than in the database.
        let asked_at = Instant::now();
        self.fair_share = self.store.announce().await?;
        let held = self.leases(|_| true);
        if !held.shards.is_empty() {
            self.store.renew(&held).await?;
        }
        if self.ending.is_none() && self.shards.len() < self.fair_share {
            let wanted = self.fair_share - self.shards.len();
            for (number, token) in self.store.claim(&held.shards, wanted).await? {
                self.shards.insert(number, Shard::new(token, self.config.batch_size));
            }
        }
        let leased_until = asked_at + self.config.lease;
        self.publisher.allow_until(leased_until);
        self.stats.update(|stats| stats.alive_until = Some(leased_until.into_std()));
        self.next.heartbeat = asked_at + (self.config.lease / 4).min(LONGEST_HEARTBEAT);
        Ok(())
    }

    pub(super) fn leases(&self, is_wanted: impl Fn(i64) -> bool) -> Leases {
        let wanted = self.shards.iter().filter(|(number, _)| is_wanted(**number));
        let (shards, tokens) = wanted.map(|(number, shard)| (*number, shard.token)).unzip();
        Leases { shards, tokens }
    }
}
