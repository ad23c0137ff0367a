//! The figures in the polling relay's tables.

use anyhow::{Result, ensure};
use outbox_contracts::internal::{RELAY_FORMAT, RelayTables, SHARD_OF_ROW, SHARDS};
use serde::Serialize;
use sqlx::{AssertSqlSafe, PgConnection};

use super::exists;
use crate::database::read_format;

/// How many rows of each shard an estimate reads.
const SAMPLE_ROWS: i64 = 1000;

#[derive(Clone, Copy)]
pub enum Counting {
    Exact,
    /// Reads a bounded number of outbox rows, whatever the backlog.
    Sampled,
}

#[derive(Clone, Debug, Serialize)]
pub struct Polling {
    /// Events that will be delivered without help: all but the quarantined.
    pub backlog: i64,
    #[serde(skip)]
    pub is_estimate: bool,
    /// The age of the oldest of them.
    pub oldest_pending_seconds: Option<f64>,
    /// Events that failed and will be tried again.
    pub retrying: i64,
    /// How often those have failed so far.
    pub retries: i64,
    /// Events that have used all their tries.
    pub exhausted: i64,
    /// The exhausted events and those that wait behind them.
    pub quarantined: i64,
    pub leases: Vec<Lease>,
    pub unowned_shards: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Lease {
    pub owner: String,
    pub shards: Vec<i64>,
    pub expires_in_seconds: f64,
}

/// The rows of the outbox table itself.
struct Queue {
    events: i64,
    is_estimate: bool,
    oldest_seconds: Option<f64>,
}

/// Fails unless the relay's tables are there, in a format that this release knows, and returns that.
pub async fn check_format(connection: &mut PgConnection, tables: &RelayTables) -> Result<i32> {
    let RelayTables { outbox, format, .. } = tables;
    ensure!(
        exists(connection, format).await?,
        "{outbox} is not set up for the polling relay; run `outbox-contracts migrate --delivery \
         polling`, or name your table under [database] in outbox.toml"
    );
    let found = read_format(connection, format).await?;
    if found != Some(1) {
        RELAY_FORMAT.require_current(found)?;
    }
    Ok(found.unwrap_or(RELAY_FORMAT.current))
}

/// Must run within a transaction.
pub async fn read(
    tx: &mut PgConnection,
    tables: &RelayTables,
    counting: Counting,
) -> Result<Polling> {
    check_format(tx, tables).await?;
    let RelayTables { held, blocked, .. } = tables;
    let sql = format!(
        "SELECT count(retry_at), coalesce(sum(failures) FILTER (WHERE retry_at IS NOT NULL), 0), \
           count(*) - count(retry_at) FROM {blocked}"
    );
    let (retrying, retries, exhausted) =
        sqlx::query_as(AssertSqlSafe(sql)).fetch_one(&mut *tx).await?;
    let sql = format!(
        "SELECT count(retry_at), count(*) - count(retry_at), \
           date_part('epoch', now() - min(created_at) FILTER (WHERE retry_at IS NOT NULL)) \
         FROM {held} JOIN {blocked} USING (aggregateid, aggregatetype)"
    );
    let (waiting, quarantined, oldest_waiting): (i64, i64, Option<f64>) =
        sqlx::query_as(AssertSqlSafe(sql)).fetch_one(&mut *tx).await?;
    let leases = leases(tx, tables).await?;
    let queue = match counting {
        Counting::Exact => count_queue(tx, tables).await?,
        Counting::Sampled => sample_queue(tx, tables).await?,
    };
    let oldest = queue.oldest_seconds.into_iter().chain(oldest_waiting).reduce(f64::max);
    Ok(Polling {
        backlog: queue.events + waiting,
        is_estimate: queue.is_estimate,
        oldest_pending_seconds: oldest.map(|seconds| seconds.max(0.0)),
        retrying,
        retries,
        exhausted,
        quarantined,
        unowned_shards: SHARDS.saturating_sub(leases.iter().map(|lease| lease.shards.len()).sum()),
        leases,
    })
}

pub async fn held_events(connection: &mut PgConnection, tables: &RelayTables) -> Result<i64> {
    if !exists(connection, &tables.held).await? {
        return Ok(0);
    }
    let sql = format!("SELECT count(*) FROM {}", tables.held);
    Ok(sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(connection).await?)
}

async fn leases(connection: &mut PgConnection, tables: &RelayTables) -> Result<Vec<Lease>> {
    let sql = format!(
        "SELECT owner, array_agg(shard ORDER BY shard), date_part('epoch', min(expires_at) - now()) \
         FROM {} WHERE expires_at > now() AND owner IS NOT NULL \
         GROUP BY owner, instance ORDER BY owner, instance",
        tables.lease
    );
    let rows = sqlx::query_as(AssertSqlSafe(sql)).fetch_all(connection).await?;
    let lease = |(owner, shards, expires_in_seconds)| Lease { owner, shards, expires_in_seconds };
    Ok(rows.into_iter().map(lease).collect())
}

async fn count_queue(connection: &mut PgConnection, tables: &RelayTables) -> Result<Queue> {
    let sql = format!(
        "SELECT count(*), date_part('epoch', now() - min(created_at)) FROM {}",
        tables.outbox
    );
    let (events, oldest_seconds) = sqlx::query_as(AssertSqlSafe(sql)).fetch_one(connection).await?;
    Ok(Queue { events, is_estimate: false, oldest_seconds })
}

/// Reads the head of each shard, and takes the rest of its `seq` range to be as densely filled.
/// The planner's row count would not do: it is stalest just when a backlog builds.
async fn sample_queue(tx: &mut PgConnection, tables: &RelayTables) -> Result<Queue> {
    let index_only = "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; \
                      SET LOCAL enable_sort = off";
    sqlx::raw_sql(index_only).execute(&mut *tx).await?;
    let in_shard = format!("FROM {} WHERE {SHARD_OF_ROW} = shards.n", tables.outbox);
    let sql = format!(
        "SELECT least(sum(head.events * (tail.seq - head.low + 1)::numeric \
                                      / (head.high - head.low + 1)), \
                      max(tail.seq) - min(head.low) + 1)::bigint, \
           bool_or(tail.seq > head.high), date_part('epoch', now() - min(head.oldest)) \
         FROM generate_series(0::bigint, {SHARDS} - 1) AS shards (n), \
           LATERAL (SELECT count(*), min(seq), max(seq), min(created_at) \
                    FROM (SELECT seq, created_at {in_shard} ORDER BY seq LIMIT {SAMPLE_ROWS}) AS s) \
             AS head (events, low, high, oldest), \
           LATERAL (SELECT seq {in_shard} ORDER BY seq DESC LIMIT 1) AS tail"
    );
    let (events, is_estimate, oldest_seconds): (Option<i64>, Option<bool>, _) =
        sqlx::query_as(AssertSqlSafe(sql)).fetch_one(tx).await?;
    Ok(Queue {
        events: events.unwrap_or(0),
        is_estimate: is_estimate.unwrap_or(false),
        oldest_seconds,
    })
}
