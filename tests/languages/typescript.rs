//! The TypeScript consumer, validating with Ajv.

use std::process::Command;

use outbox_contracts_tests::{output, repository};
use serde_json::json;
use uuid::Uuid;

use crate::consumers::{enqueued, shipping, shop_with_a_sale};

#[tokio::test]
async fn events_enqueued_in_rust_are_read() {
    let db = shop_with_a_sale().await;
    let order: Uuid = db.value("SELECT id FROM orders").await;
    let payloads: Vec<String> = db.column("SELECT payload::text FROM outbox ORDER BY id").await;
    assert_eq!(
        shipping(&payloads).exits(0).stdout,
        format!("{order}: pick 3 x TEA-250 for Delft\n{order}: send\n"),
    );
}

#[tokio::test]
async fn a_payload_outside_its_contract_stops_it() {
    let order = enqueued(&shop_with_a_sale().await, "OrderPlaced").await;
    for (path, value) in [
        ("/version", json!(3)),
        ("/orderId", json!("17")),
        ("/lines/0/quantity", json!(1_u64 << 32)),
    ] {
        let mut changed = order.clone();
        *changed.pointer_mut(path).unwrap() = value;
        let stopped = shipping(&[&changed, &order]).exits(1).says(&format!("payload{path} must"));
        assert_eq!(stopped.stdout, "");
    }
}

#[tokio::test]
async fn strict_ajv_accepts_every_schema_and_its_events() {
    const SCRIPT: &str = "
        import { readFileSync } from 'node:fs';
        import { ajv } from './dist/validator.js';
        for (const [aggregate, payload] of JSON.parse(process.argv[1])) {
          const path = `../../schemas/${aggregate}/${payload.type}.v${payload.version}.json`;
          console.log(ajv.validate(JSON.parse(readFileSync(path)), payload) || ajv.errorsText());
        }";
    let all = "SELECT json_agg(json_build_array(aggregatetype, payload))::text FROM outbox";
    let events: String = shop_with_a_sale().await.value(all).await;
    let mut node = Command::new("node");
    node.current_dir(repository().join("examples/typescript"));
    let run = output(node.args(["--input-type=module", "--eval", SCRIPT, &events])).exits(0);
    assert_eq!(run.stdout, "true\n".repeat(5));
}
