//! Describes the topics and their messages in AsyncAPI 3.

use std::collections::BTreeMap;

use outbox_store::contract::{COMPUTED_KEY, Contract, Meta, PASSED_KEY};
use outbox_store::envelope::TYPE_HEADER;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::draft7;
use super::event::{EventPage, Version};

const KAFKA_BINDING_VERSION: &str = "0.5.0";

pub fn document(title: &str, events: &[EventPage<'_>], base_url: Option<&str>) -> Value {
    let (mut messages, mut schemas) = (Map::new(), Map::new());
    let mut topics: BTreeMap<&str, Vec<&Contract>> = BTreeMap::new();
    let mut digest = Sha256::new();
    for version in events.iter().flat_map(|event| &event.versions) {
        let contract = version.contract;
        messages.insert(message_id(contract), message(version, base_url));
        draft7::add_components(&mut schemas, &message_id(contract), &contract.schema);
        topics.entry(&contract.meta.topic).or_default().push(contract);
        digest.update(contract.render(None));
    }

    let (mut channels, mut operations) = (Map::new(), Map::new());
    for (topic, contracts) in topics {
        let id = draft7::component_name(topic, |id| channels.contains_key(id));
        operations.extend(operation(&id, &contracts).map(|send| (format!("send.{id}"), send)));
        channels.insert(id, channel(topic, &contracts));
    }
    // The contracts have no version in common, so the document's is a digest of them all.
    let version: String = digest.finalize().iter().take(6).map(|it| format!("{it:02x}")).collect();
    json!({
        "asyncapi": "3.0.0",
        "info": {
            "title": title,
            "version": version,
            "description": "Events from a transactional outbox. Each is delivered at least once.",
        },
        "defaultContentType": "application/json",
        "channels": channels,
        "operations": operations,
        "components": {"messages": messages, "schemas": schemas},
    })
}

fn message_id(contract: &Contract) -> String {
    format!("{}.v{}", contract.name, contract.version)
}

fn channel(topic: &str, contracts: &[&Contract]) -> Value {
    let reference =
        |id: String| (id.clone(), json!({"$ref": format!("#/components/messages/{id}")}));
    json!({
        "address": topic,
        "messages": contracts.iter().map(|it| reference(message_id(it))).collect::<Map<_, _>>(),
        "bindings": {"kafka": {"topic": topic, "bindingVersion": KAFKA_BINDING_VERSION}},
    })
}

/// A retired message may still be on its channel, but is no longer sent.
fn operation(channel: &str, contracts: &[&Contract]) -> Option<Value> {
    let sent: Vec<Value> = (contracts.iter().filter(|contract| !contract.meta.retired))
        .map(|it| json!({"$ref": format!("#/channels/{channel}/messages/{}", message_id(it))}))
        .collect();
    let channel = json!({"$ref": format!("#/channels/{channel}")});
    (!sent.is_empty()).then(|| json!({"action": "send", "channel": channel, "messages": sent}))
}

fn message(version: &Version<'_>, base_url: Option<&str>) -> Value {
    let contract = version.contract;
    let Meta { aggregate, key, envelope, .. } = &contract.meta;
    let key = match key.as_str() {
        COMPUTED_KEY | PASSED_KEY => format!("The id of the {aggregate}."),
        field => format!("The id of the {aggregate}: `{field}` as text."),
    };
    let mut message = json!({
        "name": contract.name,
        "title": contract.id().to_string(),
        "headers": {
            "type": "object",
            "required": ["id"],
            "properties": {"id": {
                "type": "string",
                "format": "uuid",
                "description": "The event's id. It is the same each time the event is delivered.",
            }},
        },
        "payload": {"$ref": format!("#/components/schemas/{}", message_id(contract))},
        "bindings": {"kafka": {
            "key": {"type": "string", "description": key},
            "bindingVersion": KAFKA_BINDING_VERSION,
        }},
        "x-outbox": contract.meta,
        "x-consumers": version.reader_names(),
    });
    if !envelope.is_default() {
        message["contentType"] = envelope.content_type().into();
    }
    for name in &version.headers {
        message["headers"]["properties"][name] = json!({"type": "string"});
    }
    let mut required = vec!["id"];
    required.extend(envelope.needs_type_header().then_some(TYPE_HEADER));
    required.extend(envelope.type_header.as_deref());
    for name in &required[1..] {
        message["headers"]["properties"][name] = json!({"const": contract.event_type()});
    }
    message["headers"]["required"] = json!(required);
    if !version.producers.is_empty() {
        message["x-producers"] = json!(version.producers);
    }
    if let Some(description) = version.description {
        message["description"] = description.into();
    }
    if let Some(payload) = &version.example {
        message["examples"] = json!([{"payload": payload}]);
    }
    if contract.meta.deprecated.is_some() || contract.meta.retired {
        message["deprecated"] = true.into();
    }
    if let Some(base_url) = base_url {
        message["externalDocs"] =
            json!({"description": "JSON Schema", "url": contract.url(base_url)});
    }
    message
}
