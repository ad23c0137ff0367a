//! The messages that consumers have parked: counting and listing them, and their audit.

mod change;
mod mend;
mod show;

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Utc};
use outbox_contracts::Table;
use outbox_tables::{InboxTables, Names, sql};
use serde::Serialize;
use sqlx::{FromRow, PgConnection, PgTransaction};
use uuid::Uuid;

pub(super) use self::change::{InTheWay, call_repair};
use super::audit::Subject;
use super::report::{Listed, Place, shortened};
use super::{Audit, Listing, Selection};
use crate::database::{exists, require_inbox_format};
use crate::text;

/// What names a message to a person, and why it was parked.
#[derive(Clone, Debug, Serialize, FromRow)]
pub struct Message {
    id: i64,
    consumer: String,
    event_id: Option<Uuid>,
    topic: Option<String>,
    aggregate: Option<String>,
    /// The key whose later messages wait behind it.
    aggregate_id: Option<String>,
    event_type: Option<String>,
    because: String,
    detail: String,
}

#[derive(Clone, Debug, Serialize, FromRow)]
pub struct Parked {
    #[serde(flatten)]
    #[sqlx(flatten)]
    message: Message,
    /// Null once it has been discarded.
    parked_at: Option<DateTime<Utc>>,
    retry_requested_at: Option<DateTime<Utc>>,
    /// How many messages of its key were parked after it. Only a list has this.
    #[sqlx(default)]
    #[serde(skip_serializing_if = "Option::is_none")]
    behind: Option<i64>,
    /// It only waits for an earlier message of its key.
    #[sqlx(default)]
    #[serde(skip)]
    is_follower: bool,
}

/// How many messages one consumer has parked for one reason.
#[derive(Clone, Debug, Serialize, FromRow)]
pub struct ParkedCount {
    pub consumer: String,
    pub reason: String,
    pub count: i64,
    pub oldest_seconds: f64,
    /// Those for which no consumer has yet carried out a requested retry.
    pub retries_requested: i64,
    /// The keys whose first parked message has this reason.
    pub blocked_keys: i64,
    /// The consumer has reached its limit, and is paused at the next message that it would park.
    pub is_full: bool,
}

impl ParkedCount {
    /// Whether these only wait for an earlier event, or for a version that the consumer reads.
    pub fn clears_by_itself(&self) -> bool {
        matches!(self.reason.as_str(), "waiting" | "awaiting-copy")
    }
}

/// The parked messages of every consumer, counted. Empty if the database has no inbox.
pub async fn parked_counts(tx: &mut PgConnection, inbox: &Table) -> Result<Vec<ParkedCount>> {
    let parked = InboxTables::of(inbox).parked;
    if !exists(tx, &parked).await? {
        return Ok(Vec::new());
    }
    require_inbox_format(tx, inbox).await?;
    let counts = sql!(names(inbox), "inbox.sql", "counts");
    Selection::default().fetch(tx, counts).await.with_context(|| format!("cannot read {parked}"))
}

fn names(inbox: &Table) -> Names {
    let names = Names::of_inbox(inbox);
    let in_lanes = sql!(names, "inbox.sql", "in_lanes");
    names.with("in_lanes", in_lanes)
}

/// An inbox's tables, checked, in a transaction.
pub struct Tables<'a> {
    tx: PgTransaction<'a>,
    inbox: &'a Table,
    /// The placeholders that every statement here may use.
    names: Names,
}

impl<'a> Tables<'a> {
    pub async fn open(mut tx: PgTransaction<'a>, inbox: &'a Table) -> Result<Self> {
        ensure!(
            exists(&mut tx, &InboxTables::of(inbox).parked).await?,
            "there is no inbox {inbox} in that database; name the consumer's with --database-url, \
             --inbox-schema and --inbox-table"
        );
        require_inbox_format(&mut tx, inbox).await?;
        let names = Selection::add_parameters(names(inbox));
        let selected =
            |id, why| sql!(names, "inbox.sql", "selected", number = id, why_parked = why);
        let (parked, audit) = (selected("id", "reason"), selected("parked_id", "parked_reason"));
        Ok(Self { tx, inbox, names: names.with("in_parked", parked).with("in_audit", audit) })
    }

    /// Parked messages, oldest first, and then those that only wait behind them.
    pub async fn list(&mut self, selection: &Selection) -> Result<Listing<Parked>> {
        selection.list(&mut self.tx, sql!(self.names, "inbox.sql", "parked")).await
    }

    /// What operators and dispatchers did, newest first.
    pub async fn audit(&mut self, selection: &Selection) -> Result<Listing<Audit<Message>>> {
        selection.list(&mut self.tx, sql!(self.names, "inbox.sql", "audit")).await
    }
}

impl Subject for Message {
    const PLACE: Place = Place::Inbox;

    fn label(&self) -> String {
        match (self.consumer.as_str(), &self.aggregate, &self.aggregate_id) {
            ("", Some(aggregate), Some(key)) => format!("{aggregate} {key}"),
            (consumer, ..) => format!("{} ({consumer})", self.id),
        }
    }
}

impl Listed for Parked {
    const PLACE: Place = Place::Inbox;
    const NONE: &str = "No message is parked.";

    fn table(rows: &[Self]) -> String {
        let rows = rows.iter().cloned().map(|parked| {
            let Self { message, parked_at, retry_requested_at, behind, .. } = parked;
            let key = [message.aggregate, message.aggregate_id].into_iter().flatten();
            [
                message.id.to_string(),
                message.consumer,
                key.collect::<Vec<_>>().join(" "),
                parked_at.map(text::time).unwrap_or_default(),
                message.because,
                text::count(behind.unwrap_or(0)),
                if retry_requested_at.is_some() { "requested" } else { "-" }.to_owned(),
                shortened(&message.detail),
            ]
        });
        text::table(
            ["ID", "CONSUMER", "KEY", "PARKED", "BECAUSE", "BEHIND", "RETRY", "DETAIL"],
            rows,
        )
    }
}
