//! The relay's statements. The rules for changing its tables are in `outbox_tables::relay`.
//!
//! An outbox goes from empty to huge faster than its statistics do. So no statement joins two
//! large tables or leaves the planner a choice: each has one index that it can use.

mod backlog;
mod connection;
mod held;
mod leases;
mod message_row;
mod outbox;
mod second;
mod settle;
mod setup;

use std::sync::Arc;
use std::time::Duration;

use outbox_declaration::companion;
use outbox_tables::{Names, SqlColumns, is_live, shard_of, short_name, sql};

pub use self::backlog::{Backlog, BacklogReader};
use self::connection::Connection;
pub use self::leases::Leases;
pub use self::second::SecondConnection;
use self::setup::Setup;
use super::config::Config;
use super::destination::Destination;
use super::error::Interruption;
use crate::Table;

pub struct Store<'a> {
    connection: Connection,
    config: &'a Config,
    setup: Setup,
    has_archive: bool,
    /// Whether a statement has seen that the sequence was restarted.
    has_restarted: bool,
    has_stood_by: bool,
    names: Arc<Names>,
}

impl<'a> Store<'a> {
    pub async fn connect(config: &'a Config) -> Result<Self, Interruption> {
        let mut connection = Connection::open(&config.database, config.lease).await?;
        let setup = Setup::check(&mut connection, config).await?;
        let names = Arc::new(names(config));
        if config.takeover.destination == Destination::stdout() {
            setup::require_copies(&mut connection, &names).await?;
        }
        Ok(Self {
            connection,
            config,
            setup,
            has_archive: false,
            has_restarted: false,
            has_stood_by: false,
            names,
        })
    }

    /// The table that delivered events are copied to, if any.
    fn copies(&self) -> Option<&'a Table> {
        let Config { tables, takeover, .. } = self.config;
        if self.has_archive {
            return Some(&tables.archive);
        }
        (takeover.destination == Destination::stdout()).then_some(&tables.printed)
    }

    /// The lease that the next heartbeat takes.
    pub fn lease(&self) -> Duration {
        self.connection.lease()
    }

    /// Gives statements more time, after one ran out of it.
    pub fn lengthen_lease(&mut self) {
        self.connection.lengthen_lease();
    }
}

/// The tables, the columns, and the parts that several statements share.
fn names(config: &Config) -> Names {
    let key = SqlColumns::of(&config.columns).aggregateid;
    let names = Names::of_events(&config.tables.outbox, &config.columns)
        .with("shard", shard_of(&format!("event.{key}")))
        .with("highest", companion(&config.tables.outbox, "highest"))
        .with("other_is_live", is_live("other"))
        .with("is_wanted", "aggregateid = wanted.key AND aggregatetype = wanted.aggregate")
        .with("message", sql!("outbox.sql", "message"))
        .with("still_held", sql!("leases.sql", "still_held"));
    let fence = sql!(names, "settle.sql", "fence");
    let (key, aggregate) = (short_name("key"), short_name("aggregate"));
    let insert =
        sql!(names, "settle.sql", "insert_blocked", short_key = key, short_aggregate = aggregate);
    names.with("fence", fence).with("insert_blocked", insert)
}
