//! The Python package, installed outside the checkout, and the example that uses it.

mod envelopes;

use std::fs;

use outbox_contracts_tests::{Database, Kafka, binary, output, repository};
use serde_json::json;
use uuid::Uuid;

use crate::consumers::{Analytics, enqueued, python, python_types, shop_with_a_sale};
use crate::scenario;

/// They include the conformance cases and the manual's examples.
#[tokio::test(flavor = "multi_thread")]
async fn the_packages_own_tests_pass() {
    // The manual reads the default topics, which other suites fill on the shared broker.
    let (db, kafka) = (Database::new().await, Kafka::private().await);
    let mut pytest = python();
    pytest.args(["-m", "pytest", "--quiet", "-p", "no:cacheprovider"]);
    pytest.current_dir(repository().join("packages/python")).env("TEST_COMMAND", binary());
    pytest.env("TEST_DATABASE_URL", db.url()).env("TEST_KAFKA_BROKERS", kafka.bootstrap());
    let printed = output(&mut pytest).exits(0).stdout;
    assert!(!printed.contains("skipped"), "{printed}");
}

#[tokio::test(flavor = "multi_thread")]
async fn each_change_is_applied_once_in_order() {
    let folder = tempfile::tempdir().unwrap();
    python_types(&repository().join("schemas"), &folder.path().join("models"));
    fs::write(folder.path().join("consumer.py"), include_str!("scenario.py")).unwrap();
    scenario::each_change_is_applied_once_in_order(|| {
        let mut consumer = python();
        consumer.arg("consumer.py").current_dir(&folder);
        consumer
    })
    .await;
}

#[tokio::test]
async fn the_example_applies_relayed_events_once_and_parks_the_rest() {
    let db = shop_with_a_sale().await;
    let order = enqueued(&db, "OrderPlaced").await;
    let id = db.value("SELECT id FROM outbox WHERE payload @> '{\"version\": 2}'").await;
    let analytics = Analytics::new(db).await;
    let db = &analytics.db;
    let brokers = analytics.kafka.bootstrap();
    db.run(&["relay", "--once", "--sink", "kafka", "--brokers", &brokers]).await.exits(0);
    let mut consumer = analytics.start();
    analytics.until_settled(5).await;

    let newer = json!({"type": "OrderPlaced", "version": 3}).to_string();
    analytics.send(Some(id), order.to_string()).await;
    // An event that was applied is not parked, even by a build that cannot read it.
    analytics.send(Some(id), &newer).await;
    analytics.send(None, order.to_string()).await;
    analytics.send(Some(Uuid::now_v7()), b"\xff\0").await;
    analytics.send(Some(Uuid::now_v7()), &newer).await;
    analytics.until_settled(8).await;
    consumer.terminate().await.exits(0);
    let sales = "SELECT concat_ws(' ', channel, country, cents, currency) FROM sales";
    assert_eq!(db.column::<String>(sales).await, ["web NL 4200 EUR"]);
    let refunds = "SELECT concat_ws(' ', cents, reason) FROM refunds";
    assert_eq!(db.column::<String>(refunds).await, ["1400 One tin arrived dented."]);
    let reasons = "SELECT reason FROM inbox_parked ORDER BY id";
    assert_eq!(db.column::<String>(reasons).await, ["missing-id", "undecodable", "newer-version"]);
}
