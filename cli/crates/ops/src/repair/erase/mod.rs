//! Erasing one key's content from every table that `outbox_tables::content` lists.
//!
//! Each outbox and each inbox has a transaction of its own. That waits only briefly for a lock and
//! then starts again, so in a deadlock with a relay or a consumer it is the one that gives way.

mod inbox;
mod numbers;
mod outbox;
mod report;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use outbox_contracts::{Declaration, Table};
use outbox_store::contract::Contract;
use outbox_tables::content::{self, Holds, Known};
use outbox_tables::{Names, catalog, companion, record, sql, with_causes};
use sqlx::{AssertSqlSafe, PgConnection};

use self::numbers::Numbers;
pub use self::report::Erasure;
use self::report::{Erased, Found};
use super::inbox::InTheWay;
use super::{Repair, Selection};
use crate::database::{self, LOCK_NOT_AVAILABLE, exists};
use crate::setup::debezium;
use crate::text;

const PATIENCE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(100);
const DEADLOCK: &str = "40P01";

pub struct Erase<'a> {
    pub declaration: &'a Declaration,
    pub debezium: &'a debezium::Settings,
    /// It has an aggregate and a key.
    pub selection: &'a Selection,
    pub repair: &'a Repair,
    /// They name the field of each event's sequence number.
    pub contracts: &'a [Contract],
    /// The sequence numbers that the producer's `erase` took, in another database.
    pub numbers: &'a [i64],
    /// Whether rows that have the key and no known aggregate are erased too.
    pub takes_unknown: bool,
}

/// What one transaction erases.
enum Part {
    /// Apart from its outbox, because an operator may lack the grant for it.
    Captured(Table),
    Outbox(Table),
    Inbox(Table),
}

impl Erase<'_> {
    /// A part that fails is reported, and the others are erased all the same.
    pub async fn run(&self, db: &mut PgConnection) -> Result<Erasure> {
        let Selection { aggregate, key, .. } = self.selection;
        ensure!(
            [aggregate, key].iter().all(|it| it.as_ref().is_some_and(|it| !it.is_empty())),
            "nothing was erased, because the aggregate or the key is empty"
        );
        let mut tx = database::begin(db).await?;
        let (parts, mut found) = (self.parts(&mut tx).await?, Found::default());
        count_unkeyed(&mut tx, content::EFFECTS, &self.declaration.effects, &mut found).await?;
        tx.commit().await?;

        let mut failures = Vec::new();
        let mut numbers = Numbers { known: self.numbers.iter().copied().collect(), unknown: 0 };
        // The outboxes come first, so an inbox in the same database learns their numbers.
        for part in &parts {
            match self.erase_with_retries(db, part, &numbers).await {
                Ok(more) => {
                    if !matches!(part, Part::Inbox(_)) {
                        numbers.add(&more.rows, self.aggregate(), self.contracts);
                    }
                    found.extend(more);
                }
                Err(error) => failures.push(describe(part, &error)),
            }
        }
        ensure!(failures.len() < parts.len(), "nothing was erased: {}", failures.join("; "));
        Ok(Erasure::new(self, found, &numbers, failures))
    }

    fn aggregate(&self) -> &str {
        self.selection.aggregate.as_deref().unwrap_or_default()
    }

    async fn parts(&self, tx: &mut PgConnection) -> Result<Vec<Part>> {
        let (declared, mut parts) = (&self.declaration.outbox, Vec::new());
        let mut outboxes = record::outboxes(tx).await?;
        if !outboxes.contains(declared) && exists(tx, declared).await? {
            outboxes.push(declared.clone());
        }
        for outbox in outboxes {
            if exists(tx, &companion(&outbox, "unmapped")).await? {
                parts.push(Part::Captured(outbox.clone()));
            }
            parts.push(Part::Outbox(outbox));
        }
        let inboxes = sqlx::query_as::<_, (String, String)>(sql!("inbox.sql", "inboxes"));
        for (schema, name) in inboxes.fetch_all(tx).await? {
            parts.push(Part::Inbox(Table::new(schema, name)?));
        }
        ensure!(
            !parts.is_empty(),
            "that database has no outbox and no inbox; name the right one with --database-url"
        );
        Ok(parts)
    }

    async fn erase_with_retries(
        &self,
        db: &mut PgConnection,
        part: &Part,
        numbers: &Numbers,
    ) -> Result<Found> {
        let start = Instant::now();
        loop {
            let mut tx = database::begin(db).await?;
            sqlx::raw_sql("SET LOCAL lock_timeout = '200ms'").execute(&mut *tx).await?;
            let erased = match part {
                Part::Captured(outbox) => self.captured(&mut tx, outbox).await,
                Part::Outbox(outbox) => self.outbox(&mut tx, outbox).await,
                Part::Inbox(inbox) => self.inbox(&mut tx, inbox, numbers).await,
            };
            let error = match erased {
                Ok(found) => return tx.commit().await.map(|()| found).context("cannot commit"),
                Err(error) => error,
            };
            tx.rollback().await?;
            let code = error.downcast_ref().and_then(database::code);
            if !error.is::<InTheWay>()
                && !matches!(code.as_deref(), Some(LOCK_NOT_AVAILABLE | DEADLOCK))
            {
                return Err(error);
            }
            if start.elapsed() > PATIENCE {
                bail!("another transaction has held a lock for a minute; end it, and try again");
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// Runs `change`, or in a dry run `look`. Both give a row for each that they erase.
    async fn look_or_change(
        &self,
        tx: &mut PgConnection,
        selection: &Selection,
        table: &Table,
        (look, change): (String, String),
    ) -> Result<Vec<Erased>> {
        let query = match &self.repair.note {
            Some(note) => selection.change(change, self.repair.action, note),
            None => selection.query(look),
        };
        query.fetch_all(tx).await?.iter().map(|row| Erased::read(table, row)).collect()
    }

    /// Runs a statement that a dry run leaves out.
    async fn change(&self, tx: &mut PgConnection, sql: String) -> Result<()> {
        if let Some(note) = &self.repair.note {
            self.selection.change(sql, self.repair.action, note).execute(tx).await?;
        }
        Ok(())
    }

    /// Lists the rows that have the key, and may be another aggregate's. `sql` names each.
    async fn list_doubtful(
        &self,
        tx: &mut PgConnection,
        table: &Table,
        sql: String,
        found: &mut Found,
    ) -> Result<()> {
        for (row,) in self.selection.fetch::<(String,)>(tx, sql).await? {
            found.not_erased.push(format!("{}: {row}", text::table_name(table)));
        }
        Ok(())
    }

    /// Reports how many rows of `table` meet `condition`, which finds those of an unknown owner.
    async fn count_unknown(
        &self,
        tx: &mut PgConnection,
        table: &Table,
        condition: &str,
        found: &mut Found,
    ) -> Result<()> {
        let count = format!("SELECT count(*) FROM {table} WHERE {condition}");
        let rows = self.selection.fetch::<(i64,)>(tx, count).await?.pop().unwrap_or_default();
        found.note_rows(table, rows.0, "content that records no key, or not whose key it is");
        Ok(())
    }
}

async fn count_unkeyed(
    tx: &mut PgConnection,
    set: &[Known],
    main: &Table,
    found: &mut Found,
) -> Result<()> {
    for known in set {
        let (Holds::Unkeyed(copies, what), table) = (known.holds, known.table(main)) else {
            continue;
        };
        if catalog::is_readable(tx, &table).await? {
            let count = format!("SELECT count(*) FROM {table} WHERE {}", copies.are_there());
            let rows = sqlx::query_scalar(AssertSqlSafe(count)).fetch_one(&mut *tx).await?;
            found.note_rows(&table, rows, &format!("{what}, with no key"));
        } else if exists(tx, &table).await? {
            found.beyond_reach.push(format!("{}: {what}, with no key", text::table_name(&table)));
        }
    }
    Ok(())
}

fn describe(part: &Part, error: &anyhow::Error) -> String {
    let (table, help) = match part {
        Part::Captured(outbox) => (
            &companion(outbox, "unmapped"),
            "run `erase` as its owner, or with the grants of `sql --grants`",
        ),
        Part::Outbox(table) | Part::Inbox(table) => {
            (table, "`outbox-contracts sql --grants` prints what an operator needs")
        }
    };
    let said = format!("{}: {}", text::table_name(table), with_causes(error.as_ref()));
    if database::is_refused(error) { format!("{said}; {help}") } else { said }
}

/// The placeholders of an audit's copies.
fn with_copies(names: &Names, copies: content::Copies) -> Names {
    names.clone().with("has_copies", copies.are_there()).with("emptied", copies.emptied())
}
