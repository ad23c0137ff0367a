//! A connector's configuration, against the database's set-up and the message format.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use outbox_contracts::internal::TOPIC_PREFIX;
use regex_automata::meta::Regex;
use serde_json::Value;

use super::Finding;
use crate::setup::{ROUTER, STRING_CONVERTER, Stream};

const COLUMN_OPTIONS: [(&str, &str); 4] = [
    ("route.by.field", "aggregatetype"),
    ("table.field.event.id", "id"),
    ("table.field.event.key", "aggregateid"),
    ("table.field.event.payload", "payload"),
];

/// The properties of a Debezium connector.
pub struct Connector(BTreeMap<String, String>);

impl Connector {
    /// Reads `{"name": …, "config": {…}}`, or the inner object alone.
    pub fn parse(text: &str) -> Result<Self> {
        let json: Value = serde_json::from_str(text).context("it is not JSON")?;
        let config = json.get("config").unwrap_or(&json).as_object();
        let config = config.filter(|config| config.contains_key("connector.class")).context(
            "it has no connector.class; give the output of `outbox-contracts connector` or of \
             GET /connectors/NAME",
        )?;
        let text =
            |value: &Value| value.as_str().map_or(value.to_string(), |text| text.trim().into());
        let set = config.iter().filter(|(_, value)| !value.is_null());
        Ok(Self(set.map(|(key, value)| (key.clone(), text(value))).collect()))
    }

    pub(super) fn findings(&self, stream: &Stream, database: &str) -> Vec<Finding> {
        let mut findings = self.source(stream, database);
        findings.extend(self.table_filters(stream));
        findings.extend(self.losses());
        findings.extend(self.router());
        findings.extend(self.converters());
        findings.extend(self.heartbeats());
        findings.extend(self.secrets());
        findings
    }

    fn source(&self, stream: &Stream, database: &str) -> Vec<Finding> {
        // Each property, Debezium's default, and the value that is needed.
        let expected = [
            ("connector.class", "", "io.debezium.connector.postgresql.PostgresConnector"),
            ("plugin.name", "decoderbufs", "pgoutput"),
            ("database.dbname", "", database),
            ("database.user", "", &stream.role),
            ("slot.name", "debezium", &stream.slot),
            ("publication.name", "dbz_publication", &stream.publication),
        ];
        let mismatch = |(key, default, wanted): (&str, &str, &str)| {
            let found = self.get(key).unwrap_or(default);
            // Only the worker can resolve a reference.
            (found != wanted && !has_reference(found)).then(|| {
                Finding::error(
                    "connector-mismatch",
                    format!("the connector's {key} is {found:?}, not {wanted:?}"),
                    format!("{}, or make outbox.toml agree with the connector", set(key, wanted)),
                )
            })
        };
        expected.into_iter().filter_map(mismatch).collect()
    }

    fn table_filters(&self, stream: &Stream) -> Vec<Finding> {
        let schema = stream.outbox.schema();
        let table = format!("{schema}.{}", stream.outbox.name());
        let filters = [
            ("schema.include.list", schema, true),
            ("schema.exclude.list", schema, false),
            ("table.include.list", &table, true),
            ("table.exclude.list", &table, false),
        ];
        let check = |(key, name, must_match): (&str, &str, bool)| {
            let patterns = self.get(key)?;
            match matches_any(patterns, name) {
                Some(matches) if matches == must_match => None,
                Some(_) => Some(Finding::error(
                    "connector-table",
                    format!("{key} leaves out {table}, so its events are skipped and confirmed"),
                    "use the list that `outbox-contracts connector` prints; a pattern must match \
                     the whole of schema.table",
                )),
                None => Some(Finding::warning(
                    "not-inspected",
                    format!("{key} holds a pattern that only the worker can read"),
                    format!("make sure that it lets {table} through"),
                )),
            }
        };
        filters.into_iter().filter_map(check).collect()
    }

    fn losses(&self) -> Vec<Finding> {
        let risks = [
            ("errors.tolerance", "all", "drops any event that cannot be sent"),
            ("skipped.operations", "c", "skips every insert"),
            ("slot.drop.on.stop", "true", "loses the events written while the connector is down"),
            ("event.processing.failure.handling.mode", "warn", "drops events that it cannot read"),
            ("event.processing.failure.handling.mode", "skip", "drops events that it cannot read"),
            ("producer.override.acks", "0", "confirms events that Kafka may not have"),
            ("producer.override.acks", "1", "confirms events that only one broker has"),
            ("snapshot.mode", "initial_only", "never streams"),
        ];
        let found = risks
            .into_iter()
            .filter(|(key, value, _)| self.list(key).any(|item| item.eq_ignore_ascii_case(value)));
        let finding = |(key, value, effect)| {
            let message = format!("with {key} = {value} the connector {effect}");
            Finding::error("connector-loses-events", message, format!("remove {value} from {key}"))
        };
        found.map(finding).collect()
    }

    fn router(&self) -> Vec<Finding> {
        const RULE: &str = "connector-router";
        let is_router = |name: &&str| self.get(&format!("transforms.{name}.type")) == Some(ROUTER);
        let Some(name) = self.list("transforms").find(is_router) else {
            let message =
                "the connector has no event router, so it sends change records, not events";
            let fix = "add the transforms that `outbox-contracts connector` prints";
            return vec![Finding::error(RULE, message, fix)];
        };
        let option = |option: &str| {
            let key = format!("transforms.{name}.{option}");
            self.get(&key).map(|value| (key, value))
        };
        let mut findings = Vec::new();
        if let Some((key, value)) = option("table.expand.json.payload")
            && value.eq_ignore_ascii_case("true")
        {
            let message = "the router expands payloads, which drops nulls and empty arrays, rounds \
                           numbers and fails on mixed arrays";
            findings.push(Finding::error("payload-expansion", message, set(&key, "false")));
        }
        if let Some((key, value)) = option("table.fields.additional.placement")
            && value.split(',').any(|field| field.split(':').nth(1) == Some("envelope"))
        {
            let message =
                "the router wraps payloads in an envelope, which their schemas do not allow";
            findings.push(Finding::error(RULE, message, set(&key, "type:header:eventType")));
        }
        if let Some((key, "created_at")) = option("table.field.event.timestamp") {
            let message = "the router fails on a timestamp column of type timestamptz";
            findings.push(Finding::error(RULE, message, format!("remove {key}")));
        }
        let topic = format!("{TOPIC_PREFIX}${{routedByValue}}");
        for (name, wanted) in
            COLUMN_OPTIONS.into_iter().chain([("route.topic.replacement", &*topic)])
        {
            if let Some((key, found)) = option(name).filter(|(_, found)| *found != wanted) {
                let message =
                    format!("{key} is {found:?}, so messages differ from their contracts");
                findings.push(Finding::warning(RULE, message, set(&key, wanted)));
            }
        }
        findings
    }

    fn converters(&self) -> Vec<Finding> {
        let check = |key: &str| {
            let is_header = key == "header.converter";
            let fix = set(key, STRING_CONVERTER);
            let Some(class) = self.get(key) else {
                // The default for headers leaves an id bare.
                let message =
                    format!("{key} is left to the worker, whose usual one wraps or quotes text");
                return (!is_header).then(|| Finding::warning("converters", message, fix));
            };
            let short = class.rsplit('.').next().unwrap_or(class);
            let is_plain = matches!(short, "StringConverter" | "String")
                || (is_header && short == "SimpleHeaderConverter");
            let message = format!("{key} is {class}, which does not pass text through unchanged");
            (!is_plain).then(|| Finding::error("converters", message, fix))
        };
        ["key.converter", "value.converter", "header.converter"]
            .into_iter()
            .filter_map(check)
            .collect()
    }

    fn heartbeats(&self) -> Option<Finding> {
        let has_interval =
            self.get("heartbeat.interval.ms").is_some_and(|interval| interval != "0");
        (!has_interval || self.get("heartbeat.action.query").is_none()).then(|| {
            Finding::warning(
                "heartbeats",
                "the connector lacks a heartbeat interval or query, so the slot holds back all \
                 WAL while the outbox is idle",
                "add heartbeat.interval.ms, heartbeat.action.query and message.prefix.exclude.list \
                 as `outbox-contracts connector` prints them",
            )
        })
    }

    fn secrets(&self) -> impl Iterator<Item = Finding> {
        self.0.iter().filter(|(key, value)| is_exposed_secret(key, value)).map(|(key, _)| {
            Finding::warning(
                "plain-secret",
                format!("{key} holds a secret, which Kafka Connect's REST API shows to anyone"),
                "give a reference that the worker resolves, such as ${env:NAME}",
            )
        })
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn list(&self, key: &str) -> impl Iterator<Item = &str> {
        self.get(key).unwrap_or_default().split(',').map(str::trim)
    }
}

/// Whether a property holds a secret itself, and not a reference to one.
pub(crate) fn is_exposed_secret(key: &str, value: &str) -> bool {
    const ENDINGS: [&str; 11] = [
        "password",
        "passphrase",
        "secret",
        "token",
        "jaas.config",
        "user.info",
        "keystore.key",
        "secret.key",
        "access.key",
        "private.key",
        "api.key",
    ];
    let key = key.to_lowercase().replace(['_', '-'], ".");
    let is_secret = ENDINGS.iter().any(|ending| key.ends_with(ending));
    (is_secret && !value.is_empty() && !has_reference(value)) || embeds_password(value)
}

/// Finds `password=…` in a JDBC URL or a JAAS entry, and `://user:…@` in any URL.
fn embeds_password(value: &str) -> bool {
    let value = value.to_lowercase();
    let assigned = value.split("password=").skip(1);
    let assigned = assigned.map(|rest| rest.strip_prefix(['"', '\'']).unwrap_or(rest));
    let in_logins = value.split("://").skip(1).filter_map(|rest| {
        let (login, _) = rest.split(['/', '?']).next()?.rsplit_once('@')?;
        // A reference in the user's place has colons of its own.
        let after_user = login.strip_prefix("${").and_then(|rest| rest.split_once('}'));
        Some(after_user.map_or(login, |(_, rest)| rest).split_once(':')?.1)
    });
    assigned.chain(in_logins).any(|rest| {
        !rest.is_empty() && !rest.starts_with(['&', ';', '"', '\'']) && !rest.starts_with("${")
    })
}

/// Whether there is a `${provider:key}` in the value.
fn has_reference(value: &str) -> bool {
    let inside = value.split_once("${").and_then(|(_, rest)| rest.split_once('}'));
    inside.is_some_and(|(reference, _)| reference.contains(':'))
}

/// Matches as Debezium does: the whole name, in any case. `None` if a pattern cannot be read.
fn matches_any(patterns: &str, name: &str) -> Option<bool> {
    let mut matches = false;
    for pattern in patterns.split(',') {
        matches |= Regex::new(&format!("(?i)^(?:{})$", pattern.trim())).ok()?.is_match(name);
    }
    Some(matches)
}

fn set(key: &str, value: &str) -> String {
    format!("set {key:?} to {value:?}")
}
