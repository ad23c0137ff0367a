//! A Rust consumer that has the producer's contracts, and not its crate.
//!
//! `generated` is what `types` makes of them. `OUTBOX_REGENERATE=1` writes it again.

mod generated;
mod stock;

use std::fs;
use std::path::Path;

use axum::http::{HeaderMap, StatusCode, Uri};
use outbox_contracts::inbox::{Dispatcher, Inbox, Message, Outcome, Reason, Received};
use outbox_contracts::{EncodedEvent, OpenEnum, OpenUnion, OutboxEvent, Topics};
use outbox_contracts_tests::project::Project;
use outbox_contracts_tests::{Database, Process, cli, output, repository};
use serde_json::{Value, json};
use sqlx::PgTransaction;
use uuid::Uuid;

use self::generated::stock_counted_v2::{Counter, Site};
use self::generated::*;
use crate::every_envelope::{Bare, Cloud, Custom, External, Flat, Nested, Renamed};

#[test]
fn the_generated_module_is_current() {
    let project = Project::new("languages_rust", "");
    project.write("src/lib.rs", "pub mod cards; pub mod stock;");
    project.write("src/cards.rs", include_str!("../every_envelope.rs"));
    project.write("src/stock.rs", include_str!("stock.rs"));
    project.write("outbox.toml", "[topics]\ntemplate = 'depot.{aggregate}'");
    project.run(&["generate"]).expect(0);
    let out = repository().join("tests/languages/rust/generated");
    let types = ["types", "schemas", "--out", out.to_str().unwrap(), "--check"];
    let regenerates = std::env::var_os("OUTBOX_REGENERATE").is_some();
    project.run(&types[..if regenerates { 4 } else { 5 }]).expect(0);
    assert!(!include_str!("generated/mod.rs").contains("```"));

    // A consumer that is a producer too does not publish what it reads.
    let published = project.files("schemas");
    project.write("src/lib.rs", "pub mod cards; pub mod stock; pub mod read;");
    project.write("src/read.rs", include_str!("generated/mod.rs"));
    project.run(&["generate"]).expect(0).never_says("warning");
    assert_eq!(project.files("schemas"), published);
}

fn record<E: OutboxEvent + Send + 'static>(dispatcher: Dispatcher) -> Dispatcher {
    dispatcher.on(async |tx: &mut PgTransaction<'_>, event: Received<E>| {
        let text = format!("{} {}", E::INFO.name, json!(*event));
        sqlx::query("INSERT INTO effects (text) VALUES ($1)").bind(text).execute(&mut **tx).await?;
        Ok(())
    })
}

async fn consumer() -> (Database, Dispatcher) {
    let db = Database::new().await;
    db.run(&["migrate", "--inbox-only"]).await.exits(0);
    db.execute("CREATE TABLE effects (position serial, text text)").await;
    let topics = Topics::default().with_prefix("eu.").unwrap();
    let dispatcher = Dispatcher::new(db.pool().clone(), Inbox::new("reader")).topics(topics);
    (db, dispatcher)
}

fn message(event: &EncodedEvent) -> Message {
    let mut headers = outbox_contracts::Headers::new();
    headers.insert("eventType", event.event_type());
    Message::new(Uuid::now_v7(), event.payload()).with_key(event.key()).with_headers(&headers)
}

const EFFECTS: &str = "SELECT text FROM effects ORDER BY position";

#[tokio::test]
async fn every_envelope_takes_its_turn() {
    let (db, dispatcher) = consumer().await;
    let handlers = [
        record::<FlatV2>,
        record::<NestedV2>,
        record::<BareV2>,
        record::<CloudV2>,
        record::<ExternalV2>,
        record::<RenamedV2>,
        record::<CustomV2>,
    ];
    let dispatcher = handlers.iter().fold(dispatcher, |it, add| add(it)).ignore_other_types(true);
    let card = || "c".to_owned();
    for event in [
        Custom { card: card(), step: 8 }.encode().and_then(|it| it.with_metadata("actor", &1)),
        Renamed { card: card(), step: 7 }.encode(),
        External { card: card(), step: 6 }.encode(),
        Cloud { card: card(), step: 5 }.encode(),
        Bare { card: card(), step: 4 }.encode(),
        Nested { card: card(), step: 3 }.encode(),
        Flat { card: card(), step: 2 }.encode(),
    ] {
        let outcome = dispatcher.dispatch(&message(&event.unwrap())).await.unwrap();
        assert_eq!(outcome, Outcome::Parked(Reason::Waiting));
    }
    // Only the contracts' topic shows that this one counts in the same sequence.
    let unknown = r#"{"type": "Tomorrow", "version": 1, "card": "c", "step": 1}"#;
    let unknown = Message::new(Uuid::now_v7(), unknown).with_topic("eu.depot.card");
    assert_eq!(dispatcher.dispatch(&unknown).await.unwrap(), Outcome::Ignored);

    let names = ["Flat", "Nested", "Bare", "Cloud", "External", "Renamed", "Custom"];
    let expected =
        (2..).zip(names).map(|(step, name)| format!(r#"{name} {{"card":"c","step":{step}}}"#));
    assert_eq!(db.column::<String>(EFFECTS).await, expected.collect::<Vec<_>>());
    assert_eq!(FlatV2::INFO.published_topic(), Some("depot.card"));
}

impl From<StockCountedV1> for StockCountedV2 {
    fn from(old: StockCountedV1) -> Self {
        Self { revision: old.revision, site: Site::North.into(), by: None }
    }
}

#[tokio::test]
async fn a_snapshot_with_a_computed_key_is_upcast_and_a_stale_one_skipped() {
    let (db, dispatcher) = consumer().await;
    let dispatcher =
        record::<StockCountedV2>(dispatcher).upcast::<StockCountedV1, StockCountedV2>();
    let newer = message(&stock::CountedV1 { revision: 5 }.encode().unwrap());
    assert_eq!(dispatcher.dispatch(&newer).await.unwrap(), Outcome::Applied);
    let older = stock::Counted { revision: 4, site: Default::default(), by: None };
    assert_eq!(
        dispatcher.dispatch(&message(&older.encode().unwrap())).await.unwrap(),
        Outcome::Stale
    );
    assert_eq!(
        db.column::<String>(EFFECTS).await,
        [r#"stock.counted {"revision":5,"site":"North"}"#]
    );

    assert_eq!(dispatcher.deprecated_events(), []);
    assert_eq!(record::<StockCountedV1>(dispatcher).deprecated_events(), [StockCountedV1::INFO]);
}

#[test]
fn open_enums_and_unions_take_tomorrows_values() {
    let read = |name: &str, value: Value| {
        let payload = json!({"type": "stock.counted", "version": 2, "revision": 1, name: value});
        StockCountedV2::decode(payload.to_string())
    };
    assert_eq!(read("site", json!("South")).unwrap().site, OpenEnum::Unknown("South".into()));
    let robot = read("by", json!({"kind": "Robot", "lead": 1, "later": 2})).unwrap();
    assert_eq!((*robot.by.unwrap().0, robot.site), (Counter::Robot.into(), Site::North.into()));
    let drone = json!({"kind": "Drone", "height": u64::MAX});
    let by = *read("by", drone.clone()).unwrap().by.unwrap().0;
    assert!(matches!(by, OpenUnion::Unknown(variant) if *variant.json() == drone));
    assert!(read("by", json!({"kind": "Team"})).is_err(), "a known variant must be whole");
}

fn types(folder: &Path, source: &str, more: &[&str]) -> std::process::Command {
    cli(folder, &[&["types", source, "--out=events"], more].concat())
}

#[test]
fn check_finds_types_that_are_behind_and_no_foreign_file_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let run = |more: &[&str]| output(&mut types(folder.path(), "schemas", more));
    run(&[]).exits(2).says("schemas is not a folder");
    let file = "schemas/order/OrderPlaced.v2.json";
    let contract = fs::read_to_string(repository().join(file)).unwrap();
    fs::create_dir_all(folder.path().join("schemas/order")).unwrap();
    let publish =
        |from, to| fs::write(folder.path().join(file), contract.replace(from, to)).unwrap();
    publish("", "");
    run(&["--check"]).exits(1);
    assert!(!folder.path().join("events").exists());
    run(&[]).exits(0).says("wrote events/mod.rs (contracts: 1)");
    run(&["--check"]).exits(0);
    let module = folder.path().join("events/mod.rs");
    let saved = format!("\u{feff}{}", fs::read_to_string(&module).unwrap().replace('\n', "\r\n"));
    fs::write(module, saved).unwrap();
    run(&["--check"]).exits(0);

    for change in [r#""2.1.0""#, r#""2.0.0", "deprecated": """#] {
        publish(r#""2.0.0""#, change);
        run(&["--check"]).exits(1).says("is behind the contracts");
    }
    publish("#/$defs/Money", "https://example.com/money.json");
    run(&[]).exits(2).says("OrderPlaced v2").says("not in its file");
    publish("", "");
    fs::write(folder.path().join("events/mod.rs"), "mod mine;").unwrap();
    run(&[]).exits(2).says("was not written by `types`");
    assert_eq!(fs::read_to_string(folder.path().join("events/mod.rs")).unwrap(), "mod mine;");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_catalogue_gives_the_same_types_as_the_folder() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().to_owned();
    output(cli(repository(), &["catalog", "--no-history", "--out"]).arg(root.join("site")))
        .exits(0);
    output(&mut types(&root, repository().join("schemas").to_str().unwrap(), &[])).exits(0);
    let serve = async move |uri: Uri, headers: HeaderMap| {
        // ann:secret
        if headers.get("authorization").is_none_or(|it| it != "Basic YW5uOnNlY3JldA==") {
            return Err(StatusCode::UNAUTHORIZED);
        }
        fs::read(root.join(&uri.path()[1..])).map_err(|_| StatusCode::NOT_FOUND)
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let host = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(serve)).into_future());

    let check = async |password: &str| {
        let address = format!("http://ann:{password}@{host}/site/index.html");
        Process::spawn(&mut types(folder.path(), &address, &["--check"])).wait().await
    };
    check("secret").await.exits(0);
    assert!(!check("hunter2").await.exits(2).says("401").stderr.contains("hunter2"));
}
