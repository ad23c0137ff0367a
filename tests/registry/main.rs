//! `publish` and the relay's schema ids, on a real Apicurio Registry and Confluent's Python client.

mod apicurio;

use std::fs;
use std::process::Command;

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use outbox_contracts_tests::project::{Project, Run};
use outbox_contracts_tests::{Database, Kafka, http_client, output, repository, unique};
use serde_json::{Value, json};
use shop::checkout;

use self::apicurio::Apicurio;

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
    let subject = "subjects/outbox.event.order-OrderPlaced.v2/versions";
    assert_eq!(publish(&project, &["--dry-run"], 0), ["create"; 5]);
    assert_eq!(registry.get("subjects").await, json!([]));
    assert_eq!(publish(&project, &[], 0), ["create"; 5]);
    assert_eq!(publish(&project, &[], 0), ["unchanged"; 5]);
    let latest = registry.get(&format!("{subject}/latest")).await;
    let stored: Value = serde_json::from_str(latest["schema"].as_str().unwrap()).unwrap();
    assert_eq!(stored, project.json(FILE));

    // The usual rule of registries, under which an addition to an open object is refused.
    let rule = http_client().put(format!("{}/config", registry.url));
    rule.json(&json!({"compatibility": "BACKWARD"}))
        .send()
        .await
        .unwrap()
        .error_for_status()
        .unwrap();
    let first = project.read(FILE);
    revise(&project, "2.1.0", "string");
    let by_hand = http_client().post(format!("{}/{subject}", registry.url));
    let by_hand = by_hand.json(&json!({"schemaType": "JSON", "schema": project.read(FILE)}));
    assert!(!by_hand.send().await.unwrap().status().is_success());
    assert_eq!(publish(&project, &[], 0)[1], "update");

    revise(&project, "2.2.0", "integer");
    project.run(&["publish"]).expect(1).says("/coupon was a string, now an integer");
    assert_eq!(registry.get(subject).await, json!([1, 2]));
    assert_eq!(publish(&project, &["--allow-breaking"], 0)[1], "update");

    project.write(FILE, first);
    assert_eq!(publish(&project, &[], 0)[1], "skip");
    assert_eq!(registry.get(subject).await, json!([1, 2, 3]));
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
    project.write("ca.crt", fs::read(registry.authority("right.crt")).unwrap());
    assert_eq!(publish(&project, &[], 0), ["create"; 5]);
}

/// This Apicurio logs in only through Keycloak, so a proxy in front of it asks for the login.
async fn a_login_is_sent_and_never_shown(registry: &Apicurio) {
    const LOGINS: [&str; 2] = ["Basic Y2k6cmlnaHQtc2VjcmV0", "Bearer right-token"];
    let behind = registry.url.clone();
    let forward = async move |method: Method, uri: Uri, mut headers: HeaderMap, body: Bytes| {
        if !headers.remove("authorization").is_some_and(|it| LOGINS.iter().any(|login| it == login))
        {
            return (StatusCode::UNAUTHORIZED, Bytes::new());
        }
        let request = http_client().request(method, format!("{behind}{uri}")).headers(headers);
        let answer = request.body(body).send().await.unwrap();
        (answer.status(), answer.bytes().await.unwrap())
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(forward)).into_future());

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

    // It validates each payload, so a message with another version's id would fail here.
    let mut read = Command::new(std::env::var_os("CONFLUENT_PYTHON").unwrap());
    read.arg(repository().join("tests/registry/read.py"));
    let read = output(read.args([&registry.url, &brokers, &topic, "3"])).exits(0);
    let mut read: Vec<_> = read.stdout.lines().map(parse).collect();
    sent.sort();
    read.sort();
    assert_eq!(read, sent);
}
