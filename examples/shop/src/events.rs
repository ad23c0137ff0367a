//! The shop's events. Their contracts are published in the repository's `schemas/`.

use chrono::{DateTime, Utc};
use outbox_contracts::{OpenEnum, OutboxEvent};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// A customer placed an order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[serde(rename_all = "camelCase")]
#[outbox(name = "OrderPlaced", aggregate = "order", version = 1)]
#[outbox(deprecated = "Version 2 adds the currency and the order's lines.")]
pub struct OrderPlacedV1 {
    #[outbox(key)]
    pub order_id: OrderId,
    /// Who placed the order.
    pub customer_id: Uuid,
    /// The total in euro cents, with tax.
    pub total_cents: i64,
}

/// A customer placed an order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[serde(rename_all = "camelCase")]
#[outbox(aggregate = "order", version = 2)]
pub struct OrderPlaced {
    #[outbox(key)]
    pub order_id: OrderId,
    /// Who placed the order.
    pub customer_id: Uuid,
    /// What was ordered.
    pub lines: Vec<Line>,
    /// The total, with tax.
    pub total: Money,
    /// Where the order came from. New channels can appear at any time.
    pub channel: OpenEnum<Channel>,
    /// Null when the customer collects the order.
    pub ship_to: Option<Address>,
    /// When the customer confirmed the order.
    pub placed_at: DateTime<Utc>,
}

/// Where an order stands now. Only the newest one matters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[serde(rename_all = "camelCase")]
#[outbox(aggregate = "order", version = 1, kind = "snapshot")]
pub struct OrderStatusChanged {
    #[outbox(key)]
    pub order_id: OrderId,
    /// Rises with each change to the order.
    #[outbox(sequence)]
    pub revision: u32,
    /// The status from now on.
    pub status: OrderStatus,
}

/// Money was taken for an order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[serde(rename_all = "camelCase")]
#[outbox(aggregate = "payment", version = 1)]
pub struct PaymentCaptured {
    /// The payment's id.
    #[outbox(key)]
    pub payment_id: Uuid,
    /// The place of this entry in the payment's ledger. The capture is 1.
    #[outbox(sequence)]
    pub entry: u32,
    /// The order that was paid.
    pub order_id: OrderId,
    /// What was taken.
    pub amount: Money,
    /// How the customer paid.
    pub method: PaymentMethod,
}

/// Some or all of a payment was given back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[serde(rename_all = "camelCase")]
#[outbox(aggregate = "payment", version = 1)]
pub struct PaymentRefunded {
    /// The payment's id.
    #[outbox(key)]
    pub payment_id: Uuid,
    /// The place of this entry in the payment's ledger.
    #[outbox(sequence)]
    pub entry: u32,
    /// What was given back.
    pub amount: Money,
    /// Why, if support gave a reason.
    pub reason: Option<String>,
}

/// The id of an order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OrderId(pub Uuid);

/// One product in an order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Line {
    /// The product's stock-keeping unit.
    #[schemars(example = &"TEA-250")]
    pub sku: String,
    /// How many were ordered.
    pub quantity: u32,
    /// The price of one, in the order's currency.
    pub unit_cents: i64,
}

/// An amount of one currency.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Money {
    /// The amount in the currency's smallest unit.
    #[schemars(example = 4200)]
    pub cents: i64,
    /// The ISO 4217 code.
    #[schemars(example = &"EUR")]
    pub currency: String,
}

/// A postal address.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Address {
    /// The street and number.
    pub street: String,
    /// The town or city.
    pub city: String,
    /// The ISO 3166 two-letter code.
    #[schemars(example = &"NL")]
    pub country: String,
}

/// A place where orders are taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Channel {
    Web,
    App,
    Store,
}

/// A stage in the life of an order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OrderStatus {
    Placed,
    Paid,
    Shipped,
    Cancelled,
}

/// A way to pay.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum PaymentMethod {
    /// A debit or credit card.
    Card { last4: String },
    /// A transfer from a bank account.
    BankTransfer { reference: String },
}
