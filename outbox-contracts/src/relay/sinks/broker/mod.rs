//! All that the sinks for NATS, RabbitMQ, Redis and SQS share.
//!
//! A broker's own file connects, publishes a batch and reads the broker's settings. `batches`
//! gathers the events, `link` keeps the connection and heeds those settings, and `failure` says
//! what each kind of refusal means to the relay.

mod batches;
pub mod endpoint;
pub mod failure;
mod link;

use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use self::batches::Batches;
use self::endpoint::Endpoint;
use self::link::Link;
use crate::Topics;
use crate::relay::{Destination, Hazard, Message, Sink, SinkError};

/// Stands for any name in a topic that is passed to [`Connection::hazards`].
pub const ANY: &str = "*";

pub trait Broker: Send + Sync + 'static {
    fn connect(&self) -> BoxFuture<'_, Result<Arc<dyn Connection>, SinkError>>;
}

pub trait Connection: Send + Sync {
    /// Says of each run whether the broker has stored all of it.
    ///
    /// An error for the whole batch that is `rejected` may be about one run, which is then found by
    /// halving. One that is `unavailable` ends this connection.
    fn publish<'a>(&'a self, runs: &'a [&'a [Message]]) -> BoxFuture<'a, Published>;

    /// What in the broker's settings puts this topic's events at risk.
    fn hazards<'a>(&'a self, topic: &'a str) -> BoxFuture<'a, Result<Vec<Hazard>, SinkError>>;
}

pub type Published = Result<Vec<Result<(), SinkError>>, SinkError>;

/// What one call of [`Connection::publish`] may be given.
#[derive(Clone, Copy)]
pub struct Limits {
    /// Whether a batch holds one topic. Each topic then has its own batches and its own hazards.
    pub is_by_topic: bool,
    pub batches_in_flight: usize,
    pub events: usize,
    /// A larger event goes alone.
    pub bytes: usize,
    /// The events of one key. More than one is safe only if the broker stores all or none.
    pub run: usize,
}

/// Publishes to NATS JetStream, RabbitMQ, Redis Streams or SQS. Each has its own Cargo feature
/// and its own constructor.
///
/// An event counts as delivered once the broker has stored it. Nothing is sent where the broker's
/// settings make that meaningless, unless [`BrokerSettings::accept_loss`] is set. They are read
/// again each minute. These are refused:
///
/// - NATS: a stream in one server's memory, with `no_ack` or asynchronous writes, or with interest
///   retention and no durable consumer.
/// - Redis: no append-only file, an `allkeys` eviction policy, or a user without `MULTI`.
/// - SQS: a queue that is not FIFO.
///
/// A broker that is down, refuses the login or lacks the exchange is
/// [unavailable](SinkError::unavailable). No try counts while it is full. A missing or forbidden
/// stream, binding or queue is [unclear](SinkError::unclear), and so is silence. An event that is
/// too large, or has an illegal topic, is [rejected](SinkError::rejected).
///
/// NATS, SQS and Redis 8.6 drop most repeats within their window, but never an event that an
/// operator resends.
///
/// The brokers' clients need a newer Rust than this library does. If the program has chosen no
/// rustls provider, ring is chosen for it.
///
/// [`BrokerSettings::accept_loss`]: crate::relay::BrokerSettings::accept_loss
pub struct BrokerSink {
    destination: Destination,
    link: Arc<Link>,
    batches: Arc<Batches>,
}

impl BrokerSink {
    pub(super) fn new(broker: impl Broker, endpoint: &Endpoint, limits: Limits) -> Self {
        let link = Arc::new(Link::new(Box::new(broker), endpoint));
        let batches = Arc::new(Batches::new(Arc::clone(&link), limits));
        Self { destination: endpoint.destination(), link, batches }
    }
}

impl Sink for BrokerSink {
    fn destination(&self) -> Destination {
        self.destination.clone()
    }

    async fn send(&self, message: &Message) -> Result<(), SinkError> {
        self.send_prefix(std::slice::from_ref(message)).await.map(drop)
    }

    async fn send_prefix(&self, messages: &[Message]) -> Result<usize, SinkError> {
        self.batches.send(messages).await
    }

    /// More than the relay reads at once, so that a topic which hangs cannot take every place.
    fn concurrency(&self) -> usize {
        32_768
    }

    async fn hazards(&self, topics: &Topics) -> Result<Vec<Hazard>, SinkError> {
        let mut patterns = vec![topics.of(ANY, ANY)];
        patterns.extend(topics.overrides().map(|(aggregate, _)| topics.of(aggregate, ANY)));
        let mut hazards = Vec::new();
        for pattern in patterns {
            for hazard in self.link.hazards(&pattern).await? {
                if !hazards.contains(&hazard) {
                    hazards.push(hazard);
                }
            }
        }
        Ok(hazards)
    }
}

impl fmt::Debug for BrokerSink {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("BrokerSink").field(&self.destination).finish()
    }
}
