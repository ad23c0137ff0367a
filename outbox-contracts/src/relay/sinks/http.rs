//! One POST for each event, signed as <https://www.standardwebhooks.com> describes.

use std::fmt;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use chrono::{DateTime, NaiveDateTime, Utc};
use hmac::{Hmac, KeyInit, Mac};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Response, StatusCode, Url, redirect};
use sha2::Sha256;

use crate::causes::with_causes;
use crate::relay::{Message, RelayError, Sink, SinkError};

/// What a header cannot carry unchanged, besides all that is not ASCII.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');
/// A connection is reused only once its answer is read. A longer one is not worth that.
const MAX_ANSWER_BYTES: usize = 64 << 10;

/// Posts each event's payload to one URL, with its id as `Idempotency-Key`.
///
/// | Answer | Meaning |
/// |---|---|
/// | 2xx | Delivered. |
/// | No connection, 3xx, 401, 405, 407, 408, 421, 425, 426, 429, 502, 503 | [Unavailable](SinkError::unavailable). |
/// | Any other 4xx | [Rejected](SinkError::rejected). |
/// | 403, 404, 409, 410, any other 5xx, a timeout or a lost answer | [Unclear](SinkError::unclear). |
///
/// `Retry-After` is honoured. Redirects are not followed.
pub struct HttpSink {
    client: Client,
    url: Url,
    signers: Vec<Hmac<Sha256>>,
    concurrency: usize,
}

/// The settings of an [`HttpSink`], from [`HttpSink::builder`].
#[must_use]
pub struct HttpSinkBuilder {
    url: String,
    timeout: Duration,
    concurrency: usize,
    secrets: Vec<String>,
    headers: Vec<(String, String)>,
}

impl HttpSinkBuilder {
    /// The time allowed for a request, from connecting to the answer. The default is 15 seconds.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// The most requests in flight at once. The default is 32.
    pub fn concurrency(mut self, requests: usize) -> Self {
        self.concurrency = requests;
        self
    }

    /// Signs with a secret, `whsec_` and base64. Give two while one replaces the other.
    pub fn secret(mut self, secret: impl Into<String>) -> Self {
        self.secrets.push(secret.into());
        self
    }

    /// Adds a header to every request. Its value appears in no log or error.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Checks the settings. If the process has no default rustls provider, ring becomes it.
    ///
    /// # Errors
    ///
    /// Fails if the URL, a secret or a header is not valid, or TLS cannot be set up.
    pub fn build(self) -> Result<HttpSink, RelayError> {
        let invalid = |text: &str| RelayError::settings(text);
        let url = (Url::parse(&self.url).ok())
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| invalid("the sink's URL is not valid; write https://HOST/PATH"))?;
        if self.timeout.is_zero() || self.concurrency == 0 {
            return Err(invalid("the HTTP timeout and concurrency must be above zero"));
        }
        let signers = (self.secrets.iter().map(|secret| signer(secret)).collect::<Option<_>>())
            .ok_or_else(|| {
                invalid(
                    "a signing secret is not valid; write whsec_ and 24 or more bytes in base64",
                )
            })?;
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            let (Ok(parsed), Ok(mut value)) =
                (HeaderName::try_from(name), HeaderValue::try_from(value))
            else {
                return Err(invalid(&format!("the header {name:?} has an invalid name or value")));
            };
            value.set_sensitive(true);
            headers.insert(parsed, value);
        }
        // The other provider needs more of a C toolchain than this crate asks for.
        #[allow(deprecated)]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut client = Client::builder()
            .user_agent(concat!("outbox-contracts/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
            .redirect(redirect::Policy::none())
            // Shorter, so that a host which is down is told from a request that is slow.
            .connect_timeout(self.timeout / 2)
            .timeout(self.timeout);
        if url.scheme() == "http" {
            // Loading the system's roots fails in an image that has none, and none is needed.
            client = client.tls_certs_only([]);
        }
        let client = client
            .build()
            .map_err(|error| invalid(&format!("cannot set up HTTP: {}", describe(error))))?;
        Ok(HttpSink { client, url, signers, concurrency: self.concurrency })
    }
}

impl HttpSink {
    /// Starts describing a sink that posts to `url`.
    pub fn builder(url: impl Into<String>) -> HttpSinkBuilder {
        HttpSinkBuilder {
            url: url.into(),
            timeout: Duration::from_secs(15),
            concurrency: 32,
            secrets: Vec::new(),
            headers: Vec::new(),
        }
    }
}

impl Sink for HttpSink {
    async fn send(&self, message: &Message) -> Result<(), SinkError> {
        let (id, timestamp) = (message.id().to_string(), Utc::now().timestamp());
        let escape = |text| utf8_percent_encode(text, ESCAPED).to_string();
        let mut request = (self.client.post(self.url.clone()))
            .header(header::CONTENT_TYPE, "application/json")
            .header("idempotency-key", &id)
            .header("webhook-id", &id)
            .header("webhook-timestamp", timestamp)
            .header("outbox-topic", escape(message.topic()))
            .header("outbox-key", escape(message.key()))
            .header("outbox-event-type", escape(message.event_type()));
        if !self.signers.is_empty() {
            let signatures: Vec<String> = (self.signers.iter())
                .map(|signer| sign(signer.clone(), &id, timestamp, message.payload()))
                .collect();
            request = request.header("webhook-signature", signatures.join(" "));
        }
        match request.body(message.payload().to_owned()).send().await {
            Ok(response) => judge(response).await,
            Err(error) if error.is_connect() => Err(SinkError::unavailable(describe(error))),
            Err(error) => Err(SinkError::unclear(describe(error))),
        }
    }

    fn concurrency(&self) -> usize {
        self.concurrency
    }
}

/// The body stays out of the error, since it may echo a credential.
async fn judge(mut response: Response) -> Result<(), SinkError> {
    let status = response.status();
    let wait = response.headers().get(header::RETRY_AFTER).and_then(retry_after);
    let mut read = 0;
    while let (true, Ok(Some(chunk))) = (read < MAX_ANSWER_BYTES, response.chunk().await) {
        read += chunk.len();
    }
    if status.is_success() {
        return Ok(());
    }
    let error = blame(status);
    Err(match wait {
        Some(wait) => error.with_retry_after(wait),
        None => error,
    })
}

fn blame(status: StatusCode) -> SinkError {
    let text = format!("HTTP {status}");
    match status.as_u16() {
        300..=399 | 401 | 405 | 407 | 408 | 421 | 425 | 426 | 429 | 502 | 503 => {
            SinkError::unavailable(text)
        }
        // A wrong URL or credential gives these for every event, and must not quarantine them all.
        // A receiver gives 409 while it is still working on the same idempotency key.
        403 | 404 | 409 | 410 => SinkError::unclear(text),
        400..=499 => SinkError::rejected(text),
        _ => SinkError::unclear(text),
    }
}

/// Reads either form: seconds, or a date.
fn retry_after(value: &HeaderValue) -> Option<Duration> {
    let text = value.to_str().ok()?.trim();
    text.parse()
        .map(Duration::from_secs)
        .ok()
        .or_else(|| (http_date(text)? - Utc::now()).to_std().ok())
}

/// RFC 9110 has a recipient accept its two obsolete formats as well.
fn http_date(text: &str) -> Option<DateTime<Utc>> {
    let obsolete = |format| Some(NaiveDateTime::parse_from_str(text, format).ok()?.and_utc());
    (DateTime::parse_from_rfc2822(text).ok().map(|date| date.to_utc()))
        .or_else(|| obsolete("%A, %d-%b-%y %T GMT"))
        .or_else(|| obsolete("%a %b %e %T %Y"))
}

fn signer(secret: &str) -> Option<Hmac<Sha256>> {
    let encoded = secret.strip_prefix("whsec_").unwrap_or(secret).trim_end_matches('=');
    let key = STANDARD_NO_PAD.decode(encoded).ok().filter(|key| key.len() >= 24)?;
    Hmac::new_from_slice(&key).ok()
}

fn sign(mut signer: Hmac<Sha256>, id: &str, timestamp: i64, payload: &str) -> String {
    signer.update(format!("{id}.{timestamp}.").as_bytes());
    signer.update(payload.as_bytes());
    format!("v1,{}", STANDARD.encode(signer.finalize().into_bytes()))
}

/// The chain of causes, without the URL, which may hold a token.
fn describe(error: reqwest::Error) -> String {
    with_causes(&error.without_url())
}

impl fmt::Debug for HttpSink {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("HttpSink")
            .field("host", &self.url.host_str())
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for HttpSinkBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("HttpSinkBuilder").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signature_matches_the_standard_webhooks_test_vector() {
        let signer = signer("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw").unwrap();
        let (id, payload) = ("msg_p5jXN8AQM9LWM0D4loKWxJek", r#"{"test": 2432232314}"#);
        let signature = sign(signer, id, 1_614_265_330, payload);
        assert_eq!(signature, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
    }

    #[test]
    fn a_date_is_read_in_each_of_the_three_formats() {
        for text in [
            "Tue, 05 Jan 2027 10:20:30 GMT",
            "Tuesday, 05-Jan-27 10:20:30 GMT",
            "Tue Jan  5 10:20:30 2027",
        ] {
            assert_eq!(http_date(text), Some("2027-01-05T10:20:30Z".parse().unwrap()), "{text}");
        }
    }
}
