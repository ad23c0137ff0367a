use outbox_contracts::OutboxEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = order, version = "1", name, kind = "full", crate = "not a path")]
struct Placed {
    #[outbox(key = true)]
    id: u64,
}

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order" version = 1)]
struct NoComma {
    #[outbox]
    id: u64,
}

fn main() {}
