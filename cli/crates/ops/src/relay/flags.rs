//! The flags of `relay`, each of which overrides a setting of `[relay]`.

use std::time::Duration;

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use humantime::parse_duration;
use outbox_contracts::relay::{Settings, SinkName};
use secrecy::SecretString;

#[derive(Clone, Debug, clap::Args)]
pub struct Flags {
    /// Where events go. An event leaves the outbox once it is delivered
    #[arg(long, value_parser = sink_names())]
    sink: Option<SinkName>,

    /// Move the outbox to this sink, once the relays with another have gone
    #[arg(long)]
    pub(super) change_sink: bool,

    /// The address of the HTTP endpoint, NATS, RabbitMQ, Redis or the SQS queue
    #[arg(long)]
    url: Option<SecretString>,

    /// The Kafka sink's bootstrap servers
    #[arg(long, value_name = "HOST:PORT,...")]
    brokers: Option<SecretString>,

    /// The name that `status` shows for this relay
    #[arg(long)]
    name: Option<String>,

    /// Serve metrics, health and the dashboard on a loopback PORT, on HOST:PORT, or `off`
    /// [default: 9464; off with --once]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<String>,

    /// How long a dead relay keeps its shards [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    lease: Option<Duration>,

    /// Rejections before an event is quarantined [default: 10]
    #[arg(long, value_name = "N")]
    max_attempts: Option<u32>,

    /// The first wait before a retry [default: 500ms]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    min_backoff: Option<Duration>,

    /// The longest wait before a retry [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    max_backoff: Option<Duration>,
}

impl Flags {
    /// The settings from the file, with each flag that was given in its place.
    pub fn override_file(&self, mut file: Settings) -> Result<Settings> {
        let flags = self.clone();
        file.sink = flags.sink.or(file.sink);
        file.kafka.brokers = flags.brokers.or(file.kafka.brokers);
        file.name = flags.name.or(file.name);
        file.listen = flags.listen.or(file.listen);
        file.lease = flags.lease.or(file.lease);
        file.max_attempts = flags.max_attempts.or(file.max_attempts);
        file.min_backoff = flags.min_backoff.or(file.min_backoff);
        file.max_backoff = flags.max_backoff.or(file.max_backoff);
        if let Some(url) = flags.url {
            *match file.sink {
                Some(SinkName::Nats) => &mut file.nats.url,
                Some(SinkName::Rabbitmq) => &mut file.rabbitmq.url,
                Some(SinkName::Redis) => &mut file.redis.url,
                Some(SinkName::Sqs) => &mut file.sqs.url,
                Some(SinkName::Http) | None => &mut file.http.url,
                Some(other) => bail!("the {other} sink takes no --url; remove it, or name another"),
            } = Some(url);
        }
        Ok(file)
    }

    /// Such a relay is often started by hand, so it fails at once if others deliver elsewhere.
    pub(super) fn has_destination(&self) -> bool {
        self.sink.is_some() || self.url.is_some() || self.brokers.is_some()
    }
}

fn sink_names() -> impl TypedValueParser<Value = SinkName> {
    PossibleValuesParser::new(SinkName::ALL.map(SinkName::as_str))
        .try_map(|name| serde_json::from_value(name.into()))
}
