use outbox_contracts::OutboxEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order", version = 1)]
enum Order {
    Placed,
}

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order", version = 1)]
struct Placed(u64);

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[serde(transparent)]
#[outbox(aggregate = "order", version = 1)]
struct Bare {
    #[outbox(key)]
    id: u64,
}

fn main() {}
