//! A row of the relay's audit or of an inbox's.

use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::FromRow;
use uuid::Uuid;

use super::report::{Listed, Place};
use crate::text;

/// The event id of a row in the relay's audit that is about a whole key, or a captured row.
pub(super) const NO_EVENT: Uuid = Uuid::nil();

/// One thing that was done to one event or message.
#[derive(Debug, Serialize, FromRow)]
pub struct Audit<S> {
    #[serde(flatten)]
    #[sqlx(flatten)]
    subject: S,
    at: DateTime<Utc>,
    action: String,
    actor: String,
    database_user: String,
    reason: String,
}

/// What an audit row is about.
pub trait Subject: Serialize {
    const PLACE: Place;

    /// What a person knows it by.
    fn label(&self) -> String;
}

impl<S: Subject> Listed for Audit<S> {
    const PLACE: Place = S::PLACE;
    const NONE: &str = "The audit has no such rows.";

    fn table(rows: &[Self]) -> String {
        let rows = rows.iter().map(|row| {
            let who = format!("{} (as {})", row.actor, row.database_user);
            [text::time(row.at), row.action.clone(), row.subject.label(), who, row.reason.clone()]
        });
        text::table(["WHEN", "ACTION", "ID", "WHO", "WHY"], rows)
    }
}
