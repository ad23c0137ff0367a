//! The thresholds, and the figures that cross them.

use std::time::Duration;

use outbox_diagnostics::Severity as Level;
use serde::{Deserialize, Serialize};

use super::polling::Polling;
use super::slot::Slot;
use super::{Status, text};

/// The `[status]` section of `outbox.toml`. A figure over its limit is an alert.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    pub max_backlog: Option<u64>,
    #[serde(with = "humantime_serde")]
    pub max_age: Duration,
    pub max_retrying: Option<u64>,
    pub max_quarantined: u64,
    pub max_slot_lag_mib: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_backlog: None,
            max_age: Duration::from_secs(5 * 60),
            max_retrying: None,
            max_quarantined: 0,
            max_slot_lag_mib: 1024,
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Alert {
    pub rule: &'static str,
    pub level: Level,
    pub message: String,
    #[serde(serialize_with = "as_list")]
    pub help: &'static str,
}

pub fn judge(status: &Status, slot_name: &str, limits: &Settings) -> Vec<Alert> {
    let mut alerts = Vec::new();
    if let Some(polling) = &status.polling {
        alerts.extend(backlog(polling, limits));
        alerts.extend(age(polling, limits));
        alerts.extend(retrying(polling, limits));
        alerts.extend(quarantined(polling, limits));
    }
    match &status.slot {
        Some(slot) => {
            alerts.extend(slot_state(slot));
            alerts.extend(slot_lag(slot, limits));
        }
        None if status.polling.is_none() => alerts.push(Alert {
            rule: "slot-missing",
            level: Level::Error,
            message: format!("this database has no replication slot {slot_name:?}"),
            help: "nothing is being delivered; run `outbox-contracts doctor`",
        }),
        None => {}
    }
    alerts.extend((status.stranded > 0).then(|| Alert {
        rule: "stranded",
        level: Level::Error,
        message: format!("the relay's tables still hold {}", text::events(status.stranded)),
        help: "Debezium cannot see held events; deliver them with the relay, or discard them",
    }));
    let unapplied = status.reconciliation.as_ref().filter(|found| found.without_effect > 0);
    alerts.extend(unapplied.map(|found| Alert {
        rule: "no-effect",
        level: Level::Error,
        message: format!(
            "{} had no effect in {:?}",
            text::events(found.without_effect),
            found.consumer
        ),
        help: "check that the consumer runs, then send what is missing with `replay resend`",
    }));
    alerts
}

fn exceeded(figure: i64, limit: Option<u64>) -> Option<u64> {
    limit.filter(|limit| i128::from(figure) > i128::from(*limit))
}

fn backlog(polling: &Polling, limits: &Settings) -> Option<Alert> {
    exceeded(polling.backlog, limits.max_backlog).map(|limit| Alert {
        rule: "backlog",
        level: Level::Warning,
        message: format!("the backlog is {}, over {limit}", text::events(polling.backlog)),
        help: "check that the sink keeps up, or add a relay",
    })
}

fn age(polling: &Polling, limits: &Settings) -> Option<Alert> {
    let limit = limits.max_age.as_secs_f64();
    polling.oldest_pending_seconds.filter(|age| *age > limit).map(|age| Alert {
        rule: "age",
        level: Level::Error,
        message: format!(
            "the oldest pending event has waited {}, over {}",
            text::duration(age),
            text::duration(limit)
        ),
        help: if polling.leases.is_empty() {
            "no relay holds a lease; start `outbox-contracts relay`"
        } else {
            "look in the relay's log for an outage of the sink"
        },
    })
}

fn retrying(polling: &Polling, limits: &Settings) -> Option<Alert> {
    exceeded(polling.retrying, limits.max_retrying).map(|limit| Alert {
        rule: "retrying",
        level: Level::Warning,
        message: format!("retrying {}, over {limit}", text::events(polling.retrying)),
        help: "`outbox-contracts replay list` shows what the sink said",
    })
}

fn quarantined(polling: &Polling, limits: &Settings) -> Option<Alert> {
    exceeded(polling.quarantined, Some(limits.max_quarantined)).map(|limit| Alert {
        rule: "quarantined",
        level: Level::Error,
        message: format!("quarantine holds {}, over {limit}", text::events(polling.quarantined)),
        help: "see `outbox-contracts replay list`, fix the cause, then `replay retry`",
    })
}

fn slot_state(Slot { name, active, lost, .. }: &Slot) -> Option<Alert> {
    if *lost {
        return Some(Alert {
            rule: "slot-lost",
            level: Level::Error,
            message: format!("PostgreSQL has removed WAL that the slot {name} needs"),
            help: "the connector cannot resume; pause cleanup and run `outbox-contracts doctor`",
        });
    }
    (!active).then(|| Alert {
        rule: "slot-inactive",
        level: Level::Warning,
        message: format!("nothing is reading the slot {name}"),
        help: "start the connector, or drop the slot if it is no longer used",
    })
}

fn slot_lag(slot: &Slot, limits: &Settings) -> Option<Alert> {
    let lag = slot.lag_bytes?;
    exceeded(lag, Some(limits.max_slot_lag_mib.saturating_mul(1024 * 1024))).map(|_| Alert {
        rule: "slot-lag",
        level: Level::Warning,
        message: format!(
            "the slot {} is {} behind, over {} MiB",
            slot.name,
            text::bytes(lag),
            limits.max_slot_lag_mib
        ),
        help: "check the connector's task and heartbeats with `outbox-contracts doctor`",
    })
}

/// Every report gives `help` as a list, so that one script can read them all.
fn as_list<S: serde::Serializer>(help: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq([help])
}
