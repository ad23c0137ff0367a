//! A broker's settings, read and checked: its address, its login and its certificates.

use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use url::Url;

use crate::relay::settings::expand;
use crate::relay::{BrokerSettings, Destination, RelayError, SinkName};

/// It has no `Debug`, since it holds secrets.
pub struct Endpoint {
    sink: SinkName,
    /// With the login. Only NATS takes more than one.
    pub urls: Vec<Url>,
    /// What tells two destinations at one URL apart.
    pub detail: String,
    pub accepts_loss: bool,
    /// In PEM.
    pub authority: Option<Vec<u8>>,
    /// The client's certificate and its key, in PEM.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
}

impl Endpoint {
    /// `schemes` are the one without TLS, and the one with it.
    pub fn new(
        sink: SinkName,
        settings: &BrokerSettings,
        schemes: [&str; 2],
    ) -> Result<Self, RelayError> {
        let invalid = |text: String| RelayError::settings(format!("[relay.{sink}] {text}"));
        settings.check_keys(sink).map_err(invalid)?;
        let [plain, secure] = schemes;
        let example = format!("write {plain}://HOST… or {secure}://HOST…");
        let text =
            settings.url.as_ref().ok_or_else(|| invalid(format!("has no url; {example}")))?;
        let text = expand(text)?;
        let is_several = sink == SinkName::Nats;
        let parse = |text: &str| {
            let url = Url::parse(text.trim()).ok()?;
            // A bare `/`, `?` or `#` in a password moves the rest of it out of the login.
            let has_stray_login = url[url::Position::BeforePath..].contains('@');
            (schemes.contains(&url.scheme()) && url.has_host() && !has_stray_login).then_some(url)
        };
        let urls: Option<Vec<Url>> = text.split(|c| is_several && c == ',').map(parse).collect();
        let urls = urls.ok_or_else(|| {
            invalid(format!("url is not valid; {example}, and percent-encode the password"))
        })?;

        let read = |name: &str, path: &Option<PathBuf>| {
            let Some(path) = path else { return Ok(None) };
            if urls.iter().any(|url| url.scheme() == plain) {
                return Err(invalid(format!("{name} needs a url that starts with {secure}://")));
            }
            let unreadable = |error| invalid(format!("{name}: {}: {error}", path.display()));
            let pem = std::fs::read_to_string(path).map_err(unreadable)?;
            // That client reads the file itself, at each connection, and would find nothing in it.
            if sink == SinkName::Nats && pem.starts_with('\u{feff}') {
                return Err(invalid(format!("{name} has a byte order mark; save it without one")));
            }
            Ok(Some(pem.trim_start_matches('\u{feff}').as_bytes().to_vec()))
        };
        let authority = read("ca-file", &settings.ca_file)?;
        let identity = match (
            read("cert-file", &settings.cert_file)?,
            read("key-file", &settings.key_file)?,
        ) {
            (Some(certificate), Some(key)) => Some((certificate, key)),
            (None, None) => None,
            _ => return Err(invalid("needs both cert-file and key-file, or neither".into())),
        };
        let accepts_loss = settings.accept_loss;
        Ok(Self { sink, urls, detail: String::new(), accepts_loss, authority, identity })
    }

    pub fn url(&self) -> &Url {
        &self.urls[0]
    }

    /// The user and the password of the URL, where each is given.
    pub fn login(&self) -> (Option<String>, Option<String>) {
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let user = Some(self.url().username()).filter(|user| !user.is_empty());
        (user.map(decoded), self.url().password().map(decoded))
    }

    /// The URLs, less their logins and queries.
    pub fn public_urls(&self) -> Vec<String> {
        use url::Position::{AfterPath, BeforeHost};
        let public = |url: &Url| format!("{}://{}", url.scheme(), &url[BeforeHost..AfterPath]);
        self.urls.iter().map(public).collect()
    }

    pub fn destination(&self) -> Destination {
        let mut urls = self.public_urls();
        urls.sort_unstable();
        let address = format!("{} {}", urls.join(","), self.detail);
        Destination::new(self.sink.as_str(), address.trim_end())
    }

    /// Each as it is written and as it is meant. A user with no password is a token.
    pub fn secrets(&self) -> Vec<String> {
        let written = self.url().password().unwrap_or(self.url().username());
        let (user, password) = self.login();
        let secrets = [Some(written.to_owned()), password.or(user)].into_iter().flatten();
        secrets.filter(|secret| !secret.is_empty()).collect()
    }
}
