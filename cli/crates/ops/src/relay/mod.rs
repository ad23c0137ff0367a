//! The `relay` command: the library's relay, with settings, signals and a monitor around it.

mod settings;
mod sinks;

use std::time::Duration;

use anyhow::{Context, Result, bail};
use outbox_contracts::relay::{Drained, LineSink, Relay, Sink};
use outbox_contracts::{Columns, Table, Topics};
use sqlx::Connection;
use sqlx::postgres::PgConnectOptions;

pub use self::settings::{Flags, Settings, SinkName, Template};
use crate::database;
use crate::monitor::Monitor;

const DEFAULT_PORT: &str = "9464";

pub struct Job {
    pub database: PgConnectOptions,
    pub outbox: Table,
    pub columns: Columns,
    pub topics: Topics,
    pub settings: Settings,
    /// Drain and exit, giving up after this long without progress.
    pub once: Option<Duration>,
}

/// Relays until a signal comes or, with `once`, the outbox is drained. Returns whether the job
/// is done, which a drain that left events behind is not.
pub async fn run(job: Job) -> Result<bool> {
    match job.settings.sink {
        Some(SinkName::Stdout) => deliver(LineSink::stdout()?, job).await,
        Some(SinkName::Http) => deliver(sinks::http(&job.settings.http)?, job).await,
        #[cfg(feature = "kafka")]
        Some(SinkName::Kafka) => deliver(sinks::kafka(&job.settings.kafka)?, job).await,
        #[cfg(not(feature = "kafka"))]
        Some(SinkName::Kafka) => {
            bail!("this build has no Kafka sink; install it again with `--features kafka`")
        }
        // No default: delivery deletes events, and a terminal is no place to lose them.
        None => bail!("name a sink: --sink kafka, http or stdout, or `sink` in [relay]"),
    }
}

async fn deliver(sink: impl Sink, job: Job) -> Result<bool> {
    let relay = build(sink, &job)?;
    let stats = relay.stats();
    if job.once.is_some() {
        // A service may start before its database. A single run should say so at once.
        database::connect(&job.database).await?.close().await?;
    }
    let stop = stop_signal().context("cannot listen for signals")?;
    let monitor = bind_monitor(&job).await?;
    let watch = async {
        match monitor {
            Some(monitor) => monitor.serve(&job.database, &job.outbox, stats.clone()).await,
            None => std::future::pending().await,
        }
    };
    let work = async {
        match job.once {
            Some(patience) => relay.drain(patience, stop).await,
            None => relay.run(stop).await.map(|()| Drained::Everything),
        }
    };
    let drained = tokio::select! {
        drained = work => drained?,
        never = watch => match never {},
    };
    tracing::info!(delivered = stats.snapshot().delivered, "stopped");
    match drained {
        Drained::Everything => return Ok(true),
        Drained::AllButQuarantined => {
            tracing::warn!("quarantined events remain; see `outbox-contracts replay`");
        }
        _ => tracing::warn!("undelivered events remain; see `outbox-contracts status`"),
    }
    Ok(false)
}

/// Several relays may share a host, so only an address that was asked for has to be free.
async fn bind_monitor(job: &Job) -> Result<Option<Monitor>> {
    match job.settings.listen.as_deref() {
        Some("off") => Ok(None),
        Some(address) => Monitor::bind(address).await.map(Some),
        None if job.once.is_some() => Ok(None),
        None => {
            let bound = Monitor::bind(DEFAULT_PORT).await;
            Ok(bound.inspect_err(|error| tracing::warn!("no monitor: {error:#}")).ok())
        }
    }
}

fn build<S: Sink>(sink: S, job: &Job) -> Result<Relay<S>> {
    let builder = Relay::builder(job.database.clone(), sink)
        .table(job.outbox.clone())
        .columns(job.columns.clone())
        .topics(job.topics.clone());
    Ok(job.settings.apply(builder).build()?)
}

#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("finishing the events in flight");
    })
}

#[cfg(windows)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
        tracing::info!("finishing the events in flight");
    })
}
