//! The calls of the inbox's SQL functions, and their answers. `docs/inbox-protocol.md` describes both.

use std::sync::{Arc, OnceLock};

use outbox_tables::inbox::protocol::call_sql;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::outcome::Refusal;
use super::{Inbox, Message, ParkedMessage, Reason};
use crate::{Parameter, Statement};

/// What a build made of a message. The inbox decides by this alone.
#[derive(Debug, Default, Serialize)]
pub struct Reading {
    pub id: Option<Uuid>,
    #[serde(rename = "type")]
    pub name: Option<String>,
    pub version: Option<u32>,
    pub aggregate: Option<&'static str>,
    pub key: Option<String>,
    #[serde(flatten)]
    pub numbered: Option<Numbered>,
    /// Why no handler gets it.
    #[serde(flatten)]
    pub refusal: Option<Refusal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignored: Option<Ignored>,
    /// The audit's reason, if settling the message is a repair.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audit: Option<&'static str>,
    /// The `request` of the parked row, if the message was taken from one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<i64>,
}

/// An event's number among those of its aggregate, and what the number means.
#[derive(Debug, Default, Serialize)]
pub struct Numbered {
    pub sequence: i64,
    /// Whether it is drawn from the gapless counter of the aggregate's deltas.
    pub counted: bool,
    pub snapshot: bool,
    /// The snapshot types that can already hold this event's state.
    pub superseded_by: Vec<&'static str>,
    pub join_midstream: bool,
}

/// What the build was told to ignore. The inbox decides whether that covers the message.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ignored {
    Type,
    OtherTypes,
    Version,
}

/// How much may wait. `None` leaves a limit to the inbox.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Limits {
    pub max_attempts: Option<u32>,
    pub max_parked: Option<u64>,
}

#[derive(Serialize)]
struct Parking<'a> {
    #[serde(flatten)]
    refusal: &'a Refusal,
    #[serde(flatten)]
    limits: Limits,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub outcome: Verdict,
    pub reason: String,
    pub detail: String,
    /// A parked message to try next.
    pub next: Option<ParkedMessage>,
    pub messages: Vec<ParkedMessage>,
    pub ids: Option<Vec<i64>>,
    pub total: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Apply,
    Duplicate,
    Stale,
    Ignored,
    Park,
    Parked,
    /// The failure is recorded, and the message has attempts left.
    Retry,
    Full,
    /// The transaction met a rival, and must start again.
    Conflict,
    ReadOnly,
    #[default]
    Done,
}

impl Answer {
    pub fn refusal(&self) -> Refusal {
        Refusal::new(Reason::from_column(&self.reason), &self.detail)
    }
}

impl Inbox {
    pub(super) fn call(&self, function: &'static str, documents: &[Value]) -> Statement<'static> {
        let texts = documents.iter().map(Value::to_string);
        let parameters = [self.consumer_id().to_owned()].into_iter().chain(texts);
        let sql = call_sql(self.table(), function, documents.len());
        Statement::new(sql, parameters.map(Parameter::text).collect())
    }

    /// A quicker [`call`](Self::call) of `claim`, which every message needs. `sql` caches its text.
    pub(super) fn claim_call(&self, sql: &OnceLock<Arc<str>>, reading: &Reading) -> Statement<'_> {
        let sql = sql.get_or_init(|| call_sql(self.table(), "claim", 1).into());
        let reading = serde_json::to_string(reading).ok().map(Into::into);
        let parameters = vec![Parameter::text(self.consumer_id()), Parameter::Text(reading)];
        Statement::new(Arc::clone(sql), parameters)
    }

    pub(super) fn park_call(
        &self,
        reading: &Reading,
        message: &Message,
        refusal: &Refusal,
        limits: Limits,
    ) -> Statement<'static> {
        let message = json!({
            "topic": message.topic,
            "origin": message.origin,
            "key": message.key.as_ref().map(hex::encode),
            "headers": message.headers,
            "payload": hex::encode(&message.payload),
            "request": reading.request,
        });
        self.call("park", &[json!(reading), message, json!(Parking { refusal, limits })])
    }
}
