//! Connecting to the database, directly or through a pooler.
//!
//! A pooler in transaction mode may hand each transaction to another server session. sqlx sends a
//! query in two steps, so **every query runs inside a transaction**, and sets only what ends with it.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use outbox_contracts::Table;
use outbox_tables::{Format, INBOX_FORMAT, InboxTables, RELAY_FORMAT, RelayTables};
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, Connection, PgConnection, PgTransaction};

pub(crate) const INSUFFICIENT_PRIVILEGE: &str = "42501";
pub(crate) const LOCK_NOT_AVAILABLE: &str = "55P03";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// Reads a database URL. The error never repeats it, since it may hold a password.
pub fn options(url: &str) -> Result<PgConnectOptions> {
    let has_scheme = url.starts_with("postgres://") || url.starts_with("postgresql://");
    ensure!(
        !(has_scheme && names_several_hosts(url)),
        "the database URL names several hosts, and only one can be used; name the primary, or an \
         address that follows it"
    );
    let options = url.parse::<PgConnectOptions>().ok().filter(|_| has_scheme).ok_or_else(|| {
        anyhow!(
            "the database URL is not valid; write postgres://USER:PASSWORD@HOST:PORT/DATABASE, \
             with special characters percent-encoded"
        )
    })?;
    Ok(match options.get_application_name() {
        Some(_) => options,
        None => options.application_name("outbox-contracts"),
    })
}

/// libpq's `postgres://one:5432,two:5432/database`.
fn names_several_hosts(url: &str) -> bool {
    let after_login = url.rsplit_once('@').or(url.split_once("://")).map_or(url, |(_, rest)| rest);
    after_login.split(['/', '?']).next().is_some_and(|hosts| hosts.contains(','))
}

pub async fn connect(options: &PgConnectOptions) -> Result<PgConnection> {
    // A named statement would stay in a pooler's session, and PgBouncer refuses that parameter.
    let options = options.clone().statement_cache_capacity(0).extra_float_digits(None);
    tokio::time::timeout(CONNECT_TIMEOUT, PgConnection::connect_with(&options))
        .await
        .map_err(|_| anyhow!("no answer in {} seconds", CONNECT_TIMEOUT.as_secs()))
        .and_then(|connection| Ok(connection?))
        .with_context(|| {
            let (host, port) = (options.get_host(), options.get_port());
            format!("cannot connect to PostgreSQL at {host}:{port} as {}", options.get_username())
        })
}

/// Starts a transaction in which row-level security gives an error, and never hides a row.
pub async fn begin(connection: &mut PgConnection) -> Result<PgTransaction<'_>> {
    let begin = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL row_security = off";
    Ok(connection.begin_with(begin).await?)
}

/// The version that a table such as `outbox_format` holds.
pub async fn read_format(connection: &mut PgConnection, table: &Table) -> Result<Option<i32>> {
    Ok(sqlx::query_scalar(AssertSqlSafe(Format::query(table))).fetch_one(connection).await?)
}

pub async fn name(connection: &mut PgConnection) -> Result<String> {
    Ok(sqlx::query_scalar("SELECT current_database()::text").fetch_one(connection).await?)
}

/// The SQLSTATE, if the error is PostgreSQL's.
pub(crate) fn code(error: &sqlx::Error) -> Option<String> {
    Some(error.as_database_error()?.code()?.into_owned())
}

/// Whether the user lacks a privilege, or row-level security is in the way.
pub(crate) fn is_refused(error: &anyhow::Error) -> bool {
    error.downcast_ref().and_then(code).as_deref() == Some(INSUFFICIENT_PRIVILEGE)
}

/// Events move between tables, so figures read from different snapshots would not add up.
pub(crate) async fn snapshot(connection: &mut PgConnection) -> Result<PgTransaction<'_>> {
    let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; SET LOCAL jit = off; \
                 SET LOCAL row_security = off";
    Ok(connection.begin_with(begin).await?)
}

/// Whether there is such a table or index. Needs no right to it or its schema.
pub(crate) async fn exists(connection: &mut PgConnection, table: &Table) -> Result<bool> {
    let select = sqlx::query_scalar(
        "SELECT EXISTS (SELECT FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
                        WHERE nspname = $1 AND relname = $2)",
    );
    Ok(select.bind(table.schema()).bind(table.name()).fetch_one(connection).await?)
}

/// Fails unless the relay's tables are there in this release's format.
pub(crate) async fn require_relay_tables(
    connection: &mut PgConnection,
    tables: &RelayTables,
) -> Result<()> {
    let RelayTables { outbox, format, .. } = tables;
    ensure!(
        exists(connection, format).await?,
        "{outbox} is not set up for the polling relay; run `outbox-contracts migrate --delivery \
         polling`, or name your table under [database] in outbox.toml"
    );
    Ok(RELAY_FORMAT.require_current(read_format(connection, format).await?)?)
}

/// Fails unless the inbox is in this release's format.
pub(crate) async fn require_inbox_format(
    connection: &mut PgConnection,
    inbox: &Table,
) -> Result<()> {
    let format = read_format(connection, &InboxTables::of(inbox).format).await?;
    Ok(INBOX_FORMAT.require_current(format)?)
}
