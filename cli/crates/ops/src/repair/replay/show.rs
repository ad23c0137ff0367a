//! Where one event is, and all that is known of it.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use outbox_tables::sql;
use serde::Serialize;
use serde_json::json;
use sqlx::FromRow;
use uuid::Uuid;

use super::{Event, RETRY_ALL, Tables};
use crate::repair::report::{as_stored, write_details};
use crate::repair::{Audit, Selection};
use crate::text;

#[derive(Clone, Copy, Debug, Serialize, sqlx::Type)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum EventState {
    Pending,
    Retrying,
    Quarantined,
    Waiting,
    Delivered,
    Discarded,
    Erased,
}

#[derive(Debug, Serialize, FromRow)]
pub struct Details {
    #[serde(flatten)]
    #[sqlx(flatten)]
    event: Event,
    pub(super) state: EventState,
    /// The event that it waits for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) behind: Option<Uuid>,
    /// When it was written, held, delivered or discarded, as fits its state.
    since: DateTime<Utc>,
    last_error: Option<String>,
    #[sqlx(json)]
    headers: BTreeMap<String, String>,
    /// The audit's copy goes with `cleanup` or `erase`.
    #[serde(serialize_with = "as_stored")]
    payload: Option<String>,
    #[sqlx(skip)]
    audit: Vec<Audit<Event>>,
}

impl Details {
    /// What to run next, if the event does not move by itself.
    pub fn next_step(&self) -> Option<String> {
        match (self.state, self.behind) {
            (EventState::Quarantined, _) => {
                Some(RETRY_ALL.replace("--all", &self.event.id.to_string()))
            }
            (_, head) => head.map(|head| format!("outbox-contracts replay show {head}")),
        }
    }
}

impl Tables<'_> {
    pub async fn show(&mut self, id: Uuid) -> Result<Details> {
        let details = self.locate(id).await?.with_context(|| {
            format!("no event {id} is pending, held or archived; delivered ones need the archive")
        })?;
        Ok(Details { audit: self.audit(&Selection::of_events([id])).await?.rows, ..details })
    }

    /// Finds an event's latest state, leaving its audit empty.
    pub(super) async fn locate(&mut self, id: Uuid) -> Result<Option<Details>> {
        let mut archived = String::new();
        if self.has_copies {
            archived = sql!(self.names, "show.sql", "or_archived");
        }
        let locate = sql!(self.names, "show.sql", "locate", or_archived = archived);
        Ok(Selection::of_events([id]).fetch(&mut self.tx, locate).await?.pop())
    }
}

impl Display for Details {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let state = match self.state {
            EventState::Pending => "pending, written",
            EventState::Retrying => "retrying, held since",
            EventState::Quarantined => "quarantined, held since",
            EventState::Waiting => "waiting, held since",
            EventState::Delivered => "delivered",
            EventState::Discarded => "discarded",
            EventState::Erased => "erased",
        };
        let fields = [
            ("id", Some(self.event.id.to_string())),
            ("aggregate", Some(self.event.aggregate.clone())),
            ("key", Some(self.event.key.clone())),
            ("type", Some(self.event.name.clone())),
            ("state", Some(format!("{state} {}", text::time(self.since)))),
            ("behind", self.behind.map(|id| id.to_string())),
            ("last error", self.last_error.clone()),
            ("headers", (!self.headers.is_empty()).then(|| json!(self.headers).to_string())),
            ("payload", self.payload.clone()),
        ];
        write_details(formatter, fields, &self.audit)
    }
}
