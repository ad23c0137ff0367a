//! The inbox's tables. Consumers in other languages write to them too, so their shape is public.

use crate::Table;
use crate::table::{companion, quote_identifier};

/// The layout that this release creates and understands.
pub const FORMAT: i32 = 1;

pub fn parked(inbox: &Table) -> Table {
    companion(inbox, "parked")
}

pub fn positions(inbox: &Table) -> Table {
    companion(inbox, "positions")
}

pub fn format(inbox: &Table) -> Table {
    companion(inbox, "format")
}

/// The SQL that creates the inbox `table` and its companions `<table>_parked`,
/// `<table>_positions` and `<table>_format`. It can be run again, and its schema must exist.
///
/// ```no_run
/// # async fn run(pool: sqlx::PgPool) -> Result<(), Box<dyn std::error::Error>> {
/// let sql = outbox_contracts::inbox::setup_sql(&outbox_contracts::Table::new("public", "inbox")?);
/// sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).execute(&pool).await?;
/// # Ok(()) }
/// ```
#[must_use]
pub fn setup_sql(table: &Table) -> String {
    let index = |suffix| quote_identifier(companion(table, suffix).name());
    let (by_age, by_origin, waiting) =
        (index("processed_idx"), index("parked_anon_idx"), index("parked_wait_idx"));
    let (parked, positions, format) = (parked(table), positions(table), format(table));
    format!(
        "\
-- The events that each consumer is done with.
CREATE TABLE IF NOT EXISTS {table} (
    consumer_id  text NOT NULL,
    event_id     uuid NOT NULL,
    processed_at timestamptz NOT NULL DEFAULT now(),
    outcome      text NOT NULL DEFAULT 'applied', -- or stale, ignored, discarded
    PRIMARY KEY (consumer_id, event_id)
);
CREATE INDEX IF NOT EXISTS {by_age} ON {table} (processed_at);

-- Messages that were not applied, byte for byte. This may be the only copy: never clean it by age.
CREATE TABLE IF NOT EXISTS {parked} (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    consumer_id  text NOT NULL,
    event_id     uuid,
    reason       text NOT NULL,
    detail       text NOT NULL,
    topic        text,
    origin       text,
    key          bytea,
    payload      bytea NOT NULL,
    aggregate    text,
    aggregate_id text,
    sequence     bigint,
    parked_at    timestamptz NOT NULL DEFAULT now(),
    UNIQUE (consumer_id, event_id)
);
CREATE UNIQUE INDEX IF NOT EXISTS {by_origin}
    ON {parked} (consumer_id, origin, sha256(payload)) WHERE event_id IS NULL;
CREATE INDEX IF NOT EXISTS {waiting}
    ON {parked} (consumer_id, aggregate, aggregate_id, sequence) WHERE reason = 'waiting';

-- How far each consumer has come in each aggregate's sequence.
CREATE TABLE IF NOT EXISTS {positions} (
    consumer_id  text NOT NULL,
    aggregate    text NOT NULL,
    aggregate_id text NOT NULL,
    reached      bigint,
    last_delta   bigint,
    snapshots    jsonb NOT NULL DEFAULT '{{}}',
    PRIMARY KEY (consumer_id, aggregate, aggregate_id)
);

-- The highest version here is the layout of the tables above.
CREATE TABLE IF NOT EXISTS {format} (version integer PRIMARY KEY);
INSERT INTO {format} VALUES ({FORMAT}) ON CONFLICT DO NOTHING;
"
    )
}
