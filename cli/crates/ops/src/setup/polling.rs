//! The steps of `migrate` that hand an existing table to the polling relay while writers go on.
//!
//! The relay sends and deletes every row of its outbox, so rows that have been delivered are first
//! moved to `<outbox>_delivered`. The relay's own tables come last, and no relay starts before.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use outbox_contracts::{Column, Table};
use outbox_tables::readiness::Shape;
use outbox_tables::{Names, RelayTables, add_column, companion, order, quote_identifier, sql};
use sqlx::{AssertSqlSafe, PgConnection};

use super::doctor;
use super::existing_rows::{ExistingRows, choose_order, count};
use super::plan::{POLLING, Plan};
use super::steps::Steps;
use crate::database::exists;

/// From here on, indexing the table would stop its writers for longer than a moment.
const MANY_ROWS: i64 = 10_000;

pub struct Adoption<'a> {
    plan: &'a Plan,
    outbox: &'a Table,
    names: Names,
    existing: &'a ExistingRows,
    is_first: bool,
    is_partitioned: bool,
    /// Counted only if the table is new to the relay, or lacks its index.
    rows: i64,
}

impl<'a> Adoption<'a> {
    /// Looks for reasons to refuse, and changes nothing.
    pub async fn check(
        tx: &mut PgConnection,
        plan: &'a Plan,
        shape: &Shape,
        existing: &'a ExistingRows,
    ) -> Result<Self> {
        let (outbox, columns) = (&plan.declaration.outbox, &plan.declaration.columns);
        let names = order::names(outbox, columns).with("adopted", companion(outbox, "adopted"));
        let is_first = !exists(tx, &RelayTables::of(outbox).format).await?
            || shape.column(columns.name(Column::Seq)).is_none()
            || is_unnumbered(tx, &names).await?;
        let mut rows = 0;
        if is_first || !exists(tx, &companion(outbox, "drain")).await? {
            rows = count(tx, outbox, "true").await?;
        }
        if is_first {
            existing.require_stated(outbox, rows, &shape.unknown_columns(columns))?;
            ensure!(
                rows == 0 || *existing != ExistingRows::Keep,
                "the relay would send the rows that are in {outbox} ({rows}), so they cannot be \
                 kept; use --existing-rows send or --existing-rows delivered"
            );
        }
        let is_partitioned = shape.is_partitioned;
        Ok(Self { plan, outbox, names, existing, is_first, is_partitioned, rows })
    }

    /// Does all that takes long, so that the set-up SQL finds only brief work left.
    pub async fn prepare(&self, steps: &mut Steps<'_>) -> Result<()> {
        let report = steps.report;
        if self.is_first && self.rows > 0 {
            let record = sql!(self.names, "polling.sql", "record_adoption");
            let seq = (POLLING.to_owned(), order::add_column_sql(&self.names) + ";" + &record);
            steps.apply(&[self.plan.outbox_part(), seq]).await?;
        }
        let mut tx = steps.begin().await?;
        let moved = self.move_delivered(&mut tx, report).await?;
        self.number_rows(&mut tx, report).await?;
        tx.commit().await?;
        let delivered = companion(self.outbox, "delivered");
        match moved {
            None => {}
            Some(0) => report("existing rows taken as delivered: 0".to_owned()),
            Some(moved) => report(format!(
                "existing rows taken as delivered: {moved} (moved to {delivered}, which is yours \
                 to drop)"
            )),
        }
        if self.rows >= MANY_ROWS && self.is_partitioned {
            report(format!(
                "a partitioned table cannot be indexed while it is written, so writers will wait \
                 while {} rows are read",
                self.rows
            ));
        } else if self.rows >= MANY_ROWS {
            self.build_index(steps).await?;
        }
        Ok(())
    }

    pub async fn report_outcome(&self, steps: &mut Steps<'_>) -> Result<()> {
        let mut tx = steps.begin().await?;
        let rows = count(&mut tx, self.outbox, "true").await?;
        let notes = doctor::table::order_faults(&mut tx, &self.plan.declaration).await?;
        tx.commit().await?;
        notes.iter().for_each(|note| (steps.report)(note.to_string()));
        if rows > 0 || self.rows > 0 {
            (steps.report)(format!("rows that the relay will send, and then delete: {rows}"));
        }
        Ok(())
    }

    /// Returns how many rows it moved, or `None` if the user did not ask for any.
    async fn move_delivered(
        &self,
        tx: &mut PgConnection,
        report: &dyn Fn(String),
    ) -> Result<Option<u64>> {
        let (outbox, record) = (self.outbox, companion(self.outbox, "adopted"));
        let is_delivered = match self.existing {
            ExistingRows::Pending(_) => format!("NOT {}", self.existing.is_pending()),
            ExistingRows::Delivered if exists(tx, &record).await? => {
                self.names.fill("event.{seq} <= (SELECT max(last_seq) FROM {adopted})", &[])
            }
            ExistingRows::Delivered if !self.is_first => {
                report(format!(
                    "warning: `migrate` adopted no row of {outbox}, so it cannot tell old rows \
                     from new; say which are still to be sent with --pending"
                ));
                return Ok(Some(0));
            }
            _ => return Ok(None),
        };
        if count(tx, outbox, &is_delivered).await? == 0 {
            return Ok(Some(0));
        }
        let delivered = companion(outbox, "delivered");
        let shape = Shape::read(tx, outbox).await?.context("the outbox was dropped meanwhile")?;
        let mut create = format!("CREATE TABLE IF NOT EXISTS {delivered} ();");
        let mut names = Vec::new();
        for column in &shape.columns {
            create += &add_column(&delivered, &column.name, &column.full_type);
            names.push(quote_identifier(&column.name));
        }
        sqlx::raw_sql(AssertSqlSafe(create)).execute(&mut *tx).await?;
        let names =
            self.names.clone().with("columns", names.join(", ")).with("delivered", &delivered);
        let sql = sql!(names, "polling.sql", "move_delivered", is_delivered = is_delivered);
        let moved = sqlx::query(AssertSqlSafe(sql)).execute(tx).await;
        let moved = moved.with_context(|| format!("cannot move delivered rows to {delivered}"))?;
        Ok(Some(moved.rows_affected()))
    }

    async fn number_rows(&self, tx: &mut PgConnection, report: &dyn Fn(String)) -> Result<()> {
        if !is_unnumbered(tx, &self.names).await? {
            return Ok(());
        }
        let rows = count(tx, self.outbox, &self.names.fill("{seq} = 0", &[])).await?;
        if rows == 0 {
            return Ok(());
        }
        if rows >= MANY_ROWS {
            report(format!(
                "numbering {rows} rows, which takes as much space again until the next vacuum; \
                 inserts go on meanwhile"
            ));
        }
        choose_order(tx, order::number_rows_sql(&self.names), report).await.map(drop)
    }

    /// `CONCURRENTLY` runs outside any transaction, and leaves a useless index if it is
    /// interrupted. So the index gets its name only when it is whole.
    async fn build_index(&self, steps: &mut Steps<'_>) -> Result<()> {
        let (drain, draft) =
            (companion(self.outbox, "drain"), companion(self.outbox, "drain_draft"));
        (steps.report)(
            "indexing the table, once open transactions have ended; writers go on".into(),
        );
        loop {
            let mut tx = steps.begin().await?;
            let is_done = exists(&mut tx, &drain).await?;
            let is_busy = AssertSqlSafe(sql!(self.names, "polling.sql", "is_being_indexed"));
            let is_busy = sqlx::query_scalar(is_busy).fetch_one(&mut *tx).await?;
            tx.commit().await?;
            match (is_done, is_busy) {
                (true, _) => return Ok(()),
                (false, true) => tokio::time::sleep(Duration::from_secs(1)).await,
                (false, false) => break,
            }
        }
        let on = self.names.fill("{outbox} ({drain_columns})", &[]);
        for sql in [
            format!("DROP INDEX CONCURRENTLY IF EXISTS {draft}"),
            format!("CREATE INDEX CONCURRENTLY {} ON {on}", quote_identifier(draft.name())),
        ] {
            let done = sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut steps.connection).await;
            done.context("cannot build the relay's index; `migrate` can be run again")?;
        }
        let sql = format!("ALTER INDEX {draft} RENAME TO {}", quote_identifier(drain.name()));
        steps.apply(&[(POLLING.to_owned(), sql)]).await
    }
}

async fn is_unnumbered(tx: &mut PgConnection, names: &Names) -> Result<bool> {
    let select = AssertSqlSafe(names.fill("SELECT {is_unnumbered}", &[]));
    Ok(sqlx::query_scalar(select).fetch_one(tx).await?)
}
