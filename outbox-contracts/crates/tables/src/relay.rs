//! The relay's tables, and the rules for changing them while relays run.
//!
//! An event is in exactly one place: the outbox, `held`, or gone (with a copy in `archive`, if
//! that table exists). Every aggregate with rows in `held` has a row in `blocked`, which describes
//! its *head*: the held row with the lowest `seq`. The rest wait behind the head.
//!
//! Other tools need no lease. They keep to these rules, in a short READ COMMITTED transaction:
//!
//! - **Lock first.** Take the aggregate's `blocked` row `FOR UPDATE` (several in
//!   `aggregateid, aggregatetype` order), and read or change `held` only in a later statement.
//!   Relays hold the same lock when they add to `held` or remove from it.
//! - **Replay** sets `attempts = 0, failures = 0, retry_at = now()` and leaves `held` alone, so
//!   the id, payload and position stay. The shard's owner notices within a second.
//! - **Discard** deletes from `held`. If the head went, it resets `blocked` as replay does and
//!   clears `last_error`. It may delete the `blocked` row if nothing is held any more; otherwise
//!   the relay does. An event that is not quarantined may be in flight, and arrive all the same.
//! - **Resend** copies the event from `archive` into the outbox, `ORDER BY seq`, with
//!   `ON CONFLICT DO NOTHING`. The copy must draw a new `seq`: relays do not look behind them.
//! - **Mend** replaces the payload in `held`, `archive` and `printed`, and only while the aggregate
//!   is quarantined.
//! - **Erase** deletes from each table in the order that events pass through them. A relay copies
//!   only rows that it deletes, and forgets the failure of an event that is gone.
//! - Never move a held row back to the outbox, where it would follow its own successors, and
//!   never delete a `blocked` row that still has held rows.

use outbox_declaration::{Columns, Table, companion};

use crate::{Format, Names, SHARDS, ddl, order, short_name, sql};

/// The layout of `relay/tables.sql`, to which [`migrations`] lead.
pub const RELAY_FORMAT: Format = Format { what: "the relay's tables", current: 5 };

/// The names of an outbox's companion tables.
#[derive(Clone, Debug)]
pub struct RelayTables {
    pub outbox: Table,
    pub format: Table,
    pub relays: Table,
    pub lease: Table,
    pub held: Table,
    pub blocked: Table,
    pub audit: Table,
    pub archive: Table,
    /// Stands in for a missing archive, for the events that go to stdout.
    pub printed: Table,
}

impl RelayTables {
    pub fn of(outbox: &Table) -> Self {
        Self {
            outbox: outbox.clone(),
            format: companion(outbox, "format"),
            relays: companion(outbox, "relays"),
            lease: companion(outbox, "lease"),
            held: companion(outbox, "held"),
            blocked: companion(outbox, "blocked"),
            audit: companion(outbox, "audit"),
            archive: companion(outbox, "archive"),
            printed: companion(outbox, "printed"),
        }
    }
}

/// The condition that the row `alias`, of `lease` or of `relays`, has not expired.
///
/// No row is written to last longer than its `term`. One that seems to was written before the
/// clock was set back, and is void: if its relay is alive, it is written again within a second.
pub fn is_live(alias: &str) -> String {
    format!(
        "({alias}.expires_at > clock_timestamp() AND {alias}.expires_at <= \
         clock_timestamp() + coalesce({alias}.term, '1 day') + '1 second')"
    )
}

/// The SQL that adds what the relay needs to an outbox, empty or not, or brings it up to date.
///
/// It can be run again, and then changes nothing and blocks no writer. The first run locks the
/// outbox while it numbers the rows that are there, oldest first.
pub fn setup_sql_for(outbox: &Table, columns: &Columns) -> String {
    migrations(outbox, columns).concat() + &tables_sql(outbox, columns)
}

/// The SQL that creates whichever tables of the current format are missing.
pub fn tables_sql(outbox: &Table, columns: &Columns) -> String {
    let names = Names::of_outbox(outbox, columns).with("last_shard", SHARDS - 1);
    let tables = ddl::script(&names, outbox, include_str!("relay/tables.sql"));
    let (order, commit_order) =
        (order::setup_sql(outbox, columns), order::commit_order_sql(outbox, columns));
    let headers = crate::outbox::extra_headers_sql(outbox);
    let audit = crate::outbox::audit_sql(outbox);
    let schedule = crate::schedule::setup_sql(outbox, columns, false);
    let format = RELAY_FORMAT.record_sql(&names);
    [format, order, headers, commit_order, audit, tables, schedule].join("\n")
}

/// Every migration, oldest first.
pub fn migrations(outbox: &Table, columns: &Columns) -> Vec<String> {
    let names = Names::of_outbox(outbox, columns)
        .with("short_aggregate", short_name("aggregatetype"))
        .with("short_key", short_name("aggregateid"));
    vec![
        sql!(names, "relay/migrations/2_headers_and_progress.sql"),
        sql!(names, "relay/migrations/3_destination.sql"),
        sql!(names, "relay/migrations/4_commit_order.sql"),
        sql!(names, "relay/migrations/5_extra_headers.sql"),
    ]
}

/// The SQL that creates the table in which relays keep a copy of each delivered event.
///
/// Run it after [`setup_sql_for`]. It can be run again.
pub fn archive_sql(outbox: &Table) -> String {
    let names = Names::of_events(outbox, &Columns::default());
    ddl::script(&names, outbox, include_str!("relay/archive.sql"))
}
