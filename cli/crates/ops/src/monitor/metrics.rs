//! The figures in Prometheus's text format.

use std::fmt::Display;

use outbox_contracts::relay::Snapshot;

use super::sampler::Readings;
use crate::status::polling::Polling;

pub fn render(table: &str, relay: &Snapshot, readings: &Readings) -> String {
    // A table's name holds no line break, which is the only other thing to escape.
    let label = format!("outbox=\"{}\"", table.replace('\\', "\\\\").replace('"', "\\\""));
    let mut page = Page { text: String::new(), label };
    page.relay(relay);
    let is_read = u8::from(readings.latest.is_some());
    page.gauge("readable", "Whether the last read of the outbox's figures worked.", is_read);
    if let Some(reading) = &readings.latest {
        page.outbox(&reading.polling);
    }
    page.text
}

struct Page {
    text: String,
    label: String,
}

impl Page {
    fn relay(&mut self, relay: &Snapshot) {
        self.counter("delivered", "Events that the sink acknowledged.", relay.delivered);
        self.counter("failures", "Tries that the sink did not acknowledge.", relay.failed);
        self.counter("quarantined", "Events that used their last try.", relay.quarantined);
        self.counter("sink_outages", "Times the sink was unavailable.", relay.outages);
        self.counter(
            "reconnects",
            "Database errors, each followed by a reconnect.",
            relay.reconnects,
        );
        self.counter("leases_lost", "Leases that ran out while held.", relay.leases_lost);
        self.gauge("relay_shards", "Shards that this relay holds.", relay.shards);
        let (database, sink) = (u8::from(relay.database_up), u8::from(relay.sink_up));
        self.gauge("relay_database_up", "Whether this relay reaches the database.", database);
        self.gauge("relay_sink_up", "Whether this relay reaches the sink.", sink);
    }

    fn outbox(&mut self, polling: &Polling) {
        let oldest = polling.oldest_pending_seconds.unwrap_or(0.0);
        self.gauge("backlog_events", "Pending events; an estimate when many.", polling.backlog);
        self.gauge("oldest_pending_seconds", "The age of the oldest pending event.", oldest);
        self.gauge("retrying_events", "Failed events that will be tried again.", polling.retrying);
        self.gauge("exhausted_events", "Events that have used all tries.", polling.exhausted);
        let quarantined = polling.quarantined;
        self.gauge("quarantined_events", "Exhausted events and those behind them.", quarantined);
        self.gauge("unowned_shards", "Shards that no relay holds.", polling.unowned_shards);
    }

    fn counter(&mut self, name: &str, help: &str, value: u64) {
        self.add(&format!("outbox_relay_{name}_total"), "counter", help, value);
    }

    fn gauge(&mut self, name: &str, help: &str, value: impl Display) {
        self.add(&format!("outbox_{name}"), "gauge", help, value);
    }

    fn add(&mut self, name: &str, kind: &str, help: &str, value: impl Display) {
        let label = &self.label;
        self.text +=
            &format!("# HELP {name} {help}\n# TYPE {name} {kind}\n{name}{{{label}}} {value}\n");
    }
}
