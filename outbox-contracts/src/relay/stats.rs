//! A running relay's counters, its last progress and its present trouble.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime};

use super::{Trouble, TroubleKind};

/// A sink or a database that leaves the relay waiting for this long counts as hung.
const LONGEST_SILENCE: Duration = Duration::from_secs(5);
/// Heartbeats are also when shards change hands, so a long lease does not make them rare.
pub const LONGEST_HEARTBEAT: Duration = Duration::from_secs(1);
/// How far a wait may overrun its timeout before the relay counts as stuck.
const LATENESS: Duration = Duration::from_secs(10);

/// A handle on a relay's counters. Reading it does not touch the database.
#[derive(Clone, Debug)]
pub struct Stats(Arc<Mutex<State>>);

/// A relay's state at one moment. Counters start at zero with the relay.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Snapshot {
    /// Events that the sink acknowledged.
    pub delivered: u64,
    /// Tries that the sink did not acknowledge, for any reason.
    pub failed: u64,
    /// Events that this relay quarantined.
    pub quarantined: u64,
    /// Outages of the sink, and further pauses within one.
    pub outages: u64,
    /// Database errors, each followed by a new connection.
    pub reconnects: u64,
    /// Times that the relay found a lease of its own expired.
    pub leases_lost: u64,
    /// The shards that it holds, of 16.
    pub shards: usize,
    /// Whether the relay has ended, or has overrun its own timeouts, as when a sink blocks its
    /// thread. Only this calls for a restart: it outlasts a sink or a database that is down.
    pub is_stuck: bool,
    /// Whether it is connected and its last heartbeat is less than a lease old.
    pub database_up: bool,
    /// False while the sink is in trouble.
    pub sink_up: bool,
    /// When the relay last recorded a delivery, or found that no new event was waiting.
    pub last_progress: Option<SystemTime>,
    /// What keeps it from delivering. If both are in trouble, this is the database's.
    pub trouble: Option<Trouble>,
}

/// What the command's monitor and an embedded relay's have to agree on.
#[doc(hidden)]
impl Snapshot {
    pub const DEFAULT_MAX_AGE: Duration = Duration::from_secs(5 * 60);

    /// The name, the help and the value of each counter's metric.
    #[must_use]
    pub fn counters(&self) -> [(&'static str, &'static str, u64); 6] {
        [
            ("relay_delivered_total", "Events that the sink acknowledged.", self.delivered),
            ("relay_failures_total", "Tries that the sink did not acknowledge.", self.failed),
            ("relay_quarantined_total", "Events that used their last try.", self.quarantined),
            ("relay_sink_outages_total", "Times the sink was unavailable.", self.outages),
            ("relay_reconnects_total", "Reconnections after a database error.", self.reconnects),
            ("relay_leases_lost_total", "Leases that ran out while held.", self.leases_lost),
        ]
    }
}

#[derive(Debug, Default)]
struct State {
    counters: Snapshot,
    /// The last heartbeat on this connection, and the lease that it took.
    heartbeat: Option<(Instant, Duration)>,
    /// Since when the sink has had events and answered none.
    unanswered_since: Option<Instant>,
    /// Once it runs: when the relay is stuck, unless its loop has come round again.
    stuck_at: Option<Instant>,
    /// The same for each call of the sink that is under way, the oldest first.
    calls: BTreeMap<u64, Instant>,
    /// Why the relay has ended, once it has.
    end: Option<String>,
    database: Option<Trouble>,
    sink: Option<Trouble>,
}

impl Stats {
    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    /// The figures as they are now.
    #[must_use]
    pub fn snapshot(&self) -> Snapshot {
        // Silence is worked out here, since a relay that is stuck could not report that it is.
        let state = self.lock();
        let sink = state
            .sink
            .clone()
            .or_else(|| silence(TroubleKind::SinkHung, state.unanswered_since?, "the sink"));
        let database = state.database.clone().or_else(|| {
            let (beat, lease) = state.heartbeat?;
            let next_beat = beat + (lease / 4).min(LONGEST_HEARTBEAT);
            silence(TroubleKind::DatabaseHung, next_beat, "the database")
        });
        let database_up = state.heartbeat.is_some_and(|(beat, lease)| beat.elapsed() < lease);
        let mut deadlines = state.stuck_at.iter().chain(state.calls.values().next());
        Snapshot {
            shards: if database_up { state.counters.shards } else { 0 },
            is_stuck: state.end.is_some() || deadlines.any(|at| Instant::now() >= *at),
            database_up,
            sink_up: sink.as_ref().is_none_or(|it| it.kind == TroubleKind::SinkRejectsOne),
            trouble: database.or(sink),
            ..state.counters.clone()
        }
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut Snapshot)) {
        change(&mut self.lock().counters);
    }

    /// Says how long the relay's next wait can last.
    pub(super) fn back_within(&self, wait: Duration) {
        self.lock().stuck_at = Some(Instant::now() + wait + LATENESS);
    }

    /// A timeout cannot end a call of the sink that blocks its thread, so each is watched.
    pub(super) fn begin_call(&self, timeout: Duration) -> Call<'_> {
        let calls = &mut self.lock().calls;
        let number = calls.last_key_value().map_or(0, |(last, _)| last + 1);
        calls.insert(number, Instant::now() + timeout + LATENESS);
        Call { stats: self, number }
    }

    /// The first cause that is given stays.
    pub(super) fn record_end(&self, cause: String) {
        self.disconnected();
        self.lock().end.get_or_insert(cause);
    }

    pub(super) fn cause_of_end(&self) -> Option<String> {
        self.lock().end.clone()
    }

    pub(super) fn heartbeat(&self, at: Instant, lease: Duration) {
        self.lock().heartbeat = Some((at, lease));
    }

    /// Whether the relay held leases on this connection, and let them run out.
    pub(super) fn has_lapsed(&self) -> bool {
        let state = self.lock();
        let is_over = state.heartbeat.is_some_and(|(beat, lease)| beat.elapsed() >= lease);
        is_over && state.counters.shards > 0
    }

    pub(super) fn disconnected(&self) {
        let mut state = self.lock();
        (state.heartbeat, state.unanswered_since) = (None, None);
    }

    /// Says whether the sink has events that it has not answered.
    pub(super) fn set_awaits_sink(&self, awaits: bool) {
        let since = &mut self.lock().unanswered_since;
        *since = awaits.then(|| since.unwrap_or_else(Instant::now));
    }

    pub(super) fn note_progress(&self) {
        self.lock().counters.last_progress = Some(SystemTime::now());
    }

    /// Trouble that changes its kind keeps its beginning.
    pub(super) fn report(&self, kind: TroubleKind, error: String) {
        let earlier = self.snapshot().trouble;
        let earlier = earlier.filter(|earlier| earlier.kind.is_of_sink() == kind.is_of_sink());
        let mut state = self.lock();
        let slot = if kind.is_of_sink() { &mut state.sink } else { &mut state.database };
        let since = slot.take().or(earlier).map_or_else(SystemTime::now, |earlier| earlier.since);
        *slot = Some(Trouble { kind, error, since });
    }

    pub(super) fn sink_recovered(&self) {
        self.lock().sink = None;
    }

    pub(super) fn database_recovered(&self) {
        if self.lock().database.take().is_some() {
            tracing::info!("the database works again");
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        super::lock(&self.0)
    }
}

/// A call of the sink, until it is dropped.
pub(super) struct Call<'a> {
    stats: &'a Stats,
    number: u64,
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        self.stats.lock().calls.remove(&self.number);
    }
}

fn silence(kind: TroubleKind, since: Instant, who: &str) -> Option<Trouble> {
    let waited = since.elapsed();
    if waited < LONGEST_SILENCE {
        return None;
    }
    let error = format!("{who} has not answered for {} seconds", waited.as_secs());
    Some(Trouble { kind, error, since: SystemTime::now().checked_sub(waited)? })
}
