//! RabbitMQ. An event goes to one exchange, with its topic as the routing key.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::UNIX_EPOCH;

use futures_util::future::{BoxFuture, try_join_all};
use lapin::options::{BasicPublishOptions, ConfirmSelectOptions, ExchangeDeclareOptions};
use lapin::protocol::{AMQPErrorKind, AMQPSoftError};
use lapin::tcp::{OwnedIdentity, OwnedTLSConfig};
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::uri::AMQPUri;
use lapin::{
    BasicProperties, Channel, Confirmation, ConnectionProperties, ErrorKind, ExchangeKind,
};

use super::broker::endpoint::Endpoint;
use super::broker::{Broker, BrokerSink, Connection, Limits, Published, failure};
use crate::broker_fields::{self, Field};
use crate::relay::{BrokerSettings, Hazard, Message, RelayError, Risk, SinkError, SinkName, lock};

const LIMITS: Limits =
    Limits { is_by_topic: true, batches_in_flight: 4, events: 500, bytes: 1 << 20, run: 1 };
const PERSISTENT: u8 = 2;
/// More than a frame's own bytes and the properties other than the headers take.
const FRAME_OVERHEAD: usize = 1024;

impl BrokerSink {
    /// A sink for `amqp://` or `amqps://`, with the login and the virtual host in the URL.
    ///
    /// # Errors
    ///
    /// Fails if a setting is not valid. Nothing connects yet.
    pub fn rabbitmq(settings: &BrokerSettings) -> Result<Self, RelayError> {
        let invalid = |text: &str| RelayError::settings(format!("[relay.rabbitmq] {text}"));
        let mut endpoint = Endpoint::new(SinkName::Rabbitmq, settings, ["amqp", "amqps"])?;
        let mut uri: AMQPUri = (endpoint.url().as_str().parse().ok())
            .ok_or_else(|| invalid("url is not valid; write amqp://USER:PASSWORD@HOST/VHOST"))?;
        // Most clients take a trailing slash for the default virtual host.
        if uri.vhost.is_empty() {
            "/".clone_into(&mut uri.vhost);
        }
        let exchange = ShortString::try_new(settings.exchange())
            .map_err(|_| invalid("exchange is over 255 bytes long"))?;
        endpoint.detail = exchange.to_string();
        let tls = OwnedTLSConfig {
            identity: endpoint.identity.clone().map(|(pem, key)| OwnedIdentity::PKCS8 { pem, key }),
            cert_chain: endpoint
                .authority
                .as_deref()
                .map(|pem| String::from_utf8_lossy(pem).into()),
        };
        Ok(Self::new(RabbitMq { uri, tls, exchange }, &endpoint, LIMITS))
    }
}

struct RabbitMq {
    uri: AMQPUri,
    tls: OwnedTLSConfig,
    exchange: ShortString,
}

struct Connected {
    connection: lapin::Connection,
    exchange: ShortString,
    /// Each has no confirm outstanding. A batch has a channel to itself.
    idle: Mutex<Vec<Channel>>,
}

impl Broker for RabbitMq {
    fn connect(&self) -> BoxFuture<'_, Result<Arc<dyn Connection>, SinkError>> {
        let connect = async {
            let named =
                ConnectionProperties::default().with_connection_name("outbox-contracts".into());
            let (uri, tls) = (self.uri.clone(), self.tls.clone());
            let runtime = lapin::runtime::default_runtime()?;
            let connection =
                lapin::Connection::connect_uri_with_config(uri, named, tls, runtime).await?;
            let exchange = self.exchange.clone();
            Ok(Arc::new(Connected { connection, exchange, idle: Mutex::default() }) as _)
        };
        Box::pin(async { connect.await.map_err(|error: lapin::Error| failure::down(&error)) })
    }
}

impl Connection for Connected {
    fn publish<'a>(&'a self, runs: &'a [&'a [Message]]) -> BoxFuture<'a, Published> {
        Box::pin(async {
            if self.connection.status().blocked() {
                return Err(SinkError::unavailable("RabbitMQ is short of memory or disk"));
            }
            let messages: Vec<&Message> = runs.iter().copied().flatten().collect();
            let topic = messages.first().map_or("", |message| message.topic());
            self.publish_all(&messages).await.map_err(|error| blame(topic, &error))
        })
    }

    /// AMQP shows no queue's settings. `doctor` reads those from the management API.
    fn hazards<'a>(&'a self, _: &'a str) -> BoxFuture<'a, Result<Vec<Hazard>, SinkError>> {
        Box::pin(async {
            if self.exchange.is_empty() {
                return Ok(Vec::new());
            }
            let channel =
                self.connection.create_channel().await.map_err(|it| failure::down(&it))?;
            let options = ExchangeDeclareOptions { passive: true, ..Default::default() };
            let (name, kind) = (self.exchange.clone(), ExchangeKind::Topic);
            let found = channel.exchange_declare(name, kind, options, FieldTable::default()).await;
            let is_missing = found.is_err_and(|it| refusal(&it) == Some(&AMQPSoftError::NOTFOUND));
            let known = [(is_missing, Risk::Warning, "does not exist", "declare it")];
            Ok(Hazard::among(&format!("the exchange {}", self.exchange), known))
        })
    }
}

impl Connected {
    async fn publish_all(
        &self,
        messages: &[&Message],
    ) -> lapin::Result<Vec<Result<(), SinkError>>> {
        let channel = self.channel().await?;
        let confirms = try_join_all(messages.iter().map(|it| self.confirm(&channel, it))).await?;
        lock(&self.idle).push(channel);

        // lapin hands a returned message to whichever confirm comes next, which may be another
        // message's. So a confirm without one proves nothing until the whole batch is in.
        let mut returned = HashSet::new();
        for confirm in confirms.iter().flatten() {
            if let Confirmation::Ack(Some(it)) | Confirmation::Nack(Some(it)) = confirm {
                returned.extend(it.properties.message_id().as_ref().map(ShortString::to_string));
            }
        }
        let judge = |(message, confirm): (&&Message, Result<Confirmation, SinkError>)| {
            if !returned.is_empty() && returned.contains(&message.id().to_string()) {
                let cause =
                    format!("no queue is bound to it on the exchange {:?}", self.exchange.as_str());
                Err(failure::unroutable(message.topic(), cause))
            } else if confirm?.is_ack() {
                Ok(())
            } else {
                Err(failure::full(message.topic(), "a queue is full, or cannot store it now"))
            }
        };
        Ok(messages.iter().zip(confirms).map(judge).collect())
    }

    async fn channel(&self) -> lapin::Result<Channel> {
        let idle = lock(&self.idle).pop();
        if let Some(channel) = idle.filter(|channel| channel.status().connected()) {
            return Ok(channel);
        }
        let channel = self.connection.create_channel().await?;
        channel.confirm_select(ConfirmSelectOptions::default()).await?;
        Ok(channel)
    }

    /// The outer error has closed the channel. The inner one is about a message that was not sent.
    async fn confirm(
        &self,
        channel: &Channel,
        message: &Message,
    ) -> lapin::Result<Result<Confirmation, SinkError>> {
        let refuse = |cause| Ok(Err(failure::invalid(message.topic(), cause)));
        let Ok(routing_key) = ShortString::try_new(message.topic()) else {
            return refuse("a routing key has at most 255 bytes");
        };
        let fields = broker_fields::pack(broker_fields::of(message), usize::MAX, fits);
        // A frame that is too large would close the whole connection.
        let size: usize = fields.iter().map(|(name, value)| 6 + name.len() + value.len()).sum();
        if size + FRAME_OVERHEAD > self.connection.configuration().frame_max() as usize {
            return refuse("its headers are larger than RabbitMQ's `frame_max`");
        }
        // Without `mandatory`, a message that no queue takes is confirmed and dropped.
        let options = BasicPublishOptions { mandatory: true, immediate: false };
        let (exchange, body) = (self.exchange.clone(), message.payload().as_bytes());
        let properties = properties(message, fields);
        channel.basic_publish(exchange, routing_key, options, body, properties).await?.await.map(Ok)
    }
}

fn properties(message: &Message, fields: Vec<Field<'_>>) -> BasicProperties {
    let stated = fields.iter().find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
    let content_type = stated.map_or("application/json", |(_, value)| value);
    let mut properties = BasicProperties::default()
        .with_delivery_mode(PERSISTENT)
        .with_message_id(ShortString::truncated(message.id().to_string()))
        .with_type(ShortString::truncated(message.event_type()))
        .with_content_type(ShortString::truncated(content_type));
    if let Some(age) = message.created_at().and_then(|time| time.duration_since(UNIX_EPOCH).ok()) {
        properties = properties.with_timestamp(age.as_secs());
    }
    let mut headers = FieldTable::default();
    for (name, value) in fields {
        headers.insert(ShortString::truncated(name), AMQPValue::LongString((*value).into()));
    }
    properties.with_headers(headers)
}

/// RabbitMQ routes by `CC` and `BCC`, and keeps its own counts in the others.
fn fits(name: &str, _: &str) -> bool {
    name.len() <= 255 && !["CC", "BCC", "x-death", "x-delivery-count"].contains(&name)
}

/// Why the broker closed the channel, if that is what happened.
fn refusal(error: &lapin::Error) -> Option<&AMQPSoftError> {
    let ErrorKind::ProtocolError(error) = error.kind() else { return None };
    let AMQPErrorKind::Soft(refusal) = error.kind() else { return None };
    Some(refusal)
}

fn blame(topic: &str, error: &lapin::Error) -> SinkError {
    match refusal(error) {
        // As for a message over `max_message_size`.
        Some(AMQPSoftError::PRECONDITIONFAILED) => failure::invalid(topic, error),
        Some(AMQPSoftError::ACCESSREFUSED) => failure::unroutable(topic, error),
        _ => failure::down(error),
    }
}
