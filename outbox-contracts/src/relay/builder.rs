//! A relay's settings.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use outbox_tables::RelayTables;
use sqlx::postgres::PgConnectOptions;
use uuid::Uuid;

use super::config::Config;
use super::destination::Takeover;
use super::publish::Publisher;
use super::{Relay, RelayError, Sink, Stats};
use crate::backoff::Backoff;
use crate::{Columns, Declaration, Table, Topics, compiled};

const BACKOFF: Backoff = Backoff { min: Duration::from_millis(500), max: Duration::from_secs(60) };

/// The settings of a [`Relay`], from [`Relay::builder`].
#[must_use]
pub struct RelayBuilder<S> {
    config: Config,
    min_backoff: Option<Duration>,
    max_backoff: Option<Duration>,
    declaration: Option<Declaration>,
    table: Option<Table>,
    columns: Option<Columns>,
    topics: Option<Topics>,
    sink: S,
}

impl<S: Sink> RelayBuilder<S> {
    pub(super) fn new(database: PgConnectOptions, sink: S) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "relay".to_owned());
        let config = Config {
            database,
            tables: RelayTables::of(&Declaration::default().outbox),
            columns: Columns::default(),
            topics: Topics::default(),
            topics_are_stated: false,
            takeover: Takeover {
                destination: sink.destination(),
                may_stand_by: true,
                may_change_kind: false,
            },
            instance: Uuid::now_v7(),
            name: format!("{host}-{}", std::process::id()),
            lease: Duration::from_secs(10),
            poll_interval: Duration::from_millis(100),
            batch_size: 500,
            max_attempts: 10,
            backoff: BACKOFF,
            send_timeout: Duration::from_secs(120),
            shutdown_grace: Duration::from_secs(15),
        };
        Self {
            config,
            min_backoff: None,
            max_backoff: None,
            declaration: None,
            table: None,
            columns: None,
            topics: None,
            sink,
        }
    }

    /// The table, columns, headers and topics, usually from `declaration!()`. Without this, the
    /// relay reads the `outbox.toml` that lies beside the running program, as the command does.
    pub fn declaration(mut self, declaration: &Declaration) -> Self {
        self.declaration = Some(declaration.clone());
        self
    }

    /// In place of the declaration's table.
    pub fn table(mut self, table: Table) -> Self {
        self.table = Some(table);
        self
    }

    /// In place of the declaration's columns and headers.
    pub fn columns(mut self, columns: Columns) -> Self {
        self.columns = Some(columns);
        self
    }

    /// In place of the declaration's topics.
    pub fn topics(mut self, topics: Topics) -> Self {
        self.topics = Some(topics);
        self
    }

    /// Lets this relay move the outbox to another kind of sink, once the old relays have gone.
    pub fn change_sink(mut self, change: bool) -> Self {
        self.config.takeover.may_change_kind = change;
        self
    }

    /// Whether to wait while relays deliver to another address, which is the default, or to fail.
    pub fn stand_by(mut self, wait: bool) -> Self {
        self.config.takeover.may_stand_by = wait;
        self
    }

    /// The name that operators see as a lease's owner. It need not be unique. The default is
    /// `$HOSTNAME` and the process id.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.config.name = name.into();
        self
    }

    /// How long a relay that has died or hung keeps its shards. The default is 10 seconds.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.config.lease = lease;
        self
    }

    /// How often a quiet outbox is read. The default is 100 ms; a busy one is read every 10 ms.
    pub fn poll_interval(mut self, interval: Duration) -> Self {
        self.config.poll_interval = interval;
        self
    }

    /// The most events read from one shard at a time. The default is 500. A batch also ends
    /// once its payloads pass 1 MiB.
    pub fn batch_size(mut self, events: u32) -> Self {
        self.config.batch_size = events;
        self
    }

    /// How often the sink may reject an event before it is quarantined. The default is 10.
    pub fn max_attempts(mut self, attempts: u32) -> Self {
        self.config.max_attempts = attempts;
        self
    }

    /// The first wait before a retry. It doubles with each failure, and jitter takes off up to
    /// half. The default is 500 ms.
    pub fn min_backoff(mut self, delay: Duration) -> Self {
        self.min_backoff = Some(delay);
        self
    }

    /// The longest wait before a retry, unless the sink asks for more. The default is 60 seconds.
    pub fn max_backoff(mut self, delay: Duration) -> Self {
        self.max_backoff = Some(delay);
        self
    }

    /// How long one call of the sink may take before it is abandoned as
    /// [unclear](super::SinkError::unclear). The default is 2 minutes.
    pub fn send_timeout(mut self, timeout: Duration) -> Self {
        self.config.send_timeout = timeout;
        self
    }

    /// How long a stopping relay waits for the events in flight. The default is 15 seconds.
    pub fn shutdown_grace(mut self, grace: Duration) -> Self {
        self.config.shutdown_grace = grace;
        self
    }

    /// Checks the settings. Nothing connects until the relay runs.
    ///
    /// # Errors
    ///
    /// Fails if a setting is out of range; the message gives the range.
    pub fn build(self) -> Result<Relay<S>, RelayError> {
        let Self { mut config, min_backoff, max_backoff, declaration, table, topics, .. } = self;
        // The file beside the program is ignored if `table` names another outbox.
        let is_about_table =
            |found: &Declaration| table.as_ref().is_none_or(|it| *it == found.outbox);
        let found = || compiled::beside_program().filter(is_about_table);
        let is_stated =
            topics.is_some() || declaration.as_ref().is_some_and(Declaration::is_stated);
        let declaration = declaration.or_else(found).unwrap_or_default();
        config.topics_are_stated = is_stated || declaration.topics != Topics::default();
        config.tables = RelayTables::of(&table.unwrap_or(declaration.outbox));
        config.columns = self.columns.unwrap_or(declaration.columns);
        config.topics = topics.unwrap_or(declaration.topics);
        if declaration.delete_after_insert {
            return Err(RelayError::settings(
                "[database] delete-after-insert deletes each event before a relay can see it; \
                 remove that setting",
            ));
        }
        // A default yields to the other bound: `max_backoff(100ms)` alone lowers the minimum too.
        let min = min_backoff.unwrap_or(BACKOFF.min.min(max_backoff.unwrap_or(BACKOFF.min)));
        config.backoff = Backoff { min, max: max_backoff.unwrap_or(BACKOFF.max.max(min)) };
        check(&config).map_err(RelayError::settings)?;
        let stats = Stats::new();
        let publisher = Arc::new(Publisher::new(self.sink, config.send_timeout, stats.clone()));
        Ok(Relay { config, publisher, stats })
    }
}

fn check(config: &Config) -> Result<(), String> {
    const DAY: Duration = Duration::from_secs(24 * 60 * 60);
    let millis = Duration::from_millis;
    for (name, value, least) in [
        ("lease", config.lease, millis(100)),
        ("poll interval", config.poll_interval, millis(1)),
        ("max backoff", config.backoff.max, millis(1)),
        ("min backoff", config.backoff.min, millis(1)),
        ("send timeout", config.send_timeout, millis(1)),
        ("shutdown grace", config.shutdown_grace, Duration::ZERO),
    ] {
        if !(least..=DAY).contains(&value) {
            return Err(format!("the {name} is {value:?}; use between {least:?} and a day"));
        }
    }
    for (name, value, most) in [
        ("batch size", config.batch_size, 10_000),
        ("max attempts", config.max_attempts, 1_000_000),
    ] {
        if !(1..=most).contains(&value) {
            return Err(format!("{name} is {value}; use between 1 and {most}"));
        }
    }
    let Backoff { min, max } = config.backoff;
    if min > max {
        return Err(format!("the min backoff is {min:?}, above the max backoff of {max:?}"));
    }
    if config.name.is_empty() || config.name.contains(char::is_control) {
        return Err("the relay's name is empty or holds a control character".to_owned());
    }
    Ok(())
}

/// Leaves out the connection options, which hold the password.
impl<S> fmt::Debug for RelayBuilder<S> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("RelayBuilder").finish_non_exhaustive()
    }
}
