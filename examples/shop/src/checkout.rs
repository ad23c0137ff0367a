//! The producer: each business write and its events share one transaction.

use anyhow::{Context, Result};
use chrono::Utc;
use outbox_contracts::{Batch, OutboxEvent};
use sqlx::PgPool;
use uuid::Uuid;

use crate::events::{
    Address, Channel, Line, Money, OrderId, OrderPlaced, OrderPlacedV1, OrderStatus,
    OrderStatusChanged, PaymentCaptured, PaymentMethod, PaymentRefunded,
};

pub async fn create_tables(pool: &PgPool) -> Result<()> {
    sqlx::raw_sql(include_str!("../tables.sql")).execute(pool).await?;
    Ok(())
}

pub async fn place_order(
    pool: &PgPool,
    customer_id: Uuid,
    lines: Vec<Line>,
    ship_to: Option<Address>,
) -> Result<OrderId> {
    let order_id = OrderId(Uuid::now_v7());
    let total_cents = lines.iter().map(|line| line.unit_cents * i64::from(line.quantity)).sum();

    let mut tx = pool.begin().await?;
    sqlx::query("INSERT INTO orders (id, customer_id, total_cents) VALUES ($1, $2, $3)")
        .bind(order_id.0)
        .bind(customer_id)
        .bind(total_cents)
        .execute(&mut *tx)
        .await?;
    let old = OrderPlacedV1 { order_id, customer_id, total_cents };
    let new = OrderPlaced {
        order_id,
        customer_id,
        lines,
        total: euros(total_cents),
        channel: Channel::Web.into(),
        ship_to,
        placed_at: Utc::now(),
    };
    // Both versions go out until the last reader of version 1 has moved on.
    Batch::new().push_versions(&[&old, &new])?.enqueue(&mut tx).await?;
    tx.commit().await?;
    Ok(order_id)
}

/// Takes the order's total, and returns the payment's id.
pub async fn pay(pool: &PgPool, order_id: OrderId, method: PaymentMethod) -> Result<Uuid> {
    let payment_id = Uuid::now_v7();

    let mut tx = pool.begin().await?;
    // The update locks the order's row, so its events are enqueued in the order of its revisions.
    let (revision, cents): (i32, i64) = sqlx::query_as(
        "UPDATE orders SET status = 'paid', revision = revision + 1 \
         WHERE id = $1 AND status = 'placed' RETURNING revision, total_cents",
    )
    .bind(order_id.0)
    .fetch_optional(&mut *tx)
    .await?
    .context("no such order is waiting for payment")?;
    sqlx::query("INSERT INTO payments (id, order_id, balance_cents) VALUES ($1, $2, $3)")
        .bind(payment_id)
        .bind(order_id.0)
        .bind(cents)
        .execute(&mut *tx)
        .await?;
    let captured = PaymentCaptured { payment_id, entry: 1, order_id, amount: euros(cents), method };
    captured.enqueue(&mut tx).await?;
    let revision = revision.try_into()?;
    OrderStatusChanged { order_id, revision, status: OrderStatus::Paid }.enqueue(&mut tx).await?;
    tx.commit().await?;
    Ok(payment_id)
}

/// Gives back part of a payment. The table refuses more than is left, and then nothing is sent.
pub async fn refund(
    pool: &PgPool,
    payment_id: Uuid,
    cents: i64,
    reason: Option<String>,
) -> Result<()> {
    let mut tx = pool.begin().await?;
    let entry: i32 = sqlx::query_scalar(
        "UPDATE payments SET balance_cents = balance_cents - $2, entries = entries + 1 \
         WHERE id = $1 RETURNING entries",
    )
    .bind(payment_id)
    .bind(cents)
    .fetch_one(&mut *tx)
    .await?;
    let entry = entry.try_into()?;
    PaymentRefunded { payment_id, entry, amount: euros(cents), reason }.enqueue(&mut tx).await?;
    Ok(tx.commit().await?)
}

/// Places an order, pays it and refunds a little, which enqueues one of every event.
pub async fn sample_sale(pool: &PgPool) -> Result<OrderId> {
    let lines = vec![Line { sku: "TEA-250".into(), quantity: 3, unit_cents: 1400 }];
    let address = Address { street: "Kade 1".into(), city: "Delft".into(), country: "NL".into() };
    let order_id = place_order(pool, Uuid::now_v7(), lines, Some(address)).await?;
    let payment_id = pay(pool, order_id, PaymentMethod::Card { last4: "4242".into() }).await?;
    refund(pool, payment_id, 1400, Some("One tin arrived dented.".into())).await?;
    Ok(order_id)
}

fn euros(cents: i64) -> Money {
    Money { cents, currency: "EUR".into() }
}
