//! The `relay` command: the library's relay, with settings, signals and a monitor around it.

mod flags;

use std::time::Duration;

use anyhow::{Context, Result};
pub use outbox_contracts::relay::Settings;
use outbox_contracts::relay::{Drained, Relay, Sink};
use sqlx::Connection;

pub use self::flags::Flags;
use crate::health::monitor::{DEFAULT_PORT, Monitor, Target};
use crate::health::status;
use crate::signals::stop_signal;
use crate::{database, registry};

pub struct Job {
    pub target: Target,
    /// With the flags in place.
    pub settings: Settings,
    pub flags: Flags,
    pub registry: registry::Settings,
    /// Drain and exit, giving up after this long without progress.
    pub once: Option<Duration>,
}

/// Relays until a signal comes or, with `once`, the outbox is drained. Returns whether the job
/// is done, which a drain that left events behind is not.
pub async fn run(job: Job) -> Result<bool> {
    let (settings, topics) = (&job.settings, &job.target.subject.declaration.topics);
    #[cfg(feature = "kafka")]
    if settings.sink == Some(outbox_contracts::relay::SinkName::Kafka) && settings.kafka.schema_ids
    {
        let registry = registry::Registry::new(&job.registry)?;
        return deliver(registry::WithSchemaIds::new(settings.kafka.sink(topics)?, registry), job)
            .await;
    }
    deliver(settings.sink(topics)?, job).await
}

async fn deliver(sink: impl Sink, job: Job) -> Result<bool> {
    let relay = build(sink, &job)?;
    let stats = relay.stats();
    if job.once.is_some() {
        // A service may start before its database. A single run should say so at once.
        database::connect(&job.target.database).await?.close().await?;
    }
    let signal = stop_signal().context("cannot listen for signals")?;
    let stop = async {
        signal.await;
        tracing::info!("finishing the events in flight");
    };
    let monitor = bind_monitor(&job).await?;
    let watch = async {
        match monitor {
            Some(monitor) => monitor.serve(&job.target, Some(stats.clone())).await,
            None => std::future::pending().await,
        }
    };
    let work = async {
        match job.once {
            Some(stall_timeout) => relay.drain(stall_timeout, stop).await,
            None => relay.run(stop).await.map(|()| Drained::Everything),
        }
    };
    let drained = tokio::select! {
        drained = work => drained?,
        never = watch => match never {},
    };
    tracing::info!(delivered = stats.snapshot().delivered, "stopped");
    match drained {
        Drained::Everything if job.once.is_none() => return Ok(true),
        Drained::Everything => return is_healthy(&job.target).await,
        Drained::AllButQuarantined => {
            tracing::warn!("quarantined events remain; see `outbox-contracts replay`");
        }
        _ => tracing::warn!("undelivered events remain; see `outbox-contracts status`"),
    }
    Ok(false)
}

/// Asks the judgement of `status`, so that a drain which saw no event cannot pass while some wait.
async fn is_healthy(target: &Target) -> Result<bool> {
    let mut connection = database::connect(&target.database).await?;
    let status = status::read(&mut connection, &target.subject, &target.limits, None).await?;
    let alerts: Vec<_> = status.alerts.iter().filter(|it| it.stops_polled_events()).collect();
    for alert in &alerts {
        tracing::warn!(rule = alert.rule().id(), "{}", alert.diagnostic.message);
    }
    Ok(alerts.is_empty())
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
    let declaration = &job.target.subject.declaration;
    let builder = Relay::builder(job.target.database.clone(), sink).declaration(declaration);
    let builder = builder.change_sink(job.flags.change_sink).stand_by(!job.flags.has_destination());
    Ok(job.settings.apply(builder).build()?)
}
