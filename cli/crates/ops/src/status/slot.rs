//! The figures of Debezium's replication slot.

use anyhow::Result;
use serde::Serialize;
use sqlx::PgConnection;

use crate::setup;

#[derive(Clone, Debug, Serialize)]
pub struct Slot {
    pub name: String,
    /// Whether a connector is reading it.
    pub active: bool,
    /// Whether PostgreSQL has removed WAL that it needs.
    pub lost: bool,
    /// WAL that the connector has not confirmed.
    pub lag_bytes: Option<i64>,
    /// WAL that the server keeps for it.
    pub retained_bytes: Option<i64>,
}

/// The slot of this name in the connection's database.
pub async fn read(connection: &mut PgConnection, name: &str) -> Result<Option<Slot>> {
    let slot = setup::Slot::read(connection, name).await?;
    let Some(slot) = slot.filter(|slot| slot.is_in_this_database) else { return Ok(None) };
    let select = sqlx::query_scalar(
        "SELECT max(CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() \
                         ELSE pg_current_wal_lsn() END - confirmed_flush_lsn)::bigint \
         FROM pg_replication_slots WHERE slot_name = $1",
    );
    Ok(Some(Slot {
        name: name.to_owned(),
        active: slot.active,
        lost: slot.lost,
        lag_bytes: select.bind(name).fetch_one(connection).await?,
        retained_bytes: slot.retained_bytes,
    }))
}
