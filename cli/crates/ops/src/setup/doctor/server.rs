//! The server's settings and sessions.

use std::time::Duration;

use anyhow::Result;
use outbox_diagnostics::{Diagnostic, Rule};
use outbox_tables::sql;
use sqlx::{FromRow, PgConnection, Row};

use crate::setup::debezium::Stream;

const MIN_VERSION: i32 = 15;
const MIN_FAILOVER_VERSION: i32 = 17;

#[derive(FromRow)]
struct Server {
    version: i32,
    wal_level: String,
    max_slots: i64,
    slots: i64,
    max_senders: i64,
    /// Those that do not read the outbox's slot.
    other_senders: i64,
    keeps_all_wal: bool,
    idle_timeout: Option<String>,
}

async fn server(tx: &mut PgConnection, stream: &Stream) -> Result<Server> {
    Ok(sqlx::query_as(sql!("doctor.sql", "server")).bind(&stream.slot).fetch_one(tx).await?)
}

pub(crate) async fn too_old(tx: &mut PgConnection) -> Result<Option<Diagnostic>> {
    let query = sqlx::query_scalar("SELECT current_setting('server_version_num')::int / 10000");
    let version: i32 = query.fetch_one(tx).await?;
    let message = format!("PostgreSQL {version} is too old");
    let fix = format!("upgrade to {MIN_VERSION} or later");
    Ok((version < MIN_VERSION).then(|| Diagnostic::error(Rule::ServerVersion, message, fix)))
}

/// Whether the server can decode its WAL for one more reader.
pub(super) async fn decoding(
    tx: &mut PgConnection,
    stream: &Stream,
    needs_new_slot: bool,
) -> Result<Vec<Diagnostic>> {
    let Server { version, wal_level, max_slots, slots, .. } = server(tx, stream).await?;
    let mut findings = Vec::new();
    if stream.failover && version < MIN_FAILOVER_VERSION {
        let message = format!("PostgreSQL {version} has no failover slots");
        let fix =
            format!("remove [debezium] failover, or upgrade to {MIN_FAILOVER_VERSION} or later");
        findings.push(Diagnostic::error(Rule::ServerVersion, message, fix));
    }
    if wal_level != "logical" {
        let message = format!("wal_level is {wal_level}, and Debezium needs logical");
        let fix = "ALTER SYSTEM SET wal_level = logical; then restart the server (a managed one \
                   has a setting of its own, such as rds.logical_replication = 1)";
        findings.push(Diagnostic::error(Rule::WalLevel, message, fix));
    }
    if needs_new_slot && slots >= max_slots {
        let message = format!("no replication slot is free: max_replication_slots is {max_slots}");
        let fix = raise("max_replication_slots", max_slots);
        findings.push(Diagnostic::error(Rule::NoFreeSlot, message, fix));
    }
    Ok(findings)
}

pub(super) async fn wal_limits(tx: &mut PgConnection, stream: &Stream) -> Result<Vec<Diagnostic>> {
    let Server { max_senders, other_senders, keeps_all_wal, idle_timeout, .. } =
        server(tx, stream).await?;
    let mut findings = Vec::new();
    if other_senders >= max_senders {
        let message =
            format!("no WAL sender is free for the connector: max_wal_senders is {max_senders}");
        let fix = raise("max_wal_senders", max_senders);
        findings.push(Diagnostic::error(Rule::NoFreeSender, message, fix));
    }
    if let Some(timeout) = idle_timeout {
        let message = format!(
            "idle_replication_slot_timeout is {timeout}, so the slot is lost if the connector is \
             down that long"
        );
        let fix = "ALTER SYSTEM SET idle_replication_slot_timeout = 0; SELECT pg_reload_conf();";
        findings.push(Diagnostic::warning(Rule::SlotTimeout, message, fix));
    }
    if keeps_all_wal {
        let message =
            "max_slot_wal_keep_size is unlimited, so a stopped connector will fill the disk";
        let fix = "ALTER SYSTEM SET max_slot_wal_keep_size = '50GB'; SELECT pg_reload_conf(); \
                   choose what the disk can spare, since past it the slot is lost";
        findings.push(Diagnostic::warning(Rule::WalUnlimited, message, fix));
    }
    Ok(findings)
}

/// A writer in any database holds back the slot. A reader in this one holds back vacuum.
pub(super) async fn long_transactions(
    tx: &mut PgConnection,
    max_age: Duration,
) -> Result<Vec<Diagnostic>> {
    let query = sqlx::query(sql!("doctor.sql", "long_transactions")).bind(max_age.as_secs_f64());
    let mut findings = Vec::new();
    for open in query.fetch_all(&mut *tx).await? {
        let (which, fix, age): (&str, &str, f64) =
            (open.try_get("which")?, open.try_get("fix")?, open.try_get("age")?);
        let age = humantime::format_duration(Duration::from_secs(age as u64));
        let message = format!("{which} has been open for {age}, which holds back WAL and vacuum");
        findings.push(Diagnostic::warning(Rule::LongTransaction, message, fix));
    }
    let sees_all =
        sqlx::query_scalar::<_, bool>("SELECT pg_has_role('pg_read_all_stats', 'USAGE')");
    if !sees_all.fetch_one(tx).await? {
        let message = "this user cannot see how long other users' transactions have been open";
        let fix = "connect as a member of pg_monitor";
        findings.push(Diagnostic::warning(Rule::NotInspected, message, fix));
    }
    Ok(findings)
}

fn raise(setting: &str, limit: i64) -> String {
    format!("ALTER SYSTEM SET {setting} = {}; then restart the server", limit + 4)
}
