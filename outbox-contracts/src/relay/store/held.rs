//! Events that failed or wait behind one that did. `schema.rs` has the locking rules.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::TryStreamExt;
use sqlx::{Connection, PgConnection, Row, SqlStr};
use tokio::time::Instant;
use uuid::Uuid;

use super::outbox::{MESSAGE, fenced, message};
use super::{COLUMNS, Leases, Removal, Store, VALUES, sql};
use crate::relay::Tables;
use crate::relay::error::Interruption;
use crate::relay::publish::Run;
use crate::relay::shard::{Follower, Intake, Window};

/// How many aggregates are retried at a time.
const RETRY_WIDTH: usize = 32;
const RUN_BYTES: usize = 256 << 10;

/// A blocked aggregate whose time has come.
pub struct Due {
    pub shard: i64,
    pub aggregate: String,
    pub key: String,
    pub attempts: u32,
    pub failures: u32,
    pub last_attempt: Instant,
}

/// The state of a head that has just failed.
pub struct Setback {
    pub attempts: u32,
    pub failures: u32,
    pub error: String,
    /// `None` quarantines it.
    pub retry_in: Option<Duration>,
}

/// Events to move from the outbox to `held`.
#[derive(Default)]
pub struct Holding<'a> {
    ids: Vec<Uuid>,
    /// By key and aggregate.
    aggregates: BTreeMap<(&'a str, &'a str), Option<Setback>>,
}

impl<'a> Holding<'a> {
    pub fn add_failed(&mut self, run: &'a Run, setback: Setback) {
        self.ids.extend(run.remaining().iter().map(crate::relay::Message::id));
        if let Some(head) = run.remaining().first() {
            self.aggregates.insert((head.key(), head.aggregate()), Some(setback));
        }
    }

    pub fn add_follower(&mut self, follower: &'a Follower) {
        self.ids.push(follower.id);
        self.aggregates.entry((&follower.key, &follower.aggregate)).or_default();
    }

    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }
}

pub struct Statements {
    block: SqlStr,
    move_in: SqlStr,
    next_due: SqlStr,
    read: SqlStr,
    lock: SqlStr,
    remove: Removal,
    record: SqlStr,
    unblock: SqlStr,
}

impl Statements {
    pub fn new(tables: &Tables) -> Self {
        let Tables { outbox, held, blocked, .. } = tables;
        let this = "aggregateid = $1 AND aggregatetype = $2";
        Self {
            // The update that never happens locks a row that is there. A follower's row may have
            // gone since the read, and then comes back as due.
            block: sql(format!(
                "INSERT INTO {blocked}
                     (aggregateid, aggregatetype, attempts, failures, last_error, retry_at)
                 SELECT key, aggregate, attempts, failures, error, now() + make_interval(secs => wait)
                 FROM unnest($1::text[], $2::text[], $3::bigint[], $4::bigint[], $5::text[], $6::float8[])
                      AS setback (key, aggregate, attempts, failures, error, wait)
                 ORDER BY key, aggregate
                 ON CONFLICT (aggregateid, aggregatetype) DO UPDATE SET attempts = 0 WHERE false"
            )),
            // Held rows are numbered afresh, so that a late commit cannot get ahead of the head.
            move_in: sql(format!(
                "WITH moved AS (DELETE FROM {outbox} WHERE id = ANY($1) RETURNING {COLUMNS}, seq)
                 INSERT INTO {held} ({COLUMNS}) SELECT {VALUES} FROM moved ORDER BY seq"
            )),
            next_due: sql(format!(
                "SELECT shard, aggregatetype, aggregateid, attempts, failures,
                        date_part('epoch', now() - last_attempt_at),
                        date_part('epoch', least(retry_at, now() + '1 day') - now())
                 FROM {blocked} WHERE retry_at IS NOT NULL AND shard = ANY($1)
                 ORDER BY retry_at LIMIT {RETRY_WIDTH}"
            )),
            read: sql(format!(
                "SELECT page.*, wanted.place
                 FROM unnest($1::text[], $2::text[], $3::bigint[])
                      WITH ORDINALITY AS wanted (key, aggregate, size, place),
                 LATERAL (SELECT {MESSAGE} FROM {held}
                          WHERE aggregateid = wanted.key AND aggregatetype = wanted.aggregate
                          ORDER BY seq LIMIT wanted.size) AS page"
            )),
            lock: sql(format!("SELECT FROM {blocked} WHERE {this} FOR UPDATE")),
            remove: Removal::new(
                tables,
                "",
                &format!("DELETE FROM {held} WHERE {this} AND seq = ANY($3)"),
                "SELECT",
            ),
            // An operator may have discarded the event meanwhile; its failure is not the next one's.
            record: sql(format!(
                "UPDATE {blocked} SET attempts = $3, failures = $4, last_error = $5,
                     last_attempt_at = now(), retry_at = now() + make_interval(secs => $6)
                 WHERE {this} AND ($7::bigint IS NULL
                                   OR EXISTS (SELECT FROM {held} WHERE {this} AND seq = $7))"
            )),
            unblock: sql(format!(
                "DELETE FROM {blocked} WHERE {this} AND NOT EXISTS (SELECT FROM {held} WHERE {this})"
            )),
        }
    }

    pub async fn hold(
        &self,
        connection: &mut PgConnection,
        holding: &Holding<'_>,
    ) -> sqlx::Result<()> {
        let (keys, aggregates): (Vec<&str>, Vec<&str>) = holding.aggregates.keys().copied().unzip();
        let states: Vec<State<'_>> =
            holding.aggregates.values().map(|setback| State::after(setback.as_ref())).collect();
        sqlx::query(self.block.clone())
            .bind(keys)
            .bind(aggregates)
            .bind(states.iter().map(|state| state.attempts).collect::<Vec<_>>())
            .bind(states.iter().map(|state| state.failures).collect::<Vec<_>>())
            .bind(states.iter().map(|state| state.error).collect::<Vec<_>>())
            .bind(states.iter().map(|state| state.wait).collect::<Vec<_>>())
            .execute(&mut *connection)
            .await?;
        sqlx::query(self.move_in.clone()).bind(&holding.ids).execute(connection).await?;
        Ok(())
    }
}

/// The columns of a `blocked` row, as they are bound.
struct State<'a> {
    attempts: i64,
    failures: i64,
    error: Option<&'a str>,
    wait: Option<f64>,
}

impl<'a> State<'a> {
    /// A head that has had no setback is due at once.
    fn after(setback: Option<&'a Setback>) -> Self {
        setback.map_or(Self { attempts: 0, failures: 0, error: None, wait: Some(0.0) }, |setback| {
            Self {
                attempts: setback.attempts.into(),
                failures: setback.failures.into(),
                error: Some(&setback.error),
                wait: setback.retry_in.as_ref().map(Duration::as_secs_f64),
            }
        })
    }
}

impl Store<'_> {
    /// The aggregates of `shards` that are due, and the wait for the first that is not.
    pub async fn due(&mut self, shards: &[i64]) -> sqlx::Result<(Vec<Due>, Option<Duration>)> {
        let rows: Vec<(i64, String, String, i32, i32, f64, f64)> =
            sqlx::query_as(self.held_sql.next_due.clone())
                .bind(shards)
                .fetch_all(&mut self.connection)
                .await?;
        let seconds = |seconds: f64| Duration::try_from_secs_f64(seconds).unwrap_or_default();
        let now = Instant::now();
        let mut due = Vec::new();
        for (shard, aggregate, key, attempts, failures, age, wait) in rows {
            if wait > 0.0 {
                return Ok((due, Some(seconds(wait))));
            }
            due.push(Due {
                shard,
                aggregate,
                key,
                attempts: attempts.try_into().unwrap_or(0),
                failures: failures.try_into().unwrap_or(0),
                last_attempt: now.checked_sub(seconds(age)).unwrap_or(now),
            });
        }
        Ok((due, None))
    }

    /// A run for each of `due`. A head that has failed before is read alone.
    pub async fn read_held(&mut self, due: &[Due], window: &mut Window) -> sqlx::Result<Vec<Run>> {
        let size = |due: &Due| i64::from(if due.failures > 0 { 1 } else { window.rows });
        let mut found: Vec<_> = due.iter().map(|_| (Intake::new(RUN_BYTES), Vec::new())).collect();
        let mut rows = sqlx::query(self.held_sql.read.clone())
            .bind(due.iter().map(|due| due.key.as_str()).collect::<Vec<_>>())
            .bind(due.iter().map(|due| due.aggregate.as_str()).collect::<Vec<_>>())
            .bind(due.iter().map(size).collect::<Vec<_>>())
            .fetch(&mut self.connection);
        while let Some(row) = rows.try_next().await? {
            let (intake, messages) = &mut found[row.try_get::<i64, _>(6)? as usize - 1];
            let message = message(&row)?;
            if intake.admit(message.payload().len()) {
                messages.push(message);
            }
        }
        if let Some(heaviest) =
            found.iter().map(|(intake, _)| intake).max_by_key(|intake| intake.bytes)
        {
            window.adapt(heaviest);
        }
        Ok(found.into_iter().map(|(_, messages)| Run::new(messages)).collect())
    }

    /// In one transaction under `leases`, records how retries went.
    pub async fn settle_held(
        &mut self,
        leases: &Leases,
        outcomes: &[(&Due, &Run, Option<Setback>)],
    ) -> Result<(), Interruption> {
        let statements = &self.held_sql;
        let mut transaction = self.connection.begin().await?;
        let fence = self.outbox_sql.remove.choose(false);
        fenced(&mut transaction, fence, leases, self.config.instance, &[]).await?;
        for (due, run, setback) in outcomes {
            let about =
                |statement: SqlStr| sqlx::query(statement).bind(&due.key).bind(&due.aggregate);
            about(statements.lock.clone()).execute(&mut *transaction).await?;
            if run.delivered > 0 {
                let delivered: Vec<i64> =
                    run.acknowledged().iter().map(|message| message.seq).collect();
                let remove = about(statements.remove.choose(self.has_archive));
                remove.bind(delivered).execute(&mut *transaction).await?;
            }
            if run.remaining().is_empty() {
                let unblocked =
                    about(statements.unblock.clone()).execute(&mut *transaction).await?;
                if unblocked.rows_affected() > 0 {
                    continue;
                }
            }
            if run.delivered > 0 || setback.is_some() {
                let state = State::after(setback.as_ref());
                about(statements.record.clone())
                    .bind(state.attempts)
                    .bind(state.failures)
                    .bind(state.error)
                    .bind(state.wait)
                    .bind(setback.as_ref().and(run.remaining().first()).map(|head| head.seq))
                    .execute(&mut *transaction)
                    .await?;
            }
        }
        Ok(transaction.commit().await?)
    }
}
