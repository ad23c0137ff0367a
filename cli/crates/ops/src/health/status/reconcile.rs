//! Delivered events, checked against what a consumer's inbox says became of them.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Utc};
use futures_util::TryStreamExt;
use outbox_contracts::{Declaration, Delivery, Table};
use outbox_diagnostics::{Rule, printable};
use outbox_tables::{INBOX_FORMAT, Names, RelayTables, companion, sql};
use serde::Serialize;
use sqlx::{AssertSqlSafe, FromRow, PgConnection, Row};
use uuid::Uuid;

use super::{Alert, Subject};
use crate::database::{exists, read_format, snapshot};
use crate::repair::replay::{self, Event};
use crate::text;

const BATCH: usize = 2000;
const MISSING: &str = "missing";
const PARKED: &str = "parked";

/// Whose inbox to check, and against which events.
pub struct Consumer {
    pub id: String,
    pub inbox: Table,
    /// Whether that is the inbox which the settings name, in the outbox's database.
    pub is_own: bool,
    /// The aggregates whose topics it reads. Empty means all.
    pub aggregates: Vec<String>,
    pub since: DateTime<Utc>,
    /// Younger events may still be on their way to it.
    pub grace: Duration,
    /// How many events without effect to list.
    pub limit: u32,
}

#[derive(Debug, Default, Serialize)]
pub struct Reconciliation {
    pub consumer: String,
    checked: i64,
    /// The inbox's own outcomes, and `parked` and `missing`, with how many events had each.
    outcomes: BTreeMap<String, i64>,
    /// The parked and the missing. Every other outcome was the consumer's decision.
    pub without_effect: i64,
    events: Vec<Unapplied>,
    #[serde(skip)]
    is_own_inbox: bool,
}

#[derive(Debug, Serialize)]
struct Unapplied {
    #[serde(flatten)]
    event: Event,
    sent_at: DateTime<Utc>,
    #[serde(flatten)]
    fate: Fate,
}

#[derive(Debug, Serialize, FromRow)]
struct Fate {
    outcome: String,
    parked_because: Option<String>,
}

/// Streams the events from `producer` and looks them up in `inbox`, a batch at a time.
pub async fn reconcile(
    producer: &mut PgConnection,
    inbox: &mut PgConnection,
    subject: &Subject,
    consumer: &Consumer,
) -> Result<Reconciliation> {
    let (producer, inbox) = (&mut *snapshot(producer).await?, &mut *snapshot(inbox).await?);
    check_format(inbox, &consumer.inbox).await?;
    let sql = sent_events(producer, subject).await?;
    let select = sqlx::query(AssertSqlSafe(sql)).bind(consumer.since);
    let select = select.bind(consumer.grace.as_secs_f64()).bind(&consumer.aggregates);
    let mut batches = select.fetch(producer).try_chunks(BATCH);
    let mut found = Reconciliation {
        consumer: consumer.id.clone(),
        is_own_inbox: consumer.is_own,
        ..Reconciliation::default()
    };
    while let Some(rows) = batches.try_next().await.map_err(|error| error.1)? {
        let ids = rows.iter().map(|row| row.try_get("id")).collect::<sqlx::Result<Vec<_>>>()?;
        let outcomes = outcomes(inbox, consumer, &ids).await?;
        for (row, fate) in rows.iter().zip(outcomes) {
            found.checked += 1;
            *found.outcomes.entry(fate.outcome.clone()).or_default() += 1;
            if [MISSING, PARKED].contains(&&*fate.outcome) {
                found.without_effect += 1;
                if found.events.len() < consumer.limit as usize {
                    let (event, sent_at) = (Event::from_row(row)?, row.try_get("sent_at")?);
                    found.events.push(Unapplied { event, sent_at, fate });
                }
            }
        }
    }
    Ok(found)
}

/// A query for the delivered events, and when each was sent.
async fn sent_events(tx: &mut PgConnection, subject: &Subject) -> Result<String> {
    let Declaration { outbox, columns, .. } = &subject.declaration;
    let names = Names::of_outbox(outbox, columns);
    let source = if subject.delivery(tx).await? == Delivery::Polling {
        replay::require_archive(tx, &RelayTables::of(outbox)).await?;
        sql!(names, "reconcile.sql", "archived")
    } else {
        ensure!(
            columns.has_created_at(),
            "reconciling needs the time of each event; name its column as `created_at` under \
             [database.columns]"
        );
        sql!(names, "reconcile.sql", "streamed")
    };
    Ok(sql!(names, "reconcile.sql", "sent", source = source))
}

async fn check_format(connection: &mut PgConnection, inbox: &Table) -> Result<()> {
    let format = companion(inbox, "format");
    ensure!(
        exists(connection, &format).await?,
        "there is no inbox {inbox} in that database; name the consumer's with \
         --consumer-database-url, --inbox-schema and --inbox-table"
    );
    Ok(INBOX_FORMAT.refuse_newer(read_format(connection, &format).await?.unwrap_or_default())?)
}

async fn outcomes(
    connection: &mut PgConnection,
    consumer: &Consumer,
    ids: &[Uuid],
) -> Result<Vec<Fate>> {
    let inbox = &consumer.inbox;
    let sql = sql!(Names::of_inbox(inbox), "reconcile.sql", "outcomes");
    let select = sqlx::query_as(AssertSqlSafe(sql)).bind(&consumer.id).bind(ids);
    select.fetch_all(connection).await.with_context(|| format!("cannot read the inbox {inbox}"))
}

impl Reconciliation {
    pub(super) fn alert(&self, is_polled: bool) -> Option<Alert> {
        let events = text::events(Some(self.without_effect).filter(|count| *count > 0)?);
        let help = match is_polled {
            true => "check that it runs, then resend what is missing from the archive",
            false => {
                "check that it and the connector run, then set its offsets back to before these events"
            }
        };
        let command = match self.events.first() {
            _ if self.is_own_inbox => "outbox-contracts inbox list".to_owned(),
            Some(first) if is_polled => {
                format!("outbox-contracts replay resend {} --dry-run", first.event.id)
            }
            _ => "outbox-contracts doctor".to_owned(),
        };
        let message = format!("{events} had no effect in {:?}", self.consumer);
        let alert = Alert::new(Rule::NoEffect, message, help, command);
        Some(alert.since(self.events.first().map(|event| event.sent_at)))
    }
}

impl Display for Reconciliation {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let mut summary = format!("{}: {} checked", self.consumer, text::events(self.checked));
        for (outcome, events) in &self.outcomes {
            summary += &format!(", {} {outcome}", text::count(*events));
        }
        writeln!(formatter, "{}", printable(&summary))?;
        if !self.events.is_empty() {
            let rows = self.events.iter().map(|Unapplied { event, sent_at, fate }| {
                let Event { id, aggregate, key, name } = event.clone();
                let outcome = match &fate.parked_because {
                    Some(reason) => format!("{PARKED}: {reason}"),
                    None => MISSING.to_owned(),
                };
                [id.to_string(), aggregate, key, name, text::time(*sent_at), outcome]
            });
            let headings = ["ID", "AGGREGATE", "KEY", "TYPE", "SENT", "OUTCOME"];
            formatter.write_str(&text::table(headings, rows))?;
        }
        formatter.write_str(&text::rest(self.without_effect, self.events.len()))
    }
}
