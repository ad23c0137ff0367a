use std::collections::BTreeSet;

use outbox_contracts_tests::repository;
use serde_json::Value;
use shop::checkout;

use crate::database;

#[tokio::test]
async fn what_the_shop_enqueues_is_valid_under_its_published_schemas() {
    let database = database().await;
    checkout::create_tables(database.pool()).await.unwrap();
    checkout::sample_sale(database.pool()).await.unwrap();

    let rows: Vec<(String, String, String)> =
        sqlx::query_as("SELECT aggregatetype, aggregateid, payload::text FROM outbox")
            .fetch_all(database.pool())
            .await
            .unwrap();
    let mut used = BTreeSet::new();
    for (aggregate, key, payload) in rows {
        let payload: Value = serde_json::from_str(&payload).unwrap();
        let (name, version) = (payload["type"].as_str().unwrap(), &payload["version"]);
        let file = repository().join(format!("schemas/{aggregate}/{name}.v{version}.json"));
        let schema: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();

        let validator = jsonschema::options().should_validate_formats(true).build(&schema).unwrap();
        validator.validate(&payload).unwrap();
        assert_eq!(payload[schema["x-outbox"]["key"].as_str().unwrap()], key);
        used.insert(file);
    }
    let published = walkdir::WalkDir::new(repository().join("schemas")).min_depth(2).into_iter();
    assert_eq!(used, published.map(|entry| entry.unwrap().into_path()).collect());
}

#[tokio::test]
async fn a_refund_that_the_business_write_refuses_sends_nothing() {
    let database = database().await;
    checkout::create_tables(database.pool()).await.unwrap();
    checkout::sample_sale(database.pool()).await.unwrap();
    let payment = database.value("SELECT id FROM payments").await;

    assert!(checkout::refund(database.pool(), payment, 1_000_000, None).await.is_err());
    let refunds = "SELECT count(*) FROM outbox WHERE type = 'PaymentRefunded'";
    assert_eq!(database.value::<i64>(refunds).await, 1);
}
