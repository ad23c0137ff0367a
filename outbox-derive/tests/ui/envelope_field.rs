use outbox_contracts::OutboxEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order", version = 1)]
struct Placed {
    #[outbox(key)]
    id: u64,
    r#type: String,
    #[serde(rename = "version")]
    revision: u8,
}

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[serde(rename_all = "camelCase")]
#[outbox(aggregate = "order", version = 1)]
struct Renamed {
    #[outbox(key)]
    id: u64,
    type_: String,
}

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[serde(tag = "type")]
#[outbox(aggregate = "order", version = 1)]
struct Tagged {
    #[outbox(key)]
    id: u64,
}

fn main() {}
