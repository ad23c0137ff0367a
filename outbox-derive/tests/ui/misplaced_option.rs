use outbox_contracts::OutboxEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order", key = "id")]
struct Placed {
    #[outbox(version = 1)]
    id: u64,
}

fn main() {}
