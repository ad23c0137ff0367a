//! The TypeScript package, and its example, installed from the packed file outside the checkout.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use outbox_contracts_tests::{
    Database, Kafka, Output, Process, cli, eventually, free_port, make_certificates, output,
    repository,
};
use rdkafka::admin::{AdminClient, AdminOptions};
use rdkafka::{Offset, TopicPartitionList};
use serde_json::Value;
use shop::checkout;

use crate::consumers::shop_with_a_sale;
use crate::models::messages;
use crate::scenario;

const PARCELS: &str = "SELECT concat_ws(' ', city, cents, status) FROM parcels";

/// A copy of `examples/typescript`, beside the files that it names, built on the packed package.
static EXAMPLE: LazyLock<PathBuf> = LazyLock::new(|| {
    let root = PathBuf::from(std::env::var_os("OUTBOX_TEST_RUN").unwrap()).join("typescript");
    for folder in ["schemas", "examples/shop/consumers", "examples/typescript"] {
        let entries = walkdir::WalkDir::new(repository().join(folder)).into_iter();
        let is_source = |it: &walkdir::DirEntry| {
            !["node_modules", "dist", "events"].iter().any(|built| it.file_name() == *built)
        };
        for path in entries.filter_entry(is_source).map(|entry| entry.unwrap().into_path()) {
            let copy = root.join(path.strip_prefix(repository()).unwrap());
            if path.is_dir() { fs::create_dir_all(copy) } else { fs::copy(path, copy).map(drop) }
                .unwrap();
        }
    }
    // Other tests are using what `examples/build` compiled, so it is not compiled again.
    let mut pack = npm(&package(), &["pack", "--ignore-scripts", "--pack-destination"]);
    let packed = root.join(output(pack.arg(&root)).exits(0).stdout.trim());
    let example = root.join("examples/typescript");
    fs::write(example.join("src/scenario.ts"), include_str!("scenario.ts")).unwrap();
    let install = ["install", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"];
    let dependency = format!("dependencies.outbox-contracts=file:{}", packed.display());
    for arguments in [&["pkg", "set", &dependency][..], &install, &["run", "build"]] {
        output(&mut npm(&example, arguments)).exits(0);
    }
    example
});

fn package() -> PathBuf {
    repository().join("packages/typescript")
}

fn npm(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new("npm");
    command.arg("--loglevel=error").args(arguments).current_dir(folder);
    command
}

/// Node.js, in the installed example.
fn node(arguments: &[&str]) -> Command {
    let mut command = Command::new("node");
    command.args(arguments).current_dir(&*EXAMPLE);
    command
}

/// The package's command.
fn tool(arguments: &[&str]) -> Output {
    output(node(&["node_modules/.bin/outbox-contracts-ts"]).args(arguments))
}

/// Decodes flat payloads with the example's types, and prints each one's own fields.
pub fn shipping(payloads: &[impl ToString]) -> Output {
    const SCRIPT: &str = "
        import { stringify } from 'lossless-json';
        import * as events from './dist/events/index.js';
        for (const payload of process.argv.slice(1)) {
          const { type, version } = JSON.parse(payload);
          console.log(stringify(events[`${type}V${version}`].decode(payload)));
        }";
    let mut decode = node(&["--input-type=module", "--eval", SCRIPT]);
    output(decode.args(payloads.iter().map(ToString::to_string)))
}

/// They include the conformance cases.
#[tokio::test]
async fn the_packages_own_tests_pass() {
    let db = Database::new().await;
    output(npm(&package(), &["test"]).env("DATABASE_URL", db.url())).exits(0);
}

#[tokio::test(flavor = "multi_thread")]
async fn each_change_is_applied_once_in_order() {
    scenario::each_change_is_applied_once_in_order(|| node(&["dist/scenario.js"])).await;
}

#[test]
fn the_package_prints_the_commands_sql() {
    let folder = tempfile::tempdir().unwrap();
    let printed = || output(&mut cli(folder.path(), &["sql", "--inbox-only"])).exits(0).stdout;
    let way_out = "write packages/inbox.sql again, as packages/python/README.md says";
    assert!(tool(&["sql"]).exits(0).stdout == printed(), "{way_out}");

    fs::write(
        folder.path().join("outbox.toml"),
        "[database]\nschema = 'Own'\ninbox-table = 'seen'",
    )
    .unwrap();
    // The two create the schema at different points.
    let statements = |sql: &str| sql.split("\n\n").map(str::to_owned).collect::<BTreeSet<_>>();
    let renamed = tool(&["sql", "--table", "Own.seen"]).exits(0).stdout;
    assert!(statements(&renamed) == statements(&printed()));
}

#[test]
fn the_page_quotes_the_example_whose_tests_pass() {
    let read = |page: &str| fs::read_to_string(repository().join(page)).unwrap();
    let page = read("docs/consumers.md");
    let files = ["src/shipping.ts", "src/main.ts"];
    let sources = files.map(|it| fs::read_to_string(EXAMPLE.join(it)).unwrap());
    let blocks = page.split("```").skip(1).step_by(2).map(|it| it.split_once('\n').unwrap());
    let quoted: Vec<_> =
        blocks.filter(|block| matches!(block.0, "json" | "ts")).map(|block| block.1).collect();
    assert_eq!(quoted, sources);
    output(&mut node(&["--test", "dist/shipping.test.js"])).exits(0);
}

#[test]
fn a_catalogue_gives_the_same_types_as_the_folder() {
    const SERVER: &str = "http.createServer((request, response) => response.end(
          fs.readFileSync(process.argv[1] + request.url)
        )).listen(process.argv[2], '127.0.0.1', () => console.error('listening'))";
    let (site, port) = (tempfile::tempdir().unwrap(), free_port().to_string());
    let address = format!("http://127.0.0.1:{port}");
    let catalog = ["catalog", "--no-history", "--base-url", &address, "--out"];
    output(cli(repository(), &catalog).arg(site.path())).exits(0);
    let mut server = Process::spawn(node(&["--eval", SERVER]).arg(site.path()).arg(port));
    server.block_until_logged("listening");
    // The one command finds the installed package, from any folder of the project.
    let check = |folder: &Path, out| {
        output(&mut cli(
            folder,
            &["types", &address, "--language=typescript", "--check", "--out", out],
        ))
    };
    check(&EXAMPLE.join("src"), "events").exits(0).says("up to date");
    check(&EXAMPLE, "events").exits(1).says("is behind");
    check(site.path(), "events").exits(2).says("no node_modules");
}

#[test]
fn what_the_shop_writes_is_decoded_with_no_value_changed() {
    let mut messages = messages::all();
    let printed = shipping(&messages).exits(0).stdout;
    for fields in messages.iter_mut().filter_map(Value::as_object_mut) {
        fields.retain(|name, _| name != "type" && name != "version");
    }
    let decoded: Vec<Value> = printed.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    assert_eq!(decoded, messages);
}

#[tokio::test]
async fn the_example_waits_for_its_topic_and_survives_a_truncated_one() {
    let (shop, db, kafka) = tokio::join!(shop_with_a_sale(), Database::new(), Kafka::private());
    let (topic, brokers) = ("outbox.event.order", kafka.bootstrap());
    let start = || {
        let mut main = node(&["dist/main.js"]);
        Process::spawn(main.env("DATABASE_URL", db.url()).env("KAFKA_BROKERS", &brokers))
    };
    let relay = ["relay", "--once", "--sink", "kafka", "--brokers", &brokers];
    let sell = async || {
        checkout::sample_sale(shop.pool()).await.unwrap();
        shop.run(&relay).await.exits(0);
    };
    let has_sent =
        async |count| db.column::<String>(PARCELS).await == vec!["Delft 4200 paid"; count];

    let mut consumer = start();
    consumer.block_until_logged("waiting for the topic outbox.event.order");
    kafka.create_topic(topic, 1).await;
    shop.run(&relay).await.exits(0);
    eventually("the parcel is sent", async || has_sent(1).await).await;
    consumer.terminate().await.exits(0);

    // Retention passes the offset that it committed as it stopped.
    sell().await;
    let mut all = TopicPartitionList::new();
    all.add_partition_offset(topic, 0, Offset::End).unwrap();
    let admin: AdminClient<_> = kafka.client_config().create().unwrap();
    admin.delete_records(&all, &AdminOptions::new()).await.unwrap();
    sell().await;
    let mut consumer = start();
    eventually("the third parcel is sent", async || has_sent(2).await).await;
    consumer.terminate().await.exits(0).says("outbox.event.order[0] no longer has offset");
    assert_eq!(db.value::<i64>("SELECT count(*) FROM inbox_parked").await, 0);
}

#[tokio::test]
async fn a_login_over_tls_needs_the_right_authority_and_password() {
    const SCRIPT: &str = "
        import { readFileSync } from 'node:fs';
        import { run } from 'outbox-contracts/kafka';
        import { pool, shipping } from './dist/shipping.js';
        const { AUTHORITY, KAFKA_BROKERS: brokers, PASSWORD: password } = process.env;
        const tls = { ca: readFileSync(AUTHORITY) };
        const sasl = { mechanism: 'SCRAM-SHA-512', username: 'shipping', password };
        await run(shipping, { brokers, client: { tls, sasl } });
        await pool.end();";
    let db = shop_with_a_sale().await;
    db.execute("CREATE TABLE parcels (order_id uuid, city text, cents bigint, status text)").await;
    let folder = db.folder();
    make_certificates(folder);
    let pem = ["server.key", "server.crt"].map(|file| fs::read(folder.join(file)).unwrap());
    fs::write(folder.join("server.pem"), pem.concat()).unwrap();
    let (kafka, brokers) = Kafka::secured(&folder.join("server.pem"), "shipping", "hunter2").await;
    kafka.create_topic("outbox.event.order", 1).await;
    db.run(&["relay", "--once", "--sink", "kafka", "--brokers", &kafka.bootstrap()]).await.exits(0);
    let start = |authority: &str, password: &str| {
        let mut main = node(&["--input-type=module", "--eval", SCRIPT]);
        main.env("DATABASE_URL", db.url()).env("KAFKA_BROKERS", &brokers);
        Process::spawn(main.env("AUTHORITY", folder.join(authority)).env("PASSWORD", password))
    };

    for (authority, password, cause) in
        [("wrong.crt", "hunter2", "certificate"), ("right.crt", "hunter3", "SASL authentication")]
    {
        let consumer = start(authority, password);
        eventually(cause, async || consumer.stderr().contains(cause)).await;
        assert!(!consumer.stderr().contains(password));
    }
    assert_eq!(db.column::<String>(PARCELS).await, [""; 0]);
    let mut consumer = start("right.crt", "hunter2");
    let is_sent = async || db.column::<String>(PARCELS).await == ["Delft 4200 paid"];
    eventually("the parcel is sent", is_sent).await;
    consumer.terminate().await.exits(0);
}

#[tokio::test]
async fn the_example_verifies_the_relays_webhooks() {
    const SECRET: &str = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
    let (db, port) = (shop_with_a_sale().await, free_port());
    let mut receiver = node(&["dist/webhook.js"]);
    receiver.env("DATABASE_URL", db.url()).env("OUTBOX_WEBHOOK_SECRET", SECRET);
    let _receiver = Process::spawn(receiver.env("PORT", port.to_string()));
    let address = format!("127.0.0.1:{port}");
    eventually("it listens", async || std::net::TcpStream::connect(&address).is_ok()).await;

    db.configure(&format!("[relay]\nsink = 'http'\n[relay.http]\nurl = 'http://{address}/'"));
    let mut relay = db.command(&["relay", "--once"]);
    Process::spawn(relay.env("OUTBOX_WEBHOOK_SECRET", SECRET)).wait().await.exits(0);
    assert_eq!(db.column::<String>(PARCELS).await, ["Delft 4200 paid"]);
}
