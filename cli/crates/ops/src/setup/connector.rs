//! The Kafka Connect configuration.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use outbox_contracts::Table;
use outbox_contracts::internal::TOPIC_PREFIX;
use serde_json::{Value, json};
use sqlx::postgres::{PgConnectOptions, PgSslMode};

use super::Settings;
use crate::doctor::connector::is_exposed_secret;

pub(crate) const ROUTER: &str = "io.debezium.transforms.outbox.EventRouter";
pub(crate) const STRING_CONVERTER: &str = "org.apache.kafka.connect.storage.StringConverter";

const FIXED: &[(&str, &str)] = &[
    ("connector.class", "io.debezium.connector.postgresql.PostgresConnector"),
    ("tasks.max", "1"),
    ("plugin.name", "pgoutput"),
    // `migrate` creates the publication and the slot, so the role needs no right to any table.
    ("publication.autocreate.mode", "disabled"),
    ("snapshot.mode", "no_data"),
    ("skipped.operations", "u,d,t"),
    ("tombstones.on.delete", "false"),
    ("extended.headers.enabled", "false"),
    // A message that cannot be sent stops the task. Any other setting drops it.
    ("errors.tolerance", "none"),
    // The slot moves only on a change that it decodes, so an idle outbox needs one made.
    ("heartbeat.action.query", "SELECT pg_logical_emit_message(true, 'outbox_heartbeat', '')"),
    ("message.prefix.exclude.list", ".*"),
    // The payload goes through as text. Expanding it drops nulls and rounds numbers.
    ("key.converter", STRING_CONVERTER),
    ("value.converter", STRING_CONVERTER),
    ("header.converter", STRING_CONVERTER),
    ("transforms", "outbox"),
    ("transforms.outbox.type", ROUTER),
    ("transforms.outbox.table.expand.json.payload", "false"),
    ("transforms.outbox.table.fields.additional.placement", "type:header:eventType"),
];

/// The body of `POST /connectors`. Of `server` it uses the host, port, database and SSL mode.
pub fn connector(settings: &Settings, outbox: &Table, server: &PgConnectOptions) -> Result<Value> {
    let database = server.get_database().unwrap_or(server.get_username());
    let stream = settings.stream(outbox, database)?;
    let name = settings.name.as_ref().unwrap_or(&stream.slot);
    let is_topic_character = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-');
    ensure!(
        (1..=100).contains(&name.len()) && name.chars().all(is_topic_character),
        "[debezium] name is {name:?}; use 1 to 100 letters, digits, dots, hyphens and underscores"
    );
    let heartbeat = settings.heartbeat.as_millis();
    ensure!(
        (1..=86_400_000).contains(&heartbeat),
        "[debezium] heartbeat must be between 1ms and 24h; without one the slot falls behind"
    );

    let mut config: BTreeMap<&str, String> =
        FIXED.iter().map(|(key, value)| (*key, (*value).to_owned())).collect();
    config.extend([
        ("topic.prefix", name.clone()),
        ("database.hostname", host(settings, server)?),
        ("database.port", settings.port.unwrap_or(server.get_port()).to_string()),
        ("database.dbname", database.to_owned()),
        ("database.user", stream.role.clone()),
        ("database.password", settings.password_reference.clone()),
        ("slot.name", stream.slot.clone()),
        ("publication.name", stream.publication.clone()),
        ("table.include.list", pattern(&format!("{}.{}", outbox.schema(), outbox.name()))),
        ("heartbeat.interval.ms", heartbeat.to_string()),
        ("transforms.outbox.route.topic.replacement", format!("{TOPIC_PREFIX}${{routedByValue}}")),
    ]);
    config.extend(stream.failover.then(|| ("slot.failover", "true".to_owned())));
    for (key, value) in settings.properties.iter() {
        ensure!(
            config.insert(key, value.to_owned()).is_none(),
            "[debezium.properties] cannot set {key:?}, which has to agree with the SQL and the \
             message format; remove it"
        );
    }
    if let Some(mode) = ssl_mode(server) {
        config.entry("database.sslmode").or_insert_with(|| mode.to_owned());
    }
    if let Some((key, _)) = config.iter().find(|(key, value)| is_exposed_secret(key, value)) {
        bail!(
            "the [debezium] settings would put a secret in {key}; give a reference that the \
             worker resolves, such as ${{env:NAME}} or ${{file:PATH:KEY}}"
        );
    }
    Ok(json!({ "name": name, "config": config }))
}

fn host(settings: &Settings, server: &PgConnectOptions) -> Result<String> {
    if let Some(host) = &settings.host {
        return Ok(host.clone());
    }
    ensure!(
        server.get_socket().is_none() && !server.get_host().starts_with('/'),
        "Debezium cannot use a Unix socket; name a host in the URL, or set [debezium] host"
    );
    Ok(server.get_host().to_owned())
}

/// `None` for the mode that Debezium uses anyway.
fn ssl_mode(server: &PgConnectOptions) -> Option<&'static str> {
    match server.get_ssl_mode() {
        PgSslMode::Prefer => None,
        PgSslMode::Disable => Some("disable"),
        PgSslMode::Allow => Some("allow"),
        PgSslMode::Require => Some("require"),
        PgSslMode::VerifyCa => Some("verify-ca"),
        PgSslMode::VerifyFull => Some("verify-full"),
    }
}

/// A Java pattern that matches `text`, and that survives being split at commas and trimmed.
fn pattern(text: &str) -> String {
    let escape = |character: char| match character {
        '.' => "\\.".to_owned(),
        '_' | '-' | 'a'..='z' | 'A'..='Z' | '0'..='9' => character.to_string(),
        _ if character.is_ascii() => format!("\\x{:02x}", u32::from(character)),
        _ => character.to_string(),
    };
    text.chars().map(escape).collect()
}
