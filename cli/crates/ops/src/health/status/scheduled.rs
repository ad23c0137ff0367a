//! The figures of scheduled events. Reading them costs the same however many there are.

use anyhow::Result;
use chrono::{DateTime, Utc};
use outbox_contracts::Declaration;
use outbox_tables::schedule::{MOST_COUNTED, figures_sql};
use outbox_tables::{companion, sql};
use serde::Serialize;
use sqlx::{AssertSqlSafe, FromRow, PgConnection};

use super::figures::refuse_hidden_rows;
use crate::database::exists;
use crate::text;

#[derive(Clone, Debug, FromRow, Serialize)]
pub struct Scheduled {
    /// Those that are due too.
    pub events: i64,
    /// Whether `events` comes from PostgreSQL's statistics.
    pub is_estimate: bool,
    pub next_due_at: Option<DateTime<Utc>>,
    /// Events that are due and have not moved, up to [`MOST_COUNTED`].
    pub due: i64,
    /// How long the oldest of them has waited.
    pub overdue_seconds: f64,
    /// Those of them that the outbox has refused.
    pub refused: i64,
    /// Quoted.
    #[serde(skip)]
    #[sqlx(skip)]
    pub table: String,
}

impl Scheduled {
    /// `None` until `migrate` has made the table.
    pub async fn read(tx: &mut PgConnection, declaration: &Declaration) -> Result<Option<Self>> {
        let table = companion(&declaration.outbox, "scheduled");
        if !exists(tx, &table).await? {
            return Ok(None);
        }
        refuse_hidden_rows(tx, &[&table]).await?;
        sqlx::raw_sql(sql!("scheduled.sql", "by_index")).execute(&mut *tx).await?;
        let figures = sqlx::query_as(AssertSqlSafe(figures_sql(&declaration.outbox)));
        let figures: Self = figures.fetch_one(&mut *tx).await?;
        sqlx::raw_sql(sql!("scheduled.sql", "as_before")).execute(tx).await?;
        Ok(Some(Self { table: table.to_string(), ..figures }))
    }

    pub fn due_text(&self) -> String {
        let bound = if self.due == MOST_COUNTED { "at least " } else { "" };
        format!("{bound}{}", text::events(self.due))
    }

    /// Such as `about 52,000 events, the next at 2030-01-31T14:00:00Z`.
    pub fn text(&self) -> String {
        let about = if self.is_estimate { "about " } else { "" };
        let detail = match self.next_due_at {
            _ if self.due > 0 => {
                format!(
                    ", {} due for up to {}",
                    self.due_text(),
                    text::duration(self.overdue_seconds)
                )
            }
            Some(next) => format!(", the next at {}", text::time(next)),
            None => String::new(),
        };
        format!("{about}{}{detail}", text::events(self.events))
    }
}
