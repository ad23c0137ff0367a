//! An embedded relay's health and metrics.

use std::convert::Infallible;
use std::fmt::Write;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use outbox_tables::with_causes;
use serde::Deserialize;
use tokio::time::{Instant, sleep, timeout};

use crate::Table;
use crate::relay::store::{Backlog, BacklogReader};
use crate::relay::{Snapshot, Stats, lock};

const READING_INTERVAL: Duration = Duration::from_secs(2);
/// An older reading is not believed.
const MAX_READING_AGE: Duration = Duration::from_secs(15);
/// Shards have no owner for a moment whenever a relay comes or goes.
const HANDOVER: Duration = Duration::from_secs(10);

/// An [`Embedded`](super::Embedded) relay's health and metrics. It answers from memory.
#[derive(Clone, Debug)]
pub struct Monitor(Arc<State>);

/// The part of `[status]` that it heeds.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Limits {
    #[serde(with = "humantime_serde")]
    max_age: Duration,
    max_quarantined: i64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_age: Snapshot::DEFAULT_MAX_AGE, max_quarantined: 0 }
    }
}

#[derive(Debug)]
struct State {
    outbox: String,
    stats: Stats,
    limits: Limits,
    reading: Mutex<Result<Reading, String>>,
}

#[derive(Clone, Debug)]
struct Reading {
    at: Instant,
    backlog: Backlog,
    unowned_since: Option<Instant>,
}

impl Monitor {
    pub(super) fn new(outbox: &Table, stats: Stats, limits: Limits) -> Self {
        let outbox = format!("{}.{}", outbox.schema(), outbox.name());
        let reading = Mutex::new(Err("the relay has only just started".to_owned()));
        Self(Arc::new(State { outbox, stats, limits, reading }))
    }

    /// Whether events flow. Alert on this, and do not restart the service for it.
    ///
    /// # Errors
    ///
    /// Says why they do not, or why that is unknown.
    pub fn health(&self) -> Result<(), String> {
        self.liveness()?;
        let (relay, limits) = (self.snapshot(), self.0.limits);
        if let Some(trouble) = relay.trouble {
            return Err(format!("{}: {}", trouble.kind.as_str(), trouble.error));
        }
        let Reading { backlog, unowned_since, .. } = self.reading()?;
        let Backlog { oldest, quarantined, unmapped, unmovable, .. } = backlog;
        if let Some(trouble) = backlog.trouble {
            Err(format!("a relay of this outbox is in trouble: {trouble}"))
        } else if unowned_since.is_some_and(|since| since.elapsed() > HANDOVER) {
            Err(format!("no relay delivers {} of the shards", backlog.unowned_shards))
        } else if quarantined > limits.max_quarantined {
            Err(format!("quarantined events: {quarantined}; see `outbox-contracts replay list`"))
        } else if unmapped > 0 {
            Err(format!(
                "rows that capture set aside: {unmapped}; see `outbox-contracts capture list`"
            ))
        } else if unmovable > 0 {
            Err(format!(
                "the outbox refuses scheduled events: {unmovable}; see `outbox-contracts status`"
            ))
        } else if oldest > limits.max_age {
            Err(format!("an event has waited for {} seconds", oldest.as_secs()))
        } else {
            Ok(())
        }
    }

    /// Whether the relay still runs. It outlasts outages, so only a restart mends this.
    ///
    /// # Errors
    ///
    /// Says why it has ended, or that it is stuck.
    pub fn liveness(&self) -> Result<(), String> {
        match self.0.stats.cause_of_end() {
            Some(cause) => Err(cause),
            None if self.snapshot().is_stuck => Err("the relay is stuck".to_owned()),
            None => Ok(()),
        }
    }

    /// The relay's counters.
    #[must_use]
    pub fn snapshot(&self) -> Snapshot {
        self.0.stats.snapshot()
    }

    /// Prometheus's text format, under the names that `outbox-contracts relay` uses. Append it to
    /// the service's own.
    #[must_use]
    pub fn metrics(&self) -> String {
        let (relay, reading) = (self.snapshot(), self.reading().ok());
        let mut gauges = vec![
            ("healthy", self.health().is_ok().into()),
            ("readable", reading.is_some().into()),
            ("relay_shards", relay.shards as f64),
            ("relay_database_up", relay.database_up.into()),
            ("relay_sink_up", relay.sink_up.into()),
        ];
        if let Some(Reading { backlog, .. }) = reading {
            gauges.push(("oldest_pending_seconds", backlog.oldest.as_secs_f64()));
            gauges.push(("quarantined_events", backlog.quarantined as f64));
            gauges.push(("unowned_shards", backlog.unowned_shards as f64));
        }
        let label = self.0.outbox.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
        let mut page = String::new();
        let mut add = |kind: &str, name: &str, value: f64| {
            let _ = writeln!(page, "# TYPE outbox_{name} {kind}");
            let _ = writeln!(page, "outbox_{name}{{outbox=\"{label}\"}} {value}");
        };
        gauges.into_iter().for_each(|(name, value)| add("gauge", name, value));
        relay
            .counters()
            .into_iter()
            .for_each(|(name, _, value)| add("counter", name, value as f64));
        page
    }

    fn reading(&self) -> Result<Reading, String> {
        let reading = lock(&self.0.reading).clone()?;
        if reading.at.elapsed() > MAX_READING_AGE {
            return Err("the outbox has not been read lately".to_owned());
        }
        Ok(reading)
    }

    /// Keeps the reading fresh.
    pub(super) async fn watch(&self, mut reader: BacklogReader) -> Infallible {
        let mut unowned_since = None;
        loop {
            let reading = match timeout(MAX_READING_AGE, reader.read()).await {
                Ok(Ok(backlog)) => {
                    let at = Instant::now();
                    unowned_since =
                        (backlog.unowned_shards > 0).then(|| unowned_since.unwrap_or(at));
                    Ok(Reading { at, backlog, unowned_since })
                }
                Ok(Err(error)) => Err(format!("cannot read the outbox: {}", with_causes(&error))),
                Err(_) => Err("cannot read the outbox: the database does not answer".to_owned()),
            };
            *lock(&self.0.reading) = reading;
            sleep(READING_INTERVAL).await;
        }
    }
}
