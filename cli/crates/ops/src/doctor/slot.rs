//! The replication slot: whether it can exist, and how it is doing.

use anyhow::Result;
use sqlx::PgConnection;

use super::{Finding, MIGRATE, server};
use crate::setup::{Coverage, Slot, Stream};

const INSUFFICIENT_PRIVILEGE: &str = "42501";

/// What keeps the slot from being created or, if it exists, from being used.
pub(crate) async fn obstacles(
    connection: &mut PgConnection,
    stream: &Stream,
) -> Result<Vec<Finding>> {
    let slot = Slot::read(connection, &stream.slot).await?;
    let mut findings = server::decoding(connection, stream, slot.is_none()).await?;
    findings.extend(slot.and_then(|slot| unusable(&slot, &stream.slot)));
    Ok(findings)
}

fn unusable(slot: &Slot, name: &str) -> Option<Finding> {
    let mismatch = match (&slot.database, slot.plugin.as_deref()) {
        (None, _) => Some("is a physical slot".to_owned()),
        (Some(other), _) if !slot.is_in_this_database => {
            Some(format!("belongs to the database {other:?}"))
        }
        (_, Some(plugin)) if plugin != "pgoutput" => Some(format!("uses {plugin}, not pgoutput")),
        _ => slot.temporary.then(|| "is temporary".to_owned()),
    };
    if let Some(mismatch) = mismatch {
        let fix = format!("name another in [debezium] slot, and {MIGRATE}");
        return Some(Finding::error("slot-mismatch", format!("the slot {name} {mismatch}"), fix));
    }
    slot.lost.then(|| {
        Finding::error(
            "slot-lost",
            format!("the slot {name} is lost: the server has discarded WAL that it had not sent"),
            format!(
                "stop the connector and delete its offsets; SELECT pg_drop_replication_slot('{name}'); \
                 run `outbox-contracts migrate --existing-rows send`; resume the connector"
            ),
        )
    })
}

pub(crate) fn missing(stream: &Stream) -> Finding {
    let message =
        format!("there is no slot {}, so events written now are not streamed", stream.slot);
    Finding::error("slot-missing", message, MIGRATE)
}

pub(super) async fn health(
    connection: &mut PgConnection,
    stream: &Stream,
    max_lag_bytes: i64,
) -> Result<Vec<Finding>> {
    let name = &stream.slot;
    let Some(slot) = Slot::read(connection, name).await? else { return Ok(vec![missing(stream)]) };
    let mut findings = Vec::new();
    if unusable(&slot, name).is_some() {
        return Ok(findings);
    }
    if !slot.active {
        findings.push(Finding::warning(
            "slot-inactive",
            format!("nothing is reading the slot {name}, so events wait and WAL builds up"),
            "start the connector, or read why it failed in GET /connectors/NAME/status",
        ));
    }
    let retained = slot.retained_bytes.unwrap_or_default();
    let message = format!("the slot {name} holds back {} MiB of WAL", retained >> 20);
    if slot.unreserved {
        findings.push(Finding::error(
            "slot-lag",
            format!("{message}, and the next checkpoint will invalidate it"),
            "raise max_slot_wal_keep_size and reload the server now, then get the connector running",
        ));
    } else if retained > max_lag_bytes {
        let fix = "check that the connector runs and has heartbeats, and end any long transaction";
        findings.push(Finding::warning("slot-lag", message, fix));
    }
    Ok(findings)
}

pub(crate) fn unrecorded(stream: &Stream) -> Finding {
    Finding::warning(
        "unsent-rows",
        format!(
            "the slot {} or its publication was not made by `migrate`, or has changed since, as \
             in a failover, so it may have missed rows of {}",
            stream.slot, stream.outbox
        ),
        MIGRATE,
    )
}

/// Rows from before the slot or the publication.
pub(crate) async fn unsent_rows(
    connection: &mut PgConnection,
    stream: &Stream,
) -> Result<Option<Finding>> {
    if Slot::read(connection, &stream.slot).await?.is_none() {
        return Ok(None);
    }
    let coverage = Coverage::of(stream);
    let count = async {
        if !coverage.is_current(connection).await? {
            return Ok(None);
        }
        coverage.uncovered(connection).await.map(Some)
    };
    Ok(match count.await {
        Ok(None) => Some(unrecorded(stream)),
        Ok(Some(0)) => None,
        Ok(Some(rows)) => Some(Finding::warning(
            "unsent-rows",
            format!(
                "{} has rows that the slot may never have seen ({rows}); Debezium will not send \
                 them, and `cleanup` keeps them",
                stream.outbox
            ),
            "run `outbox-contracts migrate --existing-rows send`, or `--existing-rows delivered` \
             if consumers already have them",
        )),
        Err(error) if is_refused(&error) => Some(Finding::warning(
            "not-inspected",
            format!("this user cannot read {}, so unsent rows were not looked for", stream.outbox),
            "connect as the table's owner, or as a member of pg_read_all_data",
        )),
        Err(error) => return Err(error),
    })
}

fn is_refused(error: &anyhow::Error) -> bool {
    let cause = error.downcast_ref().and_then(sqlx::Error::as_database_error);
    cause.and_then(|cause| cause.code()).as_deref() == Some(INSUFFICIENT_PRIVILEGE)
}

/// A slot that outlived a move to the polling relay.
pub(super) async fn left_behind(
    connection: &mut PgConnection,
    stream: &Stream,
) -> Result<Option<Finding>> {
    let name = &stream.slot;
    let slot = Slot::read(connection, name).await?;
    Ok(slot.filter(|slot| slot.is_in_this_database && !slot.active).map(|_| {
        Finding::warning(
            "slot-inactive",
            format!("delivery is by polling, but the slot {name} remains and keeps WAL"),
            format!(
                "once Debezium has sent all it needs to: SELECT pg_drop_replication_slot('{name}');"
            ),
        )
    }))
}
