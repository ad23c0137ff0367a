//! Tells trouble of the whole sink from trouble of one event.
//!
//! The only proof that a sink works is that it takes other events. So an event that fails steps
//! aside at once, into `held`, and the events of other aggregates are still tried. A failure counts
//! towards quarantine only if some of them got through.

use std::time::{Duration, SystemTime};

use tokio::time::Instant;
use uuid::Uuid;

use super::run::{FailedAttempt, Run};
use super::{SinkError, SinkErrorKind, Stats, TroubleKind};
use crate::backoff::Backoff;

/// The longest wait for a sink that may be out, and so the longest that its return goes unseen.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// So many different events failing, with no success among them, look like an outage.
const OUTAGE_STREAK: usize = 8;
/// After so many first tries have failed in a row, first tries pause too.
const LONGEST_SEARCH: usize = 10_000;
/// How long a sink is treated with care after it was seen to be overloaded.
const OVERLOAD_MEMORY: Duration = Duration::from_secs(60);

pub struct SinkHealth {
    backoff: Backoff,
    max_attempts: u32,
    stats: Stats,
    last_delivery: Option<Instant>,
    streak: Streak,
    busy: BusyAnswers,
    /// Nothing is sent before this.
    pub paused_until: Instant,
    /// No held event is sent before this.
    pub retries_paused_until: Instant,
    pub first_failure: Option<Instant>,
    pub fatal: Option<SinkError>,
}

/// The failures since the last success that may be the whole sink's.
#[derive(Default)]
struct Streak {
    /// Up to `OUTAGE_STREAK` of the events.
    events: Vec<Uuid>,
    first_tries: usize,
    pauses: u32,
    outage: Option<SinkError>,
}

/// The recent first tries that were answered with "not now".
#[derive(Default)]
struct BusyAnswers {
    count: usize,
    last: Option<(Instant, String)>,
    /// If many events are told so and then get through, the sink is limiting its rate.
    overloaded_until: Option<Instant>,
}

impl SinkHealth {
    pub fn new(backoff: Backoff, max_attempts: u32, stats: Stats) -> Self {
        Self {
            backoff,
            max_attempts,
            stats,
            last_delivery: None,
            streak: Streak::default(),
            busy: BusyAnswers::default(),
            paused_until: Instant::now(),
            retries_paused_until: Instant::now(),
            first_failure: None,
            fatal: None,
        }
    }

    /// Takes in runs that have ended, and sets `failed_attempt` on those that are to be held.
    pub fn judge(&mut self, runs: &mut [Run]) {
        let delivered: usize = runs.iter().map(|run| run.delivered).sum();
        if delivered > 0 {
            self.observe_deliveries(runs, delivered);
        }
        for run in &*runs {
            if let Some(failure) = &run.failure {
                self.observe_failure(run, failure);
            }
        }
        for run in runs {
            run.failed_attempt = self.failed_attempt(run);
        }
    }

    /// The last error, while the whole sink seems to be out.
    pub fn outage(&self) -> Option<&SinkError> {
        self.streak.outage.as_ref()
    }

    /// Whether a batch should stop at its first failure.
    pub fn needs_care(&self) -> bool {
        self.streak.first_tries >= LONGEST_SEARCH || self.is_overloaded()
    }

    /// Forgets the failures so far, since the sink took an event or none is left to send.
    pub fn recover(&mut self) {
        if std::mem::take(&mut self.streak).outage.is_some() {
            tracing::info!("the sink is back");
        }
        if !self.is_overloaded() {
            (self.paused_until, self.retries_paused_until) = (Instant::now(), Instant::now());
        }
        self.stats.sink_recovered();
    }

    fn observe_deliveries(&mut self, runs: &[Run], delivered: usize) {
        let now = Instant::now();
        self.last_delivery = Some(now);
        self.stats.stop_awaiting_sink();
        self.stats.update(|stats| {
            stats.delivered += delivered as u64;
            stats.last_delivery = Some(SystemTime::now());
        });
        if let Some((_, busy_error)) = &self.busy.last
            && self.busy.count >= OUTAGE_STREAK
        {
            let retries = runs.iter().filter(|run| run.delivered > 0).flat_map(|run| &run.retry);
            if retries.flat_map(|retry| &retry.last_error).any(|error| error == busy_error) {
                self.busy.overloaded_until = Some(now + OVERLOAD_MEMORY);
            }
        }
        self.recover();
    }

    fn observe_failure(&mut self, run: &Run, failure: &SinkError) {
        self.first_failure.get_or_insert_with(Instant::now);
        self.stats.update(|stats| stats.failed += 1);
        if failure.kind() == SinkErrorKind::Fatal {
            self.fatal = Some(failure.clone());
            return;
        }
        let is_first_try = run.history().is_none();
        if failure.is_busy() && is_first_try {
            self.busy.note(failure);
        }
        if failure.is_busy() && self.is_overloaded() {
            let asked = failure.retry_after().unwrap_or_default().min(LONGEST_PAUSE);
            self.paused_until = self.paused_until.max(Instant::now() + asked.max(self.backoff.min));
        }
        if self.is_the_events_own(run, failure) {
            return;
        }

        if let Some(event) = run.remaining().first()
            && !self.looks_out()
            && !self.streak.events.contains(&event.id())
        {
            self.streak.events.push(event.id());
        }
        self.streak.first_tries += usize::from(is_first_try);
        if failure.kind() != SinkErrorKind::Rejected || self.looks_out() {
            self.stats.report(trouble_kind(failure), failure.to_string());
        }
        if failure.kind() == SinkErrorKind::Unavailable || self.looks_out() {
            self.observe_outage(failure);
        }
    }

    /// Whether the sink is known to have worked for other events while this one failed.
    fn is_the_events_own(&self, run: &Run, failure: &SinkError) -> bool {
        let Some(history) = run.history() else { return self.has_delivered_since(run.sent_at) };
        let is_rejected_by_a_working_sink =
            failure.kind() == SinkErrorKind::Rejected && self.last_delivery.is_some();
        is_rejected_by_a_working_sink
            || history.attempts > 0 && !failure.is_of_whole_sink()
            || self.has_delivered_since(history.last_attempt)
    }

    fn observe_outage(&mut self, failure: &SinkError) {
        let now = Instant::now();
        let pauses_everything =
            failure.is_of_whole_sink() || self.streak.first_tries >= LONGEST_SEARCH;
        // Batches that were in flight together fail together, and that is one pause.
        let is_new_pause =
            (pauses_everything || self.looks_out()) && self.retries_paused_until <= now;
        if is_new_pause {
            self.streak.pauses = self.streak.pauses.saturating_add(1);
            self.retries_paused_until = now + self.outage_backoff().delay(self.streak.pauses);
        }
        if pauses_everything {
            self.paused_until = self.paused_until.max(self.retries_paused_until);
        }
        if self.streak.outage.replace(failure.clone()).is_none() || is_new_pause {
            self.stats.update(|stats| stats.outages += 1);
            tracing::warn!(error = %failure, "the sink is unavailable");
        }
    }

    fn failed_attempt(&self, run: &Run) -> Option<FailedAttempt> {
        let (failure, event) = (run.failure.as_ref()?, run.remaining().first()?);
        let is_fatal = failure.kind() == SinkErrorKind::Fatal;
        if is_fatal || failure.is_of_whole_sink() && !self.is_the_events_own(run, failure) {
            return None;
        }
        let counts = self.counts_towards_quarantine(run, failure);
        let attempts = run.history().map_or(0, |history| history.attempts) + u32::from(counts);
        let failures = run.history().map_or(0, |history| history.failures).saturating_add(1);
        // In an outage, a line for each event would only bury the line about the outage.
        if !self.looks_out() {
            tracing::warn!(
                id = %event.id(), topic = ?event.topic(), key = ?event.key(), attempts,
                error = %failure, "an event was not delivered",
            );
        }
        let backoff = if attempts == 0 { self.outage_backoff() } else { self.backoff };
        let wait = backoff.delay(failures).max(failure.retry_after().unwrap_or_default());
        let is_exhausted = counts && attempts >= self.max_attempts;
        let retry_in = (!is_exhausted).then_some(wait);
        Some(FailedAttempt { attempts, failures, error: failure.to_string(), retry_in })
    }

    fn counts_towards_quarantine(&self, run: &Run, failure: &SinkError) -> bool {
        if failure.kind() == SinkErrorKind::Rejected {
            return !self.looks_out();
        }
        let Some(history) = run.history() else { return false };
        let others_got_through = self.has_delivered_since(history.last_attempt);
        if failure.kind() == SinkErrorKind::Unclear {
            return others_got_through;
        }
        // Being told to wait is no fault of the event, unless it alone is told so, with no end.
        let others_were_told_too =
            self.busy.last.as_ref().is_some_and(|(at, _)| *at > history.last_attempt);
        let has_no_end = failure.is_busy() && failure.retry_after().is_none();
        has_no_end && others_got_through && !others_were_told_too && !self.is_overloaded()
    }

    fn outage_backoff(&self) -> Backoff {
        Backoff { max: self.backoff.max.min(LONGEST_PAUSE.max(self.backoff.min)), ..self.backoff }
    }

    fn looks_out(&self) -> bool {
        self.streak.events.len() >= OUTAGE_STREAK
    }

    fn is_overloaded(&self) -> bool {
        self.busy.overloaded_until.is_some_and(|until| Instant::now() < until)
    }

    fn has_delivered_since(&self, moment: Instant) -> bool {
        self.last_delivery.is_some_and(|delivery| delivery > moment)
    }
}

impl BusyAnswers {
    fn note(&mut self, failure: &SinkError) {
        if self.last.as_ref().is_some_and(|(at, _)| at.elapsed() > OVERLOAD_MEMORY) {
            self.count = 0;
        }
        self.count += 1;
        self.last = Some((Instant::now(), failure.to_string()));
    }
}

fn trouble_kind(failure: &SinkError) -> TroubleKind {
    match failure.kind() {
        _ if failure.is_timeout() => TroubleKind::SinkHung,
        SinkErrorKind::Unavailable | SinkErrorKind::Fatal => TroubleKind::SinkUnavailable,
        SinkErrorKind::Rejected | SinkErrorKind::Unclear => TroubleKind::SinkRejectsAll,
    }
}
