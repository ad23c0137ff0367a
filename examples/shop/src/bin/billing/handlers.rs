//! What billing does with each event.

use outbox_contracts::inbox::{Dispatcher, HandlerError, Inbox, Received};
use shop::events::{OrderPlaced, OrderPlacedV1, PaymentCaptured, PaymentMethod, PaymentRefunded};
use sqlx::{PgPool, PgTransaction};
use uuid::Uuid;

pub fn dispatcher(pool: PgPool) -> Dispatcher {
    Dispatcher::new(pool, Inbox::new("billing"))
        .on(async |tx, order: Received<OrderPlacedV1>| {
            invoice(tx, order.order_id.0, order.total_cents, "EUR").await
        })
        .on(async |tx, order: Received<OrderPlaced>| {
            invoice(tx, order.order_id.0, order.total.cents, &order.total.currency).await
        })
        .on(book_capture)
        .on(book_refund)
        .ignore_other_types(true)
}

/// The shop sends each order in both versions. The inbox lets in whichever comes first.
async fn invoice(
    tx: &mut PgTransaction<'_>,
    order_id: Uuid,
    cents: i64,
    currency: &str,
) -> Result<(), HandlerError> {
    sqlx::query("INSERT INTO invoices VALUES ($1, $2, $3)")
        .bind(order_id)
        .bind(cents)
        .bind(currency)
        .execute(&mut **tx)
        .await?;
    Ok(())
}

async fn book_capture(
    tx: &mut PgTransaction<'_>,
    capture: Received<PaymentCaptured>,
) -> Result<(), HandlerError> {
    let order = capture.order_id.0;
    let memo = match &capture.method {
        PaymentMethod::Card { last4 } => format!("order {order}, card ending {last4}"),
        PaymentMethod::BankTransfer { .. } => format!("order {order}, bank transfer"),
    };
    let (id, cents) = (capture.event_id(), capture.amount.cents);
    book(tx, id, capture.payment_id, capture.entry, cents, &memo).await
}

/// `entry` is the payment's sequence, so a refund is never booked before its capture.
async fn book_refund(
    tx: &mut PgTransaction<'_>,
    refund: Received<PaymentRefunded>,
) -> Result<(), HandlerError> {
    if refund.amount.cents < 0 {
        return Err(HandlerError::reject("a refund cannot be negative"));
    }
    book(tx, refund.event_id(), refund.payment_id, refund.entry, -refund.amount.cents, "refund")
        .await
}

async fn book(
    tx: &mut PgTransaction<'_>,
    event_id: Uuid,
    payment_id: Uuid,
    entry: u32,
    cents: i64,
    memo: &str,
) -> Result<(), HandlerError> {
    sqlx::query(
        "INSERT INTO ledger (event_id, payment_id, entry, cents, memo) VALUES ($1, $2, $3, $4, $5)",
    )
    .bind(event_id)
    .bind(payment_id)
    .bind(i64::from(entry))
    .bind(cents)
    .bind(memo)
    .execute(&mut **tx)
    .await?;
    Ok(())
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn the_manifest_lists_what_is_handled() {
        let pool = sqlx::PgPool::connect_lazy("postgres://").unwrap();
        super::dispatcher(pool).check_manifest("consumers/billing.toml").unwrap();
    }
}
