//! The sink that `[relay]` names.

use crate::Topics;
use crate::relay::settings::{Settings, SinkName};
use crate::relay::{Destination, Hazard, LineSink, Message, RelayError, Sink, SinkError};

/// Whichever sink the settings name, from [`Settings::sink`].
#[derive(Debug)]
pub struct NamedSink(Kind);

#[derive(Debug)]
enum Kind {
    Stdout(LineSink),
    #[cfg(feature = "http")]
    Http(Box<crate::relay::HttpSink>),
    #[cfg(feature = "kafka")]
    Kafka(Box<crate::relay::KafkaSink>),
    #[cfg(any(feature = "nats", feature = "rabbitmq", feature = "redis", feature = "sqs"))]
    Broker(crate::relay::BrokerSink),
}

macro_rules! with_sink {
    ($named:expr, $sink:ident => $call:expr) => {
        match &$named.0 {
            Kind::Stdout($sink) => $call,
            #[cfg(feature = "http")]
            Kind::Http($sink) => $call,
            #[cfg(feature = "kafka")]
            Kind::Kafka($sink) => $call,
            #[cfg(any(feature = "nats", feature = "rabbitmq", feature = "redis", feature = "sqs"))]
            Kind::Broker($sink) => $call,
        }
    };
}

impl Settings {
    /// Makes the sink that `sink` names, for an outbox with these topics. Nothing connects yet.
    ///
    /// # Errors
    ///
    /// Fails if none is named, its Cargo feature is off, or one of its settings is not valid.
    #[cfg_attr(not(feature = "kafka"), allow(unused_variables))]
    pub fn sink(&self, topics: &Topics) -> Result<NamedSink, RelayError> {
        // No default: delivery deletes events, and a terminal is no place to lose them.
        let name = self.sink.ok_or_else(|| {
            let names = SinkName::ALL.map(SinkName::as_str).join(", ");
            RelayError::settings(format!(
                "name a sink, with --sink or `sink` in [relay]: {names}; `outbox-contracts peek` \
                 only looks"
            ))
        })?;
        Ok(NamedSink(match name {
            SinkName::Stdout => {
                Kind::Stdout(LineSink::stdout().map_err(|it| RelayError::settings(it.to_string()))?)
            }
            #[cfg(feature = "http")]
            SinkName::Http => Kind::Http(Box::new(self.http.sink()?)),
            #[cfg(feature = "kafka")]
            SinkName::Kafka if self.kafka.schema_ids => {
                return Err(RelayError::settings(
                    "only `outbox-contracts relay` sends schema ids; run that, or remove \
                     `schema-ids` from [relay.kafka]",
                ));
            }
            #[cfg(feature = "kafka")]
            SinkName::Kafka => Kind::Kafka(Box::new(self.kafka.sink(topics)?)),
            #[cfg(feature = "nats")]
            SinkName::Nats => Kind::Broker(crate::relay::BrokerSink::nats(&self.nats)?),
            #[cfg(feature = "rabbitmq")]
            SinkName::Rabbitmq => Kind::Broker(crate::relay::BrokerSink::rabbitmq(&self.rabbitmq)?),
            #[cfg(feature = "redis")]
            SinkName::Redis => Kind::Broker(crate::relay::BrokerSink::redis(&self.redis)?),
            #[cfg(feature = "sqs")]
            SinkName::Sqs => Kind::Broker(crate::relay::BrokerSink::sqs(&self.sqs)?),
            #[allow(unreachable_patterns, reason = "a build may have every sink")]
            _ => {
                return Err(RelayError::settings(format!(
                    "this build has no {name} sink; install the command again with `--features \
                     {name}`, or turn on that feature of the library"
                )));
            }
        }))
    }
}

impl Sink for NamedSink {
    async fn send(&self, message: &Message) -> Result<(), SinkError> {
        with_sink!(self, sink => sink.send(message).await)
    }

    async fn send_prefix(&self, messages: &[Message]) -> Result<usize, SinkError> {
        match &self.0 {
            // Boxed, so that the thousands of calls to another sink do not each have room for it.
            #[cfg(feature = "http")]
            Kind::Http(sink) => Box::pin(sink.send_prefix(messages)).await,
            Kind::Stdout(sink) => sink.send_prefix(messages).await,
            #[cfg(feature = "kafka")]
            Kind::Kafka(sink) => sink.send_prefix(messages).await,
            #[cfg(any(feature = "nats", feature = "rabbitmq", feature = "redis", feature = "sqs"))]
            Kind::Broker(sink) => sink.send_prefix(messages).await,
        }
    }

    fn destination(&self) -> Destination {
        with_sink!(self, sink => sink.destination())
    }

    fn concurrency(&self) -> usize {
        with_sink!(self, sink => sink.concurrency())
    }

    async fn hazards(&self, topics: &Topics) -> Result<Vec<Hazard>, SinkError> {
        with_sink!(self, sink => sink.hazards(topics).await)
    }
}
