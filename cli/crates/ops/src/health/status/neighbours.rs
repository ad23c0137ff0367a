//! The database's other outboxes. A build that did not see `outbox.toml` writes to one of them.

use std::time::Duration;

use anyhow::Result;
use outbox_contracts::{Columns, Declaration, Table};
use outbox_declaration::quote_identifier;
use outbox_tables::outbox::EXTRA_HEADERS;
use outbox_tables::readiness::WRITTEN;
use outbox_tables::{Names, SqlColumns, record, sql};
use serde::{Serialize, Serializer};
use sqlx::{AssertSqlSafe, FromRow, PgConnection, query_scalar};

use super::{Settings, Subject};
use crate::database::snapshot;
use crate::text;

/// No more are queried, however many there are. The statistics choose them.
const MOST_EXAMINED: usize = 32;
/// How long another service's relay may take to restart, unless `max-age` is shorter.
const RESTART: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default, Serialize)]
pub struct Neighbours {
    /// Those that hold rows, and have neither a relay nor a connector.
    #[serde(serialize_with = "by_name")]
    pub undelivered: Vec<Table>,
    /// Those that seem to hold rows, and could not be examined.
    #[serde(serialize_with = "by_name")]
    pub unknown: Vec<Table>,
    /// If `public.outbox` is undelivered: the SQL that moves its rows to this service's outbox.
    #[serde(skip)]
    pub move_sql: Option<String>,
    /// How many there are that no connector streams.
    #[serde(skip)]
    pub count: u32,
}

#[derive(FromRow)]
struct Candidate {
    schema: String,
    name: String,
    columns: Vec<String>,
    estimated_rows: i64,
    is_published: bool,
    may_read: bool,
    may_read_leases: bool,
    /// Whether it has a table of leases. One that cannot be read counts only if it was ever updated.
    has_leases: bool,
    has_schedule: bool,
}

impl Neighbours {
    pub async fn read(
        connection: &mut PgConnection,
        subject: &Subject,
        limits: &Settings,
    ) -> Result<Self> {
        let mut found = Self::default();
        if subject.is_inbox_only {
            return Ok(found);
        }
        for candidate in candidates(connection, subject).await? {
            let table = Table::new(&candidate.schema, &candidate.name)?;
            if limits.ignore_outboxes.contains(&text::table_name(&table)) {
                continue;
            }
            found.count += 1;
            let mut is_undelivered = None;
            if found.count as usize <= MOST_EXAMINED {
                let grace = RESTART.min(limits.max_age);
                is_undelivered = candidate.is_undelivered(connection, &table, grace).await.ok();
            }
            match is_undelivered {
                Some(true) => {
                    if table == Declaration::default().outbox {
                        found.move_sql = candidate.move_sql(&subject.declaration);
                    }
                    found.undelivered.push(table);
                }
                None if candidate.estimated_rows > 0 => found.unknown.push(table),
                _ => {}
            }
        }
        Ok(found)
    }

    /// What could not be found out.
    pub fn doubt(&self) -> Option<String> {
        let tables = Some(&self.unknown).filter(|tables| !tables.is_empty())?;
        Some(format!("cannot tell whether anything delivers the rows of {}", text::some_of(tables)))
    }
}

fn by_name<S: Serializer>(tables: &[Table], out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(tables.iter().map(text::table_name))
}

async fn candidates(connection: &mut PgConnection, subject: &Subject) -> Result<Vec<Candidate>> {
    let mut tx = snapshot(connection).await?;
    let (tables, slot) = (record::outboxes(&mut tx).await?, subject.slot_name(&mut tx).await?);
    let published = sql!("slot.sql", "published");
    let select = sql!(Names::default(), "neighbours.sql", "candidates", published = published);
    let candidates = sqlx::query_as(AssertSqlSafe(select))
        .bind(tables.iter().map(Table::schema).collect::<Vec<_>>())
        .bind(tables.iter().map(Table::name).collect::<Vec<_>>())
        .bind(subject.declaration.outbox.to_string())
        .bind(slot)
        .fetch_all(&mut *tx)
        .await?;
    tx.commit().await?;
    Ok(candidates)
}

impl Candidate {
    /// An error means only that this cannot be known, as while the table is locked.
    async fn is_undelivered(
        &self,
        connection: &mut PgConnection,
        table: &Table,
        grace: Duration,
    ) -> Result<bool> {
        anyhow::ensure!(self.may_read_leases || !self.has_leases, "the leases cannot be read");
        let names = Names::of_outbox(table, &Columns::default());
        let seconds = grace.as_secs_f64();
        let mut tx = snapshot(connection).await?;
        sqlx::raw_sql(sql!("neighbours.sql", "limits")).execute(&mut *tx).await?;
        let mut is_served = None;
        if self.has_leases {
            let select = query_scalar(AssertSqlSafe(sql!(names, "neighbours.sql", "is_served")));
            is_served = select.bind(seconds).fetch_one(&mut *tx).await?;
        }
        // A stopped relay may have left no time in its leases, so the rows must be old too.
        let has_rows = match is_served {
            Some(false) if self.has("created_at") => {
                sql!(names, "neighbours.sql", "has_old_rows", seconds = seconds)
            }
            _ => sql!(names, "neighbours.sql", "has_rows"),
        };
        let mut is_undelivered = match is_served {
            Some(true) => false,
            _ if self.may_read => query_scalar(AssertSqlSafe(has_rows)).fetch_one(&mut *tx).await?,
            _ => self.estimated_rows > 0,
        };
        if !is_undelivered && is_served != Some(true) && self.has_schedule {
            let select = AssertSqlSafe(sql!(names, "neighbours.sql", "has_overdue_rows"));
            is_undelivered = query_scalar(select).bind(seconds).fetch_one(&mut *tx).await?;
        }
        tx.commit().await?;
        Ok(is_undelivered)
    }

    /// Keeps each event's id, order, time and headers. `None` for a table with renamed columns, and
    /// for a published one, whose rows a connector may have delivered.
    fn move_sql(&self, Declaration { outbox, columns, .. }: &Declaration) -> Option<String> {
        let has_default_names = WRITTEN.iter().all(|column| self.has(column.default_name()));
        (!self.is_published && has_default_names).then_some(())?;
        let time = SqlColumns::of(columns).created_at.map(|ours| (ours, "created_at"));
        let headers = columns.headers().map(|(_, column)| (quote_identifier(column), column));
        let (mut more_columns, mut more_values) = (String::new(), String::new());
        for (ours, theirs) in time.into_iter().chain(headers).filter(|(_, it)| self.has(it)) {
            more_columns += &format!(", {ours}");
            more_values += &format!(", {}", quote_identifier(theirs));
        }
        // An outbox that lacks the column fails the move, and the headers are not lost.
        if self.has(EXTRA_HEADERS) {
            more_columns += &format!(", {EXTRA_HEADERS}");
            more_values += &format!(", {EXTRA_HEADERS}");
        }
        let order = ["seq", "created_at", "id"].into_iter().filter(|column| self.has(column));
        let statement = sql!(
            Names::of_outbox(outbox, columns),
            "neighbours.sql",
            "move",
            more_columns = more_columns,
            more_values = more_values,
            order = order.collect::<Vec<_>>().join(", "),
        );
        let move_due = if self.has_schedule { "SELECT public.outbox_move_due(); " } else { "" };
        Some(move_due.to_owned() + &statement.replace('\n', " "))
    }

    fn has(&self, column: &str) -> bool {
        self.columns.iter().any(|name| name == column)
    }
}
