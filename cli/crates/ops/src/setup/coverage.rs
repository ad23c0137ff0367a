//! Which of the outbox's rows the slot is known to carry.
//!
//! A slot streams what was committed after it was created and while the table was published.
//! PostgreSQL records neither moment, so `migrate` does, in the table `<outbox>_slot`.

use anyhow::{Result, bail, ensure};
use outbox_contracts::Table;
use outbox_contracts::internal::{
    DEFAULT_MAX_PAYLOAD_BYTES, TOPIC_PREFIX, companion, literal, quote_identifier,
};
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::Stream;

const FORMAT: i32 = 1;
const MAX_TOPIC_BYTES: usize = 249;

/// What to do with rows that the slot may never have seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ExistingRows {
    /// Neither send them nor let `cleanup` delete them.
    #[default]
    Keep,
    /// Write them to the WAL again, with their ids.
    Send,
    /// They have reached consumers some other way.
    Delivered,
}

/// The record of one stream.
pub(crate) struct Coverage<'a> {
    stream: &'a Stream,
    table: Table,
}

impl<'a> Coverage<'a> {
    pub fn of(stream: &'a Stream) -> Self {
        Self { stream, table: companion(&stream.outbox, "slot") }
    }

    /// A condition on a row of the outbox called `event`: the slot has carried it or will.
    pub fn covers_event(&self) -> String {
        format!("coalesce(event.created_at > ({}), false)", self.boundary())
    }

    /// Whether there is a record, made since the last failover or change of the publication.
    pub async fn is_current(&self, connection: &mut PgConnection) -> Result<bool> {
        let table = &self.table;
        let exists = sqlx::query_scalar("SELECT to_regclass($1) IS NOT NULL");
        if !exists.bind(table.to_string()).fetch_one(&mut *connection).await? {
            return Ok(false);
        }
        let sql = format!("SELECT EXISTS ({}), max(format) FROM {table}", self.boundary());
        let (is_current, format): (bool, Option<i32>) =
            sqlx::query_as(AssertSqlSafe(sql)).fetch_one(connection).await?;
        ensure!(
            format <= Some(FORMAT),
            "a newer release has written {table}; upgrade outbox-contracts"
        );
        Ok(is_current)
    }

    /// Counts the rows that the slot may never have seen.
    pub async fn uncovered(&self, connection: &mut PgConnection) -> Result<i64> {
        let (outbox, covered) = (&self.stream.outbox, self.covers_event());
        let sql = format!("SELECT count(*) FROM {outbox} AS event WHERE NOT {covered}");
        Ok(sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(connection).await?)
    }

    /// Removes the record, so that no row counts as covered until [`Self::begin`].
    pub async fn forget(&self, connection: &mut PgConnection) -> Result<()> {
        let table = &self.table;
        let sql = format!(
            "CREATE TABLE IF NOT EXISTS {table} (
                 slot text PRIMARY KEY,
                 publication_state text NOT NULL,
                 covers_after timestamptz NOT NULL,
                 format integer NOT NULL
             );
             DELETE FROM {table} WHERE slot = {}",
            literal(&self.stream.slot),
        );
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(connection).await?;
        Ok(())
    }

    /// Records that the slot carries the rows that come after those in the outbox now.
    pub async fn begin(&self, connection: &mut PgConnection) -> Result<()> {
        let sql = format!(
            "INSERT INTO {} SELECT $1, ({}), coalesce(max(created_at), '-infinity'), {FORMAT} FROM {}",
            self.table,
            self.publication_state(),
            self.stream.outbox,
        );
        sqlx::query(AssertSqlSafe(sql)).bind(&self.stream.slot).execute(connection).await?;
        Ok(())
    }

    /// Records that no row is left out.
    pub async fn cover_all(&self, connection: &mut PgConnection) -> Result<()> {
        let sql = format!("UPDATE {} SET covers_after = '-infinity' WHERE slot = $1", self.table);
        sqlx::query(AssertSqlSafe(sql)).bind(&self.stream.slot).execute(connection).await?;
        Ok(())
    }

    /// Deletes the uncovered rows and inserts them again, oldest first, in one transaction.
    pub async fn send_uncovered(&self, connection: &mut PgConnection) -> Result<u64> {
        let (outbox, covered) = (&self.stream.outbox, self.covers_event());
        let mut transaction = connection.begin().await?;
        self.refuse_undeliverable(&mut transaction).await?;
        let columns = sqlx::query_scalar::<_, String>(
            "SELECT attname::text FROM pg_attribute WHERE attrelid = $1::regclass
             AND attnum > 0 AND NOT attisdropped AND attgenerated = ''",
        );
        let columns = columns.bind(outbox.to_string()).fetch_all(&mut *transaction).await?;
        let columns: Vec<String> = columns.iter().map(|name| quote_identifier(name)).collect();
        let columns = columns.join(", ");
        // One transaction's rows share a `created_at`. Version 7 ids tell their order exactly.
        let sql = format!(
            "WITH taken AS (DELETE FROM {outbox} AS event WHERE NOT {covered} RETURNING ctid, *)
             INSERT INTO {outbox} ({columns}) OVERRIDING SYSTEM VALUE SELECT {columns} FROM taken
             ORDER BY created_at, CASE WHEN substr(id::text, 15, 1) = '7' THEN id END, taken.ctid"
        );
        let sent = sqlx::query(AssertSqlSafe(sql)).execute(&mut *transaction).await?;
        self.cover_all(&mut transaction).await?;
        transaction.commit().await?;
        Ok(sent.rows_affected())
    }

    /// These rows did not pass through enqueue, and a bad one in the WAL stops Debezium for good.
    async fn refuse_undeliverable(&self, connection: &mut PgConnection) -> Result<()> {
        let (outbox, covered) = (&self.stream.outbox, self.covers_event());
        let max_aggregate = MAX_TOPIC_BYTES - TOPIC_PREFIX.len();
        let sql = format!(
            "SELECT id::text FROM {outbox} AS event WHERE NOT {covered}
             AND (coalesce(aggregatetype, '') !~ '^[A-Za-z0-9._-]{{1,{max_aggregate}}}$'
                  OR octet_length(payload::text) > {DEFAULT_MAX_PAYLOAD_BYTES}) LIMIT 1"
        );
        let query = sqlx::query_scalar::<_, String>(AssertSqlSafe(sql));
        if let Some(id) = query.fetch_optional(connection).await? {
            bail!(
                "no row was sent, because the row {id} would stop Debezium: its aggregatetype \
                 cannot name a topic, or its payload is over {DEFAULT_MAX_PAYLOAD_BYTES} bytes; \
                 correct or delete it"
            );
        }
        Ok(())
    }

    /// Selects the time after which rows are covered, or nothing if the record is out of date.
    fn boundary(&self) -> String {
        format!(
            "SELECT covers_after FROM {} WHERE slot = {} AND publication_state = ({})",
            self.table,
            literal(&self.stream.slot),
            self.publication_state(),
        )
    }

    /// Selects a text that changes when the publication is altered, when the table leaves it and
    /// comes back, and when either is created anew, as by a restore.
    ///
    /// It ends with the WAL's timeline. A promoted standby may lack the slot, which Debezium then
    /// creates again under the same name, past the events that it had not yet sent.
    fn publication_state(&self) -> String {
        let outbox = literal(&self.stream.outbox.to_string());
        format!(
            "SELECT concat_ws('/', p.oid, p.xmin, {outbox}::regclass::oid, r.oid,
                 (SELECT n.oid FROM pg_publication_namespace n JOIN pg_class c
                      ON c.relnamespace = n.pnnspid AND c.oid = {outbox}::regclass
                  WHERE n.pnpubid = p.oid),
                 CASE WHEN NOT pg_is_in_recovery()
                      THEN left(pg_walfile_name(pg_current_wal_lsn()), 8) END)
             FROM pg_publication p LEFT JOIN pg_publication_rel r
                 ON r.prpubid = p.oid AND r.prrelid = {outbox}::regclass
             WHERE p.pubname = {}",
            literal(&self.stream.publication),
        )
    }
}
