//! librdkafka's properties: the sink's defaults, and those that it refuses.

use rdkafka::ClientConfig;

use crate::kafka_login;
use crate::relay::RelayError;

const DEFAULTS: [(&str, &str); 7] = [
    ("client.id", "outbox-contracts"),
    // Java's partitioner, so that a key keeps its partition in a move to or from Debezium.
    ("partitioner", "murmur2_random"),
    ("linger.ms", "2"),
    ("message.timeout.ms", "30000"),
    // The topic's own limit decides. librdkafka's default is below what enqueue accepts.
    ("message.max.bytes", "67108864"),
    ("queue.buffering.max.kbytes", "65536"),
    ("topic.metadata.propagation.max.ms", "5000"),
];
/// Settings that the guarantees rest on, with the values that keep them.
const FIXED: [(&str, &[&str]); 5] = [
    ("acks", &["all", "-1"]),
    ("enable.idempotence", &["true"]),
    ("delivery.report.only.error", &["false"]),
    ("transactional.id", &[]),
    // All but `random`, which would spread an aggregate over the partitions.
    (
        "partitioner",
        &["murmur2_random", "murmur2", "consistent_random", "consistent", "fnv1a_random", "fnv1a"],
    ),
];

pub fn client_config<K: Into<String>, V: Into<String>>(
    brokers: &str,
    properties: impl IntoIterator<Item = (K, V)>,
) -> Result<ClientConfig, RelayError> {
    let mut config: ClientConfig =
        DEFAULTS.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
    for (given_name, value) in properties {
        let (given_name, value): (String, String) = (given_name.into(), value.into());
        let name = usual_name(&given_name);
        if FIXED.iter().any(|(fixed, allowed)| *fixed == name && !allowed.contains(&&*value)) {
            return Err(RelayError::settings(format!(
                "the Kafka property {given_name} would put events at risk; remove it"
            )));
        }
        config.set(name, value);
    }
    config.set("bootstrap.servers", brokers).set("acks", "all").set("enable.idempotence", "true");
    match kafka_login::fault(&config) {
        Some(fault) => Err(RelayError::settings(fault.to_owned())),
        None => Ok(config),
    }
}

/// Properties are applied in no fixed order, so another spelling could undo a later setting.
fn usual_name(name: &str) -> &str {
    // librdkafka drops `topic.` from any name that is not a property of the whole client.
    let is_of_client = name.starts_with("topic.metadata.") || name == "topic.blacklist";
    let name = if is_of_client { name } else { name.trim_start_matches("topic.") };
    match name {
        "delivery.timeout.ms" => "message.timeout.ms",
        "metadata.broker.list" => "bootstrap.servers",
        "queue.buffering.max.ms" => "linger.ms",
        "request.required.acks" => "acks",
        "retries" => "message.send.max.retries",
        "sasl.mechanism" => "sasl.mechanisms",
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_other_spelling_replaces_the_brokers_or_weakens_acks() {
        let config = client_config("ours:9092", [("metadata.broker.list", "other:9092")]).unwrap();
        let brokers = ["bootstrap.servers", "metadata.broker.list"].map(|name| config.get(name));
        assert_eq!(brokers, [Some("ours:9092"), None]);
        assert!(client_config("ours:9092", [("request.required.acks", "1")]).is_err());
    }
}
