//! Reads the figures every few seconds.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use anyhow::Result;
use outbox_contracts::relay::{Stats, TroubleKind};
use sqlx::PgConnection;
use tokio::sync::watch;

use super::Target;
use super::readings::Readings;
use crate::database;
use crate::health::status::figures::Figures;
use crate::health::status::judge::Unreadable;
use crate::health::status::neighbours::Neighbours;

/// A monitor that has just started is being watched, and its figures change fast.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const USUAL_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);
/// Held events are counted one by one. If that gets slow, it is done less often.
const REST_PER_WORK: u32 = 5;
/// How much longer than usual a read may take before the last figures count as unknown.
pub const LATENESS: Duration = Duration::from_secs(4);
/// Longer than the server's own limit, so it ends only a connection that has gone silent.
const READ_TIMEOUT: Duration = Duration::from_secs(45);
/// A larger backlog is given as a bound, unless `max-backlog` needs more to be counted.
const MOST_COUNTED: u64 = 200_000;
/// Each tenant's relay may look at all the others, so the more there are, the less often it does.
const REST_PER_NEIGHBOUR: Duration = Duration::from_millis(100);

/// What is kept from one read to the next.
#[derive(Default)]
struct Reader {
    connection: Option<PgConnection>,
    neighbours: Neighbours,
    neighbours_due: Option<Instant>,
}

pub async fn run(
    target: &Target,
    stats: Option<Stats>,
    readings: watch::Sender<Readings>,
) -> Infallible {
    let mut reader = Reader::default();
    let (mut deliveries, mut failures) = (Rate::default(), Rate::default());
    let (mut pause, mut last_work) = (FIRST_PAUSE, Duration::ZERO);
    let mut was_readable = true;
    loop {
        let started = Instant::now();
        let reading = reader.read_in_time(target).await;
        if let (true, Err(unreadable)) = (was_readable, &reading) {
            tracing::warn!(error = unreadable.error, "the monitor cannot read the outbox");
        }
        was_readable = reading.is_ok();

        // The quicker of the last two reads sets the pace, so one slow read delays no later one.
        let work = if was_readable { started.elapsed() } else { Duration::ZERO };
        let usual_work = work.min(std::mem::replace(&mut last_work, work));
        let rest = (usual_work * REST_PER_WORK).clamp(pause, LONGEST_PAUSE);
        let expires_at = Instant::now() + rest + usual_work * 2 + LATENESS;

        let delivery_rate = deliveries.since_last(reading.as_ref().ok().and_then(delivered));
        let failure_rate =
            failures.since_last(stats.as_ref().map(|it| it.snapshot().failed as i64));
        readings.send_modify(|readings| {
            readings.mark_gap();
            readings.record(reading, expires_at, &target.limits);
            readings.add_point(delivery_rate, failure_rate);
        });
        tokio::time::sleep(rest).await;
        pause = pause.mul_f64(1.2).min(USUAL_PAUSE);
    }
}

impl Reader {
    async fn read_in_time(&mut self, target: &Target) -> Result<Figures, Unreadable> {
        let silence = |_| sqlx::Error::Io(std::io::ErrorKind::TimedOut.into()).into();
        let reading = tokio::time::timeout(READ_TIMEOUT, self.read(target)).await;
        reading.map_err(silence).flatten().map_err(|error| Unreadable::of(&error))
    }

    /// Keeps the connection only after a read that worked.
    async fn read(&mut self, Target { database, subject, limits }: &Target) -> Result<Figures> {
        // The server or a pooler may have closed an idle connection, which is no fault.
        let mut connection = match self.connection.take() {
            Some(mut idle) => match sqlx::Connection::ping(&mut idle).await {
                Ok(()) => idle,
                Err(_) => database::connect(database).await?,
            },
            None => database::connect(database).await?,
        };
        let most = limits.max_backlog.unwrap_or(0).min(u32::MAX.into()).max(MOST_COUNTED - 1) + 1;
        let figures = Figures::read(&mut connection, subject, Some(most)).await?;
        if self.neighbours_due.is_none_or(|due| Instant::now() >= due) {
            self.neighbours = Neighbours::read(&mut connection, subject, limits).await?;
            self.neighbours_due = Some(Instant::now() + REST_PER_NEIGHBOUR * self.neighbours.count);
        }
        self.connection = Some(connection);
        Ok(Figures { neighbours: self.neighbours.clone(), ..figures })
    }
}

/// The statistics also count deletes that were rolled back.
fn delivered(figures: &Figures) -> Option<i64> {
    let polling = figures.polling.as_ref()?;
    let mut troubles = polling.relays.iter().flat_map(|relay| &relay.trouble);
    troubles
        .all(|it| it.kind != TroubleKind::RowsNotDeleted.as_str())
        .then_some(polling.removed_rows)
}

/// A counter's last reading.
#[derive(Default)]
struct Rate(Option<(Instant, i64)>);

impl Rate {
    /// Its rise a second.
    fn since_last(&mut self, count: Option<i64>) -> Option<f64> {
        let (then, before) = std::mem::replace(&mut self.0, count.map(|it| (Instant::now(), it)))?;
        Some((count? - before).max(0) as f64 / then.elapsed().max(FIRST_PAUSE).as_secs_f64())
    }
}
