//! Reads the figures now and then, and keeps a day of them.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use chrono::{DateTime, Utc};
use outbox_contracts::internal::RelayTables;
use outbox_contracts::relay::{Snapshot, Stats};
use sqlx::PgConnection;
use sqlx::postgres::PgConnectOptions;
use tokio::sync::watch;

use crate::database;
use crate::replay::{self, Blocked, Selection};
use crate::status::polling::{self, Counting, Polling};
use crate::status::snapshot;

pub const HISTORY: Duration = Duration::from_secs(24 * 60 * 60);
pub const MOST_BLOCKED: u32 = 20;

/// A relay that has just started is being watched, and its figures change fast.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const USUAL_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// Held events are counted one by one. If that gets slow, it is done less often.
const REST_PER_WORK: u32 = 20;
/// Longer than the server's limit below, so it ends only a connection that has gone silent.
const READ_TIMEOUT: Duration = Duration::from_secs(45);
/// The snapshot holds back vacuum, so it must end even if this process is suspended.
const SERVER_LIMITS: &str =
    "SET LOCAL statement_timeout = '30s'; SET LOCAL idle_in_transaction_session_timeout = '30s'";

#[derive(Default)]
pub struct Readings {
    /// `None` if the last read failed: stale figures would hide a growing backlog.
    pub latest: Option<Reading>,
    pub error: Option<String>,
    pub history: VecDeque<Point>,
}

pub struct Reading {
    pub at: DateTime<Utc>,
    pub polling: Polling,
    pub blocked: Vec<Blocked>,
}

/// A moment in the history. Rates are per second since the point before.
pub struct Point {
    pub at: Instant,
    pub delivery_rate: f64,
    pub failure_rate: f64,
    pub levels: Option<Levels>,
}

#[derive(Clone, Copy)]
pub struct Levels {
    pub backlog: i64,
    pub oldest_seconds: f64,
    pub retrying: i64,
    pub quarantined: i64,
}

pub async fn run(
    options: &PgConnectOptions,
    tables: RelayTables,
    stats: Stats,
    readings: watch::Sender<Readings>,
) -> Infallible {
    let mut connection = None;
    let mut before = (Instant::now(), stats.snapshot());
    let mut pause = FIRST_PAUSE;
    loop {
        let started = Instant::now();
        let reading = tokio::time::timeout(READ_TIMEOUT, read(&mut connection, options, &tables));
        let reading =
            reading.await.unwrap_or_else(|_| Err(anyhow!("the database is not answering")));
        let rest = if reading.is_ok() { started.elapsed() * REST_PER_WORK } else { Duration::ZERO };
        let now = (Instant::now(), stats.snapshot());
        let point = point(&before, &now, reading.as_ref().ok());
        readings.send_modify(|readings| readings.add(point, reading));
        before = now;
        tokio::time::sleep(rest.clamp(pause, LONGEST_PAUSE)).await;
        pause = pause.mul_f64(1.2).min(USUAL_PAUSE);
    }
}

/// Keeps the connection only after a read that worked.
async fn read(
    kept: &mut Option<PgConnection>,
    options: &PgConnectOptions,
    tables: &RelayTables,
) -> Result<Reading> {
    let mut connection = match kept.take() {
        Some(connection) => connection,
        None => database::connect(options).await?,
    };
    // A plan made while the tables were empty would be quadratic once they fill.
    sqlx::raw_sql("DISCARD PLANS").execute(&mut connection).await?;
    let mut tx = snapshot(&mut connection).await?;
    sqlx::raw_sql(SERVER_LIMITS).execute(&mut *tx).await?;
    let blocked = replay::list(&mut tx, tables, &Selection::default(), MOST_BLOCKED).await?.events;
    let polling = polling::read(&mut tx, tables, Counting::Sampled).await?;
    tx.commit().await?;
    *kept = Some(connection);
    Ok(Reading { at: Utc::now(), polling, blocked })
}

fn point(
    (then, before): &(Instant, Snapshot),
    (at, now): &(Instant, Snapshot),
    reading: Option<&Reading>,
) -> Point {
    let seconds = at.duration_since(*then).max(FIRST_PAUSE).as_secs_f64();
    Point {
        at: *at,
        delivery_rate: now.delivered.saturating_sub(before.delivered) as f64 / seconds,
        failure_rate: now.failed.saturating_sub(before.failed) as f64 / seconds,
        levels: reading.map(|Reading { polling, .. }| Levels {
            backlog: polling.backlog,
            oldest_seconds: polling.oldest_pending_seconds.unwrap_or(0.0),
            retrying: polling.retrying,
            quarantined: polling.quarantined,
        }),
    }
}

impl Readings {
    fn add(&mut self, point: Point, reading: Result<Reading>) {
        let error = reading.as_ref().err().map(ToString::to_string);
        if let (None, Some(error)) = (&self.error, &error) {
            tracing::warn!(error, "the monitor cannot read the outbox");
        }
        (self.latest, self.error) = (reading.ok(), error);
        while self.history.pop_front_if(|oldest| oldest.at.elapsed() > HISTORY).is_some() {}
        self.history.push_back(point);
    }
}
