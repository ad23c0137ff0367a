use outbox_contracts::OutboxEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "invoice", version = 2)]
pub struct InvoiceIssued {
    #[outbox(key)]
    pub number: u32,
    pub total: Money,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Money {
    pub cents: u32,
    pub currency: String,
}

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(name = "InvoiceIssued", aggregate = "invoice", version = 1)]
#[outbox(deprecated = "Version 2 has the currency.")]
pub struct InvoiceIssuedV1 {
    #[outbox(key)]
    pub number: u32,
    pub total: u32,
}

impl From<InvoiceIssuedV1> for InvoiceIssued {
    fn from(old: InvoiceIssuedV1) -> Self {
        Self { number: old.number, total: Money { cents: old.total, currency: "EUR".into() } }
    }
}
