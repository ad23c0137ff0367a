//! Kafka, with the records that Debezium's event router would write.

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{DeliveryFuture, FutureProducer, FutureRecord, Producer};
use rdkafka::{ClientConfig, ClientContext};
use tokio::time::{Instant, timeout_at};
use uuid::Uuid;

use crate::relay::{Message, RelayError, Sink, SinkError};

const DEFAULTS: [(&str, &str); 7] = [
    ("client.id", "outbox-contracts"),
    // Java's partitioner, so that a key keeps its partition in a move to or from Debezium.
    ("partitioner", "murmur2_random"),
    ("linger.ms", "2"),
    ("message.timeout.ms", "30000"),
    // The topic's own limit decides. librdkafka's default is below what enqueue accepts.
    ("message.max.bytes", "67108864"),
    ("queue.buffering.max.kbytes", "65536"),
    ("topic.metadata.propagation.max.ms", "5000"),
];
/// Settings that the guarantees rest on, with the values that keep them.
const FIXED: [(&str, &[&str]); 6] = [
    ("acks", &["all", "-1"]),
    ("request.required.acks", &["all", "-1"]),
    ("enable.idempotence", &["true"]),
    ("delivery.report.only.error", &["false"]),
    ("transactional.id", &[]),
    // All but `random`, which would spread an aggregate over the partitions.
    (
        "partitioner",
        &["murmur2_random", "murmur2", "consistent_random", "consistent", "fnv1a_random", "fnv1a"],
    ),
];
/// A shorter run is quicker one event at a time.
const SHORTEST_PIPELINE: usize = 3;
const PIPELINE_TIMEOUT: Duration = Duration::from_secs(30);
const PIPELINE_REST: Duration = Duration::from_secs(30);

/// Produces each event to its topic, with `acks=all` and idempotence.
///
/// The key, value, partition and the headers `id` and `eventType` are those that Debezium gives
/// under the generated connector. A record that the broker refuses is
/// [rejected](SinkError::rejected), a missing or forbidden topic is
/// [unclear](SinkError::unclear), and all else is an [outage](SinkError::unavailable).
pub struct KafkaSink {
    shared: Lane,
    /// A broker refuses a whole batch for one record. This lane's batches hold one each.
    solitary: Lane,
    /// Keeps many events of one aggregate in flight. An ordinary producer would skip one that
    /// fails and write the next; this one stops for good instead, and never times a record out.
    gapless: Lane,
    gapless_rests_until: Mutex<Instant>,
}

impl KafkaSink {
    /// Makes a sink for `brokers`, as `host:port,host:port`. `properties` go to librdkafka as
    /// they are: TLS, SASL, compression and the rest.
    ///
    /// # Errors
    ///
    /// Fails if librdkafka refuses a property, or one would weaken `acks`, idempotence or order.
    pub fn new<K: Into<String>, V: Into<String>>(
        brokers: &str,
        properties: impl IntoIterator<Item = (K, V)>,
    ) -> Result<Self, RelayError> {
        let mut config: ClientConfig =
            DEFAULTS.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        for (name, value) in properties {
            let (name, value): (String, String) = (name.into(), value.into());
            // Properties are applied in no fixed order, so an alias could undo a later setting.
            let name = match name.as_str() {
                "delivery.timeout.ms" => "message.timeout.ms",
                "queue.buffering.max.ms" => "linger.ms",
                "retries" => "message.send.max.retries",
                other => other,
            };
            if FIXED.iter().any(|(fixed, allowed)| *fixed == name && !allowed.contains(&&*value)) {
                return Err(RelayError::settings(format!(
                    "the Kafka property {name} would put events at risk; remove it"
                )));
            }
            config.set(name, value);
        }
        config
            .set("bootstrap.servers", brokers)
            .set("acks", "all")
            .set("enable.idempotence", "true");
        let sink = Self {
            shared: Lane::new(&config, &[]),
            solitary: Lane::new(&config, &[("batch.num.messages", "1")]),
            gapless: Lane::new(
                &config,
                &[
                    ("enable.gapless.guarantee", "true"),
                    ("message.timeout.ms", "0"),
                    ("message.send.max.retries", "2147483647"),
                ],
            ),
            gapless_rests_until: Mutex::new(Instant::now()),
        };
        sink.shared.producer().map(drop).map_err(|error| {
            RelayError::settings(match error {
                // Its own message would repeat the value, which may be a password.
                KafkaError::ClientConfig(_, reason, name, _) => {
                    format!("the Kafka property {name} is not valid: {reason}")
                }
                other => format!("cannot set up Kafka: {other}"),
            })
        })?;
        Ok(sink)
    }

    /// Returns how many of `messages` were written, and whether the producer can be trusted after.
    async fn pipeline(&self, messages: &[Message]) -> (usize, bool) {
        let Ok(producer) = self.gapless.producer() else { return (0, false) };
        let deadline = Instant::now() + PIPELINE_TIMEOUT;
        let mut written = 0;
        // A broker takes any sequence number from a producer that it has not seen. Once the first
        // record is in, it refuses every batch that would leave a gap.
        for stage in [&messages[..1], &messages[1..]] {
            let queued: Vec<_> =
                stage.iter().map_while(|message| queue(&producer, message).ok()).collect();
            let is_whole = queued.len() == stage.len();
            for delivery in queued {
                if !matches!(timeout_at(deadline, confirm(delivery)).await, Ok(Ok(()))) {
                    return (written, false);
                }
                written += 1;
            }
            if !is_whole {
                return (written, false);
            }
        }
        (written, true)
    }
}

impl Sink for KafkaSink {
    async fn send(&self, message: &Message) -> Result<(), SinkError> {
        if !is_legal(message.topic()) {
            return Err(SinkError::rejected(format!(
                "{:?} cannot name a Kafka topic; use up to 249 of A-Z a-z 0-9 . _ -",
                message.topic()
            )));
        }
        match self.shared.send(message).await {
            Err(error) if is_about_the_record(&error) => self.solitary.send(message).await,
            other => other,
        }
        .map_err(|error| blame(&error, message))
    }

    async fn send_prefix(&self, messages: &[Message]) -> Result<usize, SinkError> {
        let Some(first) = messages.first() else { return Ok(0) };
        if messages.len() >= SHORTEST_PIPELINE
            && is_legal(first.topic())
            && Instant::now() >= *lock(&self.gapless_rests_until)
        {
            // Boxed, so that the thousands of short runs in flight do not each have room for it.
            let (written, is_sound) = Box::pin(self.pipeline(messages)).await;
            if !is_sound {
                tracing::info!("a pipelined write failed; sending events one at a time for now");
                *lock(&self.gapless_rests_until) = Instant::now() + PIPELINE_REST;
                self.gapless.discard();
            }
            if written > 0 {
                return Ok(written);
            }
        }
        self.send(first).await.map(|()| 1)
    }

    fn concurrency(&self) -> usize {
        16_384
    }
}

/// A producer that is made when it is first needed, and again after it has failed for good.
struct Lane {
    config: ClientConfig,
    producer: Mutex<Option<FutureProducer<Logging>>>,
}

impl Lane {
    fn new(base: &ClientConfig, overrides: &[(&str, &str)]) -> Self {
        let mut config = base.clone();
        for &(name, value) in overrides {
            config.set(name, value);
        }
        Self { config, producer: Mutex::new(None) }
    }

    fn producer(&self) -> Result<FutureProducer<Logging>, KafkaError> {
        let mut slot = lock(&self.producer);
        match &*slot {
            Some(producer) => Ok(producer.clone()),
            None => Ok(slot.insert(self.config.create_with_context(Logging)?).clone()),
        }
    }

    fn discard(&self) {
        // Closing a producer waits for its threads.
        if let Some(producer) = lock(&self.producer).take() {
            tokio::task::spawn_blocking(move || drop(producer));
        }
    }

    async fn send(&self, message: &Message) -> Result<(), KafkaError> {
        let producer = self.producer()?;
        let delivered = async { confirm(queue(&producer, message)?).await }.await;
        if delivered.is_err() && producer.client().fatal_error().is_some() {
            self.discard();
        }
        delivered
    }
}

fn queue(
    producer: &FutureProducer<Logging>,
    message: &Message,
) -> Result<DeliveryFuture, KafkaError> {
    let mut buffer = Uuid::encode_buffer();
    let id: &str = message.id().hyphenated().encode_lower(&mut buffer);
    let headers = OwnedHeaders::new_with_capacity(2)
        .insert(Header { key: "id", value: Some(id) })
        .insert(Header { key: "eventType", value: Some(message.event_type()) });
    let record = FutureRecord::to(message.topic()).key(message.key()).payload(message.payload());
    producer.send_result(record.headers(headers)).map_err(|(error, _)| error)
}

/// Waits until the broker has said where the record is.
async fn confirm(delivery: DeliveryFuture) -> Result<(), KafkaError> {
    let report = delivery.await.map_err(|_| KafkaError::Canceled)?.map_err(|(error, _)| error)?;
    require_offset(report.offset)
}

/// When a batch succeeds, librdkafka reports the earlier ones that await a retry as delivered too.
/// But a broker takes any sequence number from a producer that it has not seen, so they may never
/// have been written. Such a report has no offset, and the event has to be sent again.
fn require_offset(offset: i64) -> Result<(), KafkaError> {
    if offset < 0 { Err(KafkaError::MessageProduction(Code::NoOffset)) } else { Ok(()) }
}

fn is_legal(topic: &str) -> bool {
    topic.len() <= 249
        && topic.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

fn is_about_the_record(error: &KafkaError) -> bool {
    matches!(
        error.rdkafka_error_code(),
        Some(
            Code::MessageSizeTooLarge
                | Code::MessageBatchTooLarge
                | Code::InvalidRecord
                | Code::InvalidDifferentRecord
                | Code::InvalidMessageSize
        )
    )
}

fn blame(error: &KafkaError, message: &Message) -> SinkError {
    let text = format!("{}: {error}", message.topic());
    match error.rdkafka_error_code() {
        _ if is_about_the_record(error) => SinkError::rejected(text),
        Some(Code::NoOffset) => SinkError::unavailable(format!(
            "{}: the broker did not confirm the record",
            message.topic()
        )),
        Some(
            Code::UnknownTopic
            | Code::UnknownTopicOrPartition
            | Code::UnknownPartition
            | Code::InvalidTopic
            | Code::TopicAuthorizationFailed
            | Code::PolicyViolation,
        ) => SinkError::unclear(text),
        _ => SinkError::unavailable(text),
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A record only ever times out. The cause, such as a refused login, is reported here.
#[derive(Clone)]
struct Logging;

impl ClientContext for Logging {
    fn error(&self, error: KafkaError, reason: &str) {
        tracing::warn!(%error, reason, "the Kafka client reports a problem");
    }
}

/// Leaves out the properties, which may hold a password.
impl fmt::Debug for KafkaSink {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("KafkaSink").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::relay::SinkErrorKind;

    /// A broker brings this about only in a race, as when a partition's leader changes.
    #[test]
    fn a_report_without_an_offset_is_sent_again_and_counts_no_try() {
        const OFFSET_INVALID: i64 = -1001;
        let message = Message::new(Uuid::nil(), "order", "1", "Placed", "{}");
        let error = require_offset(OFFSET_INVALID).unwrap_err();
        assert_eq!(blame(&error, &message).kind(), SinkErrorKind::Unavailable);
        assert!(require_offset(0).is_ok());
    }
}
