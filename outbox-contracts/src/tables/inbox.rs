//! The inbox's tables. Consumers in other languages write to them too, so their shape is public.

use super::ddl::create_index;
use super::format::Format;
use super::table::{Table, companion};

/// The layout that this release creates and understands.
pub const INBOX_FORMAT: Format = Format { what: "the inbox's tables", current: 1 };

/// The names of an inbox's companion tables.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct InboxTables {
    pub inbox: Table,
    pub parked: Table,
    pub positions: Table,
    pub format: Table,
}

impl InboxTables {
    /// Names the companions of `inbox`.
    #[must_use]
    pub fn of(inbox: &Table) -> Self {
        Self {
            inbox: inbox.clone(),
            parked: companion(inbox, "parked"),
            positions: companion(inbox, "positions"),
            format: companion(inbox, "format"),
        }
    }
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
    let InboxTables { parked, positions, format, .. } = InboxTables::of(table);
    let version = INBOX_FORMAT.current;
    let by_age = create_index("INDEX", table, "processed_idx", &format!("{table} (processed_at)"));
    let on = format!("{parked} (consumer_id, origin, sha256(payload)) WHERE event_id IS NULL");
    let by_origin = create_index("UNIQUE INDEX", table, "parked_anon_idx", &on);
    let on = format!(
        "{parked} (consumer_id, aggregate, aggregate_id, sequence) WHERE reason = 'waiting'"
    );
    let waiting = create_index("INDEX", table, "parked_wait_idx", &on);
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
{by_age}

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
{by_origin}
{waiting}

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
INSERT INTO {format} VALUES ({version}) ON CONFLICT DO NOTHING;
"
    )
}
