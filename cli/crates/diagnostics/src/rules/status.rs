//! The rules of `status`. Those on the replication slot are in `doctor.rs`.

super::table::rules! {
    area: Status;

    Backlog {
        id: "backlog",
        level: Warning,
        summary: "More events wait than `max-backlog` allows.",
        safe_way: "check that the sink keeps up, or add a relay",
    }
    Age {
        id: "age",
        level: Error,
        summary: "The oldest pending event has waited longer than `max-age`.",
        safe_way: "start a relay if none holds a lease; otherwise look in its log for an outage of the sink",
    }
    NoRelay {
        id: "no-relay",
        level: Error,
        summary: "Events are pending, and no relay holds a lease. A relay that stops in good order has the length of its lease to come back.",
        safe_way: "start a relay",
    }
    Postponed {
        id: "postponed",
        level: Warning,
        summary: "The next try of an event is put off for longer than `max-age`, as by a sink's `Retry-After`.",
        safe_way: "read what the sink said with `outbox-contracts replay list`",
    }
    Retrying {
        id: "retrying",
        level: Warning,
        summary: "More events are being retried than `max-retrying` allows.",
        safe_way: "read what the sink said with `outbox-contracts replay list`",
    }
    Quarantined {
        id: "quarantined",
        level: Error,
        summary: "Quarantine holds more events than `max-quarantined` allows, and later events of their aggregates wait.",
        safe_way: "see `outbox-contracts replay list`, fix the cause, then run `replay retry`",
    }
    Overdue {
        id: "overdue",
        level: Error,
        summary: "Scheduled events are due, and no relay runs, or nothing has moved them for longer than `max-age`.",
        safe_way: "start a relay; or give the connector the heartbeat that `outbox-contracts connector` prints",
    }
    Unmovable {
        id: "unmovable",
        level: Error,
        summary: "The outbox refuses a scheduled event that is due, and later scheduled events of its key wait.",
        safe_way: "remove the cause that the row's `last_error` gives, or delete the row",
    }
    Stranded {
        id: "stranded",
        level: Error,
        summary: "Delivery is by Debezium, which cannot see the events that the relay's tables still hold.",
        safe_way: "deliver them with the relay, or discard them",
    }
    Unmapped {
        id: "unmapped",
        level: Error,
        summary: "Rows of a captured table cannot be mapped, and later rows of their keys wait.",
        safe_way: "see `outbox-contracts capture list`, mend the mapping, then run `capture retry`",
    }
    Unmarked {
        id: "unmarked",
        level: Error,
        summary: "`mark` or `delete` failed on captured rows, so a publisher of your own may send them too.",
        safe_way: "see `outbox-contracts capture list`, mend the cause, then run `capture retry`",
    }
    DroppedHeaders {
        id: "dropped-headers",
        level: Error,
        summary: "Events have headers with no column, which Debezium cannot send.",
        safe_way: "declare them in `headers` under `[database]`, run `outbox-contracts migrate`, and update the connector",
    }
    UndeliveredOutbox {
        id: "undelivered-outbox",
        level: Error,
        summary: "Another outbox in the database holds events, and no relay or connector delivers it. A build that did not see `outbox.toml` writes to `public.outbox`.",
        safe_way: "build the writer again with the file, and move its events with the command that the alert gives; or start that outbox's relay or connector",
    }
    SinkTrouble {
        id: "sink-trouble",
        level: Error,
        summary: "A relay's sink is unavailable, does not answer, or refuses events while none gets through.",
        safe_way: "restore the sink or its credentials; events wait, and delivery resumes by itself. If it refuses only one event, that is quarantined once others get through",
    }
    DatabaseTrouble {
        id: "database-trouble",
        level: Error,
        summary: "A relay cannot use the database. The alert names the cause, such as a lock or a read-only server.",
        safe_way: "run the command that the alert gives; the relay resumes by itself",
    }
    Unreadable {
        id: "unreadable",
        level: Error,
        summary: "The monitor has no recent figures, so it cannot tell whether events move.",
        safe_way: "run the command that the alert gives",
    }
    SlotStalled {
        id: "slot-stalled",
        level: Error,
        summary: "A connector holds the slot, and has confirmed nothing for longer than `max-age`.",
        safe_way: "check that the connector's task runs, reaches Kafka and has heartbeats",
    }
    Parked {
        id: "parked",
        level: Error,
        summary: "An inbox has set aside more messages than `max-parked` allows.",
        safe_way: "see `outbox-contracts inbox list`, fix the cause, then run `inbox retry`",
    }
    InboxFull {
        id: "inbox-full",
        level: Error,
        summary: "A consumer has reached its limit of parked messages, and pauses rather than park more.",
        safe_way: "see `outbox-contracts inbox list`, then retry or discard what holds the others up",
    }
    NoEffect {
        id: "no-effect",
        level: Error,
        summary: "Events were delivered, and the consumer's inbox shows no effect of them.",
        safe_way: "check that the consumer runs, then send what is missing with `outbox-contracts replay resend`",
    }
}
