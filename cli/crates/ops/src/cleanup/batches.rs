//! The deleting itself, in transactions that each take a few rows.

use anyhow::Result;
use chrono::{DateTime, Utc};
use outbox_contracts::Table;
use outbox_tables::content::Copies;
use outbox_tables::{Names, catalog, companion, sql};
use sqlx::{AssertSqlSafe, Connection, FromRow, PgConnection};
use uuid::Uuid;

use super::{Cleanup, Swept, cutoff};
use crate::database;
use crate::setup::debezium::{Coverage, Stream};

#[derive(FromRow)]
struct Batch {
    deleted: i64,
    kept: i64,
    /// The time or the id of its last row, if it had any.
    last: Option<String>,
}

impl Cleanup<'_> {
    /// Deletes the outbox's old rows, as far as the slot has confirmed them.
    pub(super) async fn delete_confirmed(
        &self,
        db: &mut PgConnection,
        stream: &Stream,
        coverage: &Coverage<'_>,
        cutoff: DateTime<Utc>,
    ) -> Result<Swept> {
        let mut tx = database::begin(db).await?;
        let is_known = self.trust_slot || coverage.is_stamped(&mut tx).await?;
        tx.commit().await?;
        let names = Names::of_outbox(&stream.outbox, &stream.columns)
            .with("confirmed", coverage.has_confirmed_event())
            .with("time", coverage.time_of_event())
            .with("covered", if is_known { coverage.covers_event() } else { "false".to_owned() });
        let delete = sql!(names, "batches.sql", "delete_chosen");
        let delete = if self.dry_run { "TABLE chosen" } else { &delete };
        let batch = sql!(names, "batches.sql", "delete_confirmed", delete = delete);
        let after = |last: String| {
            Some(Uuid::from_u128(Uuid::parse_str(&last).ok()?.as_u128().checked_add(1)?).into())
        };
        let first = Uuid::nil().into();
        let mut swept = self.run_batches(db, &stream.outbox, &batch, cutoff, first, after).await?;
        if swept.kept > 0 {
            swept.help = Some(if is_known {
                why_kept(db, coverage).await?
            } else {
                coverage.how_to_stamp()
            });
        }
        Ok(swept)
    }

    /// Deletes the rows whose column `time` is before `cutoff`.
    pub(super) async fn delete_old(
        &self,
        db: &mut PgConnection,
        table: &Table,
        time: &str,
        cutoff: DateTime<Utc>,
    ) -> Result<Swept> {
        let names = Names::default().with("table", table).with("time", time);
        if !self.dry_run {
            let batch = sql!(names, "batches.sql", "delete_old");
            return self.run_batches(db, table, &batch, cutoff, "-infinity".into(), Some).await;
        }
        let mut tx = database::begin(db).await?;
        let count = sqlx::query_scalar(AssertSqlSafe(sql!(names, "batches.sql", "count_old")));
        let deleted = count.bind(cutoff).fetch_one(&mut *tx).await?;
        tx.commit().await?;
        Ok(self.swept(table, deleted, 0))
    }

    /// Empties an audit's old copies, and leaves its facts. `None` if it has none.
    pub(super) async fn empty_audit(
        &self,
        db: &mut PgConnection,
        audit: &Table,
        copies: Copies,
    ) -> Result<Option<Swept>> {
        let names = Names::default().with("table", audit).with("has_copies", copies.are_there());
        let mut tx = database::begin(db).await?;
        let (cutoff, mut old) = (cutoff(&mut tx, self.settings.audit_retention).await?, 0);
        if catalog::is_readable(&mut tx, audit).await? {
            let count = AssertSqlSafe(sql!(names, "batches.sql", "count_copies"));
            old = sqlx::query_scalar(count).bind(cutoff).fetch_one(&mut *tx).await?;
        }
        tx.commit().await?;
        if old > 0 && !self.dry_run {
            let batch = sql!(names, "batches.sql", "empty_copies", emptied = copies.emptied());
            old = self.run_batches(db, audit, &batch, cutoff, "0".into(), Some).await?.deleted;
        }
        Ok((old > 0).then(|| Swept { is_audit: true, ..self.swept(audit, old, 0) }))
    }

    /// Deletes the old positions of the keys that have nothing parked.
    pub(super) async fn forget_positions(
        &self,
        db: &mut PgConnection,
        inbox: &Table,
        cutoff: DateTime<Utc>,
    ) -> Result<Swept> {
        let forget = companion(inbox, "forget");
        let batch =
            sql!(Names::of_inbox(inbox), "batches.sql", "forget_positions", forget = forget);
        self.run_batches(db, inbox, &batch, cutoff, r#"{"","",""}"#.into(), Some).await
    }

    /// `next_start` says where a batch starts, given the last row of the one before.
    async fn run_batches(
        &self,
        db: &mut PgConnection,
        table: &Table,
        sql: &str,
        cutoff: DateTime<Utc>,
        first_start: String,
        next_start: impl Fn(String) -> Option<String>,
    ) -> Result<Swept> {
        let begin = sql!(Names::default(), "batches.sql", "begin");
        let size = i64::from(self.settings.batch_size.get());
        let (mut next, mut deleted, mut kept) = (Some(first_start), 0, 0);
        while let Some(start) = next {
            let mut tx = db.begin_with(AssertSqlSafe(begin.as_str())).await?;
            let batch = sqlx::query_as(AssertSqlSafe(sql)).bind(cutoff).bind(start).bind(size);
            let batch: Batch = batch.fetch_one(&mut *tx).await?;
            tx.commit().await?;
            deleted += batch.deleted;
            kept += batch.kept;
            next = batch.last.and_then(&next_start);
        }
        Ok(self.swept(table, deleted, kept))
    }

    fn swept(&self, table: &Table, deleted: i64, kept: i64) -> Swept {
        let (table, dry_run) = (table.to_string(), self.dry_run);
        Swept { table, dry_run, deleted, kept, help: None, is_audit: false }
    }
}

async fn why_kept(db: &mut PgConnection, coverage: &Coverage<'_>) -> Result<String> {
    let mut tx = database::begin(db).await?;
    let uncovered = coverage.uncovered(&mut tx).await?;
    tx.commit().await?;
    Ok(match uncovered {
        Some(0) | None => {
            "the connector has not confirmed them yet; see `outbox-contracts status`, and try later"
                .to_owned()
        }
        Some(rows) => format!(
            "the slot may never have seen some rows ({rows}); run `outbox-contracts migrate \
             --existing-rows send`, or `--existing-rows delivered` if consumers already have them"
        ),
    })
}
