//! One POST for each event, signed as <https://www.standardwebhooks.com> describes.

mod answer;
mod headers;

use std::fmt;
use std::time::{Duration, UNIX_EPOCH};

use outbox_tables::with_causes;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Url, redirect};
use sha2::{Digest, Sha256};

use super::tls;
use crate::relay::{Destination, Message, RelayError, Sink, SinkError};
use crate::webhook_signature::{
    HEADERS_SIGNATURE, SIGNED_HEADERS, Signer, TRACE_HEADERS, body_content, headers_content,
};

/// Posts each event's payload to one URL, with its id as `Idempotency-Key`.
///
/// | Answer | Meaning |
/// |---|---|
/// | 2xx | Delivered. |
/// | No connection | [Unavailable](SinkError::unavailable). |
/// | 3xx, 401, 405, 407, 408, 421, 425, 426, 429, 502, 503, 504 | [Busy](SinkError::busy). |
/// | 410 | [Fatal](SinkError::fatal). |
/// | 413, 422 | [Rejected](SinkError::rejected). |
/// | Any other status, a timeout or a lost answer | [Unclear](SinkError::unclear). |
///
/// `Retry-After` is honoured for the event's aggregate. Redirects are not followed.
pub struct HttpSink {
    client: Client,
    url: Url,
    headers: HeaderMap,
    signers: Vec<Signer>,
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

    /// Adds a header to every request, in place of any that an event has with the same name.
    /// Its value appears in no log or error.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Checks the settings. TLS uses the process's default rustls provider, or else ring.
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
        let signers: Option<_> = self.secrets.iter().map(|it| Signer::new(it)).collect();
        let signers = signers.ok_or_else(|| {
            invalid("a signing secret is not valid; write whsec_ and 24 or more bytes in base64")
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
        let tls = tls::config(url.scheme() == "https")
            .map_err(|error| invalid(&format!("cannot set up TLS: {error}")))?;
        let client = Client::builder()
            .user_agent(concat!("outbox-contracts/", env!("CARGO_PKG_VERSION")))
            .tls_backend_preconfigured(tls)
            .redirect(redirect::Policy::none())
            // Shorter, so that a host which is down is told from a request that is slow.
            .connect_timeout(self.timeout / 2)
            .timeout(self.timeout)
            .build()
            .map_err(|error| invalid(&format!("cannot set up HTTP: {}", describe(error))))?;
        Ok(HttpSink { client, url, headers, signers, concurrency: self.concurrency })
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

    /// A signature for each secret.
    fn sign(&self, content: &[u8]) -> String {
        self.signers.iter().map(|signer| signer.sign(content)).collect::<Vec<_>>().join(" ")
    }
}

impl Sink for HttpSink {
    /// A path or a query is often a webhook's secret, so only their hash is recorded.
    fn destination(&self) -> Destination {
        let hash =
            Sha256::digest([self.url.path(), self.url.query().unwrap_or_default()].join("?"));
        let (origin, hash) =
            (self.url.origin(), u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]));
        Destination::new("http", &format!("{} (path {hash:08x})", origin.ascii_serialization()))
    }

    async fn send(&self, message: &Message) -> Result<(), SinkError> {
        let id = message.id().to_string();
        let timestamp = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs().cast_signed();
        let mut headers = headers::of(message)?;
        // The sink's own headers are left out, since a gateway may remove its credentials.
        let mut signed: Vec<HeaderName> = headers.keys().cloned().collect();
        signed.push(HeaderName::from_static("idempotency-key"));
        signed.retain(|name| !TRACE_HEADERS.contains(&name.as_str()));
        headers.extend(self.headers.clone());
        headers::set(&mut headers, "idempotency-key", &id)?;
        headers::set(&mut headers, "webhook-id", &id)?;
        headers::set(&mut headers, "webhook-timestamp", &timestamp.to_string())?;
        if !self.signers.is_empty() {
            let names: Vec<&str> = signed.iter().map(HeaderName::as_str).collect();
            let text = |name| str::from_utf8(headers.get(name)?.as_bytes()).ok();
            let values: Vec<_> =
                names.iter().map(|&it| (it, text(it).unwrap_or_default())).collect();
            let of_headers = self.sign(&headers_content(&id, timestamp, &values));
            let of_body = self.sign(&body_content(&id, timestamp, message.payload().as_bytes()));
            headers::set(&mut headers, "webhook-signature", &of_body)?;
            headers::set(&mut headers, SIGNED_HEADERS, &names.join(" "))?;
            headers::set(&mut headers, HEADERS_SIGNATURE, &of_headers)?;
        }
        let request = self.client.post(self.url.clone()).headers(headers);
        match request.body(message.payload().to_owned()).send().await {
            Ok(response) => answer::judge(response).await,
            Err(error) if error.is_connect() => Err(SinkError::unavailable(describe(error))),
            Err(error) if error.is_timeout() => Err(SinkError::timed_out(describe(error))),
            Err(error) => Err(SinkError::unclear(describe(error))),
        }
    }

    fn concurrency(&self) -> usize {
        self.concurrency
    }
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
