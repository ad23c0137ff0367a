//! Reading the outbox, and removing what has been dealt with.

use futures_util::TryStreamExt;
use sqlx::postgres::PgRow;
use sqlx::{Connection, PgConnection, Row, SqlStr};
use uuid::Uuid;

use super::leases::STILL_HELD;
use super::{Holding, Leases, Removal, Store, sql};
use crate::relay::error::Interruption;
use crate::relay::horizon::{START, Sighting};
use crate::relay::shard::{Follower, Intake, Page, Shard};
use crate::relay::{Message, SHARD_OF_ROW, Tables};

const PAGE_BYTES: usize = 1 << 20;

/// What [`message`] reads. A table made for Debezium may allow a NULL payload.
pub const MESSAGE: &str =
    "seq, id, aggregatetype::text, aggregateid::text, type::text, coalesce(payload::text, 'null')";

pub struct Statements {
    read: SqlStr,
    pub(super) remove: Removal,
    unfinished: SqlStr,
}

impl Statements {
    pub fn new(tables: &Tables) -> Self {
        let Tables { outbox, lease, blocked, .. } = tables;
        Self {
            // A scalar subquery is an index probe, where EXISTS might hash the whole table.
            read: sql(format!(
                "SELECT page.*, wanted.place
                 FROM unnest($1::bigint[], $2::bigint[], $3::bigint[])
                      WITH ORDINALITY AS wanted (shard, floor, size, place),
                 LATERAL (
                     SELECT {MESSAGE},
                            CASE WHEN EXISTS (SELECT FROM {blocked}) THEN (
                                SELECT true FROM {blocked} AS blocked
                                WHERE blocked.aggregateid = event.aggregateid
                                  AND blocked.aggregatetype = event.aggregatetype) END
                     FROM {outbox} AS event
                     WHERE {SHARD_OF_ROW} = wanted.shard AND seq > wanted.floor
                     ORDER BY seq LIMIT wanted.size) AS page"
            )),
            // The share lock keeps a lease from changing hands until this commits.
            remove: Removal::new(
                tables,
                &format!(
                    "fence AS (SELECT count(*) = cardinality($1::bigint[]) AS holds
                               FROM (SELECT FROM {lease} WHERE {STILL_HELD} FOR SHARE) AS mine),"
                ),
                &format!("DELETE FROM {outbox} WHERE id = ANY($4) AND (SELECT holds FROM fence)"),
                "SELECT holds FROM fence",
            ),
            unfinished: sql(format!(
                "SELECT EXISTS (SELECT FROM {blocked} WHERE retry_at IS NOT NULL) OR EXISTS (
                            SELECT FROM unnest($1::bigint[]) WITH ORDINALITY AS wanted (floor, place),
                            LATERAL (SELECT FROM {outbox} WHERE {SHARD_OF_ROW} = wanted.place - 1
                                     AND seq > wanted.floor AND seq <= $2 LIMIT 1) AS event),
                        EXISTS (SELECT FROM {blocked})"
            )),
        }
    }
}

impl Store<'_> {
    /// Reads a page from each shard in one statement, so that polling all costs as little as one.
    pub async fn read(&mut self, shards: &[(i64, &Shard)]) -> sqlx::Result<Vec<Page>> {
        let numbers: Vec<i64> = shards.iter().map(|(number, _)| *number).collect();
        let floors: Vec<i64> = shards.iter().map(|(_, shard)| shard.floor).collect();
        let sizes: Vec<i64> = shards.iter().map(|(_, shard)| shard.window.rows.into()).collect();
        let mut pages: Vec<Page> = (numbers.iter())
            .map(|&shard| Page {
                shard,
                intake: Intake::new(PAGE_BYTES),
                messages: Vec::new(),
                followers: Vec::new(),
                last_seq: START,
            })
            .collect();
        let query =
            sqlx::query(self.outbox_sql.read.clone()).bind(numbers).bind(floors).bind(sizes);
        let mut rows = query.fetch(&mut self.connection);
        while let Some(row) = rows.try_next().await? {
            let page = &mut pages[row.try_get::<i64, _>(7)? as usize - 1];
            let message = message(&row)?;
            if !page.intake.admit(message.payload().len()) {
                continue;
            }
            page.last_seq = message.seq;
            if row.try_get::<Option<bool>, _>(6)?.is_some() {
                let (aggregate, key) = (message.aggregate().to_owned(), message.key().to_owned());
                page.followers.push(Follower { id: message.id(), aggregate, key });
            } else {
                page.messages.push(message);
            }
        }
        Ok(pages)
    }

    /// In one atomic step under `leases`, removes the `delivered` events and holds the `failed`.
    pub async fn settle(
        &mut self,
        leases: &Leases,
        delivered: &[Uuid],
        failed: &Holding<'_>,
    ) -> Result<(), Interruption> {
        let remove = self.outbox_sql.remove.choose(self.has_archive);
        let instance = self.config.instance;
        if failed.is_empty() {
            return fenced(&mut self.connection, remove, leases, instance, delivered).await;
        }
        let mut transaction = self.connection.begin().await?;
        fenced(&mut transaction, remove, leases, instance, delivered).await?;
        self.held_sql.hold(&mut transaction, failed).await?;
        Ok(transaction.commit().await?)
    }

    /// The last `seq` drawn, committed or not.
    pub async fn last_value(&mut self) -> sqlx::Result<Option<i64>> {
        let query = sqlx::query_scalar("SELECT pg_sequence_last_value($1::regclass)");
        query.bind(&self.sequence).fetch_one(&mut self.connection).await
    }

    /// Lists who may still commit a `seq` up to `last_value`, which was read before this call.
    pub async fn sight_writers(&mut self, last_value: i64) -> sqlx::Result<Sighting> {
        let holders: Vec<(String, bool)> = sqlx::query_as(
            "SELECT virtualtransaction, pid IS NULL FROM pg_locks
             WHERE locktype = 'relation' AND relation = $1::regclass AND mode = 'RowExclusiveLock'
               AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
        )
        .bind(&self.sequence)
        .fetch_all(&mut self.connection)
        .await?;
        Ok(Sighting {
            last_value,
            has_prepared_writer: holders.iter().any(|(_, is_prepared)| *is_prepared),
            writers: holders.into_iter().map(|(writer, _)| writer).collect(),
        })
    }

    /// Whether any relay has work left up to `last_seq`, and whether any aggregate is blocked.
    pub async fn unfinished(
        &mut self,
        floors: &[i64],
        last_seq: i64,
    ) -> sqlx::Result<(bool, bool)> {
        let query = sqlx::query_as(self.outbox_sql.unfinished.clone());
        query.bind(floors).bind(last_seq).fetch_one(&mut self.connection).await
    }
}

/// Runs the removal, which changes nothing unless every lease still holds.
pub async fn fenced(
    connection: &mut PgConnection,
    remove: SqlStr,
    leases: &Leases,
    instance: Uuid,
    delivered: &[Uuid],
) -> Result<(), Interruption> {
    let query = sqlx::query_scalar(remove).bind(&leases.shards).bind(&leases.tokens);
    let holds: bool = query.bind(instance).bind(delivered).fetch_one(connection).await?;
    if holds { Ok(()) } else { Err(Interruption::LeaseLost) }
}

pub fn message(row: &PgRow) -> sqlx::Result<Message> {
    let text = |column: usize| row.try_get_unchecked::<&str, _>(column);
    let mut message = Message::new(row.try_get(1)?, text(2)?, text(3)?, text(4)?, text(5)?);
    message.seq = row.try_get(0)?;
    Ok(message)
}
