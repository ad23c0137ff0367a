//! `publish` and the relay's schema ids, on a real Apicurio Registry and Confluent's Python client.

mod apicurio;

use std::fs;
use std::net::SocketAddr;
use std::process::Command;

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use outbox_contracts_tests::project::{Project, Run};
use outbox_contracts_tests::{
    Database, Kafka, Process, eventually, http_client, output, repository, unique,
};
use serde_json::{Value, json};
use shop::checkout;

use self::apicurio::Apicurio;

const SUBJECT: &str = "outbox.event.order-OrderPlaced.v2";
const FILE: &str = "schemas/order/OrderPlaced.v2.json";

/// They share one registry, which is slow to start. Each has subjects of its own.
#[tokio::test(flavor = "multi_thread")]
async fn on_apicurio() {
    let registry = Apicurio::start().await;
    publishing_is_idempotent_and_lets_an_addition_through(&registry).await;
    only_what_git_has_released_is_published(&registry);
    tls_trusts_only_the_right_authority(&registry);
    a_login_is_sent_and_never_shown(&registry).await;
    confluents_deserializer_reads_what_the_relay_sends(&registry).await;
    a_running_relay_gives_each_message_a_revision_that_accepts_it(&registry).await;
}

fn settings(url: &str, topic_prefix: &str) -> String {
    format!("[topics]\nprefix = '{topic_prefix}'\n[registry]\nurl = '{url}'\n")
}

/// The shop's contracts, outside git.
fn shop(url: &str, topic_prefix: &str) -> Project {
    let project = Project::empty("registry");
    for entry in walkdir::WalkDir::new(repository().join("schemas")).min_depth(2) {
        let path = entry.unwrap().into_path();
        let relative = path.strip_prefix(repository()).unwrap();
        project.write(relative.to_str().unwrap(), fs::read(&path).unwrap());
    }
    project.write("outbox.toml", settings(url, topic_prefix));
    project
}

fn revise(project: &Project, semver: &str, coupon_type: &str) {
    let mut schema = project.json(FILE);
    schema["x-outbox"]["semver"] = json!(semver);
    schema["properties"]["coupon"] = json!({"type": coupon_type});
    project.write(FILE, schema.to_string());
}

/// Publishes, and returns the action for each contract. `OrderPlaced` v2 is the second.
fn publish(project: &Project, flags: &[&str], code: i32) -> Vec<String> {
    let report = project.run(&[&["publish", "--format=json"], flags].concat()).expect(code).json();
    let subjects = report["subjects"].as_array().unwrap().iter();
    subjects.map(|subject| subject["action"].as_str().unwrap().to_owned()).collect()
}

async fn publishing_is_idempotent_and_lets_an_addition_through(registry: &Apicurio) {
    let project = shop(&registry.url, "");
    let subject = &format!("subjects/{SUBJECT}/versions");
    assert_eq!(publish(&project, &["--dry-run"], 0), ["create"; 5]);
    assert_eq!(registry.get("subjects").await, json!([]));
    assert_eq!(publish(&project, &[], 0), ["create"; 5]);
    assert_eq!(publish(&project, &[], 0), ["unchanged"; 5]);
    let latest = registry.get(&format!("{subject}/latest")).await;
    let stored: Value = serde_json::from_str(latest["schema"].as_str().unwrap()).unwrap();
    let mut titled = project.json(FILE);
    titled["title"] = json!("OrderPlaced.v2");
    assert_eq!(stored, titled);

    // With no rule in the way, an update makes none.
    let first = project.read(FILE);
    project.write(FILE, first.replace(r#""semver": "2.0.0""#, r#""semver": "2.0.1""#));
    assert_eq!(publish(&project, &["--turn-off-compatibility"], 0)[1], "update");
    assert_eq!(registry.own_compatibility(SUBJECT).await, None);

    // The usual rule of registries, under which an addition to an open object is refused.
    registry.set_compatibility("config", "BACKWARD").await;
    revise(&project, "2.1.0", "string");
    let by_hand = http_client().post(format!("{}/{subject}", registry.url));
    let by_hand = by_hand.json(&json!({"schemaType": "JSON", "schema": project.read(FILE)}));
    assert!(!by_hand.send().await.unwrap().status().is_success());
    project.run(&["publish"]).expect(1).says("--turn-off-compatibility").says("Nothing was");
    assert_eq!(registry.own_compatibility(SUBJECT).await, None);
    registry.set_compatibility(&format!("config/{SUBJECT}"), "FULL").await;
    assert_eq!(publish(&project, &[], 1)[1], "refuse");
    assert_eq!(registry.own_compatibility(SUBJECT).await.as_deref(), Some("FULL"));
    assert_eq!(registry.get(subject).await, json!([1, 2]));
    project.run(&["publish", "--turn-off-compatibility"]).expect(0).says("is now NONE");
    assert_eq!(registry.own_compatibility(SUBJECT).await.as_deref(), Some("NONE"));
    registry.set_compatibility("config", "NONE").await;

    revise(&project, "2.2.0", "integer");
    project.run(&["publish"]).expect(1).says("/coupon was a string, now an integer");
    assert_eq!(registry.get(subject).await, json!([1, 2, 3]));
    assert_eq!(publish(&project, &["--allow-breaking"], 0)[1], "update");

    project.write(FILE, first);
    assert_eq!(publish(&project, &[], 0)[1], "skip");
    assert_eq!(registry.get(subject).await, json!([1, 2, 3, 4]));
}

fn only_what_git_has_released_is_published(registry: &Apicurio) {
    let project = shop(&registry.url, "git.");
    project.git(&["init", "--quiet", "--initial-branch=main"]);
    project.git(&["add", "."]);
    project.git(&["commit", "--quiet", "--message=Release"]);
    assert_eq!(publish(&project, &[], 0), ["create"; 5]);

    project.git(&["switch", "--quiet", "--create", "coupons"]);
    revise(&project, "2.1.0", "string");
    project.git(&["commit", "--quiet", "--all", "--message=Add coupons"]);
    assert_eq!(publish(&project, &[], 0), ["unchanged"; 5]);
    assert_eq!(publish(&project, &["--schemas=schemas", "--dry-run"], 0)[1], "update");

    project.git(&["switch", "--quiet", "main"]);
    project.git(&["merge", "--quiet", "coupons"]);
    assert_eq!(publish(&project, &[], 0)[1], "update");
}

fn tls_trusts_only_the_right_authority(registry: &Apicurio) {
    let project = shop(&registry.tls_url, "tls.");
    project.write("outbox.toml", project.read("outbox.toml") + "ca-file = 'ca.crt'\n");
    project.write("ca.crt", fs::read(registry.authority("wrong.crt")).unwrap());
    project.run(&["publish"]).expect(2).says("UnknownIssuer");
    let right = fs::read_to_string(registry.authority("right.crt")).unwrap();
    project.write("ca.crt", format!("\u{feff}{right}"));
    assert_eq!(publish(&project, &[], 0), ["create"; 5]);
}

/// This Apicurio logs in only through Keycloak, so a proxy in front of it asks for the login.
/// It also asks for `header`, and lists no subject, as a large registry leaves out its newest.
async fn behind_a_login(registry: &Apicurio, header: &'static str) -> SocketAddr {
    const LOGINS: [&str; 2] = ["Basic Y2k6cmlnaHQtc2VjcmV0", "Bearer right-token"];
    let behind = registry.url.clone();
    let forward = async move |method: Method, uri: Uri, mut headers: HeaderMap, body: Bytes| {
        if !headers.remove("authorization").is_some_and(|it| LOGINS.iter().any(|login| it == login))
        {
            return (StatusCode::UNAUTHORIZED, Bytes::new());
        }
        if !headers.contains_key(header) {
            return (StatusCode::FORBIDDEN, Bytes::new());
        }
        if uri.path() == "/subjects" {
            return (StatusCode::OK, Bytes::from("[]"));
        }
        let request = http_client().request(method, format!("{behind}{uri}")).headers(headers);
        let answer = request.body(body).send().await.unwrap();
        (answer.status(), answer.bytes().await.unwrap())
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(forward)).into_future());
    address
}

async fn a_login_is_sent_and_never_shown(registry: &Apicurio) {
    let address = behind_a_login(registry, "host").await;
    let project = shop(&format!("http://{address}"), "login.");
    let publish = |variables: &[(&str, &str)]| {
        let variables = variables.iter().map(|(name, it)| (format!("OUTBOX_REGISTRY_{name}"), it));
        Run::of(project.command().arg("publish").envs(variables)).never_says("-secret")
    };
    publish(&[]).expect(2).says("401").says("OUTBOX_REGISTRY_USER");
    publish(&[("USER", "ci"), ("PASSWORD", "wrong-secret")]).expect(2).says("401");
    publish(&[("URL", &format!("http://ci:right-secret@{address}"))])
        .expect(2)
        .says("take the login");
    publish(&[("USER", "ci"), ("PASSWORD", "right-secret")]).expect(0).says("create");
    publish(&[("TOKEN", "right-token")]).expect(0).says("unchanged");
    let elsewhere = registry.url.replace("ccompat", "other");
    publish(&[("URL", &elsewhere)]).expect(2).says("does not answer like");
}

async fn confluents_deserializer_reads_what_the_relay_sends(registry: &Apicurio) {
    let (db, kafka, prefix) = (Database::new().await, Kafka::shared().await, unique("ids") + ".");
    let topic = format!("{prefix}outbox.event.order");
    for aggregate in ["order", "payment"] {
        kafka.create_topic(&format!("{prefix}outbox.event.{aggregate}"), 1).await;
    }
    db.configure(&(settings(&registry.url, &prefix) + "[relay.kafka]\nschema-ids = true\n"));
    db.run(&["migrate", "--delivery=polling"]).await.exits(0);
    checkout::create_tables(db.pool()).await.unwrap();
    checkout::sample_sale(db.pool()).await.unwrap();
    let orders = "SELECT payload::text FROM outbox WHERE aggregatetype = 'order'";
    let parse = |payload: &str| serde_json::from_str::<Value>(payload).unwrap().to_string();
    let mut sent: Vec<_> = db.column::<String>(orders).await.iter().map(|it| parse(it)).collect();

    let brokers = kafka.bootstrap();
    let relay = ["relay", "--once", "--sink=kafka", "--max-attempts=1", "--brokers", &brokers];
    db.run(&relay).await.exits(1);
    db.run(&["replay", "list"]).await.exits(0).says("the registry has no schema");
    assert_eq!(kafka.records(&topic).await, []);

    publish(&shop(&registry.url, &prefix), &[], 0);
    db.run(&["replay", "retry", "--all", "--reason=published"]).await.exits(0);
    db.run(&relay).await.exits(0);

    let mut read = read_with_confluent(registry, &brokers, &topic, 3);
    sent.sort();
    read.sort();
    assert_eq!(read, sent);
}

/// It validates each payload, so a message with the id of a schema that it violates fails here.
fn read_with_confluent(registry: &Apicurio, brokers: &str, topic: &str, count: u32) -> Vec<String> {
    let mut read = Command::new(std::env::var_os("CONFLUENT_PYTHON").unwrap());
    read.arg(repository().join("tests/registry/read.py"));
    let read = output(read.args([&registry.url, brokers, topic, &count.to_string()])).exits(0);
    let parse = |payload: &str| serde_json::from_str::<Value>(payload).unwrap().to_string();
    read.stdout.lines().map(parse).collect()
}

async fn a_running_relay_gives_each_message_a_revision_that_accepts_it(registry: &Apicurio) {
    let (db, kafka, prefix) = (Database::new().await, Kafka::shared().await, unique("old") + ".");
    let topic = format!("{prefix}outbox.event.order");
    kafka.create_topic(&topic, 1).await;
    // The version is under a key that only the contract names.
    let project = Project::empty("registry");
    project.write("outbox.toml", settings(&registry.url, &prefix));
    for (semver, coupon_type) in [("2.0.0", "string"), ("2.1.0", "integer")] {
        let envelope = json!({"style": "flat", "type-key": "kind", "version-key": "rev"});
        let contract = json!({
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "type": "object",
            "properties": {
                "kind": {"const": "OrderPlaced"},
                "rev": {"const": 2},
                "coupon": {"type": coupon_type},
            },
            "x-outbox": {
                "format": 1, "aggregate": "order", "key": "id", "topic": "outbox.event.order",
                "kind": "delta", "semver": semver, "envelope": envelope,
            },
        });
        project.write(FILE, contract.to_string());
        publish(&project, &["--allow-breaking"], 0);
    }

    let url = format!("http://{}", behind_a_login(registry, "target-sr-cluster").await);
    let more = "headers = { target-sr-cluster = 'lsrc-1' }\n[relay.kafka]\nschema-ids = true\n";
    db.configure(&(settings(&url, &prefix) + more));
    db.run(&["migrate", "--delivery=polling"]).await.exits(0);
    let payloads = [json!("SPRING"), json!(7), json!(true)]
        .map(|coupon| json!({"kind": "OrderPlaced", "rev": 2, "items": 1, "coupon": coupon}));
    for payload in &payloads {
        let row = format!("gen_random_uuid(), 'order', 'A-17', 'OrderPlaced', '{payload}'");
        db.execute(&format!("INSERT INTO outbox VALUES ({row})")).await;
    }

    let (brokers, token) = (kafka.bootstrap(), tempfile::NamedTempFile::new().unwrap());
    fs::write(&token, "expired-token").unwrap();
    let mut relay =
        db.command(&["relay", "--sink=kafka", "--max-attempts=1", "--brokers", &brokers]);
    let mut relay = Process::spawn(relay.env("OUTBOX_REGISTRY_TOKEN_FILE", token.path()));
    eventually("the token is refused", async || relay.stderr().contains("401")).await;
    fs::write(&token, "\u{feff}right-token\r\n").unwrap();
    let quarantined = "SELECT count(*) FROM outbox_blocked WHERE retry_at IS NULL";
    eventually("the last is quarantined", async || db.value::<i64>(quarantined).await == 1).await;
    relay.terminate().await.exits(0);

    let error: String = db.value("SELECT last_error FROM outbox_blocked").await;
    assert!(error.contains("no revision") && error.contains("/coupon"), "{error}");
    assert_eq!(kafka.records(&topic).await.len(), 2);
    let read = read_with_confluent(registry, &brokers, &topic, 2);
    assert_eq!(read, payloads.map(|payload| payload.to_string())[..2]);
}
