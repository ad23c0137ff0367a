//! The relay's connection and all of its SQL.
//!
//! An outbox goes from empty to huge faster than its statistics do. So no statement joins two
//! large tables or leaves the planner a choice: each has one index that it can use.

mod held;
mod leases;
mod outbox;

use std::sync::Arc;

use sqlx::{AssertSqlSafe, Connection, PgConnection, SqlSafeStr, SqlStr};

pub use self::held::{Due, Holding, Setback};
pub use self::leases::Leases;
use super::builder::Config;
use super::error::Interruption;
use super::{RelayError, Tables};
use crate::Table;
use crate::tables::{Format, RELAY_FORMAT, companion};

pub struct Store<'a> {
    connection: PgConnection,
    config: &'a Config,
    /// The name of the sequence behind `seq`.
    sequence: String,
    has_archive: bool,
    lease_sql: leases::Statements,
    outbox_sql: outbox::Statements,
    held_sql: held::Statements,
}

impl<'a> Store<'a> {
    pub async fn connect(config: &'a Config) -> Result<Self, Interruption> {
        let mut connection = PgConnection::connect_with(&config.database).await?;
        let sequence = check_setup(&mut connection, &config.tables).await?;
        // A commit that a crash undoes only makes an event go out again, so none waits for the
        // disk. The idle timeout frees the locks of a relay that hangs inside a transaction.
        let settings = format!(
            "SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off;
             SET jit = off; SET max_parallel_workers_per_gather = 0;
             SET plan_cache_mode = force_generic_plan;
             SET default_transaction_isolation = 'read committed';
             SET synchronous_commit = off;
             SET statement_timeout = {}; SET idle_in_transaction_session_timeout = {}",
            config.database_timeout().as_millis(),
            config.lease.as_millis(),
        );
        sqlx::raw_sql(AssertSqlSafe(settings)).execute(&mut connection).await?;
        Ok(Self {
            connection,
            config,
            sequence,
            has_archive: false,
            lease_sql: leases::Statements::new(&config.tables),
            outbox_sql: outbox::Statements::new(&config.tables),
            held_sql: held::Statements::new(&config.tables),
        })
    }
}

/// Finds a mistake before any event is sent, and returns the name of the sequence.
async fn check_setup(
    connection: &mut PgConnection,
    tables: &Tables,
) -> Result<String, Interruption> {
    let Tables { outbox, format, relays, lease, held, blocked, archive, .. } = tables;

    let drain = companion(outbox, "drain");
    let needed = [outbox, format, relays, lease, held, blocked, &drain].map(ToString::to_string);
    let missing: Option<String> =
        sqlx::query_scalar("SELECT name FROM unnest($1) AS name WHERE to_regclass(name) IS NULL")
            .bind(&needed[..])
            .fetch_optional(&mut *connection)
            .await?;
    if let Some(missing) = missing {
        return refuse(format!(
            "{missing} does not exist; run `outbox-contracts migrate --delivery polling`"
        ));
    }

    check_columns(connection, outbox).await?;

    let version = sqlx::query_scalar(sql(Format::query(format))).fetch_one(&mut *connection);
    if let Err(error) = RELAY_FORMAT.require_current(version.await?) {
        return refuse(error.to_string());
    }

    let sequence: Option<String> = sqlx::query_scalar(
        "SELECT seqrelid::regclass::text FROM pg_sequence
         WHERE seqrelid = pg_get_serial_sequence($1, 'seq')::regclass
           AND seqcache = 1 AND seqincrement > 0 AND NOT seqcycle",
    )
    .bind(outbox.to_string())
    .fetch_optional(&mut *connection)
    .await?;
    let Some(sequence) = sequence else {
        return refuse(format!(
            "the column seq of {outbox} does not give the order of inserts; \
             make it an ascending identity column with CACHE 1 and NO CYCLE"
        ));
    };

    let everything = "SELECT, INSERT, UPDATE, DELETE";
    for (object, privileges) in [
        (outbox.to_string(), "SELECT, DELETE"),
        (sequence.clone(), "SELECT"),
        (relays.to_string(), everything),
        (lease.to_string(), "SELECT, UPDATE"),
        (held.to_string(), "SELECT, INSERT, DELETE"),
        (blocked.to_string(), everything),
        (archive.to_string(), "INSERT"),
    ] {
        let is_granted: Option<bool> = sqlx::query_scalar(
            "SELECT bool_and(has_table_privilege(to_regclass($1), privilege))
             FROM unnest(string_to_array($2, ', ')) AS privilege",
        )
        .bind(&object)
        .bind(privileges)
        .fetch_one(&mut *connection)
        .await?;
        if is_granted == Some(false) {
            return refuse(format!(
                "the relay's role lacks a privilege; GRANT {privileges} ON {object}"
            ));
        }
    }
    Ok(sequence)
}

/// Refuses an outbox in which one row could stop the relay, or never be read. `json` takes values
/// that `jsonb` does not, and such an event could be neither held nor archived.
async fn check_columns(connection: &mut PgConnection, outbox: &Table) -> Result<(), Interruption> {
    let changes: Option<String> = sqlx::query_scalar(
        "SELECT string_agg(format('ALTER %s %s', attname, change), ', ' ORDER BY attnum)
         FROM pg_attribute, LATERAL (VALUES
             (attname = 'id' AND atttypid <> 'uuid'::regtype, 'TYPE uuid USING id::uuid'),
             (attname = 'payload' AND atttypid <> 'jsonb'::regtype, 'TYPE jsonb USING payload::jsonb'),
             (attname IN ('id', 'aggregatetype', 'aggregateid', 'type') AND NOT attnotnull,
              'SET NOT NULL')) AS rule (is_broken, change)
         WHERE attrelid = $1::regclass AND is_broken",
    )
    .bind(outbox.to_string())
    .fetch_one(connection)
    .await?;
    changes.map_or(Ok(()), |changes| {
        refuse(format!(
            "the outbox allows rows that the relay cannot deliver; run ALTER TABLE {outbox} {changes}"
        ))
    })
}

fn refuse<T>(reason: String) -> Result<T, Interruption> {
    Err(RelayError::NotSetUp { reason }.into())
}

/// Quoted table names and constants are the only text that is spliced into a statement.
fn sql(text: String) -> SqlStr {
    AssertSqlSafe(Arc::<str>::from(text)).into_sql_str()
}

/// The columns that travel with an event from one table to the next.
const COLUMNS: &str = "id, aggregatetype, aggregateid, type, payload, created_at";
/// Their values. A table made for Debezium may hold a NULL where the relay's tables allow none.
const VALUES: &str =
    "id, aggregatetype, aggregateid, type, coalesce(payload, 'null'), coalesce(created_at, now())";

/// A statement that deletes delivered events, with and without a copy to the archive.
struct Removal {
    plain: SqlStr,
    archiving: SqlStr,
}

impl Removal {
    /// `with` is empty, or common table expressions that end in a comma.
    fn new(tables: &Tables, with: &str, delete: &str, result: &str) -> Self {
        let archive = &tables.archive;
        Self {
            plain: sql(format!("WITH {with} gone AS ({delete}) {result}")),
            archiving: sql(format!(
                "WITH {with} gone AS ({delete} RETURNING {COLUMNS}, seq),
                 kept AS (INSERT INTO {archive} ({COLUMNS})
                          SELECT {VALUES} FROM gone ORDER BY seq ON CONFLICT DO NOTHING)
                 {result}"
            )),
        }
    }

    fn choose(&self, has_archive: bool) -> SqlStr {
        if has_archive { self.archiving.clone() } else { self.plain.clone() }
    }
}
