//! What an outbox was set up for, kept in `<outbox>_setup`, which every role may read.

use outbox_declaration::{Declaration, Delivery, Table, Topics, companion};
use sqlx::{AssertSqlSafe, PgConnection, Row};

use crate::{Format, Names, catalog, literal, sql};

pub const RECORD_FORMAT: Format = Format { what: "the records of the set-up", current: 1 };

#[derive(Clone, Debug)]
pub struct Record {
    /// Check it with [`RECORD_FORMAT`].
    pub format: i32,
    pub delivery: Delivery,
    /// As [`describe`] gives them. `None` if no set-up had an `outbox.toml`.
    pub topics: Option<String>,
}

impl Record {
    pub fn table(outbox: &Table) -> Table {
        companion(outbox, "setup")
    }

    /// `None` if there is no record that this user can read.
    pub async fn read(tx: &mut PgConnection, outbox: &Table) -> sqlx::Result<Option<Self>> {
        let table = Self::table(outbox);
        if !catalog::is_readable(tx, &table).await? {
            return Ok(None);
        }
        let read = sql!(Names::default(), "record.sql", "read", record = table);
        let row = sqlx::query(AssertSqlSafe(read)).persistent(false).fetch_optional(tx).await?;
        let Some(row) = row else { return Ok(None) };
        let is_polled = row.try_get::<&str, _>("delivery")? == "polling";
        Ok(Some(Self {
            format: row.try_get("format")?,
            delivery: if is_polled { Delivery::Polling } else { Delivery::Debezium },
            topics: row.try_get("topics")?,
        }))
    }
}

/// The SQL that records `delivery`, and the declaration's topics if it came from a file.
///
/// Where Debezium is only assumed, it fails on an outbox that is polled.
pub fn write_sql(declaration: &Declaration, delivery: Delivery, is_assumed: bool) -> String {
    let Declaration { outbox, columns, topics, .. } = declaration;
    let names = Names::of_outbox(outbox, columns).with("record", Record::table(outbox));
    let mut refuse_polled = String::new();
    if is_assumed && delivery == Delivery::Debezium {
        refuse_polled = format!("\n{};", sql!(names, "record.sql", "refuse_polled"));
    }
    let names = names
        .with("current", RECORD_FORMAT.current)
        .with("delivery", if delivery == Delivery::Polling { "polling" } else { "debezium" })
        .with(
            "topics",
            if declaration.is_stated() { literal(&describe(topics)) } else { "NULL".into() },
        );
    let write = sql!(names, "record.sql", "write", refuse_polled = refuse_polled);
    format!("-- What this outbox is set up for, for the commands that are not told.\n{write};\n")
}

/// Every outbox of ours in the database, whether or not it has a record.
pub async fn outboxes(tx: &mut PgConnection) -> sqlx::Result<Vec<Table>> {
    let mut tables = Vec::new();
    for row in sqlx::query(sql!("record.sql", "outboxes")).persistent(false).fetch_all(tx).await? {
        let (schema, name): (&str, &str) = (row.try_get("schema")?, row.try_get("name")?);
        tables.extend(Table::new(schema, name));
    }
    Ok(tables)
}

/// Such as `shop.{aggregate}.events, payment: money`. A change here would outdate stored records.
pub fn describe(topics: &Topics) -> String {
    let overrides = topics.overrides().map(|(aggregate, topic)| format!(", {aggregate}: {topic}"));
    topics.pattern("{aggregate}") + &overrides.collect::<String>()
}
