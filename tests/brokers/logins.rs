//! TLS, logins and secrets.

use outbox_contracts_tests::{BROKER_PASSWORD, Process, Program, Server};

use crate::outbox::Outbox;
use crate::target::Target;

const NATS_TLS: &str =
    "tls { cert_file: server.crt, key_file: server.key, ca_file: right.crt, verify: true }";

#[tokio::test(flavor = "multi_thread")]
async fn nats() {
    let mut target = Target::broker(Program::Nats).await;
    target.create("order").await;
    let outbox = a_wrong_password_is_an_outage_and_no_password_is_shown(&target).await;
    let file = target.server().folder().join("server.conf");
    std::fs::write(&file, std::fs::read_to_string(&file).unwrap() + NATS_TLS).unwrap();
    target.restart().await;
    only_the_right_authority_is_trusted(&target, &outbox, "tls", target.server().port).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn rabbitmq() {
    let target = Target::broker(Program::RabbitMq).await;
    target.create("order").await;
    let outbox = a_wrong_password_is_an_outage_and_no_password_is_shown(&target).await;
    only_the_right_authority_is_trusted(&target, &outbox, "amqps", target.server().tls_port).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn redis() {
    let target = Target::broker(Program::Redis).await;
    let outbox = a_wrong_password_is_an_outage_and_no_password_is_shown(&target).await;
    only_the_right_authority_is_trusted(&target, &outbox, "rediss", target.server().tls_port).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn nats_takes_a_token_and_an_nkey() {
    let key = nkeys::KeyPair::new_user();
    for (login, authorization) in [
        ("a-token@", "token: a-token".to_owned()),
        ("", format!("users: [{{ nkey: {} }}]", key.public_key())),
    ] {
        let mut target = Target::Broker(Program::Nats, Server::start(Program::Nats).await);
        target.create("order").await;
        let (folder, port) = (target.server().folder().to_owned(), target.server().port);
        let settings = format!(
            "listen: 127.0.0.1:{port}\njetstream {{ store_dir: data }}\nauthorization {{ {authorization} }}"
        );
        std::fs::write(folder.join("server.conf"), settings).unwrap();
        target.restart().await;
        let mut sink =
            format!("sink = 'nats'\n[relay.nats]\nurl = 'nats://{login}127.0.0.1:{port}'\n");
        if login.is_empty() {
            std::fs::write(folder.join("user.nk"), key.seed().unwrap() + "\r\n").unwrap();
            sink += &format!("credentials-file = {:?}", folder.join("user.nk"));
        }
        let outbox = Outbox::new(&sink).await;
        outbox.fill("order", 0..3, 1).await;
        outbox.drain().await.exits(0);
    }
}

#[tokio::test]
async fn a_mistake_in_a_sinks_settings_is_named_without_its_secret() {
    let outbox = Outbox::new("").await;
    for (sink, settings, cause) in [
        ("nats", "", "has no url"),
        ("redis", "url = 'amqp://relay:sesame@127.0.0.1'", "write redis://"),
        ("rabbitmq", "url = 'amqp://relay:1/sesame@127.0.0.1'", "percent-encode the password"),
        ("redis", "url = 'redis://:sesame@127.0.0.1'\nexchange = 'x'", "has no use for exchange"),
        (
            "redis",
            "url = 'redis://:sesame@127.0.0.1'\nca-file = 'x'",
            "needs a url that starts with rediss://",
        ),
        ("nats", "url = 'tls://sesame@127.0.0.1'\nca-file = 'absent.crt'", "ca-file: absent.crt"),
        ("sqs", "url = 'https://relay:sesame@127.0.0.1'", "names no queue"),
        (
            "sqs",
            "url = 'https://127.0.0.1/1/q.fifo'\nca-file = 'outbox.toml'",
            "holds no certificate",
        ),
        ("nats", "url = '${NO_SUCH_VARIABLE}'", "set that environment variable"),
    ] {
        outbox.use_sink(&format!("sink = '{sink}'\n[relay.{sink}]\n{settings}"));
        let output = outbox.relay(&[]).wait().await.exits(2).says(cause);
        assert!(!output.stderr.contains("sesame"), "{}", output.stderr);
    }
}

async fn a_wrong_password_is_an_outage_and_no_password_is_shown(target: &Target) -> Outbox {
    let outbox = Outbox::new(&target.settings().replace("open", "shut")).await;
    outbox.fill("order", 0..3, 1).await;
    let talkative =
        |flags: &[&str]| Process::spawn(outbox.0.command(flags).env("RUST_LOG", "trace"));
    let mut relay = talkative(&["relay"]);
    outbox.wait_for("outbox_relays WHERE trouble = 'sink-unavailable'").await;
    let recorded = "SELECT concat((SELECT json_agg(r) FROM outbox_relays r), (SELECT json_agg(l) FROM outbox_lease l))";
    let mut shown: String = outbox.0.value(recorded).await;
    shown += &outbox.0.run(&["doctor"]).await.exits(1).says("broker-unread").stdout;
    shown += &relay.terminate().await.exits(0).stderr;
    assert_eq!(outbox.count("outbox").await, 3);

    outbox.use_sink(&target.settings());
    shown += &talkative(&["relay", "--once"]).wait().await.exits(0).stderr;
    let as_numbers = format!("{:?}", &BROKER_PASSWORD.as_bytes()[5..]);
    for secret in ["sesame", as_numbers.trim_matches(['[', ']'])] {
        assert_eq!(shown.lines().find(|line| line.contains(secret)), None);
    }
    outbox
}

async fn only_the_right_authority_is_trusted(
    target: &Target,
    outbox: &Outbox,
    scheme: &str,
    port: u16,
) {
    let (name, folder) = (target.name(), target.server().folder().display());
    outbox.fill("order", 0..3, 1).await;
    let trust = |authority: &str| {
        outbox.use_sink(&format!(
            "sink = '{name}'\n[relay.{name}]\nurl = '{scheme}://relay:open%2Fsesame@127.0.0.1:{port}'
             ca-file = '{folder}/{authority}.crt'
             cert-file = '{folder}/server.crt'\nkey-file = '{folder}/server.key'"
        ));
    };
    trust("wrong");
    outbox.try_drain().await.exits(2).says("certificate");
    let right = std::fs::read_to_string(format!("{folder}/right.crt")).unwrap();
    std::fs::write(format!("{folder}/marked.crt"), format!("\u{feff}{right}")).unwrap();
    trust("marked");
    if name == "nats" {
        outbox.try_drain().await.exits(2).says("ca-file has a byte order mark");
        trust("right");
    }
    outbox.drain().await.exits(0);
}
