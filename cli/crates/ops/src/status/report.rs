//! The status as text.

use std::fmt::{self, Display, Formatter};

use super::polling::Polling;
use super::slot::Slot;
use super::{Status, text};

impl Display for Status {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let delivery = if self.polling.is_some() { "the polling relay" } else { "Debezium" };
        let mut rows = vec![row("outbox", format!("{}, delivered by {delivery}", self.table))];
        rows.extend(self.polling.iter().flat_map(polling_rows));
        rows.extend(self.slot.iter().flat_map(slot_rows));
        formatter.write_str(&text::columns(rows))?;
        if let Some(reconciliation) = &self.reconciliation {
            write!(formatter, "\n{reconciliation}")?;
        }
        for alert in &self.alerts {
            writeln!(formatter, "\n\x1b[1;31malert[{}]\x1b[0m: {}", alert.rule, alert.message)?;
            writeln!(formatter, "  help: {}", alert.help)?;
        }
        Ok(())
    }
}

fn polling_rows(polling: &Polling) -> Vec<[String; 2]> {
    let retrying = match polling.retries {
        0 => text::events(polling.retrying),
        n => format!("{} (failed tries: {})", text::events(polling.retrying), text::count(n)),
    };
    let mut rows = vec![
        row("backlog", text::events(polling.backlog)),
        row("oldest pending", polling.oldest_pending_seconds.map_or("none".into(), text::duration)),
        row("retrying", retrying),
        row("exhausted", text::events(polling.exhausted)),
        row("quarantined", text::events(polling.quarantined)),
    ];
    rows.extend(polling.leases.iter().map(|lease| {
        let shards: Vec<_> = lease.shards.iter().map(i64::to_string).collect();
        row("lease", format!("{} holds shards {}", lease.owner, shards.join(" ")))
    }));
    if polling.unowned_shards > 0 {
        rows.push(row("unowned shards", polling.unowned_shards.to_string()));
    }
    rows
}

fn slot_rows(slot: &Slot) -> [[String; 2]; 3] {
    let state = match slot {
        Slot { lost: true, .. } => "lost",
        Slot { active: true, .. } => "active",
        Slot { .. } => "inactive",
    };
    let size = |bytes: Option<i64>| bytes.map_or("unknown".into(), text::bytes);
    [
        row("slot", format!("{}, {state}", slot.name)),
        row("slot lag", size(slot.lag_bytes)),
        row("WAL retained", size(slot.retained_bytes)),
    ]
}

fn row(label: &str, value: String) -> [String; 2] {
    [label.to_owned(), value]
}
