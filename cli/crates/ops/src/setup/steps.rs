//! The transactions of `migrate`.
//!
//! Migrations of one database take turns, one transaction at a time, and hold nothing in between:
//! a pooler would hand a session's lock to someone else. So each step looks again at what is left
//! to do.

use std::time::Duration;

use anyhow::{Context, Result};
use outbox_tables::sql;
use sqlx::{AssertSqlSafe, PgConnection, PgTransaction};

use super::plan::Part;
use crate::database::{self, INSUFFICIENT_PRIVILEGE, LOCK_NOT_AVAILABLE, code};

/// "outboxmg" in ASCII.
const MIGRATION_LOCK: i64 = 0x6f75_7462_6f78_6d67;
/// While a statement waits for a table's lock, the application's writers wait behind it. So it
/// gives up soon, lets them through, and tries again.
const SET_LOCK_TIMEOUT: &str = "SET LOCAL lock_timeout = '500ms'";
const PAUSE: Duration = Duration::from_secs(1);
const ATTEMPTS: u32 = 20;

pub struct Steps<'a> {
    pub connection: PgConnection,
    pub report: &'a dyn Fn(String),
}

impl Steps<'_> {
    /// Starts a transaction, once no other migration is in one.
    pub async fn begin(&mut self) -> Result<PgTransaction<'_>> {
        let mut tx = database::begin(&mut self.connection).await?;
        // A role's own limits are meant for its queries, and numbering a large table outlasts them.
        let unlimited = "SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0";
        sqlx::raw_sql(unlimited).execute(&mut *tx).await?;
        let holder = sqlx::query_scalar::<_, Option<i32>>(sql!("steps.sql", "lock_holder"));
        if let Some(Some(process)) = holder.bind(MIGRATION_LOCK).fetch_optional(&mut *tx).await? {
            (self.report)(format!(
                "waiting for another migration; if none is running, SELECT \
                 pg_terminate_backend({process});"
            ));
        }
        let lock = sqlx::query("SELECT pg_advisory_xact_lock($1)").bind(MIGRATION_LOCK);
        lock.execute(&mut *tx).await?;
        Ok(tx)
    }

    /// Runs `parts` in one transaction.
    pub async fn apply(&mut self, parts: &[Part]) -> Result<()> {
        let mut attempt = 1;
        loop {
            let mut tx = self.begin().await?;
            sqlx::raw_sql(SET_LOCK_TIMEOUT).execute(&mut *tx).await?;
            let Err((name, error)) = run(&mut tx, parts).await else {
                return Ok(tx.commit().await?);
            };
            // A broken connection fails here too, and the first error is the one that says why.
            let _ = tx.rollback().await;
            let hint = match code(&error).as_deref() {
                Some(LOCK_NOT_AVAILABLE) if attempt < ATTEMPTS => {
                    if attempt == 1 {
                        (self.report)("waiting for a transaction that is using a table; other writers go on meanwhile".into());
                    }
                    attempt += 1;
                    tokio::time::sleep(PAUSE).await;
                    continue;
                }
                Some(LOCK_NOT_AVAILABLE) => {
                    " (a long transaction is using the table; try again after it)"
                }
                Some(INSUFFICIENT_PRIVILEGE) => {
                    " (connect as the table's owner, or give an administrator the output of \
                     `outbox-contracts sql`)"
                }
                _ => "",
            };
            return Err(error).context(format!("the {name} SQL failed and was rolled back{hint}"));
        }
    }
}

async fn run<'a>(tx: &mut PgConnection, parts: &'a [Part]) -> Result<(), (&'a str, sqlx::Error)> {
    for (name, sql) in parts {
        let done = sqlx::raw_sql(AssertSqlSafe(sql.as_str())).execute(&mut *tx).await;
        done.map_err(|error| (name.as_str(), error))?;
    }
    Ok(())
}
