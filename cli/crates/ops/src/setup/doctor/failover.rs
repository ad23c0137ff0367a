//! Whether the slot would survive the promotion of a standby. PostgreSQL 17 and later.

use anyhow::Result;
use outbox_diagnostics::{Diagnostic, Rule};
use outbox_tables::sql;
use sqlx::{FromRow, PgConnection};

use crate::setup::debezium::{Slot, Stream};

const RULE: Rule = Rule::SlotFailover;

#[derive(FromRow)]
struct Standbys {
    physical_slots: Vec<String>,
    is_streaming: bool,
    /// The setting `synchronized_standby_slots`.
    awaited: String,
    inactive: Vec<String>,
}

pub(super) async fn check(tx: &mut PgConnection, stream: &Stream) -> Result<Vec<Diagnostic>> {
    let name = &stream.slot;
    let slot = Slot::read(tx, name).await?.filter(|slot| slot.is_in_this_database);
    let Some(is_failover) = slot.and_then(|slot| slot.failover) else { return Ok(Vec::new()) };
    let Standbys { physical_slots, is_streaming, awaited, inactive } =
        sqlx::query_as(sql!("doctor.sql", "standbys")).fetch_one(tx).await?;
    let has_standby = is_streaming || !physical_slots.is_empty();
    let awaited = awaited.split(',').map(|slot| slot.trim().trim_matches('"').to_lowercase());
    let awaited: Vec<String> = awaited.filter(|slot| !slot.is_empty()).collect();
    let list_standbys = "list the standbys' physical slots, and no other, in \
                         synchronized_standby_slots, and reload the server";

    let mut findings = Vec::new();
    if !is_failover {
        if has_standby || stream.failover {
            let message =
                format!("the slot {name} is not a failover slot, so promoting a standby loses it");
            let fix = format!(
                "set [debezium] failover = true, stop the connector, and on a connection with \
                     replication=database run ALTER_REPLICATION_SLOT {name} (FAILOVER true)"
            );
            findings.push(Diagnostic::warning(RULE, message, fix));
        }
    } else if let Some(wrong) = awaited.iter().find(|slot| !physical_slots.contains(slot)) {
        let message = format!(
            "synchronized_standby_slots lists {wrong}, which is not a physical slot, so delivery \
             waits for ever"
        );
        findings.push(Diagnostic::error(RULE, message, list_standbys));
    } else if let Some(standby) = awaited.iter().find(|slot| inactive.contains(slot)) {
        let message = format!(
            "no standby is reading the slot {standby}, which synchronized_standby_slots lists, so \
             no event is sent"
        );
        let fix = "start that standby, or take its slot off the list and reload the server";
        findings.push(Diagnostic::error(Rule::StandbyInactive, message, fix));
    } else if has_standby && awaited.is_empty() {
        let message = "synchronized_standby_slots is empty, so Debezium can send events that a \
                       promoted standby never had";
        findings.push(Diagnostic::warning(RULE, message, list_standbys));
    }
    Ok(findings)
}
