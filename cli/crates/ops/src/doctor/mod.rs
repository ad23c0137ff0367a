//! Finding the faults in a set-up, most of which leave the connector RUNNING and silent.
//!
//! Nothing here writes to the database.

pub(crate) mod connector;
mod failover;
mod finding;
pub(crate) mod publication;
mod role;
mod server;
pub(crate) mod slot;
pub(crate) mod table;

use std::time::Duration;

use anyhow::Result;
use outbox_contracts::Table;
use sqlx::PgConnection;

pub use self::connector::Connector;
pub use self::finding::{Finding, Level, RULES};
pub(crate) use self::finding::{as_list, refuse_errors};
use crate::database::Delivery;
use crate::setup::Settings;

const MIGRATE: &str = "run `outbox-contracts migrate`";

/// What to inspect, and how much is too much.
pub struct Inspection<'a> {
    pub outbox: &'a Table,
    pub delivery: Delivery,
    pub debezium: &'a Settings,
    pub connector: Option<&'a Connector>,
    pub max_lag_bytes: i64,
    pub max_transaction_age: Duration,
}

/// Every finding, errors first.
pub async fn inspect(connection: &mut PgConnection, what: &Inspection<'_>) -> Result<Vec<Finding>> {
    let mut findings = table::check(connection, what.outbox, what.delivery).await?;
    let is_table_usable = findings.iter().all(|finding| finding.level != Level::Error);
    findings.extend(server::long_transactions(connection, what.max_transaction_age).await?);
    let database = database_name(connection).await?;
    let stream = what.debezium.stream(what.outbox, &database)?;
    match what.delivery {
        Delivery::Debezium => {
            findings.extend(slot::obstacles(connection, &stream).await?);
            findings.extend(server::wal_limits(connection, &stream).await?);
            findings.extend(role::check(connection, &stream.role).await?);
            findings.extend(publication::check(connection, &stream).await?);
            findings.extend(slot::health(connection, &stream, what.max_lag_bytes).await?);
            findings.extend(failover::check(connection, &stream).await?);
            if is_table_usable {
                findings.extend(slot::unsent_rows(connection, &stream).await?);
            }
        }
        Delivery::Polling => findings.extend(slot::left_behind(connection, &stream).await?),
    }
    if let Some(connector) = what.connector {
        findings.extend(connector.findings(&stream, &database));
    }
    findings.sort_by_key(|finding| finding.level);
    Ok(findings)
}

pub(crate) async fn database_name(connection: &mut PgConnection) -> Result<String> {
    Ok(sqlx::query_scalar("SELECT current_database()::text").fetch_one(connection).await?)
}
