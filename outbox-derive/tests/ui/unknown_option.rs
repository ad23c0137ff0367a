use outbox_contracts::OutboxEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(agregate = "order", version = 1, topic = "orders")]
struct Placed {
    #[outbox(kye)]
    id: u64,
}

fn main() {}
