use outbox_contracts::OutboxEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "sales order", version = 0, colour = "red")]
struct Placed {
    version: u8,
}

fn still_an_event(event: &Placed) -> bool {
    event.encode().is_ok()
}

fn main() {}
