//! Which events or messages a command means, and how a statement is told.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use chrono::{DateTime, Utc};
use outbox_tables::repair::{Action, AuditNote};
use outbox_tables::{Names, short_name, sql};
use sqlx::postgres::{PgArguments, Postgres};
use sqlx::query::Query;
use sqlx::{AssertSqlSafe, PgConnection};
use uuid::Uuid;

use super::audit::NO_EVENT;
use super::report::{Listing, Row};

/// The placeholders of a selection's parameters, in the order that [`Selection::query`] binds them.
/// A part that is not given is null, or an empty array. [`Selection::change`] binds the last three.
const PARAMETERS: [(&str, &str); 13] = [
    ("event_ids", "$1"),
    ("parked_ids", "$2"),
    ("aggregate", "$3"),
    ("key", "$4"),
    ("consumer", "$5"),
    ("because", "$6"),
    ("since", "$7"),
    ("until", "$8"),
    ("limit", "$9"),
    ("event_type", "$10"),
    ("actor", "coalesce($11, session_user)"),
    ("action", "$12"),
    ("reason", "$13"),
];

/// Every part that is given must match.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub ids: Vec<MessageId>,
    pub aggregate: Option<String>,
    pub key: Option<String>,
    /// Only `peek` selects by it.
    pub event_type: Option<String>,
    pub consumer: Option<String>,
    /// Why the messages were parked.
    pub because: Option<String>,
    /// When the events were first delivered.
    pub since: Option<DateTime<Utc>>,
    /// Not included.
    pub until: Option<DateTime<Utc>>,
    /// How many rows a report lists. It never limits what is changed.
    pub limit: Option<u32>,
}

/// An event's id, or the number that `inbox list` or `capture list` shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MessageId {
    Event(Uuid),
    Parked(i64),
}

impl Selection {
    pub fn of_events(ids: impl IntoIterator<Item = Uuid>) -> Self {
        Self { ids: ids.into_iter().map(MessageId::Event).collect(), ..Self::default() }
    }

    /// Lets statements name the parameters, as in `LIMIT {limit}`. It adds `{in_aggregate}` and
    /// `{no_event}` too.
    pub(crate) fn add_parameters(names: Names) -> Names {
        let names =
            PARAMETERS.iter().fold(names, |names, (name, parameter)| names.with(name, parameter));
        let [aggregate, key] = ["{aggregate}", "{key}"].map(|it| names.fill(&short_name(it), &[]));
        let names = names.with("selected_aggregate", aggregate).with("selected_key", key);
        let in_aggregate = sql!(names, "selection.sql", "in_aggregate");
        names.with("in_aggregate", in_aggregate).with("no_event", format!("'{NO_EVENT}'::uuid"))
    }

    /// Binds every parameter, whether `sql` uses it or not.
    pub(super) fn query(&self, sql: String) -> Query<'static, Postgres, PgArguments> {
        let (mut event_ids, mut parked_ids) = (Vec::new(), Vec::new());
        for id in &self.ids {
            match *id {
                MessageId::Event(id) => event_ids.push(id),
                MessageId::Parked(id) => parked_ids.push(id),
            }
        }
        sqlx::query(AssertSqlSafe(sql))
            .bind(event_ids)
            .bind(parked_ids)
            .bind(&self.aggregate)
            .bind(&self.key)
            .bind(&self.consumer)
            .bind(&self.because)
            .bind(self.since)
            .bind(self.until)
            .bind(self.limit.map(i64::from))
            .bind(&self.event_type)
    }

    /// For a statement that writes to an audit. The caller's own parameters start at `$14`.
    pub(crate) fn change(
        &self,
        sql: String,
        action: Action,
        note: &AuditNote,
    ) -> Query<'static, Postgres, PgArguments> {
        self.query(sql).bind(&note.actor).bind(action.name()).bind(&note.reason)
    }

    pub(super) async fn fetch<T: Row>(&self, tx: &mut PgConnection, sql: String) -> Result<Vec<T>> {
        let rows = self.query(sql).fetch_all(tx).await?;
        Ok(rows.iter().map(T::from_row).collect::<sqlx::Result<_>>()?)
    }

    /// For a statement that has a `{limit}`, and counts all of its rows in a column `total`.
    pub(crate) async fn list<T: Row>(
        &self,
        tx: &mut PgConnection,
        sql: String,
    ) -> Result<Listing<T>> {
        Listing::read(&self.query(sql).fetch_all(tx).await?)
    }
}

impl FromStr for MessageId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let id = Uuid::try_parse(text).map(Self::Event).or_else(|_| text.parse().map(Self::Parked));
        id.map_err(|_| "write a number from `outbox-contracts inbox list`, or an event's UUID")
    }
}

impl fmt::Display for MessageId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Event(id) => id.fmt(formatter),
            Self::Parked(id) => id.fmt(formatter),
        }
    }
}
