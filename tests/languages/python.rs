//! The Python consumer, on real Kafka and the inbox's tables.

use outbox_contracts_tests::eventually;
use serde_json::json;
use uuid::Uuid;

use crate::consumers::{Analytics, enqueued, python_prints, shop_with_a_sale};

#[tokio::test]
async fn relayed_events_take_effect_once_and_the_rest_is_parked() {
    let db = shop_with_a_sale().await;
    let order = enqueued(&db, "OrderPlaced").await;
    let id = db.value("SELECT id FROM outbox WHERE payload @> '{\"version\": 2}'").await;
    let analytics = Analytics::new(db).await;
    let db = &analytics.db;
    let brokers = analytics.kafka.bootstrap();
    db.run(&["relay", "--once", "--sink", "kafka", "--brokers", &brokers]).await.exits(0);
    let mut consumer = analytics.start();
    analytics.until_settled(5).await;

    analytics.send(Some(id), order.to_string()).await;
    // An event that was applied is not parked, even by a build that cannot read it.
    analytics.send(Some(id), json!({"type": "OrderPlaced", "version": 3}).to_string()).await;
    analytics.send(None, order.to_string()).await;
    analytics.send(Some(Uuid::now_v7()), b"\xff\0").await;
    analytics
        .send(Some(Uuid::now_v7()), json!({"type": "OrderPlaced", "version": 3}).to_string())
        .await;
    analytics.until_settled(8).await;
    let sales = "SELECT concat_ws(' ', channel, country, cents, currency) FROM sales";
    assert_eq!(db.column::<String>(sales).await, ["web NL 4200 EUR"]);
    let refunds = "SELECT concat_ws(' ', cents, reason) FROM refunds";
    assert_eq!(db.column::<String>(refunds).await, ["1400 One tin arrived dented."]);
    let reasons = "SELECT reason FROM inbox_parked ORDER BY id";
    assert_eq!(db.column::<String>(reasons).await, ["missing-id", "undecodable", "newer-version"]);

    // A handler that fails ends the process, and the next one gets the message again.
    db.execute("ALTER TABLE sales ADD CONSTRAINT closed CHECK (false) NOT VALID").await;
    analytics.send(Some(Uuid::now_v7()), order.to_string()).await;
    consumer.wait().await.exits(1).says("CheckViolation");
    db.execute("ALTER TABLE sales DROP CONSTRAINT closed").await;
    let mut consumer = analytics.start();
    eventually("the sale is recorded", async || db.column::<String>(sales).await.len() == 2).await;
    let log = consumer.terminate().await.exits(0).stderr;
    assert_eq!(log.matches("INFO:analytics:outbox.event.").count(), 1, "{log}");
    assert_eq!(db.column::<String>(reasons).await.len(), 3);
}

#[tokio::test]
async fn models_keep_unions_formats_and_whole_integers() {
    const SCRIPT: &str = "
import sys
from analytics.inbox import decode
from analytics.models.payment.PaymentCaptured_v1 import PaymentCaptured
payment = decode(PaymentCaptured, sys.argv[1].encode())
print(type(payment.method).__name__, payment.method.last4)
print(type(payment.payment_id).__name__, payment.amount.cents)";
    let mut payment = enqueued(&shop_with_a_sale().await, "PaymentCaptured").await;
    payment["amount"]["cents"] = json!(i64::MAX);
    let printed = python_prints(SCRIPT, &payment.to_string());
    assert_eq!(printed, format!("PaymentMethodCard 4242\nUUID {}\n", i64::MAX));
}
