use outbox_contracts::OutboxEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order", version = 1)]
enum Empty {}

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(name = "Order", aggregate = "order", version = 1)]
enum Named {
    Moved(u8, u8),
}

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[serde(untagged)]
#[outbox(aggregate = "order", version = 1)]
enum Untagged {
    Paid {
        #[outbox(key)]
        id: u64,
    },
}

fn main() {}
