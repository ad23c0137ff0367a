use std::fs;

use outbox_contracts::{EnqueueError, Outbox, OutboxEvent, Table};
use outbox_contracts_tests::{Kafka, Record, eventually, repository};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::stack::{Stack, event};

event!(Step, "Ordered-steps");
event!(Note, "notes");
event!(Awkward, "awkward");
event!(
    Largest,
    "longest-topic-longest-topic-longest-topic-longest-topic-longest-topic-longest-topic-longest-topic-longest-topic-longest-topic-longest-topic-longest-topic-longest-topic-longest-topic-longest-topic-longest-topic-longest-topic-longest-topi"
);

#[tokio::test]
async fn events_arrive_in_commit_order_with_key_id_and_a_payload_that_fits_the_contract() {
    let stack = Stack::start(Kafka::shared().await, "").await;
    shop::checkout::create_tables(stack.db.pool()).await.unwrap();
    shop::checkout::sample_sale(stack.db.pool()).await.unwrap();
    let rows = "SELECT id, aggregatetype, aggregateid, type, payload::text FROM outbox";
    let rows: Vec<(Uuid, String, String, String, String)> =
        sqlx::query_as(rows).fetch_all(stack.db.pool()).await.unwrap();
    assert_eq!(rows.len(), 5);
    for (id, aggregate, key, name, payload) in rows {
        let records = stack.arrival(&aggregate, &[id]).await;
        let record = records.iter().find(|record| record.id() == id).unwrap();
        assert_eq!((&record.key, &record.value), (&Some(key), &Some(payload)));
        let headers =
            [("id".into(), Some(id.to_string())), ("eventType".into(), Some(name.clone()))];
        assert_eq!(record.headers, headers.into());
        let file = format!("schemas/{aggregate}/{name}.v{}.json", record.json()["version"]);
        let schema = serde_json::from_slice(&fs::read(repository().join(file)).unwrap()).unwrap();
        jsonschema::validate(&schema, &record.json()).unwrap();
    }

    // The first to be enqueued is the last to be committed.
    let (outbox, mut late) = (Outbox::default(), stack.db.pool().begin().await.unwrap());
    let mut ids = vec![outbox.enqueue(&mut late, &Step::new("key 0", 20)).await.unwrap()];
    for step in 0..20 {
        for key in 0..6 {
            ids.push(stack.commit(&outbox, &Step::new(&format!("key {key}"), step)).await);
        }
    }
    stack.arrival("Ordered-steps", &ids[1..]).await;
    late.commit().await.unwrap();
    let records = stack.arrival("Ordered-steps", &ids).await;
    for key in 0..6 {
        let of_key = records.iter().filter(|record| record.key == Some(format!("key {key}")));
        let steps: Vec<Value> = of_key.map(|record| record.json()["body"].clone()).collect();
        assert_eq!(steps, (0..20 + i32::from(key == 0)).collect::<Vec<_>>());
    }

    fs::write(stack.db.folder().join("connector.json"), stack.connector.to_string()).unwrap();
    stack.db.run(&["doctor", "--connector", "connector.json"]).await.exits(0);
}

#[tokio::test]
async fn only_a_committed_insert_sends_anything() {
    let stack = Stack::start(Kafka::shared().await, "").await;
    let (outbox, note) = (Outbox::default(), Note::new("one key", ""));
    let mut rolled_back = stack.db.pool().begin().await.unwrap();
    outbox.enqueue(&mut rolled_back, &note).await.unwrap();
    rolled_back.rollback().await.unwrap();
    let deleted_at_once = stack.commit(&Outbox::default().delete_after_insert(true), &note).await;
    let cleaned_up = stack.commit(&outbox, &note).await;
    assert_eq!(stack.db.column::<Uuid>("SELECT id FROM outbox").await, [cleaned_up]);
    stack.db.execute("UPDATE outbox SET type = 'Changed'").await;

    eventually("cleanup finds the row delivered", async || {
        stack.db.execute("CHECKPOINT").await;
        stack.db.run(&["cleanup", "--older-than", "0s"]).await.stdout.contains("deleted 1")
    })
    .await;
    assert_eq!(stack.kafka.records("outbox.event.notes").await.len(), 2, "delivered, then deleted");
    stack.db.execute("TRUNCATE outbox").await;
    stack.db.execute("SELECT pg_logical_emit_message(true, 'another_application', 'text')").await;

    let last = stack.commit(&outbox, &note).await;
    let records = stack.arrival("notes", &[last]).await;
    assert_eq!(
        records.iter().map(Record::id).collect::<Vec<_>>(),
        [deleted_at_once, cleaned_up, last]
    );
}

#[tokio::test]
async fn whatever_enqueue_accepts_arrives_intact() {
    let settings = "[database]\nschema = 'Billing, Inc'\ntable = 'Out$box (é)'";
    let stack = Stack::start(Kafka::shared().await, settings).await;
    let outbox = Outbox::new(Table::new("Billing, Inc", "Out$box (é)").unwrap());
    let deep = (0..100).fold(json!(1), |inner, _| json!([inner]));
    let longest_key = "🦀".repeat(255);
    for (key, body) in [
        ("nulls", json!({"null": null, "empty": [], "object": {}, "inner": [null, {"a": null}]})),
        ("mixed", json!([[1, "x"], [1, 2.5], [1, 5_000_000_000_u64], [{"x": 1}, {"y": 1.5}]])),
        ("numbers", json!([u64::MAX, i64::MIN, 0.1, 5e-324, 1.000_000_000_000_000_2])),
        (" \"'\\\n${env:PATH} ", json!("\\u0000 \u{1} \u{7f} \u{2028} \u{feff} \u{10ffff} \"")),
        ("__debezium_unavailable_value", json!("__debezium_unavailable_value")),
        (&longest_key, deep),
    ] {
        let id = stack.commit(&outbox, &Awkward::new(key, body.clone())).await;
        let records = stack.arrival("awkward", &[id]).await;
        let record = records.iter().find(|record| record.id() == id).unwrap();
        assert_eq!((record.key.as_deref(), &record.json()["body"]), (Some(key), &body));
    }

    // `jsonb` writes these floats out in full, so they are delivered 50 times as long.
    for floats in [0, 3000] {
        let padded =
            |padding| Largest::new(&longest_key, json!([vec![1e308; floats], "x".repeat(padding)]));
        let mut tx = stack.db.pool().begin().await.unwrap();
        let Err(EnqueueError::TooLarge { bytes, limit, .. }) =
            outbox.enqueue(&mut tx, &padded(2_000_000)).await
        else {
            panic!("two megabytes are too many");
        };
        let most = 2_000_000 - (bytes - limit);
        outbox.enqueue(&mut tx, &padded(most + 1)).await.unwrap_err();
        let id = outbox.enqueue(&mut tx, &padded(most)).await.unwrap();
        tx.commit().await.unwrap();
        let records = stack.arrival(Largest::INFO.aggregate, &[id]).await;
        assert_eq!(records.last().unwrap().value.as_ref().unwrap().len(), limit);
    }
}

#[tokio::test]
async fn the_slot_keeps_up_while_the_outbox_is_idle_and_other_tables_are_busy() {
    let stack = Stack::start(Kafka::shared().await, "").await;
    let elsewhere = stack.cluster.database().await;
    for busy in [&stack.db, &elsewhere] {
        busy.execute(
            "CREATE TABLE busy AS SELECT repeat('x', 1000) FROM generate_series(1, 20000)",
        )
        .await;
        stack.confirmation().await;
    }
    eventually("the server may discard that WAL", async || {
        stack.db.execute("CHECKPOINT").await;
        stack.db.run(&["doctor", "--max-slot-lag-mib", "5"]).await.code == Some(0)
    })
    .await;
}
