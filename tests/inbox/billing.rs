//! The shop's Rust consumer, as a process.

use std::process::Command;

use outbox_contracts::inbox::Message;
use outbox_contracts_tests::{Kafka, Process, built, eventually, unique};
use shop::checkout;
use uuid::Uuid;

use crate::fixture::database;
use crate::kafka::Topic;

#[tokio::test]
async fn billing_books_a_sale_once_and_in_order_and_stops_on_sigterm() {
    let db = database().await;
    db.run(&["migrate", "--no-slot"]).await.exits(0);
    checkout::create_tables(db.pool()).await.unwrap();
    let order = checkout::sample_sale(db.pool()).await.unwrap().0;
    let payment: Uuid = db.value("SELECT id FROM payments").await;
    let newest_first = "SELECT id, aggregatetype, payload::text FROM outbox ORDER BY id DESC";
    let rows: Vec<(Uuid, String, String)> =
        sqlx::query_as(newest_first).fetch_all(db.pool()).await.unwrap();
    for (id, aggregate, payload) in rows.iter().chain(&rows) {
        let topic = Topic::named(&format!("outbox.event.{aggregate}")).await;
        topic.send(0, &Message::new(*id, payload.as_str())).await;
    }

    let mut billing = Process::spawn(
        Command::new(built("billing"))
            .env("DATABASE_URL", db.url())
            .env("KAFKA_BROKERS", Kafka::shared().await.bootstrap())
            .arg(format!("group.id={}", unique("billing"))),
    );
    let settled = "SELECT count(*) FROM inbox JOIN outbox ON id = event_id";
    eventually("the sale is settled", async || db.value::<i64>(settled).await == 5).await;
    billing.terminate().await.exits(0);

    let booked = format!("SELECT cents FROM ledger WHERE payment_id = '{payment}' ORDER BY line");
    assert_eq!(db.column::<i64>(&booked).await, [4200, -1400]);
    let invoiced = format!("SELECT cents FROM invoices WHERE order_id = '{order}'");
    assert_eq!(db.value::<i64>(&invoiced).await, 4200);
}
