//! Applying the set-up to a database: table, publication, then slot.

use anyhow::{Context, Result, ensure};
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::{Coverage, ExistingRows, Part, Plan, Slot, Stream};
use crate::database::Delivery;
use crate::doctor::{self, refuse_errors};

/// The advisory lock under which migrations of one database take turns: "outboxmg" in ASCII.
const MIGRATION_LOCK: i64 = 0x6f75_7462_6f78_6d67;

#[derive(Clone, Copy, Debug)]
pub struct MigrateOptions {
    /// A slot that nothing reads keeps WAL for ever, so a development database goes without.
    pub create_slot: bool,
    pub existing_rows: ExistingRows,
}

/// Brings the database up to `plan`, telling `report` what it does. It can be run again after any
/// failure. The connection is consumed, since closing it is what releases the lock.
pub async fn migrate(
    mut connection: PgConnection,
    plan: &Plan,
    options: MigrateOptions,
    report: &dyn Fn(String),
) -> Result<()> {
    let parts = plan.parts()?;
    let lock = sqlx::query("SELECT pg_advisory_lock($1)").bind(MIGRATION_LOCK);
    lock.execute(&mut connection).await?;

    let mut stream = None;
    if let Some(outbox) = &plan.outbox {
        if let Some(table) = doctor::table::Shape::read(&mut connection, outbox).await? {
            refuse_errors(table.findings()).context("cannot adopt the existing outbox")?;
        }
        if plan.delivery == Delivery::Debezium && options.create_slot {
            let database = doctor::database_name(&mut connection).await?;
            stream = Some(plan.debezium.stream(outbox, &database)?);
        }
    }
    match &stream {
        Some(stream) => refuse_errors(doctor::slot::obstacles(&mut connection, stream).await?)?,
        None => ensure!(
            options.existing_rows == ExistingRows::Keep,
            "--existing-rows applies only where a slot is set up for Debezium"
        ),
    }

    apply(&mut connection, &parts).await?;
    for table in plan.outbox.iter().chain(&plan.inbox) {
        report(format!("{table} is set up"));
    }
    if let Some(stream) = &stream {
        refuse_errors(doctor::publication::check(&mut connection, stream).await?)?;
        set_up_slot(&mut connection, stream, report).await?;
        settle_existing_rows(&mut connection, stream, options.existing_rows, report).await?;
    }
    Ok(connection.close().await?)
}

async fn apply(connection: &mut PgConnection, parts: &[Part]) -> Result<()> {
    let mut transaction = connection.begin().await?;
    // While a statement waits for a table's lock, the application's writers wait behind it.
    sqlx::query("SET LOCAL lock_timeout = '10s'").execute(&mut *transaction).await?;
    for Part { name, sql } in parts {
        let applied = sqlx::raw_sql(AssertSqlSafe(sql.as_str())).execute(&mut *transaction).await;
        if let Err(error) = applied {
            let context =
                format!("nothing was changed, since the {name} SQL failed{}", hint(&error));
            return Err(error).context(context);
        }
    }
    Ok(transaction.commit().await?)
}

fn hint(error: &sqlx::Error) -> &'static str {
    const INSUFFICIENT_PRIVILEGE: &str = "42501";
    const LOCK_NOT_AVAILABLE: &str = "55P03";
    match error.as_database_error().and_then(|error| error.code()).as_deref() {
        Some(INSUFFICIENT_PRIVILEGE) => {
            " (connect as an administrator, or give one the output of `outbox-contracts sql`)"
        }
        Some(LOCK_NOT_AVAILABLE) => " (a long transaction is using the table; try again after it)",
        _ => "",
    }
}

async fn set_up_slot(
    connection: &mut PgConnection,
    stream: &Stream,
    report: &dyn Fn(String),
) -> Result<()> {
    let (coverage, name) = (Coverage::of(stream), &stream.slot);
    let is_recorded = coverage.is_current(connection).await?;
    let exists = Slot::read(connection, name).await?.is_some();
    if !(exists && is_recorded) {
        // Forgetting comes first, so that an interruption cannot pair a new slot with the record
        // of an old one.
        coverage.forget(connection).await?;
        if !exists {
            report(format!("creating the slot {name}, once open transactions have ended"));
            Slot::create(connection, stream).await?;
        }
        coverage.begin(connection).await?;
    }
    report(format!("the slot {name} is set up"));
    Ok(())
}

async fn settle_existing_rows(
    connection: &mut PgConnection,
    stream: &Stream,
    existing_rows: ExistingRows,
    report: &dyn Fn(String),
) -> Result<()> {
    let coverage = Coverage::of(stream);
    match existing_rows {
        ExistingRows::Keep => {
            if let Some(finding) = doctor::slot::unsent_rows(connection, stream).await? {
                report(finding.to_string());
            }
        }
        ExistingRows::Send => {
            let sent = coverage.send_uncovered(connection).await?;
            report(format!("existing rows handed to the slot: {sent}"));
        }
        ExistingRows::Delivered => {
            let rows = coverage.uncovered(connection).await?;
            coverage.cover_all(connection).await?;
            report(format!("existing rows taken as delivered: {rows}"));
        }
    }
    Ok(())
}
