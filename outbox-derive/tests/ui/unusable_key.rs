use outbox_contracts::OutboxEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order", version = 1)]
struct Optional {
    #[outbox(key)]
    id: Option<u64>,
}

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order", version = 1)]
struct Float {
    #[outbox(key)]
    id: f64,
}

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order", version = 1)]
struct Skipped {
    #[outbox(key)]
    #[serde(skip)]
    id: u64,
}

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order", version = 1)]
struct Omitted {
    #[outbox(key)]
    #[serde(skip_serializing_if = "String::is_empty")]
    id: String,
}

fn main() {}
