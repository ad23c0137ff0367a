//! Tells a sink outage from a bad event.

use std::time::Duration;

use tokio::time::Instant;

use super::publish::{Run, UNCLEAR_STREAK};
use super::{SinkError, SinkErrorKind, Stats};
use crate::backoff::Backoff;

/// Trying a sink that is out is cheap, and every event waits for the next try.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub struct SinkHealth {
    backoff: Backoff,
    stats: Stats,
    pauses: u32,
    unclear: usize,
    last_delivery: Option<Instant>,
    pub paused_until: Instant,
    /// Since when the sink has failed with no progress at all.
    pub failing_since: Option<Instant>,
    pub outage: Option<SinkError>,
    pub fatal: Option<SinkError>,
}

impl SinkHealth {
    pub fn new(backoff: Backoff, stats: Stats) -> Self {
        Self {
            backoff: Backoff { max: backoff.max.min(LONGEST_PAUSE), ..backoff },
            stats,
            pauses: 0,
            unclear: 0,
            last_delivery: None,
            paused_until: Instant::now(),
            failing_since: None,
            outage: None,
            fatal: None,
        }
    }

    /// Takes in a published batch. The unclear failures of retries are no sign of an outage, or
    /// one bad event in a quiet outbox would pause the relay.
    pub fn observe(&mut self, runs: &[Run], is_retry: bool) {
        let now = Instant::now();
        let delivered: usize = runs.iter().map(|run| run.delivered).sum();
        if delivered > 0 {
            self.last_delivery = Some(now);
            self.failing_since = None;
            self.answered();
        }
        let mut failed = 0;
        for failure in runs.iter().filter_map(|run| run.failure.as_ref()) {
            failed += 1;
            self.failing_since.get_or_insert(now);
            match failure.kind() {
                SinkErrorKind::Rejected => self.answered(),
                SinkErrorKind::Unclear if is_retry || delivered > 0 => {}
                SinkErrorKind::Unclear => {
                    self.unclear += 1;
                    if self.unclear >= UNCLEAR_STREAK {
                        self.pause(failure, now);
                    }
                }
                SinkErrorKind::Unavailable => self.pause(failure, now),
                SinkErrorKind::Fatal => self.fatal = Some(failure.clone()),
            }
        }
        self.stats.update(|stats| {
            stats.delivered += delivered as u64;
            stats.failed += failed;
            stats.sink_up = self.outage.is_none();
        });
    }

    pub fn has_delivered_since(&self, moment: Instant) -> bool {
        self.last_delivery.is_some_and(|delivery| delivery > moment)
    }

    fn answered(&mut self) {
        if self.outage.take().is_some() {
            tracing::info!("the sink is back");
        }
        self.pauses = 0;
        self.unclear = 0;
    }

    fn pause(&mut self, failure: &SinkError, now: Instant) {
        // Batches that were in flight together fail together, and that is one pause.
        if self.paused_until <= now {
            self.pauses = self.pauses.saturating_add(1);
            self.paused_until = now + self.backoff.delay(self.pauses);
            self.stats.update(|stats| stats.outages += 1);
            tracing::warn!(error = %failure, "the sink is unavailable; pausing");
        }
        self.paused_until = self.paused_until.max(now + failure.retry_after().unwrap_or_default());
        self.outage = Some(failure.clone());
    }
}
