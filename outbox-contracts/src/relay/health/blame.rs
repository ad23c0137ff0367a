//! Whether a failure is the event's or the sink's, and so whether it counts towards quarantine.

use tokio::time::Instant;

use super::evidence::{RateLimit, Streak};
use crate::relay::run::Run;
use crate::relay::{SinkError, SinkErrorKind};

/// What the sink has lately done with other events.
#[derive(Default)]
pub struct Evidence {
    pub last_delivery: Option<Instant>,
    pub streak: Streak,
    pub rate_limit: RateLimit,
}

impl Evidence {
    /// Whether another event got through since this one's previous try, or during its first.
    pub fn has_delivered_meanwhile(&self, run: &Run) -> bool {
        self.has_delivered_since(run.history().map_or(run.sent_at, |history| history.last_attempt))
    }

    /// Whether the sink is known to have worked for other events while this one failed.
    pub fn sink_works_for_others(&self, run: &Run, failure: &SinkError) -> bool {
        let Some(history) = run.history() else { return self.has_delivered_meanwhile(run) };
        let is_rejected_by_a_working_sink =
            failure.kind() == SinkErrorKind::Rejected && self.last_delivery.is_some();
        is_rejected_by_a_working_sink
            || history.attempts > 0 && !failure.is_of_whole_sink()
            || self.has_delivered_since(history.last_attempt)
    }

    pub fn counts_towards_quarantine(&self, run: &Run, failure: &SinkError) -> bool {
        if failure.kind() == SinkErrorKind::Rejected {
            return !self.streak.has_many_events();
        }
        let Some(history) = run.history() else { return false };
        let others_got_through = self.has_delivered_since(history.last_attempt);
        if failure.kind() == SinkErrorKind::Unclear {
            return others_got_through;
        }
        // A 429 counts only if it has no Retry-After, and other events get through without one.
        others_got_through
            && failure.is_busy()
            && failure.retry_after().is_none()
            && !self.rate_limit.has_busy_answer_since(history.last_attempt)
            && !self.rate_limit.is_active()
    }

    fn has_delivered_since(&self, moment: Instant) -> bool {
        self.last_delivery.is_some_and(|delivery| delivery > moment)
    }
}
