//! The connection to a broker: made when needed, and used only while its settings are safe.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::batches::ALL_TOPICS;
use super::endpoint::Endpoint;
use super::{Broker, Connection, Published};
use crate::backoff::Backoff;
use crate::relay::{Hazard, Message, Risk, SinkError, SinkErrorKind, lock};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a broker's settings are taken to stay as they were read.
const INSPECTION_INTERVAL: Duration = Duration::from_secs(60);
/// Each failure to read the settings may cost a timeout, so such a broker is asked less often.
const INSPECTION_BACKOFF: Backoff =
    Backoff { min: Duration::from_secs(2), max: Duration::from_secs(60 * 60) };

pub struct Link {
    broker: Box<dyn Broker>,
    secrets: Vec<String>,
    accepts_loss: bool,
    open: tokio::sync::Mutex<Option<Arc<Open>>>,
}

struct Open {
    connection: Arc<dyn Connection>,
    /// By topic.
    safe_until: Mutex<HashMap<String, Instant>>,
    failed_inspections: AtomicU32,
}

impl Link {
    pub fn new(broker: Box<dyn Broker>, endpoint: &Endpoint) -> Self {
        let (secrets, accepts_loss) = (endpoint.secrets(), endpoint.accepts_loss);
        Self { broker, secrets, accepts_loss, open: tokio::sync::Mutex::default() }
    }

    pub async fn hazards(&self, topic: &str) -> Result<Vec<Hazard>, SinkError> {
        let read = async { with_timeout(self.open().await?.0.connection.hazards(topic)).await };
        let hazards = read.await.map_err(|error| self.without_secrets(error))?;
        Ok(Hazard::accepted_if(self.accepts_loss, hazards))
    }

    /// One outcome for each run.
    pub async fn publish(&self, topic: &str, runs: &[&[Message]]) -> Vec<Result<(), SinkError>> {
        let (mut outcomes, mut parts) = (Vec::with_capacity(runs.len()), vec![runs]);
        while let Some(part) = parts.pop() {
            match self.publish_whole(topic, part).await {
                Ok(each) => outcomes.extend(each),
                Err(error) if error.kind() == SinkErrorKind::Rejected && part.len() > 1 => {
                    let (first, second) = part.split_at(part.len() / 2);
                    parts.extend([second, first]);
                }
                Err(error) => outcomes.extend(part.iter().map(|_| Err(error.clone()))),
            }
        }
        outcomes.into_iter().map(|it| it.map_err(|error| self.without_secrets(error))).collect()
    }

    async fn publish_whole(&self, topic: &str, runs: &[&[Message]]) -> Published {
        let mut may_reconnect = true;
        loop {
            let (open, is_new) = self.open().await?;
            let published = async {
                self.require_safe(&open, topic).await?;
                with_timeout(open.connection.publish(runs)).await
            };
            let published = published.await;
            if !published.as_ref().is_ok_and(|each| each.iter().any(Result::is_ok)) {
                // The cure may be a new stream or queue, with settings of its own.
                lock(&open.safe_until).remove(topic);
            }
            let Err(error) = &published else { return published };
            if error.is_of_whole_sink() || error.is_timeout() {
                self.open.lock().await.take_if(|current| Arc::ptr_eq(current, &open));
            }
            // A connection that was closed while it lay idle is no outage.
            if is_new || !error.is_of_whole_sink() || !std::mem::take(&mut may_reconnect) {
                return published;
            }
        }
    }

    /// The connection, and whether it was made just now.
    async fn open(&self) -> Result<(Arc<Open>, bool), SinkError> {
        let connect = async {
            let mut slot = self.open.lock().await;
            if let Some(open) = &*slot {
                return Ok((Arc::clone(open), false));
            }
            let connection = self.broker.connect().await?;
            let open = Arc::new(Open {
                connection,
                safe_until: Mutex::default(),
                failed_inspections: AtomicU32::new(0),
            });
            Ok((Arc::clone(slot.insert(open)), true))
        };
        let late = |_| SinkError::unavailable(format!("no connection in {CONNECT_TIMEOUT:?}"));
        timeout(CONNECT_TIMEOUT, connect).await.map_err(late)?
    }

    async fn require_safe(&self, open: &Open, topic: &str) -> Result<(), SinkError> {
        let now = Instant::now();
        if self.accepts_loss || lock(&open.safe_until).get(topic).is_some_and(|until| *until > now)
        {
            return Ok(());
        }
        let lasts = match with_timeout(open.connection.hazards(topic)).await {
            Ok(hazards) => match hazards.iter().find(|hazard| hazard.risk == Risk::Refused) {
                Some(hazard) if topic == ALL_TOPICS => return Err(SinkError::unavailable(hazard)),
                Some(hazard) => return Err(SinkError::unclear(hazard)),
                None => {
                    open.failed_inspections.store(0, Relaxed);
                    INSPECTION_INTERVAL
                }
            },
            Err(error) if error.is_of_whole_sink() => return Err(error),
            Err(error) => {
                let error = self.without_secrets(error);
                tracing::warn!(%error, topic, "cannot read the broker's settings");
                INSPECTION_BACKOFF
                    .longest_delay(open.failed_inspections.fetch_add(1, Relaxed).saturating_add(1))
            }
        };
        let mut safe_until = lock(&open.safe_until);
        safe_until.retain(|_, until| *until > now);
        safe_until.insert(topic.to_owned(), now + lasts);
        Ok(())
    }

    /// A client may quote its URL or its login in an error.
    fn without_secrets(&self, error: SinkError) -> SinkError {
        self.secrets.iter().fold(error, |error, secret| error.without(secret))
    }
}

async fn with_timeout<T>(call: impl Future<Output = Result<T, SinkError>>) -> Result<T, SinkError> {
    let late = |_| SinkError::timed_out(format!("the broker gave no answer in {ANSWER_TIMEOUT:?}"));
    timeout(ANSWER_TIMEOUT, call).await.map_err(late)?
}
