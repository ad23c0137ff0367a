//! One producer, and how a record goes through it.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{DeliveryFuture, FutureProducer, FutureRecord, Producer};
use rdkafka::{ClientConfig, ClientContext};

use crate::relay::lock;

pub type Record<'a> = FutureRecord<'a, str, str>;

/// A producer that is made when it is first needed, and again after it has failed for good.
pub struct Lane {
    config: ClientConfig,
    problems: ProblemLog,
    producer: Mutex<Option<FutureProducer<ProblemLog>>>,
}

impl Lane {
    pub fn new(base: &ClientConfig, problems: &ProblemLog, overrides: &[(&str, &str)]) -> Self {
        let mut config = base.clone();
        for &(name, value) in overrides {
            config.set(name, value);
        }
        Self { config, problems: problems.clone(), producer: Mutex::new(None) }
    }

    pub fn producer(&self) -> Result<FutureProducer<ProblemLog>, KafkaError> {
        let mut slot = lock(&self.producer);
        match &*slot {
            Some(producer) => Ok(producer.clone()),
            None => {
                Ok(slot.insert(self.config.create_with_context(self.problems.clone())?).clone())
            }
        }
    }

    pub fn discard(&self) {
        // Closing a producer waits for its threads.
        if let Some(producer) = lock(&self.producer).take() {
            tokio::task::spawn_blocking(move || drop(producer));
        }
    }

    pub async fn send(&self, record: Record<'_>) -> Result<(), KafkaError> {
        let producer = self.producer()?;
        let delivered = async { confirm(queue(&producer, record)?).await }.await;
        if delivered.is_err() && producer.client().fatal_error().is_some() {
            self.discard();
        }
        delivered
    }
}

pub fn queue(
    producer: &FutureProducer<ProblemLog>,
    record: Record<'_>,
) -> Result<DeliveryFuture, KafkaError> {
    producer.send_result(record).map_err(|(error, _)| error)
}

/// Waits until the broker has said where the record is.
pub async fn confirm(delivery: DeliveryFuture) -> Result<(), KafkaError> {
    let report = delivery.await.map_err(|_| KafkaError::Canceled)?.map_err(|(error, _)| error)?;
    require_offset(report.offset)
}

/// When a batch succeeds, librdkafka reports the earlier ones that await a retry as delivered too.
/// But a broker takes any sequence number from a producer that it has not seen, so they may never
/// have been written. Such a report has no offset, and the event has to be sent again.
pub fn require_offset(offset: i64) -> Result<(), KafkaError> {
    if offset < 0 { Err(KafkaError::MessageProduction(Code::NoOffset)) } else { Ok(()) }
}

/// A record only ever times out. The cause, such as a refused login, is reported here.
#[derive(Clone, Default)]
pub struct ProblemLog {
    last_problem: Arc<Mutex<Option<(Instant, String)>>>,
}

impl ProblemLog {
    /// What the client reported after `moment`, if anything.
    pub fn problem_since(&self, moment: Instant) -> Option<String> {
        lock(&self.last_problem).clone().filter(|(at, _)| *at > moment).map(|(_, reason)| reason)
    }
}

impl ClientContext for ProblemLog {
    fn error(&self, error: KafkaError, reason: &str) {
        tracing::warn!(%error, reason, "the Kafka client reports a problem");
        // This one only sums up the others.
        if error.rdkafka_error_code() != Some(Code::AllBrokersDown) {
            *lock(&self.last_problem) = Some((Instant::now(), reason.to_owned()));
        }
    }
}
