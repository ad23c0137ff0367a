//! Reading the outbox and its sequence.

use std::fmt::Display;
use std::time::Duration;

use outbox_tables::schedule::figures_sql;
use outbox_tables::{SHARDS, sql};
use sqlx::Row;
use sqlx::postgres::PgRow;
use sqlx::postgres::types::Oid;

use super::connection::query;
use super::message_row::{AFTER_MESSAGE, bytes, message};
use super::{Leases, Store};
use crate::relay::horizon::{START, SequenceWriters};
use crate::relay::shard::{ByteBudget, Page, Shard};

const PAGE_BYTES: usize = 1 << 20;

/// What stands between a drain and its end.
pub struct Left {
    pub has_pending: bool,
    pub has_retrying: bool,
    pub has_blocked: bool,
    pub other_relay_is_stuck: bool,
}

impl Store<'_> {
    /// Moves at most `most` scheduled events into the outbox, and says how many it looked at.
    pub async fn move_due(&mut self, most: i32) -> sqlx::Result<i32> {
        let mut tx = self.connection.begin().await?;
        // If a crash undid the move, an event that was sent could then be cancelled.
        tx.run("SET LOCAL synchronous_commit TO DEFAULT").await?;
        let call = query(self.names.fill("SELECT {move_due}($1)", &[])).bind(most);
        let looked_at = call.fetch_one(tx.executor()).await?.try_get(0)?;
        tx.commit().await?;
        Ok(looked_at)
    }

    /// Whether a scheduled event has been due for `time` or longer.
    pub async fn has_event_overdue_by(&mut self, time: Duration) -> sqlx::Result<bool> {
        let mut seconds = 0.0;
        let keep = |row: PgRow| row.try_get("overdue_seconds").map(|found| seconds = found);
        self.connection.read_at_once(&figures_sql(&self.config.tables.outbox), keep).await?;
        Ok(seconds > time.as_secs_f64())
    }

    /// Reads a page from each shard in one statement, so that polling all costs as little as one.
    /// The pages are void if [`Self::take_restart`] then says so.
    pub async fn read(&mut self, shards: &[(i64, &Shard)]) -> sqlx::Result<Vec<Page>> {
        let page = |&(shard, _): &(i64, &Shard)| Page {
            shard,
            budget: ByteBudget::new(PAGE_BYTES),
            messages: Vec::new(),
            blocked_events: Vec::new(),
            last_seq: START,
        };
        let mut pages: Vec<Page> = shards.iter().map(page).collect();
        let (config, mut sequence_file) = (self.config, None);
        let read = self.read_sql(shards);
        let take = |row: PgRow| {
            if row.len() == 1 {
                sequence_file = Some(row.try_get(0)?);
                return Ok(());
            }
            let is_blocked = row.try_get_unchecked::<Option<bool>, _>(AFTER_MESSAGE)?.is_some();
            let page = &mut pages[row.try_get_unchecked::<i64, _>(AFTER_MESSAGE + 2)? as usize - 1];
            if let Some(mut message) = page.budget.take(message(&row, config)?) {
                message.row = bytes(&row, AFTER_MESSAGE + 1)?.unwrap_or_default();
                page.last_seq = message.seq;
                if is_blocked { &mut page.blocked_events } else { &mut page.messages }
                    .push(message);
            }
            Ok(())
        };
        self.connection.read_at_once(&read, take).await?;
        // If the sequence was replaced, the floors say nothing of the rows' new numbers.
        self.note_sequence_file(sequence_file.ok_or(sqlx::Error::RowNotFound)?);
        Ok(pages)
    }

    fn read_sql(&self, shards: &[(i64, &Shard)]) -> String {
        let in_flight = || shards.iter().flat_map(|(_, shard)| shard.straggling_events());
        let and_not_in_flight = in_flight().next().map(|_| {
            sql!(
                self.names,
                "outbox.sql",
                "and_not_in_flight",
                keys = array(in_flight().map(|event| hex::encode(event.key()))),
                aggregates = array(in_flight().map(|event| hex::encode(event.aggregate()))),
            )
        });
        sql!(
            self.names,
            "outbox.sql",
            "read",
            shards = array(shards.iter().map(|(number, _)| number)),
            floors = array(shards.iter().map(|(_, shard)| shard.floor)),
            sizes = array(shards.iter().map(|(_, shard)| shard.window.rows)),
            and_not_in_flight = and_not_in_flight.unwrap_or_default(),
            sequence = self.setup.sequence.0,
        )
    }

    /// The shards that have a row at or below their floor, above `bottom` and up to `top`.
    pub async fn shards_with_rows_below_floor(
        &mut self,
        of: &Leases,
        bottom: i64,
        top: i64,
        time_limit: Duration,
    ) -> sqlx::Result<Vec<i64>> {
        let begin = sql!(self.names, "outbox.sql", "begin_sweep", millis = time_limit.as_millis());
        let mut tx = self.connection.begin_with(&begin).await?;
        let find = query(sql!(self.names, "outbox.sql", "below_floor")).bind(&of.shards);
        let rows = find.bind(&of.floors).bind(bottom).bind(top).fetch_all(tx.executor()).await?;
        tx.commit().await?;
        rows.iter().map(|row| row.try_get("shard")).collect()
    }

    /// The last `seq` drawn and, unless it is still `known`, who may yet commit one up to it.
    pub async fn sequence_writers(&mut self, known: i64) -> sqlx::Result<SequenceWriters> {
        let mut tx = self.connection.begin().await?;
        let find = query(sql!(self.names, "outbox.sql", "last_value")).bind(self.setup.sequence);
        let row = find.fetch_one(tx.executor()).await?;
        let last_value = row.try_get::<Option<i64>, _>("last_value")?.unwrap_or(START);
        let highest_committed = row.try_get("highest_committed")?;
        let mut found = SequenceWriters { last_value, highest_committed, ..Default::default() };
        if last_value != known {
            let find = query(sql!(self.names, "outbox.sql", "writers")).bind(self.setup.sequence);
            for writer in find.fetch_all(tx.executor()).await? {
                found.writers.push(writer.try_get("virtualtransaction")?);
                found.is_any_prepared |= writer.try_get::<bool, _>("is_prepared")?;
            }
        }
        tx.commit().await?;
        self.note_sequence_file(row.try_get("relfilenode")?);
        Ok(found)
    }

    /// Whether the sequence was seen to have been restarted since the last call.
    pub fn take_restart(&mut self) -> bool {
        std::mem::take(&mut self.has_restarted)
    }

    fn note_sequence_file(&mut self, file: Oid) {
        self.has_restarted |= file != self.setup.sequence_file;
        self.setup.sequence_file = file;
    }

    /// What any relay has left to do up to `last_seq`, given the shards with a known floor.
    pub async fn what_is_left(
        &mut self,
        known_floors: impl Iterator<Item = (i64, i64)>,
        last_seq: i64,
    ) -> sqlx::Result<Left> {
        let mut floors = [START; SHARDS];
        for (shard, floor) in known_floors {
            floors[shard as usize % SHARDS] = floor;
        }
        let find = sql!(
            self.names,
            "outbox.sql",
            "left",
            shards = array(0..SHARDS),
            floors = array(floors.iter()),
            last_seq = last_seq,
            instance = self.config.instance,
        );
        let mut found = None;
        let keep = |row| {
            found = Some(row);
            Ok(())
        };
        self.connection.read_at_once(&find, keep).await?;
        let row = found.ok_or(sqlx::Error::RowNotFound)?;
        Ok(Left {
            has_pending: row.try_get("has_pending")?,
            has_retrying: row.try_get("has_retrying")?,
            has_blocked: row.try_get("has_blocked")?,
            other_relay_is_stuck: row.try_get("other_relay_is_stuck")?,
        })
    }
}

/// The text of an array whose items need no escapes.
fn array(items: impl Iterator<Item = impl Display>) -> String {
    format!("{{{}}}", items.map(|item| format!("\"{item}\"")).collect::<Vec<_>>().join(","))
}
