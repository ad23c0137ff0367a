//! The SQL of enqueue, built once for a table.

use sqlx::{AssertSqlSafe, SqlSafeStr, SqlStr};

use crate::Table;

#[derive(Clone, Debug)]
pub struct Statements {
    pub insert_one: SqlStr,
    pub insert_many: SqlStr,
    pub delete: SqlStr,
}

impl Statements {
    pub fn new(table: &Table, lock_aggregates: bool) -> Self {
        let insert = format!("INSERT INTO {table} (id, aggregatetype, aggregateid, type, payload)");
        // The locks sit in FROM, so they are held before any row draws its `seq`.
        let (lock_one, lock_many) = if lock_aggregates {
            (
                format!("FROM pg_advisory_xact_lock({})", lock_id("$2", "$3")),
                format!(
                    "(SELECT count(pg_advisory_xact_lock(id)) FROM (\
                       SELECT DISTINCT {} AS id FROM unnest($2, $3) AS locked (aggregate, key) \
                       ORDER BY id) AS sorted) AS locks,",
                    lock_id("aggregate", "key"),
                ),
            )
        } else {
            Default::default()
        };
        Self {
            insert_one: shared(format!("{insert} SELECT $1, $2, $3, $4, $5::jsonb {lock_one}")),
            insert_many: shared(format!(
                "{insert} SELECT id, aggregate, key, name, payload::jsonb FROM {lock_many} \
                 unnest($1, $2, $3, $4, $5) WITH ORDINALITY \
                 AS event (id, aggregate, key, name, payload, place) ORDER BY place"
            )),
            delete: shared(format!("DELETE FROM {table} WHERE id = ANY($1)")),
        }
    }
}

/// Hashed in SQL, so that writers in other languages can take the same lock.
fn lock_id(aggregate: &str, key: &str) -> String {
    format!("hashtextextended({aggregate} || '/' || {key}, 0)")
}

/// The table's name is the only text that is spliced in, and it is quoted.
fn shared(sql: String) -> SqlStr {
    AssertSqlSafe(std::sync::Arc::<str>::from(sql)).into_sql_str()
}
