//! How delivery is doing, and whether that calls for an alert.

mod alerts;
mod moment;
pub(crate) mod polling;
pub mod reconcile;
mod report;
mod slot;
pub(crate) mod text;

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use outbox_contracts::Table;
use outbox_contracts::internal::RelayTables;
use serde::Serialize;
use sqlx::{Connection, PgConnection, PgTransaction};

pub use self::alerts::{Alert, Settings};
pub use self::moment::parse_moment;
use self::polling::{Counting, Polling};
use self::reconcile::Reconciliation;
use self::slot::Slot;
use crate::deployment::{Delivery, Deployment};
use crate::setup;

/// What to look at.
pub struct Subject {
    outbox: Table,
    delivery: Delivery,
    slot: String,
}

impl Subject {
    /// If no delivery is stated, the relay's tables with no slot are taken to mean polling.
    pub async fn new(
        connection: &mut PgConnection,
        deployment: &Deployment,
        debezium: &setup::Settings,
    ) -> Result<Self> {
        let outbox = deployment.outbox.clone();
        ensure!(
            exists(connection, &outbox).await?,
            "there is no table {outbox}; run `outbox-contracts migrate`, or name yours under \
             [database] in outbox.toml"
        );
        let name: String = sqlx::query_scalar("SELECT current_database()::text")
            .fetch_one(&mut *connection)
            .await?;
        let slot = debezium.slot_name(&outbox, &name);
        let looks_polled = exists(connection, &RelayTables::of(&outbox).format).await?
            && slot::read(connection, &slot).await?.is_none();
        let guess = if looks_polled { Delivery::Polling } else { Delivery::Debezium };
        let delivery = deployment.stated_delivery.unwrap_or(guess);
        Ok(Self { outbox, delivery, slot })
    }
}

#[derive(Debug, Serialize)]
pub struct Status {
    table: String,
    read_at: DateTime<Utc>,
    /// Absent under Debezium, where the table keeps rows that have been delivered.
    polling: Option<Polling>,
    slot: Option<Slot>,
    /// Events that a relay was holding when delivery moved to Debezium, which cannot see them.
    stranded: i64,
    reconciliation: Option<Reconciliation>,
    pub alerts: Vec<Alert>,
}

/// Reads the figures from one snapshot and judges them, with `reconciliation` if there is one.
pub async fn read(
    connection: &mut PgConnection,
    subject: &Subject,
    limits: &Settings,
    reconciliation: Option<Reconciliation>,
) -> Result<Status> {
    let tables = RelayTables::of(&subject.outbox);
    let mut tx = snapshot(connection).await?;
    let (polling, stranded) = match subject.delivery {
        Delivery::Polling => (Some(polling::read(&mut tx, &tables, Counting::Exact).await?), 0),
        Delivery::Debezium => (None, polling::held_events(&mut tx, &tables).await?),
    };
    let mut status = Status {
        table: text::table_name(&subject.outbox),
        read_at: sqlx::query_scalar("SELECT now()").fetch_one(&mut *tx).await?,
        polling,
        slot: slot::read(&mut tx, &subject.slot).await?,
        stranded,
        reconciliation,
        alerts: Vec::new(),
    };
    tx.commit().await?;
    status.alerts = alerts::judge(&status, &subject.slot, limits);
    Ok(status)
}

/// Events move between tables, so figures read from different snapshots would not add up.
pub(crate) async fn snapshot(connection: &mut PgConnection) -> Result<PgTransaction<'_>> {
    let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; SET LOCAL jit = off";
    Ok(connection.begin_with(begin).await?)
}

pub(crate) async fn exists(connection: &mut PgConnection, table: &Table) -> Result<bool> {
    let select = sqlx::query_scalar("SELECT to_regclass($1) IS NOT NULL").bind(table.to_string());
    Ok(select.fetch_one(connection).await?)
}
