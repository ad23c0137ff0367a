//! The outbox table: its columns and its vacuuming.

use anyhow::Result;
use outbox_contracts::Table;
use outbox_contracts::internal::outbox::AUTOVACUUM;
use outbox_contracts::internal::{RelayTables, quote_identifier};
use sqlx::PgConnection;

use super::{Finding, MIGRATE};
use crate::database::Delivery;

const TEXT: &[&str] = &["character varying", "text"];
/// Each column's name, its definition, and the types that serve as well.
const COLUMNS: [(&str, &str, &[&str]); 6] = [
    ("id", "uuid", &["uuid"]),
    ("aggregatetype", "varchar(255)", TEXT),
    ("aggregateid", "varchar(255)", TEXT),
    ("type", "varchar(255)", TEXT),
    ("payload", "jsonb", &["jsonb", "json"]),
    ("created_at", "timestamptz", &["timestamp with time zone", "timestamp without time zone"]),
];
const MIN_TEXT_LENGTH: i32 = 255;
/// With more, the dead rows between two vacuums grow with the table.
const MAX_SCALE_FACTOR: f64 = 0.05;

pub(crate) struct Shape {
    table: Table,
    is_logged: bool,
    has_id_index: bool,
    columns: Vec<Column>,
}

struct Column {
    name: String,
    type_name: String,
    max_length: Option<i32>,
    not_null: bool,
    has_default: bool,
}

pub(super) async fn check(
    connection: &mut PgConnection,
    outbox: &Table,
    delivery: Delivery,
) -> Result<Vec<Finding>> {
    let Some(shape) = Shape::read(connection, outbox).await? else {
        return Ok(vec![missing(outbox)]);
    };
    let mut findings = shape.findings();
    findings.extend(autovacuum(connection, outbox).await?);
    if delivery == Delivery::Polling {
        let has_leases = Shape::read(connection, &RelayTables::of(outbox).lease).await?.is_some();
        if !has_leases || shape.column("seq").is_none() {
            let message = format!("{outbox} lacks the column or the tables that the relay needs");
            let fix = "run `outbox-contracts migrate --delivery polling`";
            findings.push(Finding::error("relay-tables", message, fix));
        }
    }
    Ok(findings)
}

pub(crate) fn missing(table: &Table) -> Finding {
    Finding::error("table-missing", format!("there is no table {table}"), MIGRATE)
}

impl Shape {
    /// `None` if there is no such table. Needs no right to the table or its schema.
    pub async fn read(connection: &mut PgConnection, table: &Table) -> Result<Option<Self>> {
        let relation = sqlx::query_as::<_, (i64, bool, bool)>(
            "SELECT c.oid::bigint,
                    NOT EXISTS (SELECT FROM pg_class part WHERE part.relpersistence <> 'p'
                        AND (part.oid = c.oid
                             OR part.oid IN (SELECT relid FROM pg_partition_tree(c.oid)))),
                    EXISTS (SELECT FROM pg_index JOIN pg_attribute
                            ON attrelid = indrelid AND attnum = indkey[0]
                            WHERE indrelid = c.oid AND indisunique AND attname = 'id')
             FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
             WHERE nspname = $1 AND relname = $2 AND relkind IN ('r', 'p')",
        );
        let relation = relation.bind(table.schema()).bind(table.name());
        let Some((oid, is_logged, has_id_index)) =
            relation.fetch_optional(&mut *connection).await?
        else {
            return Ok(None);
        };
        let columns = sqlx::query_as(
            "SELECT attname::text, format_type(atttypid, NULL),
                    CASE WHEN atttypid = 'varchar'::regtype THEN nullif(atttypmod, -1) - 4 END,
                    attnotnull, atthasdef OR attidentity <> ''
             FROM pg_attribute WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped
             ORDER BY attnum",
        );
        let columns = columns.bind(oid).fetch_all(connection).await?.into_iter();
        let columns = columns.map(|(name, type_name, max_length, not_null, has_default)| Column {
            name,
            type_name,
            max_length,
            not_null,
            has_default,
        });
        Ok(Some(Self { table: table.clone(), is_logged, has_id_index, columns: columns.collect() }))
    }

    pub fn findings(&self) -> Vec<Finding> {
        let table = &self.table;
        let mut findings: Vec<_> = COLUMNS.iter().filter_map(|wanted| self.fault(wanted)).collect();
        // Enqueue names the first five columns, and the rest have to fill themselves.
        let is_written = |name: &str| COLUMNS[..5].iter().any(|(written, ..)| *written == name);
        for column in self.columns.iter().filter(|column| !is_written(&column.name)) {
            let is_time = column.name == "created_at";
            if !column.has_default && (column.not_null || is_time) {
                let name = quote_identifier(&column.name);
                let change = if is_time { "SET DEFAULT now()" } else { "DROP NOT NULL" };
                findings.push(Finding::error(
                    "table-shape",
                    format!(
                        "the column {name} of {table} has no default, and enqueue leaves it out"
                    ),
                    format!("ALTER TABLE {table} ALTER {name} {change};"),
                ));
            }
        }
        if !self.has_id_index && self.column("id").is_some() {
            findings.push(Finding::warning(
                "table-shape",
                format!("{table} has no key on id, so each delete reads the whole table"),
                format!("ALTER TABLE {table} ADD PRIMARY KEY (id);"),
            ));
        }
        if !self.is_logged {
            findings.push(Finding::error(
                "table-unlogged",
                format!("{table} or one of its partitions is unlogged, so a crash empties it"),
                format!("ALTER TABLE {table} SET LOGGED;"),
            ));
        }
        findings
    }

    fn fault(&self, (name, definition, types): &(&str, &str, &[&str])) -> Option<Finding> {
        let table = &self.table;
        let Some(column) = self.column(name) else {
            let default = if *name == "created_at" { " DEFAULT now()" } else { "" };
            return Some(Finding::error(
                "table-shape",
                format!("{table} has no column {name}"),
                format!("ALTER TABLE {table} ADD {name} {definition} NOT NULL{default};"),
            ));
        };
        let short = column.max_length.filter(|length| *length < MIN_TEXT_LENGTH);
        if short.is_some() || !types.contains(&column.type_name.as_str()) {
            let found =
                short.map_or(column.type_name.clone(), |length| format!("varchar({length})"));
            return Some(Finding::error(
                "table-shape",
                format!("the column {name} of {table} is {found}, not {definition}"),
                format!(
                    "ALTER TABLE {table} ALTER {name} TYPE {definition} USING {name}::{definition};"
                ),
            ));
        }
        (!column.not_null).then(|| {
            Finding::warning(
                "table-shape",
                format!("the column {name} of {table} allows NULL, which cannot be delivered"),
                format!("ALTER TABLE {table} ALTER {name} SET NOT NULL;"),
            )
        })
    }

    fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }
}

/// The settings of a partitioned table are those of its partitions.
async fn autovacuum(connection: &mut PgConnection, outbox: &Table) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    let runs =
        "SELECT current_setting('autovacuum')::bool AND current_setting('track_counts')::bool";
    if !sqlx::query_scalar::<_, bool>(runs).fetch_one(&mut *connection).await? {
        findings.push(Finding::warning(
            "autovacuum",
            "autovacuum is off for the whole server, so deleted events are never removed",
            "set autovacuum = on and track_counts = on, and reload the server",
        ));
    }
    let tables = sqlx::query_as::<_, (String, bool, f64)>(
        "SELECT part.oid::regclass::text, coalesce(enabled, true),
                coalesce(factor, current_setting('autovacuum_vacuum_scale_factor'))::float8
         FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
         JOIN pg_class part ON part.relkind = 'r'
             AND (part.oid = c.oid OR part.oid IN (SELECT relid FROM pg_partition_tree(c.oid))),
         LATERAL (SELECT
                 (max(option_value) FILTER (WHERE option_name = 'autovacuum_enabled'))::bool AS enabled,
                 max(option_value) FILTER (WHERE option_name = 'autovacuum_vacuum_scale_factor') AS factor
             FROM pg_options_to_table(part.reloptions)) AS options
         WHERE nspname = $1 AND c.relname = $2 ORDER BY 1",
    );
    let tables = tables.bind(outbox.schema()).bind(outbox.name()).fetch_all(connection).await?;
    for (table, is_enabled, factor) in tables {
        let message = if !is_enabled {
            format!("autovacuum is off for {table}, so deleted events are never removed")
        } else if factor > MAX_SCALE_FACTOR {
            format!("{table} is not vacuumed until {:.0}% of its rows are dead", factor * 100.0)
        } else {
            continue;
        };
        let fix = format!("ALTER TABLE {table} SET (autovacuum_enabled = true, {AUTOVACUUM});");
        findings.push(Finding::warning("autovacuum", message, fix));
    }
    Ok(findings)
}
