//! The shop's Rust consumer: it raises invoices and keeps the ledger.
//!
//! `DATABASE_URL` names billing's database and `KAFKA_BROKERS` the brokers. Arguments such as
//! `group.id=billing-eu` are settings for the Kafka client.

mod handlers;

use std::env;

use anyhow::{Context, Result};
use outbox_contracts::inbox::KafkaConsumer;
use sqlx::PgPool;

#[tokio::main]
async fn main() -> Result<()> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let shutdown = shutdown_signal()?;
    let brokers = env::var("KAFKA_BROKERS").context("set KAFKA_BROKERS")?;
    let pool = PgPool::connect(&env::var("DATABASE_URL").context("set DATABASE_URL")?).await?;
    sqlx::raw_sql(include_str!("tables.sql")).execute(&pool).await?;

    let dispatcher = handlers::dispatcher(pool);
    // This build may handle what an earlier one parked.
    let parked = dispatcher.retry_all().await?;
    tracing::info!(parked, "billing is starting");

    let mut consumer = KafkaConsumer::new(dispatcher, &brokers);
    for setting in env::args().skip(1) {
        let (key, value) = setting.split_once('=').context("write a setting as key=value")?;
        consumer = consumer.set(key, value);
    }
    Ok(consumer.run(shutdown).await?)
}

#[cfg(unix)]
fn shutdown_signal() -> Result<impl Future> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn shutdown_signal() -> Result<impl Future> {
    Ok(tokio::signal::ctrl_c())
}
