//! When a drain is over.

use std::time::Duration;

use tokio::time::Instant;

use super::share::Share;
use crate::relay::health::SinkHealth;
use crate::relay::horizon::START;
use crate::relay::store::Store;
use crate::relay::{Drained, RelayError, Stats, TroubleKind};

const CHECK_INTERVAL: Duration = Duration::from_millis(50);
/// The least time that a drain waits for retries that an earlier run left behind, and for
/// scheduled events that another relay may be moving.
const LEAST_WAIT: Duration = Duration::from_secs(2);

/// What a drain is to deliver, and how long it may go without progress.
pub struct Drain {
    stall_timeout: Duration,
    began: Instant,
    /// Whether some scheduled events that were due by then may not have reached the outbox.
    has_unmoved: bool,
    /// The last `seq` drawn once the others had reached it.
    last_seq: Option<i64>,
    /// When an event was last delivered or quarantined.
    pub(super) last_advance: Instant,
    next_check: Instant,
}

impl Drain {
    pub fn new(stall_timeout: Duration) -> Self {
        let now = Instant::now();
        Self {
            stall_timeout,
            began: now,
            has_unmoved: false,
            last_seq: None,
            last_advance: now,
            next_check: now,
        }
    }

    /// Whether the database has been in trouble for too long. A slow statement is always waited
    /// for: it gets more time on each try, and a new drain would start again from the shortest.
    pub fn gives_up_on_database(&self, stats: &Stats) -> bool {
        let Some(trouble) = stats.snapshot().trouble else { return false };
        !trouble.kind.is_of_sink()
            && trouble.kind != TroubleKind::DatabaseSlow
            && trouble.since.elapsed().unwrap_or_default() >= self.stall_timeout
    }

    /// How the drain ends, once it is over.
    pub(super) async fn result(
        &mut self,
        store: &mut Store<'_>,
        share: &Share,
        health: &SinkHealth,
        is_sending: bool,
    ) -> sqlx::Result<Option<Result<Drained, RelayError>>> {
        // Before the first read there may be no floors, and the check would scan every dead row.
        let Some(last_seq) = self.last_seq else {
            self.has_unmoved = match store.has_event_overdue_by(self.began.elapsed()).await {
                // A fault of that table stops no other event.
                Err(sqlx::Error::Database(_)) => true,
                found => found?,
            };
            if self.has_unmoved && self.began.elapsed() < LEAST_WAIT {
                return Ok(None);
            }
            let last_value = store.sequence_writers(START).await?.last_value;
            self.last_seq = Some(if last_value == START { i64::MAX } else { last_value });
            return Ok(None);
        };
        let has_work = is_sending || share.shards.values().any(|shard| shard.has_backlog);
        if has_work && Instant::now() < self.next_check {
            return Ok(None);
        }
        let is_stalled = match health.first_failure {
            Some(failure) => self.last_advance.max(failure).elapsed() >= self.stall_timeout,
            None => self.last_advance.elapsed() >= self.stall_timeout.max(LEAST_WAIT),
        };

        let floors = share.shards.iter().map(|(number, shard)| (*number, shard.floor));
        let left = store.what_is_left(floors, last_seq).await?;
        self.next_check = Instant::now() + CHECK_INTERVAL;
        let only_retries_are_left = !left.has_pending && !is_sending;
        Ok(if !left.has_pending && !left.has_retrying {
            Some(Ok(if self.has_unmoved {
                Drained::Partly
            } else if left.has_blocked {
                Drained::AllButQuarantined
            } else {
                Drained::Everything
            }))
        } else if !is_stalled {
            None
        } else if let Some(source) = health.outage().cloned().or_else(|| health.silence()) {
            Some(Err(RelayError::Sink { source }))
        } else {
            // Otherwise the events wait for a lease, or for another relay that is delivering.
            (only_retries_are_left || left.other_relay_is_stuck).then_some(Ok(Drained::Partly))
        })
    }
}
