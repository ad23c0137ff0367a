use outbox_contracts::OutboxEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order", version = 1)]
struct Placed {
    #[outbox(key)]
    id: u64,
    #[outbox(sequence)]
    revision: String,
}

fn main() {}
