//! The `[relay]` section of `outbox.toml`. What it leaves out takes the library's default.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::properties::Properties;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    pub sink: Option<SinkName>,
    pub name: Option<String>,
    /// Whether `sql` and `migrate` create the archive.
    pub archive: bool,
    /// Where to serve metrics, health and the dashboard, or `off`.
    #[serde(deserialize_with = "address")]
    pub listen: Option<String>,
    #[serde(with = "humantime_serde")]
    pub lease: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub poll_interval: Option<Duration>,
    pub batch_size: Option<u32>,
    pub max_attempts: Option<u32>,
    #[serde(with = "humantime_serde")]
    pub min_backoff: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub max_backoff: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub shutdown_grace: Option<Duration>,
    pub http: HttpSettings,
    pub kafka: KafkaSettings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SinkName {
    Stdout,
    Http,
    Kafka,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct HttpSettings {
    pub url: Option<Template>,
    #[serde(with = "humantime_serde")]
    pub timeout: Option<Duration>,
    pub concurrency: Option<usize>,
    pub headers: BTreeMap<String, Template>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct KafkaSettings {
    pub brokers: Option<Template>,
    properties: Properties,
}

impl KafkaSettings {
    /// The properties as librdkafka takes them.
    pub fn properties(&self) -> Result<Vec<(String, String)>> {
        self.properties.iter().map(|(name, value)| Ok((name.to_owned(), expand(value)?))).collect()
    }
}

/// A port may be written as a number.
fn address<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    match Value::deserialize(input)? {
        Value::String(text) => Ok(Some(text)),
        Value::Number(port) if port.as_u64().is_some_and(|port| port <= u16::MAX.into()) => {
            Ok(Some(port.to_string()))
        }
        _ => Err(D::Error::custom(r#"`listen` must be a port, "HOST:PORT" or "off""#)),
    }
}

/// Text that may be secret, in which `${NAME}` stands for an environment variable.
#[derive(Clone, Deserialize)]
#[serde(transparent)]
pub struct Template(pub String);

impl Template {
    pub fn expand(&self) -> Result<String> {
        expand(&self.0)
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Template(..)")
    }
}

fn expand(mut text: &str) -> Result<String> {
    let mut expanded = String::new();
    while let Some((before, rest)) = text.split_once("${") {
        let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let Some((name, after)) = rest.split_once('}').filter(|(name, _)| is_name(name)) else {
            bail!("a relay setting has `${{` with no variable after it; write ${{NAME}}");
        };
        let value = std::env::var(name).map_err(|_| {
            anyhow!("a relay setting uses ${{{name}}}; set that environment variable")
        })?;
        expanded.extend([before, &value]);
        text = after;
    }
    Ok(expanded + text)
}
