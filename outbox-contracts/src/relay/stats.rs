//! A running relay's counters.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

/// A handle on a relay's counters. Reading it does not touch the database.
#[derive(Clone, Debug)]
pub struct Stats(Arc<Mutex<Snapshot>>);

/// A relay's state at one moment. Counters start at zero with the relay.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Snapshot {
    /// Events that the sink acknowledged.
    pub delivered: u64,
    /// Tries that the sink did not acknowledge, for any reason.
    pub failed: u64,
    /// Events that this relay quarantined.
    pub quarantined: u64,
    /// Pauses because the sink was unavailable.
    pub outages: u64,
    /// Database errors, each followed by a new connection.
    pub reconnects: u64,
    /// Times that the relay found a lease of its own expired.
    pub leases_lost: u64,
    /// The shards that it holds, of 16.
    pub shards: usize,
    /// Whether it is connected and its last heartbeat is less than a lease old.
    pub database_up: bool,
    /// False from the start of an outage until the sink next answers.
    pub sink_up: bool,
    pub(super) alive_until: Option<Instant>,
}

impl Stats {
    pub(super) fn new() -> Self {
        Self(Arc::new(Mutex::new(Snapshot {
            delivered: 0,
            failed: 0,
            quarantined: 0,
            outages: 0,
            reconnects: 0,
            leases_lost: 0,
            shards: 0,
            database_up: false,
            sink_up: true,
            alive_until: None,
        })))
    }

    /// The figures as they are now.
    #[must_use]
    pub fn snapshot(&self) -> Snapshot {
        let mut snapshot = self.lock().clone();
        // Worked out here, since a relay that is stuck could not report that it is.
        snapshot.database_up = snapshot.alive_until.is_some_and(|until| Instant::now() < until);
        if !snapshot.database_up {
            snapshot.shards = 0;
        }
        snapshot
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut Snapshot)) {
        change(&mut self.lock());
    }

    pub(super) fn disconnected(&self) {
        self.lock().alive_until = None;
    }

    fn lock(&self) -> MutexGuard<'_, Snapshot> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
