use outbox_contracts::OutboxEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order", version = 1, version = 2)]
struct Placed {
    #[outbox(key)]
    id: u64,
}

fn main() {}
