//! Which delivery an outbox has: a flag wins, then `outbox.toml`, then what the database records.

use anyhow::{Result, ensure};
use outbox_contracts::{Declaration, Delivery, Table};
use outbox_tables::record::{RECORD_FORMAT, Record};
use outbox_tables::{RelayTables, companion, sql};
use sqlx::PgConnection;

use super::debezium::Settings;
use crate::database::{self, exists};

/// The delivery for a command whose `--delivery` is in `declaration`.
pub async fn resolve(
    tx: &mut PgConnection,
    declaration: &Declaration,
    debezium: &Settings,
) -> Result<Delivery> {
    let mut found = None;
    if declaration.delivery.is_none() {
        found = recorded(tx, &declaration.outbox, debezium).await?;
    }
    choose(declaration, found)
}

/// The stated delivery, or else the one that was `found`, or else Debezium.
pub fn choose(declaration: &Declaration, found: Option<Delivery>) -> Result<Delivery> {
    let delivery = declaration.delivery.or(found).unwrap_or(Delivery::Debezium);
    ensure!(
        !(declaration.delete_after_insert && delivery == Delivery::Polling),
        "{} is polled, and [database] delete-after-insert would delete each event before a relay \
         could see it; remove that setting, or pass --delivery debezium",
        declaration.outbox,
    );
    Ok(delivery)
}

/// What `outbox` was set up for. Without a record, the relay's tables mean polling, and a slot
/// beside them is an error.
pub async fn recorded(
    tx: &mut PgConnection,
    outbox: &Table,
    debezium: &Settings,
) -> Result<Option<Delivery>> {
    if let Some(record) = Record::read(tx, outbox).await? {
        RECORD_FORMAT.refuse_newer(record.format)?;
        return Ok(Some(record.delivery));
    }
    let has_slot_record = exists(tx, &companion(outbox, "slot")).await?;
    if !exists(tx, &RelayTables::of(outbox).format).await? {
        return Ok(has_slot_record.then_some(Delivery::Debezium));
    }
    let slot = debezium.slot_name(outbox, &database::name(tx).await?);
    let find = sqlx::query_scalar(sql!("delivery.sql", "has_slot")).bind(slot);
    let has_slot: bool = find.bind(has_slot_record).fetch_one(tx).await?;
    ensure!(
        !has_slot,
        "{outbox} has both the relay's tables and a replication slot, and no record says which \
         delivers it; run `outbox-contracts migrate --delivery polling` or `--delivery debezium`, \
         or set `delivery` under [database] in outbox.toml"
    );
    Ok(Some(Delivery::Polling))
}
