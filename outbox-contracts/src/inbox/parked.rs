//! A message that the inbox keeps.

use std::time::{Duration, SystemTime};

use serde::Deserialize;
use uuid::Uuid;

use super::{Message, Reason};
use crate::Headers;

/// A message that was not applied, and is kept until it is applied or discarded.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Stored")]
#[non_exhaustive]
pub struct ParkedMessage {
    /// The row's id, for retrying or discarding it.
    pub id: i64,
    /// Why the last attempt did not apply it.
    pub reason: Reason,
    /// The particulars, such as the field that did not fit.
    pub detail: String,
    /// When it was first parked.
    pub parked_at: SystemTime,
    /// The message as it arrived.
    pub message: Message,
    /// When an operator asked for a retry. A later request then outlives this try.
    pub(super) request: Option<i64>,
}

#[derive(Deserialize)]
struct Stored {
    parked_id: i64,
    reason: String,
    detail: String,
    parked_at: i64,
    request: Option<i64>,
    id: Option<Uuid>,
    topic: Option<String>,
    origin: Option<String>,
    key: Option<String>,
    headers: Headers,
    payload: String,
}

impl TryFrom<Stored> for ParkedMessage {
    type Error = hex::FromHexError;

    fn try_from(row: Stored) -> Result<Self, Self::Error> {
        let Stored { id, topic, origin, headers, .. } = row;
        let (key, payload) = (row.key.map(hex::decode).transpose()?, hex::decode(row.payload)?);
        let since_epoch = Duration::from_micros(row.parked_at.try_into().unwrap_or(0));
        Ok(Self {
            id: row.parked_id,
            reason: Reason::from_column(&row.reason),
            detail: row.detail,
            parked_at: SystemTime::UNIX_EPOCH + since_epoch,
            message: Message { id, payload, topic, key, origin, headers },
            request: row.request,
        })
    }
}
