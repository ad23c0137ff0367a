//! Everything that the judgement rests on, read from one snapshot.

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use outbox_contracts::{Delivery, Table};
use outbox_tables::{InboxTables, RelayTables, hidden_by_row_security_sql};
use serde::Serialize;
use sqlx::{AssertSqlSafe, PgConnection};

use super::Subject;
use super::neighbours::Neighbours;
use super::polling::{self, Polling};
use super::scheduled::Scheduled;
use super::slot::{self, Slot};
use crate::capture::figures as capture;
use crate::database::{exists, snapshot};
use crate::repair::inbox::{ParkedCount, parked_counts};
use crate::text;

/// A lock on the outbox is reported, and not waited out. The snapshot holds back
/// vacuum, so it must end even if this process is suspended.
const SERVER_LIMITS: &str =
    "SET LOCAL lock_timeout = '3s'; SET LOCAL idle_in_transaction_session_timeout = '30s'";
const SAMPLING_LIMIT: &str = "SET LOCAL statement_timeout = '30s'";

#[derive(Clone, Debug, Default, Serialize)]
pub struct Figures {
    pub table: String,
    pub read_at: DateTime<Utc>,
    /// Absent under Debezium, where the table keeps rows that have been delivered.
    pub polling: Option<Polling>,
    pub slot: Option<Slot>,
    /// Events that wait for their time, and are no part of the backlog.
    pub scheduled: Option<Scheduled>,
    /// Events that a relay was holding when delivery moved to Debezium, which cannot see them.
    pub stranded: i64,
    /// Headers that Debezium did not send, since they have no column.
    pub dropped_headers: Vec<String>,
    /// Absent if no table is captured.
    pub capture: Option<capture::Figures>,
    /// Absent if this database has no inbox that the role may read.
    pub parked: Option<Vec<ParkedCount>>,
    /// Read apart from the rest, and by the monitor less often.
    #[serde(rename = "other_outboxes")]
    pub neighbours: Neighbours,
    /// The slot that delivery depends on, whether it exists or not.
    #[serde(skip)]
    pub needed_slot: Option<String>,
    /// Under Debezium: no publication sends the outbox's inserts, so a busy slot carries no event.
    #[serde(skip)]
    pub is_unpublished: bool,
    /// There is an inbox, and the role cannot see all that it has parked.
    #[serde(skip)]
    pub is_inbox_hidden: bool,
}

/// Row-level security would make a full table look empty.
#[derive(Debug, thiserror::Error)]
#[error("this role cannot see every row of {0}")]
pub struct HiddenRows(String);

impl Figures {
    /// With `most_counted`, no more rows of the outbox are read, whatever the backlog.
    pub async fn read(
        connection: &mut PgConnection,
        subject: &Subject,
        most_counted: Option<u64>,
    ) -> Result<Self> {
        let inbox = &subject.declaration.inbox;
        let mut tx = snapshot(connection).await?;
        sqlx::raw_sql(SERVER_LIMITS).execute(&mut *tx).await?;
        if most_counted.is_some() {
            sqlx::raw_sql(SAMPLING_LIMIT).execute(&mut *tx).await?;
        }
        let mut figures = Self {
            table: text::table_name(subject.table()),
            read_at: sqlx::query_scalar("SELECT now()").fetch_one(&mut *tx).await?,
            parked: parked(&mut tx, inbox).await?,
            ..Self::default()
        };
        figures.is_inbox_hidden =
            figures.parked.is_none() && exists(&mut tx, &InboxTables::of(inbox).parked).await?;
        if subject.is_inbox_only {
            ensure!(
                figures.parked.is_some(),
                "there is no inbox {inbox} that this role may read; name yours under [database] \
                 in outbox.toml, or see `outbox-contracts sql --grants`"
            );
        } else {
            figures.read_delivery(&mut tx, subject, most_counted).await?;
        }
        tx.commit().await?;
        Ok(figures)
    }

    async fn read_delivery(
        &mut self,
        tx: &mut PgConnection,
        subject: &Subject,
        most_counted: Option<u64>,
    ) -> Result<()> {
        let tables = RelayTables::of(&subject.declaration.outbox);
        let delivery = subject.delivery(tx).await?;
        let slot_name = subject.slot_name(tx).await?;
        self.slot = slot::read(tx, &slot_name).await?;
        self.capture = capture::Figures::read(tx, &subject.captures, &subject.declaration).await?;
        match delivery {
            Delivery::Polling => {
                let RelayTables { outbox, held, blocked, lease, relays, .. } = &tables;
                refuse_hidden_rows(tx, &[outbox, held, blocked, lease, relays]).await?;
                self.polling = Some(polling::read(tx, &subject.declaration, most_counted).await?);
            }
            Delivery::Debezium => {
                self.stranded = held_events(tx, &tables).await?;
                self.dropped_headers = capture::dropped_headers(tx, &subject.declaration).await?;
                self.needed_slot = Some(slot_name);
                let publication = &subject.debezium.publication;
                self.is_unpublished = !slot::is_published(tx, &tables.outbox, publication).await?;
            }
        }
        self.scheduled = Scheduled::read(tx, &subject.declaration).await?;
        Ok(())
    }
}

async fn parked(tx: &mut PgConnection, inbox: &Table) -> Result<Option<Vec<ParkedCount>>> {
    let InboxTables { parked, consumers, format, .. } = InboxTables::of(inbox);
    // An inbox that is not migrated lacks the third table, and is refused for its format.
    let may_read = sqlx::query_scalar(
        "SELECT coalesce(has_table_privilege(to_regclass($1), 'SELECT')
                     AND has_table_privilege(to_regclass($2), 'SELECT'), false)
            AND has_table_privilege(to_regclass($3), 'SELECT') IS NOT FALSE",
    );
    let may_read =
        may_read.bind(parked.to_string()).bind(format.to_string()).bind(consumers.to_string());
    if !may_read.fetch_one(&mut *tx).await? || !hidden(tx, &[&parked]).await?.is_empty() {
        return Ok(None);
    }
    parked_counts(tx, inbox).await.map(Some)
}

async fn held_events(tx: &mut PgConnection, tables: &RelayTables) -> Result<i64> {
    if !exists(tx, &tables.held).await? {
        return Ok(0);
    }
    refuse_hidden_rows(tx, &[&tables.held]).await?;
    let sql = format!("SELECT count(*) FROM {}", tables.held);
    Ok(sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(tx).await?)
}

pub(super) async fn refuse_hidden_rows(tx: &mut PgConnection, tables: &[&Table]) -> Result<()> {
    match hidden(tx, tables).await?.as_slice() {
        [] => Ok(()),
        hidden => Err(HiddenRows(hidden.join(", ")).into()),
    }
}

async fn hidden(tx: &mut PgConnection, tables: &[&Table]) -> Result<Vec<String>> {
    let names: Vec<String> = tables.iter().map(ToString::to_string).collect();
    Ok(sqlx::query_scalar(sqlx::AssertSqlSafe(hidden_by_row_security_sql()))
        .bind(names)
        .fetch_all(tx)
        .await?)
}
