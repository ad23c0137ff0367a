//! A relay's settings, once they are checked.

use std::time::Duration;

use outbox_tables::RelayTables;
use sqlx::postgres::PgConnectOptions;
use uuid::Uuid;

use super::destination::Takeover;
use crate::backoff::Backoff;
use crate::{Columns, Topics};

#[derive(Clone)]
pub struct Config {
    pub database: PgConnectOptions,
    pub tables: RelayTables,
    pub columns: Columns,
    pub topics: Topics,
    /// False if the topics are the default ones only because nobody has named any.
    pub topics_are_stated: bool,
    pub takeover: Takeover,
    /// Tells apart relays that share a name, and a relay from its own earlier life.
    pub instance: Uuid,
    pub name: String,
    pub lease: Duration,
    pub poll_interval: Duration,
    pub batch_size: u32,
    pub max_attempts: u32,
    pub backoff: Backoff,
    pub send_timeout: Duration,
    pub shutdown_grace: Duration,
}
