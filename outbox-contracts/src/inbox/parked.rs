//! One consumer's rows in the parking table.

use std::time::{Duration, SystemTime};

use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, PgConnection, PgPool, Row};
use uuid::Uuid;

use super::outcome::Refusal;
use super::sequence::Place;
use super::{Inbox, InboxError, Message, Reason};
use crate::causes::storable;
use crate::tables::InboxTables;

const MAX_DETAIL_CHARS: usize = 2000;
const COLUMNS: &str = "id, event_id, reason, detail, topic, origin, key, payload, \
                       (extract(epoch FROM parked_at) * 1000000)::bigint AS parked_micros";

/// A message that was not applied, and is kept until it is applied or discarded.
#[derive(Clone, Debug, PartialEq, Eq)]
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
}

fn read(row: PgRow) -> sqlx::Result<ParkedMessage> {
    let micros: i64 = row.try_get("parked_micros")?;
    Ok(ParkedMessage {
        id: row.try_get("id")?,
        reason: Reason::from_column(row.try_get("reason")?),
        detail: row.try_get("detail")?,
        parked_at: SystemTime::UNIX_EPOCH + Duration::from_micros(micros.try_into().unwrap_or(0)),
        message: Message {
            id: row.try_get("event_id")?,
            payload: row.try_get("payload")?,
            topic: row.try_get("topic")?,
            key: row.try_get("key")?,
            origin: row.try_get("origin")?,
        },
    })
}

impl Inbox {
    /// Parks a message, and gives up the claim that `tx` holds if the message has an id.
    pub(super) async fn park(
        &self,
        tx: &mut PgConnection,
        message: &Message,
        refusal: &Refusal,
        place: Option<&Place>,
    ) -> Result<(), InboxError> {
        let on_conflict = match message.id {
            Some(_) => {
                "(consumer_id, event_id) DO UPDATE SET reason = $3, detail = $4, topic = $5, \
                 origin = $6, key = $7, payload = $8, aggregate = $9, aggregate_id = $10, \
                 sequence = $11"
            }
            None => "DO NOTHING",
        };
        let sql = format!(
            "WITH released AS (DELETE FROM {} WHERE consumer_id = $1 AND event_id = $2) \
             INSERT INTO {} (consumer_id, event_id, reason, detail, topic, origin, key, payload, \
                             aggregate, aggregate_id, sequence) \
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) ON CONFLICT {on_conflict}",
            self.table(),
            InboxTables::of(self.table()).parked,
        );
        let insert = sqlx::query(AssertSqlSafe(sql))
            .bind(self.consumer_id())
            .bind(message.id)
            .bind(refusal.reason.as_str())
            .bind(storable(&refusal.detail, MAX_DETAIL_CHARS))
            .bind(message.topic())
            .bind(message.origin())
            .bind(message.key())
            .bind(message.payload())
            .bind(place.map(|place| place.aggregate))
            .bind(place.map(|place| &place.aggregate_id))
            .bind(place.map(|place| place.sequence));
        insert.execute(tx).await.map(drop).map_err(self.failed())
    }

    pub(super) async fn unpark(&self, tx: &mut PgConnection, event_id: Uuid) -> sqlx::Result<()> {
        let parked = InboxTables::of(self.table()).parked;
        let sql = format!("DELETE FROM {parked} WHERE consumer_id = $1 AND event_id = $2");
        let delete = sqlx::query(AssertSqlSafe(sql)).bind(self.consumer_id()).bind(event_id);
        delete.execute(tx).await.map(drop)
    }

    pub(super) async fn delete_parked(
        &self,
        tx: &mut PgConnection,
        id: i64,
    ) -> Result<bool, InboxError> {
        let parked = InboxTables::of(self.table()).parked;
        let sql = format!("DELETE FROM {parked} WHERE consumer_id = $1 AND id = $2");
        let delete = sqlx::query(AssertSqlSafe(sql)).bind(self.consumer_id()).bind(id);
        Ok(delete.execute(tx).await.map_err(self.failed())?.rows_affected() == 1)
    }

    pub(super) async fn parked_page(
        &self,
        pool: &PgPool,
        after: i64,
        limit: u32,
    ) -> Result<Vec<ParkedMessage>, InboxError> {
        let select = sqlx::query(self.select_parked("id > $2 ORDER BY id LIMIT $3"));
        let select = select.bind(self.consumer_id()).bind(after).bind(i64::from(limit));
        select.try_map(read).fetch_all(pool).await.map_err(self.failed())
    }

    pub(super) async fn parked_by_id(
        &self,
        pool: &PgPool,
        id: i64,
    ) -> Result<Option<ParkedMessage>, InboxError> {
        let select = sqlx::query(self.select_parked("id = $2")).bind(self.consumer_id()).bind(id);
        select.try_map(read).fetch_optional(pool).await.map_err(self.failed())
    }

    /// The first message of the aggregate at `place` whose wait is over.
    pub(super) async fn next_due(
        &self,
        pool: &PgPool,
        place: &Place,
    ) -> Result<Option<ParkedMessage>, InboxError> {
        let aggregate = "aggregate = $2 AND aggregate_id = $3";
        let condition = format!(
            "{aggregate} AND reason = 'waiting' AND event_id IS NOT NULL AND sequence <= (\
               SELECT least(reached, {}) + 1 FROM {} \
               WHERE consumer_id = $1 AND {aggregate} AND reached IS NOT NULL) \
             ORDER BY sequence, id LIMIT 1",
            i64::MAX - 1,
            InboxTables::of(self.table()).positions,
        );
        let select = sqlx::query(self.select_parked(&condition)).bind(self.consumer_id());
        let select = select.bind(place.aggregate).bind(&place.aggregate_id);
        select.try_map(read).fetch_optional(pool).await.map_err(self.failed())
    }

    pub(super) async fn count_parked(&self, pool: &PgPool) -> Result<u64, InboxError> {
        let parked = InboxTables::of(self.table()).parked;
        let sql = format!("SELECT count(*) FROM {parked} WHERE consumer_id = $1");
        let count = sqlx::query_scalar(AssertSqlSafe(sql)).bind(self.consumer_id());
        count.fetch_one(pool).await.map(i64::unsigned_abs).map_err(self.failed())
    }

    fn select_parked(&self, condition: &str) -> AssertSqlSafe<String> {
        let parked = InboxTables::of(self.table()).parked;
        AssertSqlSafe(format!(
            "SELECT {COLUMNS} FROM {parked} WHERE consumer_id = $1 AND {condition}"
        ))
    }
}
