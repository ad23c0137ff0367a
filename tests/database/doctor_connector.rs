//! Faults in a connector's configuration.

use std::fs;

use outbox_contracts_tests::Database;
use serde_json::{Value, json};

use crate::support::*;

const DOCTOR: &str = "doctor --connector c.json --allow slot-inactive --allow wal-unlimited";

fn save(db: &Database, connector: &Value, key: &str, value: Value) {
    let mut connector = connector.clone();
    connector["config"][key] = value;
    fs::write(db.folder().join("c.json"), connector.to_string()).unwrap();
}

#[tokio::test]
async fn each_harmful_property_is_found() {
    let db = migrated().await;
    let connector = run(&db, "connector").await.json();
    let json_converter = json!("org.apache.kafka.connect.json.JsonConverter");
    for (key, value, rule) in [
        ("transforms.outbox.table.expand.json.payload", json!(true), "payload-expansion"),
        ("key.converter", json_converter.clone(), "converters"),
        ("header.converter", json_converter, "converters"),
        ("value.converter", Value::Null, "converters"),
        ("heartbeat.interval.ms", json!(0), "heartbeats"),
        ("heartbeat.action.query", Value::Null, "heartbeats"),
        ("slot.name", Value::Null, "connector-mismatch"),
        ("publication.name", json!("other"), "connector-mismatch"),
        ("plugin.name", json!("decoderbufs"), "connector-mismatch"),
        ("table.include.list", json!("outbox"), "connector-table"),
        ("table.include.list", json!("public.out"), "connector-table"),
        ("schema.exclude.list", json!("audit, pub.*"), "connector-table"),
        ("table.include.list", json!(r"\Qpublic.outbox\E"), "not-inspected"),
        ("errors.tolerance", json!("all"), "connector-loses-events"),
        ("skipped.operations", json!("u, c"), "connector-loses-events"),
        ("slot.drop.on.stop", json!("TRUE"), "connector-loses-events"),
        ("producer.override.acks", json!(1), "connector-loses-events"),
        ("transforms", json!(""), "connector-router"),
        ("transforms.outbox.table.field.event.key", json!("id"), "connector-router"),
        ("transforms.outbox.table.field.event.timestamp", json!("created_at"), "connector-router"),
        (
            "transforms.outbox.table.fields.additional.placement",
            json!("type:envelope"),
            "connector-router",
        ),
        ("column.truncate.to.5.chars", json!("public.outbox.payload"), "connector-columns"),
        ("column.mask.with.3.chars", json!(".*aggregateid"), "connector-columns"),
        ("column.exclude.list", json!("public.outbox.type"), "connector-columns"),
        ("column.include.list", json!("public.outbox.(id|payload)"), "connector-columns"),
        (
            "transforms.outbox.table.fields.additional.placement",
            json!("type:header:eventType,tenant:header"),
            "connector-router",
        ),
        ("transforms.outbox.route.topic.replacement", json!("events"), "connector-router"),
        ("offset.mismatch.strategy", json!("trust_slot"), "connector-loses-events"),
        ("internal.log.position.check.enable", json!(false), "connector-loses-events"),
        ("snapshot.mode", json!("when_needed"), "connector-loses-events"),
        ("event.processing.failure.handling.mode", json!("ignore"), "connector-loses-events"),
        ("lsn.flush.mode", json!("manual"), "connector-loses-events"),
        ("flush.lsn.source", json!(false), "connector-loses-events"),
        ("producer.override.partitioner.ignore.keys", json!(true), "connector-loses-events"),
        ("heartbeat.action.query", json!("INSERT INTO beat(at) VALUES (now())"), "heartbeats"),
        ("publication.autocreate.mode", json!("filtered"), "connector-mismatch"),
        ("database.password", json!("hunter2"), "plain-secret"),
    ] {
        save(&db, &connector, key, value);
        let output = run(&db, &format!("{DOCTOR} --format json")).await.exits(1);
        assert!(!output.stdout.contains("hunter2"));
        let findings = output.json()["findings"].as_array().unwrap().clone();
        assert_eq!(
            findings.iter().map(|finding| &finding["rule"]).collect::<Vec<_>>(),
            [rule],
            "{key}"
        );
    }
}

#[tokio::test]
async fn harmless_differences_are_not() {
    let db = migrated().await;
    let connector = run(&db, "connector").await.json();
    for (key, value) in [
        ("table.include.list", json!("public.heartbeat, PUBLIC.out.*")),
        ("header.converter", Value::Null),
        ("database.user", json!("${file:/secrets/db.properties:user}")),
        ("heartbeat.interval.ms", json!(500)),
        ("column.exclude.list", json!("public.outbox.created_at")),
        ("producer.override.acks", json!("all")),
    ] {
        save(&db, &connector, key, value);
        run(&db, DOCTOR).await.exits(0).says("no findings");
    }
    let bare = format!("\u{feff}{:#}", connector["config"]).replace('\n', "\r\n");
    fs::write(db.folder().join("c.json"), bare).unwrap();
    run(&db, DOCTOR).await.exits(0);
}

#[tokio::test]
async fn a_file_that_is_no_connector_cannot_be_checked() {
    let db = Database::new().await;
    for text in ["", "[]", "{}", r#"{"config": 1}"#, &"[".repeat(100_000)] {
        fs::write(db.folder().join("c.json"), text).unwrap();
        run(&db, DOCTOR).await.exits(2).says("c.json");
    }
}

#[tokio::test]
async fn what_is_not_known_to_be_harmless_is_a_note() {
    let db = migrated().await;
    let connector = run(&db, "connector").await.json();
    for (key, value) in [
        ("some.later.option", "hunter2"),
        ("snapshot.mode", "custom"),
        ("transforms", "outbox, mine"),
        ("transforms.outbox.route.tombstone.on.empty.payload", "true"),
    ] {
        save(&db, &connector, key, json!(value));
        let output = run(&db, DOCTOR).await.exits(0).says("note[connector-unknown]");
        assert!(!output.stdout.contains("hunter2"));
    }
}

#[tokio::test]
async fn a_second_captured_table_is_found_unless_the_router_skips_it() {
    let db = migrated().await;
    db.execute("CREATE TABLE orders (); ALTER PUBLICATION dbz_outbox ADD TABLE orders").await;
    let mut connector = run(&db, "connector").await.json();
    connector["config"]["table.include.list"] = json!("public.o.*");
    save(&db, &connector, "name", json!("mine"));
    run(&db, DOCTOR).await.exits(1).says("captures public.orders too");
    save(&db, &connector, "transforms.outbox.predicate", json!("isOutbox"));
    run(&db, DOCTOR).await.exits(0);
}

#[tokio::test]
async fn a_connector_that_predates_the_teams_own_columns_topics_or_headers_is_found() {
    for (settings, text) in [
        ("[database.columns]\naggregateid = 'key'", "table.field.event.key"),
        ("[database]\nheaders = ['tenant']", "does not send the header tenant"),
        ("[topics]\nprefix = 'staging.'", r#"not "staging.outbox.event.example""#),
        ("[topics.overrides]\norder = 'orders'", r#"not "orders""#),
    ] {
        let db = Database::new().await;
        save(&db, &run(&db, "connector").await.json(), "name", json!("old"));
        db.configure(settings);
        run(&db, "migrate").await.exits(0);
        run(&db, DOCTOR).await.exits(1).says(text);
        save(&db, &run(&db, "connector").await.json(), "name", json!("new"));
        run(&db, DOCTOR).await.exits(0).says("no findings");
    }
}
