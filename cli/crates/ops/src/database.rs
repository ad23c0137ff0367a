//! The `[database]` section of `outbox.toml`, and connecting.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use outbox_contracts::Table;
use serde::Deserialize;
use sqlx::postgres::PgConnectOptions;
use sqlx::{Connection, PgConnection};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    pub schema: String,
    pub table: String,
    pub inbox_table: String,
    pub delivery: Delivery,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Delivery {
    Debezium,
    Polling,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            schema: "public".to_owned(),
            table: "outbox".to_owned(),
            inbox_table: "inbox".to_owned(),
            delivery: Delivery::Debezium,
        }
    }
}

impl Settings {
    pub fn outbox(&self) -> Result<Table> {
        Ok(Table::new(&self.schema, &self.table)?)
    }

    pub fn inbox(&self) -> Result<Table> {
        Ok(Table::new(&self.schema, &self.inbox_table)?)
    }
}

/// Reads a database URL. The error never repeats it, since it may hold a password.
pub fn options(url: &str) -> Result<PgConnectOptions> {
    let has_scheme = url.starts_with("postgres://") || url.starts_with("postgresql://");
    let options = url.parse::<PgConnectOptions>().ok().filter(|_| has_scheme).ok_or_else(|| {
        anyhow!(
            "the database URL is not valid; write postgres://USER:PASSWORD@HOST:PORT/DATABASE, \
             with special characters percent-encoded"
        )
    })?;
    Ok(match options.get_application_name() {
        Some(_) => options,
        None => options.application_name("outbox-contracts"),
    })
}

pub async fn connect(options: &PgConnectOptions) -> Result<PgConnection> {
    tokio::time::timeout(CONNECT_TIMEOUT, PgConnection::connect_with(options))
        .await
        .map_err(|_| anyhow!("no answer in {} seconds", CONNECT_TIMEOUT.as_secs()))
        .and_then(|connection| Ok(connection?))
        .with_context(|| {
            let (host, port) = (options.get_host(), options.get_port());
            format!("cannot connect to PostgreSQL at {host}:{port} as {}", options.get_username())
        })
}
