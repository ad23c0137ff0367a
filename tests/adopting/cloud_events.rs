//! The official Python SDK reads both modes, from Debezium and from both of the relay's sinks.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::http::HeaderMap;
use outbox_contracts::{Outbox, OutboxEvent};
use outbox_contracts_tests::{Cluster, Connect, Database, Kafka, output, repository};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::page::blocks;

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "parcel", version = 1, envelope = "cloudevents")]
struct Structured {
    #[outbox(key)]
    id: String,
}

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "parcel", version = 1, envelope = "bare")]
struct Binary {
    #[outbox(key)]
    id: String,
}

const KEY: &str = "é \"1\" 100%";

/// Commits one event in each mode, and returns what the SDK must make of them.
async fn commit(db: &Database) -> Value {
    let outbox = Outbox::default().cloud_events_headers("/shop/orders");
    let mut tx = db.pool().begin().await.unwrap();
    let ids: [Uuid; 2] = [
        outbox.enqueue(&mut tx, &Structured { id: KEY.into() }).await.unwrap(),
        outbox.enqueue(&mut tx, &Binary { id: KEY.into() }).await.unwrap(),
    ];
    tx.commit().await.unwrap();
    json!([
        [ids[0], "/parcel", "Structured", KEY, {"id": KEY}],
        [ids[1], "/shop/orders", "Binary", KEY, {"id": KEY}],
    ])
}

fn read(messages: &[Value]) -> Value {
    let python = std::env::var("CLOUD_EVENTS_PYTHON").expect("run this with tests/run");
    let script = repository().join("tests/adopting/read_cloud_events.py");
    output(Command::new(python).arg(script).arg(json!(messages).to_string())).exits(0).json()
}

fn settings() -> String {
    blocks("enqueue.md", "CloudEvents", "toml").remove(0)
}

#[tokio::test]
async fn from_kafka_by_debezium_and_by_the_relay() {
    let (cluster, kafka) = (Cluster::start(&[]).await, Kafka::shared().await);
    let db = cluster.database().await;
    db.configure(&settings());
    for delivery in ["polling", "debezium"] {
        db.run(&["migrate", "--delivery", delivery]).await.exits(0);
    }
    let expected = commit(&db).await;

    let worker = Connect::start(&kafka, &db.run(&["connector"]).await.exits(0).json()).await;
    kafka.wait_for_records("outbox.event.parcel", 2).await;
    drop(worker);
    db.run(&["relay", "--sink=kafka", "--once", "--brokers", &kafka.bootstrap()]).await.exits(0);

    let records = kafka.records("outbox.event.parcel").await;
    let message = |it: &outbox_contracts_tests::Record| json!({"headers": it.headers, "key": it.key, "body": it.value});
    let messages: Vec<_> = records.iter().map(message).collect();
    let (from_debezium, from_relay) = messages.split_at(2);
    assert_eq!(from_debezium, from_relay);
    assert_eq!(read(from_debezium), expected);
}

#[tokio::test]
async fn from_http_by_the_relay() {
    let db = Database::new().await;
    db.configure(&settings());
    db.run(&["migrate", "--delivery", "polling"]).await.exits(0);
    let expected = commit(&db).await;

    let requests = Arc::new(Mutex::new(Vec::new()));
    let log = requests.clone();
    let receive = async move |headers: HeaderMap, body: String| {
        let text = |(name, value): (&_, &axum::http::HeaderValue)| {
            (ToString::to_string(name), value.to_str().unwrap().to_owned())
        };
        let headers: BTreeMap<_, _> = headers.iter().map(text).collect();
        log.lock().unwrap().push(json!({"headers": headers, "key": null, "body": body}));
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let routes = axum::Router::new().route("/", axum::routing::post(receive));
    tokio::spawn(async { axum::serve(listener, routes).await });
    db.run(&["relay", "--sink=http", "--once", "--url", &url]).await.exits(0);

    assert_eq!(read(&requests.lock().unwrap()), expected);
}
