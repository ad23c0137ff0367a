//! The status as text.

use std::fmt::{self, Display, Formatter};

use super::Status;
use super::figures::Figures;
use super::polling::Polling;
use super::slot::Slot;
use crate::capture::figures::KeptCount;
use crate::repair::inbox::ParkedCount;
use crate::repair::replay::Blocked;
use crate::text;

/// `replay list` has the rest.
const MOST_BLOCKED: usize = 3;

type Row = [String; 2];

impl Display for Status {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Figures { table, polling, slot, parked, needed_slot, .. } = &self.figures;
        let mut rows = vec![match (polling, needed_slot) {
            (Some(_), _) => row("outbox", format!("{table}, delivered by the polling relay")),
            (None, Some(_)) => row("outbox", format!("{table}, delivered by Debezium")),
            (None, None) => row("inbox", table.clone()),
        }];
        if let Some(capture) = &self.figures.capture {
            rows.extend(capture.tables.iter().map(|table| row("captured", table.clone())));
            for KeptCount { source, state, rows: count, .. } in &capture.kept {
                rows.push(row(state, format!("{} of {source}", text::events(*count))));
            }
        }
        rows.extend(polling.iter().flat_map(polling_rows));
        rows.extend(slot.iter().flat_map(slot_rows));
        let scheduled = self.figures.scheduled.as_ref().filter(|it| it.events > 0);
        rows.extend(scheduled.map(|scheduled| row("scheduled", scheduled.text())));
        rows.extend(parked.as_deref().into_iter().flat_map(parked_rows));
        if self.figures.is_inbox_hidden {
            rows.push(row("parked", "unknown; this role may not read the inbox".to_owned()));
        }
        rows.extend(self.figures.neighbours.doubt().map(|doubt| row("other outboxes", doubt)));
        out.write_str(&text::columns(rows))?;
        if let Some(reconciliation) = &self.reconciliation {
            write!(out, "\n{reconciliation}")?;
        }
        self.alerts.iter().try_for_each(|alert| write!(out, "\n{alert:#}"))
    }
}

fn polling_rows(polling: &Polling) -> Vec<Row> {
    let retrying = match polling.retries {
        0 => text::events(polling.retrying),
        n => format!("{} (failed tries: {})", text::events(polling.retrying), text::count(n)),
    };
    let mut rows = vec![
        row("backlog", polling.backlog_text()),
        row("oldest pending", polling.oldest_text()),
        row("retrying", retrying),
        row("exhausted", text::events(polling.exhausted)),
        row("quarantined", text::events(polling.quarantined)),
    ];
    rows.extend(polling.blocked.iter().take(MOST_BLOCKED).map(blocked_row));
    for lease in &polling.leases {
        let shards: Vec<_> = lease.shards.iter().map(i64::to_string).collect();
        rows.push(row("lease", format!("{} holds shards {}", lease.owner, shards.join(" "))));
    }
    if polling.unowned_shards > 0 {
        rows.push(row("unowned shards", polling.unowned_shards.to_string()));
    }
    rows
}

fn blocked_row(Blocked { event, last_error, retry_at, .. }: &Blocked) -> Row {
    let error = last_error.as_deref().unwrap_or("about to be tried again");
    let next = retry_at.map(|at| format!("; next try {}", text::time(at))).unwrap_or_default();
    row("blocked", format!("{} {}: {error}{next}", event.aggregate, event.key))
}

fn slot_rows(slot: &Slot) -> [Row; 4] {
    let state = match slot {
        Slot { lost: true, .. } => "lost",
        Slot { active: true, .. } => "active",
        Slot { .. } => "inactive",
    };
    let size = |bytes: Option<i64>| bytes.map_or("unknown".into(), text::bytes);
    let unconfirmed = match slot.unconfirmed_seconds {
        Some(seconds) => text::duration(seconds),
        None if slot.active => "unknown; a role with pg_monitor can see it".to_owned(),
        None => "unknown".to_owned(),
    };
    [
        row("slot", format!("{}, {state}", slot.name)),
        row("slot lag", size(slot.lag_bytes)),
        row("unconfirmed for", unconfirmed),
        row("WAL retained", size(slot.retained_bytes)),
    ]
}

fn parked_rows(counts: &[ParkedCount]) -> Vec<Row> {
    if counts.is_empty() {
        return vec![row("parked", text::events(0))];
    }
    let describe = |parked: &ParkedCount| {
        let ParkedCount { consumer, reason, count, oldest_seconds, blocked_keys, .. } = parked;
        let (events, age) = (text::events(*count), text::duration(*oldest_seconds));
        let blocking = match blocked_keys {
            0 => String::new(),
            keys => format!(", blocking {}", text::count_of(*keys, "key")),
        };
        row("parked", format!("{events} in {consumer}: {reason}, for up to {age}{blocking}"))
    };
    counts.iter().map(describe).collect()
}

fn row(label: &str, value: String) -> Row {
    [label.to_owned(), value]
}
