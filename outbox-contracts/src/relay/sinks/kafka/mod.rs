//! Kafka, with the records that Debezium's event router would write.

mod lane;
mod properties;

use std::fmt;
use std::sync::Mutex;
use std::time::Duration;

use outbox_declaration::topics::is_kafka_name;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{Header, OwnedHeaders};
use tokio::time::{Instant, timeout_at};
use uuid::Uuid;

use self::lane::{Lane, ProblemLog, Record, confirm, queue};
use crate::relay::{Destination, Message, RelayError, Sink, SinkError, lock};

/// A shorter run is quicker one event at a time.
const SHORTEST_PIPELINE: usize = 3;
const PIPELINE_TIMEOUT: Duration = Duration::from_secs(30);
const PIPELINE_REST: Duration = Duration::from_secs(30);

/// Produces each event to its topic, with `acks=all` and idempotence.
///
/// The key, value, partition and headers (`id`, `eventType`, then the declared ones) are those that
/// Debezium gives under the generated connector. A record that the broker refuses is
/// [rejected](SinkError::rejected), a missing or forbidden topic is
/// [unclear](SinkError::unclear), and all else is an [outage](SinkError::unavailable).
///
/// `partitioner` is `murmur2_random`, as in Debezium. `message.max.bytes` is 64 MiB, so that the
/// topic's own limit decides.
///
/// OAuth is built in if libcurl's headers were there at the build (`libcurl4-openssl-dev` on
/// Debian). Set `sasl.mechanism` to `OAUTHBEARER` and, under `sasl.oauthbearer`, set `method` to
/// `oidc`, with `client.id`, `client.secret` and `token.endpoint.url`. Confluent Cloud also needs
/// `extensions`.
pub struct KafkaSink {
    destination: Destination,
    shared: Lane,
    /// A broker refuses a whole batch for one record. This lane's batches hold one each.
    solitary: Lane,
    /// Keeps many events of one aggregate in flight. An ordinary producer would skip one that
    /// fails and write the next; this one stops for good instead, and never times a record out.
    gapless: Lane,
    gapless_rests_until: Mutex<Instant>,
    problems: ProblemLog,
    added_headers: Vec<(String, Box<HeaderValue>)>,
    sends_tombstones: bool,
}

type HeaderValue = dyn Fn(&Message) -> Result<Option<Vec<u8>>, SinkError> + Send + Sync;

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
        let config = properties::client_config(brokers, properties)?;
        let problems = ProblemLog::default();
        let mut servers: Vec<&str> = brokers.split(',').map(str::trim).collect();
        servers.sort_unstable();
        let sink = Self {
            destination: Destination::new("kafka", &servers.join(",")),
            shared: Lane::new(&config, &problems, &[]),
            solitary: Lane::new(&config, &problems, &[("batch.num.messages", "1")]),
            gapless: Lane::new(
                &config,
                &problems,
                &[
                    ("enable.gapless.guarantee", "true"),
                    ("message.timeout.ms", "0"),
                    ("message.send.max.retries", "2147483647"),
                ],
            ),
            gapless_rests_until: Mutex::new(Instant::now()),
            problems,
            added_headers: Vec::new(),
            sends_tombstones: false,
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

    /// Adds a header that is worked out for each event, and may be binary, such as a schema's id.
    /// `None` leaves it out, and an error fails the event. Debezium sends no such header.
    #[must_use]
    pub fn with_header(
        mut self,
        name: impl Into<String>,
        value: impl Fn(&Message) -> Result<Option<Vec<u8>>, SinkError> + Send + Sync + 'static,
    ) -> Self {
        self.added_headers.push((name.into(), Box::new(value)));
        self
    }

    /// Whether a payload of `null` becomes a record with no value. On a compacted topic, that
    /// deletes its key. It gets no header from [`with_header`](Self::with_header).
    #[must_use]
    pub fn with_tombstones(mut self, send: bool) -> Self {
        self.sends_tombstones = send;
        self
    }

    fn record<'a>(&self, message: &'a Message) -> Result<Record<'a>, SinkError> {
        let record = Record::to(message.topic()).key(message.key());
        let mut buffer = Uuid::encode_buffer();
        let id: &str = message.id().hyphenated().encode_lower(&mut buffer);
        let mut headers = OwnedHeaders::new_with_capacity(2 + message.headers().len())
            .insert(Header { key: "id", value: Some(id) })
            .insert(Header { key: "eventType", value: Some(message.event_type()) });
        // Debezium sends an absent header with a null value.
        for (key, value) in message.broker_headers(&["id", "eventType"]) {
            headers = headers.insert(Header { key: &key, value });
        }
        if self.sends_tombstones && message.payload().trim_ascii() == "null" {
            return Ok(record.headers(headers));
        }
        for (key, value_for) in &self.added_headers {
            if let Some(value) = value_for(message)? {
                headers = headers.insert(Header { key, value: Some(&value) });
            }
        }
        Ok(record.payload(message.payload()).headers(headers))
    }

    /// Returns how many of `messages` were written, and whether the producer can be trusted after.
    async fn pipeline(&self, messages: &[Message]) -> (usize, bool) {
        let Ok(producer) = self.gapless.producer() else { return (0, false) };
        let deadline = Instant::now() + PIPELINE_TIMEOUT;
        let mut written = 0;
        // A broker takes any sequence number from a producer that it has not seen. Once the first
        // record is in, it refuses every batch that would leave a gap.
        for stage in [&messages[..1], &messages[1..]] {
            let mut queued = Vec::with_capacity(stage.len());
            let mut is_sound = true;
            for message in stage {
                let Ok(record) = self.record(message) else { break };
                let Ok(delivery) = queue(&producer, record) else {
                    is_sound = false;
                    break;
                };
                queued.push(delivery);
            }
            let is_whole = queued.len() == stage.len();
            for delivery in queued {
                if !matches!(timeout_at(deadline, confirm(delivery)).await, Ok(Ok(()))) {
                    return (written, false);
                }
                written += 1;
            }
            if !is_whole {
                return (written, is_sound);
            }
        }
        (written, true)
    }
}

impl Sink for KafkaSink {
    fn destination(&self) -> Destination {
        self.destination.clone()
    }

    async fn send(&self, message: &Message) -> Result<(), SinkError> {
        if !is_kafka_name(message.topic()) {
            return Err(SinkError::rejected(format!(
                "{:?} cannot name a Kafka topic; use up to 249 of A-Z a-z 0-9 . _ -",
                message.topic()
            )));
        }
        let began = Instant::now().into_std();
        match self.shared.send(self.record(message)?).await {
            Err(error) if is_about_the_record(&error) => {
                self.solitary.send(self.record(message)?).await
            }
            other => other,
        }
        .map_err(|error| blame(&error, message, self.problems.problem_since(began)))
    }

    async fn send_prefix(&self, messages: &[Message]) -> Result<usize, SinkError> {
        let Some(first) = messages.first() else { return Ok(0) };
        // A broker refuses a gap only within a partition, and `{type}` gives a key several topics.
        let on_topic = messages.iter().take_while(|next| next.topic() == first.topic()).count();
        if on_topic >= SHORTEST_PIPELINE
            && is_kafka_name(first.topic())
            && Instant::now() >= *lock(&self.gapless_rests_until)
        {
            // Boxed, so that the thousands of short runs in flight do not each have room for it.
            let (written, is_sound) = Box::pin(self.pipeline(&messages[..on_topic])).await;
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

/// `problem` is what the client reported meanwhile, such as a refused login.
fn blame(error: &KafkaError, message: &Message, problem: Option<String>) -> SinkError {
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
        _ => match problem {
            Some(problem) => SinkError::unavailable(format!("{text}: {problem}")),
            None => SinkError::unavailable(text),
        },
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
        let error = lane::require_offset(OFFSET_INVALID).unwrap_err();
        assert_eq!(blame(&error, &message, None).kind(), SinkErrorKind::Unavailable);
        assert!(lane::require_offset(0).is_ok());
    }
}
