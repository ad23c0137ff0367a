//! The relay of `outbox.toml`, as a task of the service that writes the events.

mod monitor;

use outbox_declaration::file;
use outbox_tables::with_causes;
use serde::Deserialize;
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::monitor::Limits;
pub use self::monitor::Monitor;
use super::store::BacklogReader;
use super::{Relay, RelayError, Settings, Sink};
use crate::Declaration;

/// A relay that runs beside a service's own tasks.
///
/// ```no_run
/// use outbox_contracts::relay::Embedded;
///
/// # async fn run(outbox_toml: &str, url: &str) -> Result<(), Box<dyn std::error::Error>> {
/// let relay = Embedded::start(outbox_toml, url)?;
/// let monitor = relay.monitor(); // For the service's own endpoints.
/// relay.stop().await?;
/// # Ok(()) }
/// ```
///
/// Dropping it loses nothing, but what was in flight is sent again.
#[derive(Debug)]
#[must_use = "dropping it ends the relay"]
pub struct Embedded {
    monitor: Monitor,
    stop: CancellationToken,
    /// Dropping the set ends its task.
    task: JoinSet<Result<(), RelayError>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Sections {
    relay: Settings,
    status: Limits,
}

impl Embedded {
    /// Starts the relay that the text of an `outbox.toml` describes, on the current Tokio runtime.
    /// It serves nothing itself, so `listen` is not used.
    ///
    /// # Errors
    ///
    /// Fails if a setting or the URL is not valid. What goes wrong later shows in
    /// [`Monitor::health`], and in [`stop`](Self::stop) if it ended the relay.
    pub fn start(outbox_toml: &str, database_url: &str) -> Result<Self, RelayError> {
        let (declaration, sections) = read(outbox_toml)?;
        let sink = sections.relay.sink(&declaration.topics)?;
        Self::spawn(&declaration, &sections, database_url, sink)
    }

    /// Like [`start`](Self::start), with a sink of your own or a
    /// [`DispatcherSink`](super::DispatcherSink) in place of the file's.
    pub fn start_with(
        outbox_toml: &str,
        database_url: &str,
        sink: impl Sink,
    ) -> Result<Self, RelayError> {
        let (declaration, sections) = read(outbox_toml)?;
        Self::spawn(&declaration, &sections, database_url, sink)
    }

    fn spawn(
        declaration: &Declaration,
        sections: &Sections,
        database_url: &str,
        sink: impl Sink,
    ) -> Result<Self, RelayError> {
        let runtime = Handle::try_current()
            .map_err(|_| RelayError::settings("start the relay inside a Tokio runtime"))?;
        // The driver's own message may quote a part of the password.
        let database = database_url.parse().map_err(|_| {
            RelayError::settings("the database's URL is not valid; write postgres://USER@HOST/NAME")
        })?;
        let builder = Relay::builder(database, sink).declaration(declaration);
        let relay = sections.relay.apply(builder).build()?;
        let monitor = Monitor::new(&declaration.outbox, relay.stats(), sections.status);
        let (stop, mut task) = (CancellationToken::new(), JoinSet::new());
        let (watcher, stopped) = (monitor.clone(), stop.clone().cancelled_owned());
        let work = async move {
            let ended = tokio::select! {
                never = watcher.watch(BacklogReader::new(relay.config.clone())) => match never {},
                ended = relay.run(stopped) => ended,
            };
            ended
                .inspect_err(|error| tracing::error!("the relay has ended: {}", with_causes(error)))
        };
        task.spawn_on(work, &runtime);
        Ok(Self { monitor, stop, task })
    }

    /// A handle on its health and metrics, which can be cloned into each endpoint.
    #[must_use]
    pub fn monitor(&self) -> Monitor {
        self.monitor.clone()
    }

    /// Finishes what is in flight, and hands the relay's share to the others.
    ///
    /// # Errors
    ///
    /// Gives the error with which the relay had ended, if it had.
    pub async fn stop(mut self) -> Result<(), RelayError> {
        self.stop.cancel();
        match self.task.join_next().await {
            Some(Ok(ended)) => ended,
            Some(Err(error)) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            Some(Err(_)) | None => Ok(()),
        }
    }
}

fn read(outbox_toml: &str) -> Result<(Declaration, Sections), RelayError> {
    let both = || Ok((outbox_toml.parse()?, file::parse(outbox_toml, file::FORMAT)?));
    both().map_err(|error: crate::InvalidDeclaration| {
        RelayError::settings(format!("the text of outbox.toml is not valid: {error}"))
    })
}
