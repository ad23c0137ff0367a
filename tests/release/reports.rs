//! The keys of every JSON report, each with the type of its value.

use outbox_contracts_tests::project::Project;
use outbox_contracts_tests::stage::{CONSUMER, Stage};
use outbox_contracts_tests::{Cluster, Database, eventually};
use serde_json::Value;

use crate::frozen::{Facts, assert_kept};

/// Their keys are the user's or counted things, and no part of a report's shape.
const OPAQUE: [&str; 2] = ["payload", "outcomes"];

const EVENT: &str = r#"
/// An order was placed.
#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order", version = 1)]
pub struct OrderPlaced {
    #[outbox(key)] id: String,
    #[outbox(sequence)] revision: u64,
    total: i64,
}
"#;
const MANIFEST: &str = r#"
name = "billing"
owner = "@shop/billing"
description = "Sends invoices."
[[reads]]
event = "OrderPlaced"
versions = [1]
fields = ["/total"]
"#;

#[test]
fn reports_on_contracts_keep_their_keys() {
    const FILE: &str = "schemas/order/OrderPlaced.v1.json";
    let mut facts = Facts::new();
    let project = Project::new("release-reports", EVENT);
    let mut record = |args: &[&str]| {
        let report = project.run(&[args, &["--format", "json"]].concat()).expect(1).json();
        describe(args[0], &report, &mut facts);
        report
    };
    project.run(&["generate"]).expect(0);
    project.write("old.json", project.read(FILE));
    project.write("consumers/billing.toml", MANIFEST);
    project.git(&["init", "--initial-branch=main"]);
    project.git(&["add", "--all"]);
    project.git(&["commit", "--message=Release"]);
    project.git(&["switch", "--create", "change"]);

    project.edit("src/lib.rs", "total: i64", "total: String");
    project.run(&["generate", "--force"]).expect(0);
    let broken = record(&["check"]);
    let waiver = |digest: &Value| {
        format!("[[waiver]]\nfingerprint = {digest}\nreason = \"Agreed.\"\nexpires = 2999-01-01\n")
    };
    let (used, unused) = (&broken["contracts"][0]["findings"][0]["fingerprint"], "0".repeat(16));
    project.write("outbox.toml", waiver(used) + &waiver(&unused.into()));
    record(&["check"]);
    record(&["diff", "old.json", FILE]);
    project
        .write("in.json", r#"{"type":"OrderPlaced","version":1,"id":"a","revision":1,"total":1}"#);
    record(&["validate", "in.json"]);
    project.write("wrong.toml", MANIFEST.replace("/total", "/totl"));
    record(&["consumers", "wrong.toml"]);

    let gitlab = project.run(&["check", "--format", "gitlab"]).json();
    describe("check --format gitlab", &gitlab, &mut facts);
    project.run(&["catalog", "--out", "site"]).expect(0);
    describe("catalog index.json", &project.json("site/index.json"), &mut facts);
    assert_kept("keys-contracts", &facts);
}

#[tokio::test]
async fn reports_on_delivery_keep_their_keys() {
    let mut facts = Facts::new();
    let stage = Stage::with_archive().await;
    let (blocked, delivered) = (stage.commit(1, 1..=3).await, stage.commit(2, 1..=1).await);
    stage.webhook.reject(&blocked[..1]);
    let mut relay = stage.relay("one", &[]);
    stage.until_quarantined(3).await;
    eventually("the other is delivered", async || stage.undelivered().await == 3).await;
    let db = &stage.producer;
    // The relay stores its progress a moment after it has made some.
    eventually("the relay has told of its progress", async || {
        let status = db.run(&["status", "--format", "json"]).await.json();
        status["polling"]["relays"][0]["progress_at"].is_string()
    })
    .await;
    record(db, "status", &[], &mut facts).await;
    relay.terminate().await.exits(0);

    stage.commit(3, 1..=1).await;
    let parked = "WITH undone AS (DELETE FROM inbox RETURNING consumer_id, event_id) \
                  INSERT INTO inbox_parked (consumer_id, event_id, reason, detail, payload) \
                  SELECT consumer_id, event_id, 'rejected', '', '' FROM undone";
    stage.consumer.execute(parked).await;
    let url = stage.consumer.url();
    let reconcile = ["--consumer", CONSUMER, "--consumer-database-url", &url, "--grace", "0s"];
    record(db, "status", &reconcile, &mut facts).await;
    record(db, "peek", &[], &mut facts).await;
    record(db, "erase", &["--aggregate=account", "--key=1", "--dry-run"], &mut facts).await;
    record(&stage.consumer, "inbox list", &[], &mut facts).await;
    record(&stage.consumer, "inbox show", &["1"], &mut facts).await;
    record(&stage.consumer, "inbox discard", &["1", "--dry-run"], &mut facts).await;

    let [first, second, sent] =
        [&blocked[0], &blocked[1], &delivered[0]].map(|it| it.id.to_string());
    record(db, "replay list", &[], &mut facts).await;
    record(db, "replay show", &[&second], &mut facts).await;
    record(db, "replay retry", &[&first, "--dry-run"], &mut facts).await;
    record(db, "replay resend", &[&sent, "--reason", "Lost"], &mut facts).await;
    record(db, "replay show", &[&first], &mut facts).await;
    record(db, "replay discard", &[&first, "--reason", "Wrong"], &mut facts).await;
    record(db, "replay show", &[&first], &mut facts).await;
    record(db, "replay audit", &[], &mut facts).await;

    let cluster = Cluster::start(&[]).await;
    let db = cluster.database().await;
    record(&db, "doctor", &[], &mut facts).await;
    db.run(&["migrate", "--inbox"]).await.exits(0);
    record(&db, "status", &[], &mut facts).await;
    record(&db, "cleanup", &["--dry-run"], &mut facts).await;
    record(&db, "cleanup inbox", &["--dry-run"], &mut facts).await;
    describe("connector", &db.run(&["connector"]).await.exits(0).json(), &mut facts);
    assert_kept("keys-delivery", &facts);
}

async fn record(db: &Database, command: &str, args: &[&str], facts: &mut Facts) {
    let words: Vec<_> = command.split(' ').collect();
    let report = db.run(&[&words, args, &["--format", "json"]].concat()).await.json();
    describe(command, &report, facts);
}

/// Adds `place` with its type, and so for everything within it.
fn describe(place: &str, value: &Value, facts: &mut Facts) {
    let kind = match value {
        // A key that is null here may hold anything elsewhere.
        Value::Null => "",
        Value::Bool(_) => ": boolean",
        Value::Number(_) => ": number",
        Value::String(_) => ": string",
        Value::Array(items) => {
            for item in items {
                describe(&format!("{place}[]"), item, facts);
            }
            ": array"
        }
        Value::Object(members) => {
            if !OPAQUE.iter().any(|key| place.ends_with(key)) {
                for (key, member) in members {
                    describe(&format!("{place}/{key}"), member, facts);
                }
            }
            ": object"
        }
    };
    facts.extend([place.to_owned(), format!("{place}{kind}")]);
}
