//! Amazon SQS. An event's aggregate and key are its message group in a FIFO queue.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::ProfileFileRegionProvider;
use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, Region};
use aws_sdk_sqs::Client;
use aws_sdk_sqs::config::http::HttpResponse;
use aws_sdk_sqs::config::{Credentials, SharedHttpClient};
use aws_sdk_sqs::error::{BuildError, ProvideErrorMetadata, SdkError};
use aws_sdk_sqs::types::{
    MessageAttributeValue, QueueAttributeName, SendMessageBatchRequestEntry as Entry,
};
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::BoxFuture;
use sha2::{Digest, Sha256};

use super::broker::endpoint::Endpoint;
use super::broker::{ANY, Broker, BrokerSink, Connection, Limits, Published, failure};
use crate::broker_fields::{self, ENCODING};
use crate::relay::{BrokerSettings, Hazard, Message, RelayError, Risk, SinkError, SinkName};

/// Amazon's limits. Other servers with this API check few of them.
const MOST_BYTES: usize = 1 << 20;
const MOST_ATTRIBUTES: usize = 10;
const MOST_ENTRIES: usize = 10;
const LONGEST_GROUP: usize = 128;
const LONGEST_NAME: usize = 256;
/// `{topic}`, as a URL's path spells it.
const TOPIC: &str = "%7Btopic%7D";

impl BrokerSink {
    /// A sink for a queue's URL, in which `{topic}` stands for each event's topic.
    ///
    /// It logs in as Amazon's tools do, or with a key and its secret in the URL.
    ///
    /// # Errors
    ///
    /// Fails if a setting is not valid. Nothing connects yet.
    pub fn sqs(settings: &BrokerSettings) -> Result<Self, RelayError> {
        let invalid = |text: &str| RelayError::settings(format!("[relay.sqs] {text}"));
        let endpoint = Endpoint::new(SinkName::Sqs, settings, ["http", "https"])?;
        let url = endpoint.url();
        if url.path() == "/" {
            return Err(invalid("url names no queue; write https://HOST/ACCOUNT/NAME.fifo"));
        }
        let mut trusted = TrustStore::default().with_native_roots(url.scheme() == "https");
        if let Some(authority) = endpoint.authority.clone() {
            // The client panics on a certificate that it cannot read.
            require_certificates(&authority)
                .ok_or_else(|| invalid("ca-file holds no certificate"))?;
            trusted.add_pem_certificate(authority);
        }
        let tls = TlsContext::builder().with_trust_store(trusted).build();
        let tls = tls.map_err(|error| invalid(&format!("cannot set up TLS: {error}")))?;
        #[allow(deprecated)] // For ring's lack of post-quantum algorithms.
        let http =
            aws_smithy_http_client::Builder::new().tls_provider(Provider::Rustls(CryptoMode::Ring));
        let (key, secret) = endpoint.login();
        let sqs = Sqs {
            http: http.tls_context(tls).build_https(),
            origin: url.origin().ascii_serialization(),
            region: url.host_str().and_then(region_of).map(|it| Region::new(it.to_owned())),
            login: key
                .zip(secret)
                .map(|(key, secret)| Credentials::new(key, secret, None, None, "url")),
            queue: endpoint.public_urls().concat(),
        };
        let limits = Limits {
            is_by_topic: sqs.queue.contains(TOPIC),
            batches_in_flight: 16,
            events: MOST_ENTRIES,
            bytes: MOST_BYTES / 2,
            run: 1,
        };
        Ok(Self::new(sqs, &endpoint, limits))
    }
}

struct Sqs {
    http: SharedHttpClient,
    origin: String,
    region: Option<Region>,
    login: Option<Credentials>,
    queue: String,
}

struct Connected {
    client: Client,
    queue: String,
}

impl Broker for Sqs {
    fn connect(&self) -> BoxFuture<'_, Result<Arc<dyn Connection>, SinkError>> {
        Box::pin(async {
            // A server that is not Amazon's takes any region.
            let region = RegionProviderChain::first_try(self.region.clone())
                .or_else(EnvironmentVariableRegionProvider::new())
                .or_else(
                    ProfileFileRegionProvider::builder().configure(&provider_config(self)).build(),
                )
                .or_else("us-east-1");
            let mut loader = aws_config::defaults(BehaviorVersion::latest())
                .http_client(self.http.clone())
                .region(region);
            if let Some(login) = self.login.clone() {
                loader = loader.credentials_provider(login);
            }
            // The relay retries. The endpoint is set here so that a login still goes to its own.
            let config = aws_sdk_sqs::config::Builder::from(&loader.load().await)
                .endpoint_url(&self.origin)
                .retry_config(RetryConfig::disabled());
            let client = Client::from_conf(config.build());
            Ok(Arc::new(Connected { client, queue: self.queue.clone() }) as _)
        })
    }
}

fn provider_config(sqs: &Sqs) -> aws_config::provider_config::ProviderConfig {
    aws_config::provider_config::ProviderConfig::without_region().with_http_client(sqs.http.clone())
}

impl Connection for Connected {
    fn publish<'a>(&'a self, runs: &'a [&'a [Message]]) -> BoxFuture<'a, Published> {
        Box::pin(async {
            let messages: Vec<&Message> = runs.iter().copied().flatten().collect();
            let topic = messages.first().map_or("", |message| message.topic());
            let (mut entries, mut bytes) = (Vec::new(), 0);
            for (place, message) in messages.iter().enumerate() {
                let entry = self.entry(place, message).map_err(|it| failure::invalid(topic, it))?;
                bytes += size(&entry);
                entries.push(entry);
            }
            if bytes > MOST_BYTES {
                return Err(failure::invalid(topic, "with its headers, it is over SQS's 1 MiB"));
            }
            let request = self.client.send_message_batch().queue_url(self.queue_of(topic));
            let answer = request.set_entries(Some(entries)).send().await;
            let answer = answer.map_err(|error| blame_request(topic, &error))?;
            // A batch succeeds even if every entry fails.
            let judge = |(place, message): (usize, &&Message)| {
                let id = place.to_string();
                match answer.failed().iter().find(|entry| entry.id() == id) {
                    Some(it) => {
                        Err(blame(message.topic(), it.code(), it.message(), it.sender_fault()))
                    }
                    None if answer.successful().iter().any(|entry| entry.id() == id) => Ok(()),
                    None => Err(failure::unroutable(message.topic(), "SQS said nothing of it")),
                }
            };
            Ok(messages.iter().enumerate().map(judge).collect())
        })
    }

    fn hazards<'a>(&'a self, topic: &'a str) -> BoxFuture<'a, Result<Vec<Hazard>, SinkError>> {
        Box::pin(async move {
            let is_pattern = self.queue.contains(TOPIC) && topic.contains(ANY);
            let queue = if is_pattern {
                self.queue.replace(TOPIC, "{topic}")
            } else {
                self.queue_of(topic)
            };
            let name = format!("the queue {queue}");
            if !self.is_fifo() {
                let known = [(true, Risk::Refused, "keeps no order", "use a FIFO queue")];
                return Ok(Hazard::among(&name, known));
            }
            if is_pattern {
                return Ok(Vec::new());
            }
            let [retention, redrive] =
                [QueueAttributeName::MessageRetentionPeriod, QueueAttributeName::RedrivePolicy];
            let request = self.client.get_queue_attributes().queue_url(queue);
            let answer = request.attribute_names(QueueAttributeName::All).send().await;
            let is_missing =
                answer.as_ref().is_err_and(|error| error.code().is_some_and(is_missing));
            let attributes = match answer {
                Ok(answer) => answer.attributes.unwrap_or_default(),
                Err(_) if is_missing => HashMap::new(),
                Err(error) => return Err(blame_request(topic, &error)),
            };
            let seconds = attributes.get(&retention).and_then(|seconds| seconds.parse().ok());
            let is_brief =
                seconds.is_some_and(|it| Duration::from_secs(it) < Hazard::SHORTEST_RETENTION);
            let known = [
                (is_missing, Risk::Warning, "does not exist", "create it"),
                (
                    attributes.get(&redrive).is_some_and(|policy| !policy.is_empty()),
                    Risk::Warning,
                    "moves a message that waits out a consumer's outage to a dead-letter queue, out of its order",
                    "remove its `RedrivePolicy`; the inbox parks what cannot be applied",
                ),
                (
                    is_brief,
                    Risk::Warning,
                    "keeps a message for less than a day",
                    "raise `MessageRetentionPeriod`",
                ),
            ];
            Ok(Hazard::among(&name, known))
        })
    }
}

impl Connected {
    fn is_fifo(&self) -> bool {
        self.queue.trim_end_matches('/').ends_with(".fifo")
    }

    fn queue_of(&self, topic: &str) -> String {
        let name = topic.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
        self.queue.replace(TOPIC, &name)
    }

    fn entry(&self, place: usize, message: &Message) -> Result<Entry, BuildError> {
        let (mut fields, payload) = (broker_fields::of(message), message.payload());
        let body = if is_text(payload) {
            payload.to_owned()
        } else {
            fields.insert(0, (ENCODING.into(), "base64".into()));
            if payload.is_empty() { " ".to_owned() } else { BASE64_STANDARD.encode(payload) }
        };
        let mut attributes = HashMap::new();
        for (name, value) in broker_fields::pack(fields, MOST_ATTRIBUTES, fits) {
            let value = MessageAttributeValue::builder().data_type("String").string_value(value);
            attributes.insert(name.into_owned(), value.build()?);
        }
        let entry = Entry::builder().id(place.to_string()).message_body(body);
        let entry = entry.set_message_attributes(Some(attributes));
        if !self.is_fifo() {
            return entry.build();
        }
        entry
            .message_group_id(group(message))
            .message_deduplication_id(message.delivery_id())
            .build()
    }
}

/// A change here would let a key's later events overtake those that are in the queue.
fn group(message: &Message) -> String {
    let group = format!("{}:{}", message.aggregate(), message.key());
    let is_allowed = group.len() <= LONGEST_GROUP && group.bytes().all(|it| it.is_ascii_graphic());
    if is_allowed { group } else { hex::encode(Sha256::digest(group)) }
}

/// SQS takes the characters of XML, and no empty text.
fn is_text(text: &str) -> bool {
    let is_refused = |c| matches!(c, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}');
    !text.is_empty() && !text.contains(is_refused)
}

fn fits(name: &str, value: &str) -> bool {
    let is_word = |part: &str| {
        !part.is_empty() && part.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it))
    };
    let is_amazons = ["aws.", "amazon."].iter().any(|it| name.to_ascii_lowercase().starts_with(it));
    name.len() <= LONGEST_NAME && name.split('.').all(is_word) && !is_amazons && is_text(value)
}

fn size(entry: &Entry) -> usize {
    let attributes = entry.message_attributes().into_iter().flatten();
    let sizes = attributes.map(|(name, value)| {
        name.len() + value.data_type().len() + value.string_value().map_or(0, str::len)
    });
    entry.message_body().len() + sizes.sum::<usize>()
}

/// Amazon's hosts are `sqs.REGION.…`, `sqs-fips.REGION.…` and `REGION.queue.…`, also after the
/// name of a private endpoint.
fn region_of(host: &str) -> Option<&str> {
    let labels: Vec<&str> = host.split('.').collect();
    labels.windows(3).find_map(|labels| match labels {
        ["sqs" | "sqs-fips", region, _] | [region, "queue", "amazonaws"]
            if region.contains('-') =>
        {
            Some(*region)
        }
        _ => None,
    })
}

fn require_certificates(pem: &[u8]) -> Option<()> {
    use rustls::pki_types::CertificateDer;
    use rustls::pki_types::pem::PemObject;

    let mut roots = rustls::RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(pem) {
        roots.add(certificate.ok()?).ok()?;
    }
    (!roots.is_empty()).then_some(())
}

fn is_missing(code: &str) -> bool {
    code.ends_with("QueueDoesNotExist") || code.ends_with("NonExistentQueue")
}

fn blame_request<E>(topic: &str, error: &SdkError<E, HttpResponse>) -> SinkError
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
{
    let is_callers = error.raw_response().is_some_and(|answer| answer.status().is_client_error());
    match error.code() {
        Some(code) if is_callers => blame(topic, code, error.message(), true),
        _ => failure::down(error),
    }
}

fn blame(topic: &str, code: &str, text: Option<&str>, is_senders_fault: bool) -> SinkError {
    const OF_THE_MESSAGE: [&str; 4] = [
        "BatchRequestTooLong",
        "InvalidMessageContents",
        "InvalidParameterValue",
        "MessageTooLong",
    ];
    const OF_THE_LOGIN: [&str; 4] = ["Signature", "Token", "UnrecognizedClient", "InvalidSecurity"];
    // Amazon's text about a wrong signature quotes the request, with its session token.
    if OF_THE_LOGIN.iter().any(|word| code.contains(word))
        || ["OptInRequired", "RequestExpired"].contains(&code)
    {
        return SinkError::unavailable(format!("SQS refuses the login: {code}"));
    }
    let cause = format!("{code}: {}", text.unwrap_or_default());
    if !is_senders_fault || code.contains("Throttl") {
        failure::full(topic, cause)
    } else if OF_THE_MESSAGE.iter().any(|known| code.ends_with(known)) {
        failure::invalid(topic, cause)
    } else {
        failure::unroutable(topic, cause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amazons_limits_are_kept() {
        let group_of = |key: &str| group(&Message::new(uuid::Uuid::nil(), "order", key, "T", "{}"));
        assert_eq!(group_of("A-17"), "order:A-17");
        for odd in ["a b", "é", &"k".repeat(123)] {
            assert!(group_of(odd).len() == 64 && group_of(odd) != group_of("a  b"));
        }
        for name in ["", ".a", "a.", "a..b", "a b", "AWS.x", "amazon.x", &"n".repeat(257)] {
            assert!(!fits(name, "v"), "{name}");
        }
        assert!(fits("ce_a.b-c", "😀\n") && !fits("a", "") && !fits("a", "\u{ffff}"));
    }

    #[test]
    fn the_region_is_read_from_amazons_hosts() {
        for host in [
            "sqs.eu-west-1.amazonaws.com",
            "sqs-fips.eu-west-1.api.aws",
            "eu-west-1.queue.amazonaws.com",
            "vpce-0a-b.sqs.eu-west-1.vpce.amazonaws.com",
        ] {
            assert_eq!(region_of(host), Some("eu-west-1"));
        }
        assert_eq!(region_of("sqs.example.com"), None);
    }
}
