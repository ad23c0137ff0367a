use outbox_contracts::OutboxEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "invoice", version = 1)]
pub struct InvoiceIssued {
    #[outbox(key)]
    pub number: u32,
    pub total: u32,
}
