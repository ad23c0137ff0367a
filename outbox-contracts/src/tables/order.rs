//! The order in which the polling relay reads an outbox: the `seq` column, and the index on it.

use super::columns::{Column, Columns};
use super::ddl::{create_index, has_column};
use super::sql_columns::SqlColumns;
use super::sql_text::{do_block, literal};
use super::table::Table;

/// Part of the relay's format: the drain index is built on it.
pub const SHARDS: usize = 16;
/// [`shard_of`] a row whose key is in the column `aggregateid`, as in the relay's own tables.
pub const SHARD_OF_ROW: &str = "(hashtextextended(aggregateid, 0) & 15)";

/// The shard of the SQL expression `key`, spelt as the drain index spells it.
#[must_use]
pub fn shard_of(key: &str) -> String {
    format!("(hashtextextended({key}, 0) & {})", SHARDS - 1)
}

/// The SQL that numbers the rows of `outbox`, oldest first, and creates the drain index.
#[must_use]
pub fn setup_sql(outbox: &Table, columns: &Columns) -> String {
    let SqlColumns { id, aggregateid, created_at, seq, .. } = SqlColumns::of(columns);
    let (table_name, seq_name) = (literal(&outbox.to_string()), columns.name(Column::Seq));
    let by_time = created_at.map(|column| format!("{column},")).unwrap_or_default();
    // One transaction's rows share a `created_at`. Version 7 ids tell their order exactly.
    let add_column = do_block(&format!(
        "    IF NOT {} THEN
        ALTER TABLE {outbox} ADD {seq} bigint;
        UPDATE {outbox} AS event SET {seq} = numbered.seq
        FROM (SELECT {id} AS id, row_number() OVER (ORDER BY {by_time}
                  CASE WHEN substr({id}::text, 15, 1) = '7' THEN {id} END, ctid) AS seq
              FROM {outbox}) AS numbered
        WHERE event.{id} = numbered.id;
        ALTER TABLE {outbox} ALTER {seq} SET NOT NULL;
        ALTER TABLE {outbox} ALTER {seq} ADD GENERATED ALWAYS AS IDENTITY (CACHE 1);
        PERFORM setval(pg_get_serial_sequence({table_name}, {}), max({seq})) FROM {outbox};
    END IF;",
        has_column(outbox, seq_name),
        literal(seq_name),
    ));
    let on = format!("{outbox} ({}, {seq})", shard_of(&aggregateid));
    let drain = create_index("INDEX", outbox, "drain", &on);
    format!(
        "-- The order of delivery. A larger sequence cache would break it.\n{add_column}\n{drain}\n"
    )
}
