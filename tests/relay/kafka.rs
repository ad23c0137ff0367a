//! The Kafka sink, on a real broker.

use outbox_contracts::Topics;
use outbox_contracts::relay::{Drained, KafkaSink};
use outbox_contracts_tests::{Kafka, Record, eventually, unique};
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;

use crate::support::*;

pub fn sink(kafka: &Kafka) -> KafkaSink {
    KafkaSink::new(&kafka.bootstrap(), [("topic.metadata.propagation.max.ms", "60000")]).unwrap()
}

pub fn keys_and_numbers(records: &[Record]) -> Vec<(String, i64)> {
    let read =
        |record: &Record| (record.key.clone().unwrap(), number(record.value.as_ref().unwrap()));
    records.iter().map(read).collect()
}

fn padded(n: i64, bytes: usize) -> String {
    format!(r#"{{"n": {n}, "pad": "{}"}}"#, "x".repeat(bytes))
}

/// It refuses a record of over 20,000 bytes.
async fn create_strict_topic(kafka: &Kafka, name: &str) {
    let admin: AdminClient<DefaultClientContext> = kafka.client_config().create().unwrap();
    let strict =
        NewTopic::new(name, 1, TopicReplication::Fixed(1)).set("max.message.bytes", "20000");
    admin.create_topics([&strict], &AdminOptions::new()).await.unwrap().remove(0).unwrap();
}

#[tokio::test]
async fn hot_and_quiet_aggregates_arrive_once_and_in_order() {
    let (database, kafka, aggregate) = (outbox().await, Kafka::shared().await, unique("hot"));
    fill_aggregate(&database, &aggregate, 0..5000, 2).await;
    fill_aggregate(&database, &aggregate, 5000..7000, 1500).await;
    insert_json(database.pool(), &aggregate, "k0", &padded(7000, 1_039_970)).await;
    database.configure(
        "[relay]\nlease = \"1m\"\nkafka.properties = { linger.ms = 1, \"client.id\" = \"test\" }",
    );

    let once =
        ["relay", "--sink=kafka", "--brokers", &kafka.bootstrap(), "--once", "--patience=5m"];
    database.run(&once).await.exits(0);

    let records = kafka.records(&format!("outbox.event.{aggregate}")).await;
    assert_eq!(records.len(), 7001);
    assert_complete(keys_and_numbers(&records), 7001);
}

#[tokio::test]
async fn a_null_payload_is_a_tombstone_only_if_the_settings_say_so() {
    let (database, kafka) = (outbox().await, Kafka::shared().await);
    for (settings, null) in [("", Some("null")), ("relay.kafka.tombstones = true", None)] {
        let aggregate = unique("deleted");
        // A run of one key's events is pipelined, and a lone event is not.
        for (key, json) in [("a", "{}"), ("a", "null"), ("a", r#""null""#), ("b", "null")] {
            insert_json(database.pool(), &aggregate, key, json).await;
        }
        database.configure(settings);
        let once =
            ["relay", "--sink=kafka", "--brokers", &kafka.bootstrap(), "--once", "--patience=5m"];
        database.run(&once).await.exits(0);

        let mut records = kafka.records(&format!("outbox.event.{aggregate}")).await;
        records.sort_by_key(|record| record.key.clone());
        let values: Vec<_> = records.iter().map(|record| record.value.as_deref()).collect();
        assert_eq!(values, [Some("{}"), null, Some(r#""null""#), null]);
        assert!(records.iter().all(|it| it.headers["eventType"].as_deref() == Some("Counted")));
    }
}

#[tokio::test]
async fn nothing_in_flight_overtakes_a_record_that_the_broker_refuses() {
    let (database, kafka, aggregate) = (outbox().await, Kafka::shared().await, unique("strict"));
    let topic = format!("outbox.event.{aggregate}");
    create_strict_topic(&kafka, &topic).await;
    fill_aggregate(&database, &aggregate, 0..100, 2).await;
    insert_json(database.pool(), &aggregate, "k0", &padded(-1, 30_000)).await;
    fill_aggregate(&database, &aggregate, 100..200, 2).await;
    insert_json(database.pool(), "not a topic", "k0", "{}").await;

    // Small batches put the refused record's successors in requests of their own.
    let properties = [("batch.num.messages", "4"), ("topic.metadata.propagation.max.ms", "60000")];
    let sink = KafkaSink::new(&kafka.bootstrap(), properties).unwrap();
    assert_eq!(
        drain(relay(&database, sink).max_attempts(1)).await.unwrap(),
        Drained::AllButQuarantined
    );

    let mut arrived: Vec<i64> =
        keys_and_numbers(&kafka.records(&topic).await).iter().map(|(_, n)| *n).collect();
    arrived.sort_unstable();
    arrived.dedup();
    assert_eq!(arrived, (0..200).filter(|n| *n < 100 || n % 2 == 1).collect::<Vec<_>>());
    let errors: Vec<String> =
        database.column("SELECT last_error FROM outbox_blocked ORDER BY aggregatetype").await;
    assert!(
        errors[0].contains("cannot name a Kafka topic") && errors[1].contains("too large"),
        "{errors:?}"
    );
    assert_eq!(count(&database, "outbox_held").await, 52);
}

#[tokio::test]
async fn nothing_overtakes_a_refused_record_on_another_topic() {
    let (database, kafka, aggregate) = (outbox().await, Kafka::shared().await, unique("typed"));
    for event_type in ["Counted", "Large"] {
        create_strict_topic(&kafka, &format!("{aggregate}.{event_type}")).await;
    }
    fill_aggregate(&database, &aggregate, 0..3, 1).await;
    insert_json(database.pool(), &aggregate, "k0", &padded(-1, 30_000)).await;
    database.execute("UPDATE outbox SET type = 'Large' WHERE payload ->> 'n' = '-1'").await;
    fill_aggregate(&database, &aggregate, 3..6, 1).await;

    let topics = Topics::new("{aggregate}.{type}").unwrap();
    let drained = drain(relay(&database, sink(&kafka)).topics(topics).max_attempts(1)).await;
    assert_eq!(drained.unwrap(), Drained::AllButQuarantined);
    assert_complete(keys_and_numbers(&kafka.records(&format!("{aggregate}.Counted")).await), 3);
}

#[tokio::test]
async fn a_broker_that_hangs_quarantines_nothing() {
    let (database, mut kafka) = (outbox().await, Kafka::private().await);
    kafka.create_topic("outbox.event.order", 3).await;
    let sink = KafkaSink::new(&kafka.bootstrap(), [("message.timeout.ms", "2000")]).unwrap();
    let running = Running::start(relay(&database, sink).max_attempts(1));
    fill(&database, 0..200, 100).await;
    wait_for_count(&database, "outbox", 0).await;

    kafka.process().pause();
    let before = running.snapshot().outages;
    fill(&database, 200..400, 100).await;
    fill(&database, 400..500, 1).await;
    eventually("it pauses twice", async || running.snapshot().outages > before + 1).await;
    let names_it = async || database.run(&["status"]).await.stdout.contains("alert[sink-trouble]");
    eventually("status names the broker's silence", names_it).await;
    kafka.process().resume();

    wait_for_count(&database, "outbox", 0).await;
    assert_eq!(count(&database, "outbox_blocked").await, 0);
    assert_complete(keys_and_numbers(&kafka.records("outbox.event.order").await), 500);
}

#[test]
fn properties_that_are_unknown_or_unsafe_are_refused() {
    for (name, value) in [
        ("acks", "1"),
        ("enable.idempotence", "false"),
        ("transactional.id", "hunter2"),
        ("partitioner", "random"),
        ("topic.partitioner", "random"),
        ("topic.acks", "0"),
        ("sasl.pasword", "hunter2"),
    ] {
        let error = KafkaSink::new("127.0.0.1:1", [(name, value)]).unwrap_err().to_string();
        assert!(error.contains(name) && !error.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn a_cloud_event_is_sent_with_its_content_type_though_none_is_declared() {
    let (database, kafka, aggregate) = (outbox().await, Kafka::shared().await, unique("cloud"));
    let structured = r#"{"specversion": "1.0", "id": "1", "source": "/", "type": "Paid"}"#;
    for payload in [structured, r#"{"note": "specversion"}"#] {
        insert_json(database.pool(), &aggregate, "k0", payload).await;
    }
    drain(relay(&database, sink(&kafka))).await.unwrap();

    let records = kafka.records(&format!("outbox.event.{aggregate}")).await;
    let types: Vec<_> =
        records.iter().map(|it| it.headers.get("content-type").cloned().flatten()).collect();
    assert_eq!(types, [Some("application/cloudevents+json".to_owned()), None]);
}
