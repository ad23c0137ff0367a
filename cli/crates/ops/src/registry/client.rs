//! The few calls of the registry's REST API that are needed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fmt, fs};

use anyhow::{Context, Result, anyhow, bail, ensure};
use outbox_diagnostics::printable;
use outbox_store::contract::{Contract, Id};
use outbox_store::files;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Client, Method, StatusCode, Url, redirect};
use serde::Deserialize;
use serde_json::{Value, json};

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
const TIMEOUT: Duration = Duration::from_secs(30);
const USER_VARIABLE: &str = "OUTBOX_REGISTRY_USER";
const PASSWORD_VARIABLE: &str = "OUTBOX_REGISTRY_PASSWORD";
const TOKEN_VARIABLE: &str = "OUTBOX_REGISTRY_TOKEN";
const TOKEN_FILE_VARIABLE: &str = "OUTBOX_REGISTRY_TOKEN_FILE";
/// The API's codes for a missing subject, version and schema.
const NOT_FOUND: [u64; 3] = [40401, 40402, 40403];

/// The `[registry]` section of `outbox.toml`. The login comes from the environment.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    pub url: Option<String>,
    /// A PEM file of authorities to trust besides the system's.
    pub ca_file: Option<PathBuf>,
    /// Sent with every request, such as the two that Confluent Cloud's OAuth needs.
    pub headers: BTreeMap<String, String>,
}

pub struct Registry {
    client: Client,
    url: Url,
    login: Option<Login>,
}

enum Login {
    Basic {
        user: String,
        password: String,
    },
    Bearer(String),
    /// Read for each request, since a token expires and the relay runs on.
    BearerFile(PathBuf),
}

/// An answer that is no success.
#[derive(Debug)]
struct ErrorAnswer {
    status: StatusCode,
    text: String,
}

/// One schema of a subject.
pub struct Registered {
    pub schema_id: u32,
    /// `None` if the schema is not one of our contracts.
    pub contract: Option<Contract>,
}

impl Registry {
    pub fn new(settings: &Settings) -> Result<Self> {
        let url = settings.url.as_ref().context(
            "name the schema registry with `url` under [registry], or with OUTBOX_REGISTRY_URL",
        )?;
        // No error repeats a URL that may hold a password.
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.context("the registry's URL is not valid; write https://HOST/PATH")?;
        ensure!(
            url.username().is_empty() && url.password().is_none() && url.query().is_none(),
            "take the login and the query out of the registry's URL, and set {USER_VARIABLE} and \
             {PASSWORD_VARIABLE}, or {TOKEN_VARIABLE}"
        );

        outbox_contracts::relay::install_tls_provider();
        // A redirect would turn a POST into a GET, whose answer looks like success.
        let mut client = Client::builder().timeout(TIMEOUT).redirect(redirect::Policy::none());
        let mut headers = HeaderMap::new();
        for (name, value) in &settings.headers {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let invalid = || format!("[registry] headers: {name:?} has an invalid name or value");
            headers.extend([header.with_context(invalid)?]);
        }
        client = client.default_headers(headers);
        if url.scheme() == "http" {
            // Loading the system's authorities fails in an image that has none.
            client = client.tls_certs_only([]);
        } else if let Some(file) = &settings.ca_file {
            let shown = file.display();
            let pem = files::read_text(file)?;
            let authorities = Certificate::from_pem_bundle(pem.as_bytes()).unwrap_or_default();
            ensure!(!authorities.is_empty(), "{shown} holds no certificate in PEM");
            client = client.tls_certs_merge(authorities);
        }
        let client = client.build().context("cannot set up TLS for the registry")?;
        Ok(Self { client, url, login: Login::from_environment()? })
    }

    /// The registry's numbers for a subject's schemas, oldest first.
    #[cfg(feature = "kafka")]
    pub async fn revision_numbers(&self, subject: &str) -> Result<Vec<u64>> {
        let answer = self.call(Method::GET, &["subjects", subject, "versions"], None).await?;
        let mut numbers: Vec<u64> = serde_json::from_value(answer.unwrap_or(json!([])))
            .with_context(|| self.not_a_registry())?;
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// The schema with this number, or `latest`. `id` is the contract that the subject is for.
    pub async fn revision(
        &self,
        subject: &str,
        number: &str,
        id: &Id,
    ) -> Result<Option<Registered>> {
        let path = ["subjects", subject, "versions", number];
        let Some(answer) = self.call(Method::GET, &path, None).await? else { return Ok(None) };
        let document = answer["schema"].as_str().and_then(|text| serde_json::from_str(text).ok());
        let contract = Contract::from_document(id.clone(), document.unwrap_or_default())
            .with_context(|| format!("cannot read version {number} of {subject}"))?;
        Ok(Some(Registered { schema_id: self.schema_id(&answer)?, contract }))
    }

    /// Adds `schema` to the subject, unless it is there already, and returns its id.
    pub async fn register(&self, subject: &str, schema: &str) -> Result<u32> {
        let body = json!({"schemaType": "JSON", "schema": schema});
        let answer =
            self.call(Method::POST, &["subjects", subject, "versions"], Some(body)).await?;
        self.schema_id(&answer.unwrap_or_default())
    }

    /// Whether [`Self::register`] failed on the subject's compatibility setting. Under any such
    /// setting Apicurio answers 500, since it cannot compare schemas of draft 2020-12.
    pub fn is_incompatible(&self, error: &anyhow::Error) -> bool {
        match error.downcast_ref().map(|answer: &ErrorAnswer| answer.status) {
            Some(StatusCode::CONFLICT) => true,
            Some(StatusCode::INTERNAL_SERVER_ERROR) => self.apicurio_prefix().is_some(),
            _ => false,
        }
    }

    /// Stops the registry from judging the changes of a subject, which must exist.
    pub async fn turn_off_compatibility(&self, subject: &str) -> Result<()> {
        let Some(prefix) = self.apicurio_prefix() else {
            let body = json!({"compatibility": "NONE"});
            return self.call(Method::PUT, &["config", subject], Some(body)).await.map(drop);
        };
        // In Apicurio's Confluent API, NONE only deletes the subject's own rule, and so leaves the
        // global one in force. Its own API can overrule that.
        let mut api = self.url.clone();
        api.set_path(&format!("{prefix}/apis/registry/v2/groups/default/artifacts"));
        let rule = json!({"type": "COMPATIBILITY", "config": "NONE"});
        let call = async |method, path: &[&str], body| {
            self.call_at(api.clone(), "application/json", method, path, body).await
        };
        let rules = call(Method::GET, &[subject, "rules"], None).await?.unwrap_or_default();
        if rules.as_array().is_some_and(|rules| rules.contains(&rule["type"])) {
            call(Method::PUT, &[subject, "rules", "COMPATIBILITY"], Some(rule)).await.map(drop)
        } else {
            call(Method::POST, &[subject, "rules"], Some(rule)).await.map(drop)
        }
    }

    /// The answer, or `None` if the registry has no such thing.
    async fn call(
        &self,
        method: Method,
        path: &[&str],
        body: Option<Value>,
    ) -> Result<Option<Value>> {
        self.call_at(self.url.clone(), MEDIA_TYPE, method, path, body).await
    }

    async fn call_at(
        &self,
        mut url: Url,
        media_type: &str,
        method: Method,
        path: &[&str],
        body: Option<Value>,
    ) -> Result<Option<Value>> {
        let mut segments = url.path_segments_mut().map_err(|()| anyhow!(self.not_a_registry()))?;
        segments.pop_if_empty().extend(path);
        drop(segments);
        let what = format!("{method} {url}");
        let mut request = self.client.request(method, url).header(ACCEPT, media_type);
        request = match &self.login {
            Some(Login::Basic { user, password }) => request.basic_auth(user, Some(password)),
            Some(Login::Bearer(token)) => request.bearer_auth(token),
            Some(Login::BearerFile(file)) => request.bearer_auth(read_token(file)?),
            None => request,
        };
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, media_type).body(body.to_string());
        }
        let failed = |error: reqwest::Error| {
            anyhow!(error.without_url()).context(format!("cannot reach the registry: {what}"))
        };
        let response = request.send().await.map_err(failed)?;
        let status = response.status();
        let bytes = response.bytes().await.map_err(failed)?;
        let answer: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let is_missing = answer["error_code"].as_u64().is_some_and(|it| NOT_FOUND.contains(&it));
        match status {
            _ if status.is_success() => Ok(Some(answer)),
            StatusCode::NOT_FOUND if is_missing => Ok(None),
            StatusCode::NOT_FOUND => bail!("{}", self.not_a_registry()),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => bail!(
                "the registry answered {status} to {what}; set {USER_VARIABLE} and \
                 {PASSWORD_VARIABLE}, or {TOKEN_VARIABLE}, to a login that may do this"
            ),
            _ => {
                let message = printable(answer["message"].as_str().unwrap_or("no reason given"));
                let text = format!("the registry answered {status} to {what}: {message:.500}");
                bail!(ErrorAnswer { status, text })
            }
        }
    }

    /// The path under which Apicurio has its APIs, if the registry is one.
    fn apicurio_prefix(&self) -> Option<&str> {
        Some(self.url.path().rsplit_once("/apis/ccompat/")?.0)
    }

    fn schema_id(&self, answer: &Value) -> Result<u32> {
        u32::deserialize(&answer["id"]).with_context(|| self.not_a_registry())
    }

    fn not_a_registry(&self) -> String {
        format!(
            "{} does not answer like a Confluent-compatible registry; Apicurio's address ends in \
             /apis/ccompat/v6 or v7",
            self.url
        )
    }
}

impl Login {
    fn from_environment() -> Result<Option<Self>> {
        let read = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let file = env::var_os(TOKEN_FILE_VARIABLE).filter(|file| !file.is_empty());
        match (read(USER_VARIABLE), read(PASSWORD_VARIABLE), read(TOKEN_VARIABLE), file) {
            (None, None, None, None) => Ok(None),
            (Some(user), Some(password), None, None) => Ok(Some(Self::Basic { user, password })),
            (None, None, Some(token), None) => Ok(Some(Self::Bearer(token))),
            (None, None, None, Some(file)) => Ok(Some(Self::BearerFile(file.into()))),
            _ => bail!(
                "set both {USER_VARIABLE} and {PASSWORD_VARIABLE}, or else one of {TOKEN_VARIABLE} \
                 and {TOKEN_FILE_VARIABLE}"
            ),
        }
    }
}

fn read_token(file: &Path) -> Result<String> {
    // A token that was put there by mistake would be shown with the path.
    let token = (fs::File::open(file).map_err(Into::into).and_then(files::text))
        .with_context(|| format!("cannot read the file that {TOKEN_FILE_VARIABLE} names"))?;
    Ok(token.trim().to_owned())
}

impl fmt::Display for ErrorAnswer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}
