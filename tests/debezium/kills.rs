use std::process::Command;

use outbox_contracts::{Batch, Outbox};
use outbox_contracts_tests::{Kafka, Process, built, eventually};
use shop::events::{Money, OrderId, PaymentCaptured, PaymentMethod, PaymentRefunded};
use sqlx::PgTransaction;
use uuid::Uuid;

use crate::stack::Stack;

const PAYMENTS: u128 = 1000;
const ENTRIES: u32 = 10;
const PER_TRANSACTION: usize = 20;

async fn enqueue(tx: &mut PgTransaction<'_>, payments: &[u128], entry: u32) -> Vec<Uuid> {
    let mut batch = Batch::new();
    for payment_id in payments.iter().copied().map(Uuid::from_u128) {
        let amount = Money { cents: 1, currency: "EUR".into() };
        if entry == 1 {
            let (order_id, method) =
                (OrderId(payment_id), PaymentMethod::Card { last4: "4242".into() });
            batch.push(&PaymentCaptured { payment_id, entry, order_id, amount, method }).unwrap();
        } else {
            batch.push(&PaymentRefunded { payment_id, entry, amount, reason: None }).unwrap();
        }
    }
    Outbox::default().enqueue_batch(tx, &batch).await.unwrap()
}

async fn commit(
    stack: &Stack,
    payments: &[u128],
    entries: std::ops::RangeInclusive<u32>,
) -> Vec<Uuid> {
    let mut ids = Vec::new();
    for entry in entries {
        for some in payments.chunks(PER_TRANSACTION) {
            let mut tx = stack.db.pool().begin().await.unwrap();
            ids.extend(enqueue(&mut tx, some, entry).await);
            tx.commit().await.unwrap();
        }
    }
    ids
}

/// The shop's consumer, which adds a line to its ledger each time that it applies an event.
fn billing(stack: &Stack) -> Process {
    let mut billing = Command::new(built("billing"));
    billing.env("DATABASE_URL", stack.db.url()).env("KAFKA_BROKERS", stack.kafka.bootstrap());
    Process::spawn(billing.args(["session.timeout.ms=6000", "heartbeat.interval.ms=500"]))
}

#[tokio::test]
async fn each_of_ten_thousand_events_takes_effect_once_though_worker_and_consumer_are_killed() {
    // Its own broker, or every other suite's consumer would read these events too.
    let mut stack = Stack::start(Kafka::private().await, "").await;
    for topic in ["outbox.event.order", "outbox.event.payment"] {
        stack.kafka.create_topic(topic, 3).await;
    }
    let mut consumer = billing(&stack);
    let payments: Vec<u128> = (0..PAYMENTS).collect();
    let mut ids = commit(&stack, &payments, 1..=2).await;

    // The first kill comes with a transaction open, and offsets stored that are past its inserts.
    let mut open = stack.db.pool().begin().await.unwrap();
    ids.extend(enqueue(&mut open, &payments[..100], 3).await);
    ids.extend(commit(&stack, &payments[100..], 3..=3).await);
    stack.confirmation().await;
    stack.worker.kill();
    open.commit().await.unwrap();
    let backlog = commit(&stack, &payments, 4..=7).await;
    ids.extend(&backlog);

    // The second comes as soon as the backlog starts to arrive.
    stack.worker.restart().await;
    stack.arrival("payment", &backlog[..1]).await;
    stack.worker.kill();

    // The consumer is killed inside a handler, with an event claimed and its effect unwritten.
    let has_begun = "SELECT count(*) > 0 FROM inbox";
    eventually("billing is at work", async || stack.db.value(has_begun).await).await;
    let mut obstacle = stack.db.pool().begin().await.unwrap();
    sqlx::query("LOCK TABLE ledger IN SHARE MODE").execute(&mut *obstacle).await.unwrap();
    ids.extend(commit(&stack, &payments, 8..=ENTRIES).await);
    stack.worker.restart().await;
    let is_stuck =
        "SELECT count(*) > 0 FROM pg_locks WHERE relation = 'ledger'::regclass AND NOT granted";
    eventually("a handler waits", async || stack.db.value(is_stuck).await).await;
    consumer.kill();
    obstacle.rollback().await.unwrap();
    consumer = billing(&stack);

    assert_eq!(ids.len(), 10_000);
    let records = stack.arrival("payment", &ids).await;
    let applied = "SELECT count(DISTINCT event_id) = 10000 FROM ledger";
    eventually("every event is applied", async || stack.db.value(applied).await).await;
    consumer.terminate().await.exits(0);
    ids.sort();
    assert!(stack.db.column::<Uuid>("SELECT event_id FROM ledger ORDER BY 1").await == ids);
    let out_of_order = "SELECT count(*) FROM (SELECT entry, row_number() OVER (PARTITION BY payment_id ORDER BY line)
                        FROM ledger) AS lines WHERE entry <> row_number";
    assert_eq!(stack.db.value::<i64>(out_of_order).await, 0);
    assert_eq!(stack.db.value::<i64>("SELECT count(*) FROM inbox_parked").await, 0);
    println!("{} events were delivered as {} records", ids.len(), records.len());
}
