//! Reads what waits, over a connection of its own, so that a relay that is stuck cannot hide it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use outbox_declaration::companion;
use outbox_tables::{Names, schedule, sql};
use sqlx::Row;

use super::connection::{Connection, query};
use crate::relay::config::Config;

/// Over a day of readings.
const MOST_MARKS: usize = 50_000;

#[derive(Clone, Debug)]
pub struct Backlog {
    pub oldest: Duration,
    pub quarantined: i64,
    pub unowned_shards: i64,
    /// Rows that capture has set aside.
    pub unmapped: i64,
    /// Scheduled events that are due, and that the outbox has refused.
    pub unmovable: i64,
    /// What some relay of this outbox reports.
    pub trouble: Option<String>,
}

pub struct BacklogReader {
    config: Config,
    names: Names,
    connection: Option<Connection>,
    /// When each number was first seen as the outbox's last. A table may have no time of its own,
    /// or one in an unknown zone.
    marks: VecDeque<(i64, Instant)>,
}

impl BacklogReader {
    pub fn new(config: Config) -> Self {
        let names =
            super::names(&config).with("unmapped", companion(&config.tables.outbox, "unmapped"));
        Self { config, names, connection: None, marks: VecDeque::new() }
    }

    /// After an error, or if the future is dropped, the next call connects again.
    pub async fn read(&mut self) -> sqlx::Result<Backlog> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => Connection::open(&self.config.database, self.config.lease).await?,
        };
        // The relay itself refuses a policy that hides rows.
        connection.accepts_row_security = true;
        let mut tx = connection.begin().await?;
        let row =
            query(sql!(self.names, "backlog.sql", "waiting")).fetch_one(tx.executor()).await?;
        let scheduled = query(schedule::figures_sql(&self.config.tables.outbox));
        let scheduled = scheduled.fetch_one(tx.executor()).await?;
        let mut unmapped = 0;
        if row.try_get("has_capture")? {
            let count = query(sql!(self.names, "backlog.sql", "unmapped"));
            unmapped = count.fetch_one(tx.executor()).await?.try_get(0)?;
        }
        tx.commit().await?;
        self.connection = Some(connection);
        let retrying = row.try_get::<Option<f64>, _>("retrying_seconds")?.unwrap_or_default();
        let seconds = retrying.max(scheduled.try_get("overdue_seconds")?);
        let queued = self.watched_age(row.try_get("first_seq")?, row.try_get("last_seq")?);
        Ok(Backlog {
            oldest: queued.max(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)),
            quarantined: row.try_get("quarantined")?,
            unowned_shards: row.try_get("unowned_shards")?,
            unmapped,
            unmovable: scheduled.try_get("refused")?,
            trouble: row.try_get("trouble")?,
        })
    }

    /// How long the outbox's first row has been seen to wait.
    fn watched_age(&mut self, first: Option<i64>, last: Option<i64>) -> Duration {
        self.marks.retain(|(mark, _)| first.is_some_and(|first| first <= *mark));
        let is_new = |last: &i64| self.marks.back().is_none_or(|(mark, _)| mark < last);
        if let Some(last) = last.filter(is_new).filter(|_| self.marks.len() < MOST_MARKS) {
            self.marks.push_back((last, Instant::now()));
        }
        self.marks.front().map_or(Duration::ZERO, |(_, since)| since.elapsed())
    }
}
