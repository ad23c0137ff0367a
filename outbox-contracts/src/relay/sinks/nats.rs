//! NATS JetStream. An event's topic is its subject, which some stream has to take.

use std::error::Error;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_nats::connection::State;
use async_nats::jetstream::context::{ContextBuilder, PublishError, PublishErrorKind};
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::stream::{
    Config, DiscardPolicy, PersistenceMode, RetentionPolicy, StorageType,
};
use async_nats::jetstream::{self, ErrorCode};
use async_nats::{Client, ConnectOptions, Event, HeaderMap, HeaderName, HeaderValue};
use futures_util::future::{BoxFuture, join_all};
use futures_util::{FutureExt, TryStreamExt};
use outbox_tables::with_causes;

use super::broker::endpoint::Endpoint;
use super::broker::{ANY, Broker, BrokerSink, Connection, Limits, Published, failure};
use super::tls::install_tls_provider;
use crate::broker_fields;
use crate::relay::{BrokerSettings, Hazard, Message, RelayError, Risk, SinkError, SinkName, lock};

const LIMITS: Limits =
    Limits { is_by_topic: true, batches_in_flight: 4, events: 500, bytes: 1 << 20, run: 1 };
const ACK_TIMEOUT: Duration = Duration::from_secs(10);
/// The server hangs up on a line of over 4,096 bytes.
const LONGEST_SUBJECT: usize = 2048;

impl BrokerSink {
    /// A sink for `nats://` or `tls://`. The URL may hold a user and a password, or a token.
    ///
    /// # Errors
    ///
    /// Fails if a setting is not valid. Nothing connects yet.
    pub fn nats(settings: &BrokerSettings) -> Result<Self, RelayError> {
        let endpoint = Endpoint::new(SinkName::Nats, settings, ["nats", "tls"])?;
        let mut options = ConnectOptions::new().name("outbox-contracts");
        options = match endpoint.login() {
            (Some(token), None) => options.token(token),
            (user, Some(password)) => options.user_and_password(user.unwrap_or_default(), password),
            (None, None) => options,
        };
        if let Some(path) = &settings.credentials_file {
            options = with_credentials(options, path)?;
        }
        if let Some(authority) = settings.ca_file.clone() {
            options = options.add_root_certificates(authority);
        }
        if let Some((certificate, key)) = settings.cert_file.clone().zip(settings.key_file.clone())
        {
            options = options.add_client_certificate(certificate, key);
        }
        Ok(Self::new(Nats { options, urls: endpoint.public_urls() }, &endpoint, LIMITS))
    }
}

/// The file holds a user's JWT and seed, as `nsc` writes it, or the seed of an NKey alone.
fn with_credentials(options: ConnectOptions, path: &PathBuf) -> Result<ConnectOptions, RelayError> {
    let read = |text: String| match text.trim_start_matches('\u{feff}').trim() {
        seed if seed.starts_with("SU") => Ok(options.nkey(seed.to_owned())),
        _ => options.credentials(&text),
    };
    std::fs::read_to_string(path).and_then(read).map_err(|error| {
        RelayError::settings(format!("[relay.nats] credentials-file: {}: {error}", path.display()))
    })
}

struct Nats {
    options: ConnectOptions,
    urls: Vec<String>,
}

struct Connected {
    client: Client,
    jetstream: jetstream::Context,
    /// A forbidden subject gets no answer. The server says why on the side.
    last_complaint: Arc<Mutex<String>>,
}

impl Broker for Nats {
    fn connect(&self) -> BoxFuture<'_, Result<Arc<dyn Connection>, SinkError>> {
        Box::pin(async {
            install_tls_provider();
            let last_complaint = Arc::<Mutex<String>>::default();
            let complaint = Arc::clone(&last_complaint);
            let options = self.options.clone().event_callback(move |event| {
                if let Event::ServerError(error) = event {
                    *lock(&complaint) = format!("; the server last said {error}");
                }
                std::future::ready(())
            });
            let client = options.connect(&self.urls).await.map_err(|it| failure::down(&it))?;
            let jetstream = ContextBuilder::new().timeout(ACK_TIMEOUT).build(client.clone());
            Ok(Arc::new(Connected { client, jetstream, last_complaint }) as _)
        })
    }
}

impl Connection for Connected {
    fn publish<'a>(&'a self, runs: &'a [&'a [Message]]) -> BoxFuture<'a, Published> {
        Box::pin(async {
            self.require_connected()?;
            Ok(join_all(runs.iter().copied().flatten().map(|message| self.store(message))).await)
        })
    }

    fn hazards<'a>(&'a self, topic: &'a str) -> BoxFuture<'a, Result<Vec<Hazard>, SinkError>> {
        let read = async move {
            // No wildcard stands for a part of a token. Such a topic is looked at when it is used.
            if topic.split('.').any(|token| token != ANY && token.contains(ANY)) {
                return Ok(Vec::new());
            }
            let mut hazards = Vec::new();
            let mut streams: Vec<_> = self.jetstream.streams().try_collect().await?;
            streams.retain(|it| it.config.subjects.iter().any(|taken| overlaps(taken, topic)));
            let mut has_sound_stream = false;
            for stream in &streams {
                let mut found = hazards_of(&stream.config);
                found.extend(self.lack_of_interest(&stream.config, topic).await?);
                has_sound_stream |= found.iter().all(|hazard| hazard.risk != Risk::Refused);
                hazards.extend(found);
            }
            // Only a pattern has several streams. The others may be another service's, and are
            // refused when a topic of ours reaches them.
            for hazard in
                hazards.iter_mut().filter(|it| has_sound_stream && it.risk == Risk::Refused)
            {
                hazard.risk = Risk::Warning;
            }
            if streams.is_empty() {
                let cause = format!("no stream takes the subject {topic}");
                hazards.push(Hazard::new(Risk::Warning, cause, "create one"));
            }
            Ok::<_, Box<dyn Error + Send + Sync>>(hazards)
        };
        Box::pin(async move {
            self.require_connected()?;
            let hazards = read.await;
            self.require_connected()?;
            hazards.map_err(|error| SinkError::unclear(with_causes(&*error)))
        })
    }
}

impl Connected {
    /// The client would keep what it is given until the server is back.
    fn require_connected(&self) -> Result<(), SinkError> {
        match self.client.connection_state() {
            State::Connected => Ok(()),
            _ => Err(SinkError::unavailable("the connection to NATS is lost")),
        }
    }

    async fn store(&self, message: &Message) -> Result<(), SinkError> {
        let subject = message.topic();
        if !is_plain_subject(subject) {
            let cause = "a subject has no space, wildcard or empty part, and starts with no $ or _";
            return Err(failure::invalid(subject, cause));
        }
        let mut headers = HeaderMap::new();
        for (name, value) in broker_fields::pack(broker_fields::of(message), usize::MAX, fits) {
            let refuse = |_| failure::invalid(subject, "NATS cannot carry a header");
            let name: HeaderName = name.parse().map_err(refuse)?;
            headers.append(name, HeaderValue::from_lossy(&value));
        }
        let publish = PublishMessage::build().headers(headers).message_id(message.delivery_id());
        let publish = publish.payload(message.payload().to_owned().into());
        let sent = self.jetstream.send_publish(subject.to_owned(), publish);
        match sent.then(async |sent| sent?.await).await {
            // A cluster can answer so for a repeat whose first copy is not stored yet.
            Ok(ack) if ack.sequence == 0 => Err(failure::full(subject, "it is not stored yet")),
            Ok(_) => Ok(()),
            Err(error) => Err(self.blame(subject, &error)),
        }
    }

    fn blame(&self, subject: &str, error: &PublishError) -> SinkError {
        if let Err(outage) = self.require_connected() {
            return outage;
        }
        let refusal = error.source().and_then(|it| it.downcast_ref::<jetstream::Error>());
        match (error.kind(), refusal.map(|it| (it.error_code(), it.code()))) {
            (PublishErrorKind::StreamNotFound, _) => {
                failure::unroutable(subject, "no stream takes this subject; create one")
            }
            (PublishErrorKind::TimedOut, _) => {
                SinkError::timed_out(format!("{subject}: {error}{}", lock(&self.last_complaint)))
            }
            (PublishErrorKind::BrokenPipe, _) => failure::down(error),
            (PublishErrorKind::MaxPayloadExceeded, _) => failure::invalid(subject, error),
            (_, Some((ErrorCode::STREAM_MESSAGE_EXCEEDS_MAXIMUM, _)))
            | (_, Some((ErrorCode::STREAM_HEADER_EXCEEDS_MAXIMUM, _))) => {
                failure::invalid(subject, error)
            }
            (_, Some((ErrorCode::ACCOUNT_RESOURCES_EXCEEDED, _) | (_, 409 | 429 | 503))) => {
                failure::full(subject, error)
            }
            _ => failure::unroutable(subject, error),
        }
    }

    /// A stream with interest retention drops at once what no consumer asks for.
    async fn lack_of_interest(
        &self,
        stream: &Config,
        topic: &str,
    ) -> Result<Option<Hazard>, Box<dyn Error + Send + Sync>> {
        if stream.retention != RetentionPolicy::Interest {
            return Ok(None);
        }
        let handle = self.jetstream.get_stream_no_info(&stream.name).await?;
        let mut consumers = handle.consumers();
        while let Some(consumer) = consumers.try_next().await? {
            let config = consumer.config;
            let lasts = config.durable_name.is_some() && config.inactive_threshold.is_zero();
            let mut filters = config.filter_subjects;
            filters.extend(Some(config.filter_subject).filter(|filter| !filter.is_empty()));
            if lasts && !filters.is_empty() && stream.subject_transform.is_some() {
                let cause = format!(
                    "the stream {} renames its subjects, and drops those that no consumer asks for",
                    stream.name
                );
                return Ok(Some(Hazard::new(Risk::Warning, cause, "check the consumers' filters")));
            }
            if lasts && (filters.is_empty() || filters.iter().any(|it| overlaps(it, topic))) {
                return Ok(None);
            }
        }
        let cause = format!(
            "the stream {} keeps only what a consumer asks for, and no durable one asks for {topic}",
            stream.name
        );
        Ok(Some(Hazard::new(Risk::Refused, cause, "create the consumers first")))
    }
}

fn hazards_of(stream: &Config) -> Vec<Hazard> {
    let (is_in_memory, is_alone) =
        (stream.storage == StorageType::Memory, stream.num_replicas <= 1);
    let has_limit = stream.max_messages > 0 || stream.max_bytes > 0;
    let discards = has_limit && stream.discard == DiscardPolicy::Old
        || stream.max_messages_per_subject > 0 && !stream.discard_new_per_subject;
    let is_brief = !stream.max_age.is_zero() && stream.max_age < Hazard::SHORTEST_RETENTION;
    let memory_risk = if is_alone { Risk::Refused } else { Risk::Warning };
    let known = [
        (is_in_memory, memory_risk, "is kept in memory", "use file storage"),
        (
            stream.persist_mode == Some(PersistenceMode::Async),
            Risk::Refused,
            "acknowledges before it writes",
            "use the default `persist_mode`",
        ),
        (stream.no_ack, Risk::Refused, "acknowledges nothing", "turn `no_ack` off"),
        (
            discards,
            Risk::Warning,
            "discards its oldest messages when full",
            "make it discard new ones",
        ),
        (is_brief, Risk::Warning, "keeps a message for less than a day", "raise `max_age`"),
        (
            is_alone && !is_in_memory,
            Risk::Note,
            "has one replica, and NATS acknowledges before it syncs to disk",
            "use three replicas, and set `sync_interval: always`",
        ),
    ];
    Hazard::among(&format!("the stream {}", stream.name), known)
}

/// The server trims a value, and acts on a header whose name starts with `Nats-`.
fn fits(name: &str, value: &str) -> bool {
    let is_servers = name.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("nats-"));
    let is_token = !name.is_empty() && name.bytes().all(|it| it.is_ascii_graphic() && it != b':');
    is_token && !is_servers && value.trim() == value && !value.contains(char::is_control)
}

/// A subject that starts with `$` or `_` could be a command to the server, or a client's reply.
fn is_plain_subject(subject: &str) -> bool {
    subject.len() <= LONGEST_SUBJECT
        && !subject.starts_with(['$', '_'])
        && !subject.contains(|c: char| c.is_whitespace() || c.is_control() || "*>".contains(c))
        && !subject.split('.').any(str::is_empty)
}

/// Whether some subject matches both.
fn overlaps(one: &str, other: &str) -> bool {
    let (mut one, mut other) = (one.split('.'), other.split('.'));
    loop {
        match (one.next(), other.next()) {
            (None, None) | (Some(">"), Some(_)) => return true,
            (Some(a), Some(b)) if a == b || a == ANY || b == ANY => {}
            _ => return false,
        }
    }
}
