//! What the shop's real types write: every variant, and the ends of every range.

use chrono::DateTime;
use outbox_contracts::{OpenEnum, OutboxEvent};
use serde_json::Value;
use shop::events::*;
use uuid::Uuid;

fn payload(event: impl OutboxEvent) -> Value {
    serde_json::from_str(event.encode().unwrap().payload()).unwrap()
}

pub fn all() -> Vec<Value> {
    let id = Uuid::now_v7();
    let (order_id, customer_id, payment_id) = (OrderId(id), id, id);
    let mut messages = Vec::new();
    for (cents, count, text) in
        [(4200, 3, "EUR"), (i64::MAX, u32::MAX, "\"é😀\n"), (i64::MIN, 0, "")]
    {
        let (money, text) = (|| Money { cents, currency: text.into() }, || text.to_owned());
        messages.push(payload(OrderPlacedV1 { order_id, customer_id, total_cents: cents }));

        let known = [Channel::Web, Channel::App, Channel::Store].map(OpenEnum::Known);
        let channels = known.into_iter().chain([OpenEnum::Unknown("kiosk".into())]);
        for (lines, channel) in channels.enumerate() {
            messages.push(payload(OrderPlaced {
                order_id,
                customer_id,
                lines: vec![Line { sku: text(), quantity: count, unit_cents: cents }; lines],
                total: money(),
                channel,
                ship_to: (lines > 1).then(|| Address {
                    street: text(),
                    city: text(),
                    country: text(),
                }),
                placed_at: DateTime::from_timestamp(1_800_000_000, 123_456_000).unwrap(),
            }));
        }
        use OrderStatus::*;
        for status in [Placed, Paid, Shipped, Cancelled] {
            messages.push(payload(OrderStatusChanged { order_id, revision: count, status }));
        }
        use PaymentMethod::*;
        for method in [Card { last4: text() }, BankTransfer { reference: text() }] {
            let amount = money();
            messages.push(payload(PaymentCaptured {
                payment_id,
                entry: count,
                order_id,
                amount,
                method,
            }));
        }
        for reason in [None, Some(text())] {
            messages.push(payload(PaymentRefunded {
                payment_id,
                entry: count,
                amount: money(),
                reason,
            }));
        }
    }
    messages
}
