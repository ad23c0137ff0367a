//! TLS to PostgreSQL, Kafka and an HTTP endpoint, under a private certificate authority.

use std::fs;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt, chown};
use std::path::Path;
use std::sync::Arc;

use outbox_contracts_tests::{Cluster, Kafka, Process, eventually, make_certificates};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::support::*;

const OAUTH: &str = r#"[relay.kafka.properties]
"security.protocol" = "SASL_SSL"
"sasl.mechanism" = "OAUTHBEARER"
"sasl.oauthbearer.method" = "oidc"
"sasl.oauthbearer.client.id" = "relay"
"sasl.oauthbearer.client.secret" = "${KAFKA_CLIENT_SECRET}"
"sasl.oauthbearer.token.endpoint.url" = "https://login.example.com/token"
"#;

#[tokio::test]
async fn postgres_is_trusted_only_under_the_right_authority_and_name() {
    let mut cluster = Cluster::start(&[]).await;
    let database = set_up(cluster.database().await).await;
    insert(database.pool(), "a", 1).await;
    let data = cluster.data().to_owned();
    make_certificates(&data);
    for file in ["server.key", "server.crt"] {
        chown(data.join(file), Some(data.metadata().unwrap().uid()), None).unwrap();
    }
    let rules = "hostssl all all 127.0.0.1/32 trust";
    fs::write(data.join("pg_hba.conf"), rules).unwrap();
    cluster.configure(&["ssl = on"]);
    cluster.restart().await;
    let run = async |options: &str, mode: &str| {
        let mut command = database.command(&["relay", "--sink=stdout", mode]);
        command.env("DATABASE_URL", format!("{}?{options}", database.url()));
        Process::spawn(&mut command).wait().await
    };
    let verify = |ca: &str| format!("sslmode=verify-full&sslrootcert={}", data.join(ca).display());

    run("sslmode=disable", "--once").await.exits(2).says("no encryption");
    // A relay that runs as a service does not wait for a certificate to get better either.
    for mode in ["--once", "--listen=off"] {
        run(&verify("wrong.crt"), mode).await.exits(2).says("UnknownIssuer");
    }
    let other_name = verify("right.crt") + "&host=localhost";
    run(&other_name, "--once").await.exits(2).says("not valid for name");
    let line = run(&verify("right.crt"), "--once").await.exits(0).json();
    assert_eq!(line["payload"]["n"], 1);
}

#[tokio::test]
async fn the_documented_kafka_login_needs_the_right_authority_and_password() {
    let database = outbox().await;
    insert(database.pool(), "a", 1).await;
    let folder = database.folder();
    make_certificates(folder);
    let pem = ["server.key", "server.crt"].map(|file| fs::read(folder.join(file)).unwrap());
    fs::write(folder.join("server.pem"), pem.concat()).unwrap();
    let (kafka, brokers) = Kafka::secured(&folder.join("server.pem"), "relay", "hunter2").await;
    kafka.create_topic("outbox.event.order", 1).await;
    let settings = documented("toml", "[relay.kafka]").replace("[relay]", "[relay]\nlease = '2s'");
    database.configure(&format!("{settings}\n'ssl.ca.location' = '${{AUTHORITY}}'"));
    let start = |authority: &str, password: &str| {
        let mut command = database.command(&["relay", "--brokers", &brokers, "--listen=off"]);
        Process::spawn(command.env("AUTHORITY", authority).env("KAFKA_PASSWORD", password))
    };

    for (authority, password, cause) in [
        ("wrong.crt", "hunter2", "certificate verify failed"),
        ("right.crt", "hunter3", "invalid credentials"),
    ] {
        let relay = start(authority, password);
        eventually(cause, async || relay.stderr().contains(cause)).await;
        assert!(!relay.stderr().contains(password));
        assert_eq!(count(&database, "outbox").await, 1);
    }
    let mut relay = start("right.crt", "hunter2");
    assert_eq!(kafka.wait_for_records("outbox.event.order", 1).await[0].json()["n"], 1);
    relay.terminate().await.exits(0);

    insert(database.pool(), "a", 2).await;
    let oauth = OAUTH.replace("https://login.example.com", &serve_tokens().await);
    let oauth = format!("{oauth}'ssl.ca.location' = 'right.crt'\n'compression.type' = 'zstd'");
    let once = || {
        let mut command =
            database.command(&["relay", "--sink=kafka", "--once", "--brokers", &brokers]);
        Process::spawn(command.env("KAFKA_CLIENT_SECRET", "hunter2"))
    };
    database.configure(&oauth.replace("\"oidc\"", "\"default\""));
    once().wait().await.exits(2).says("no way to get a token");
    database.configure(&oauth);
    once().wait().await.exits(0);
    assert_eq!(kafka.records("outbox.event.order").await[1].json()["n"], 2);
}

/// Starts an identity provider that gives a token to the client `relay`, and returns its address.
async fn serve_tokens() -> String {
    use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};

    let issue = async |headers: axum::http::HeaderMap| {
        let login = format!("Basic {}", BASE64_STANDARD.encode("relay:hunter2"));
        assert_eq!(headers["authorization"], login);
        let now = chrono::Utc::now().timestamp();
        let claims = serde_json::json!({"sub": "relay", "iat": now - 60, "exp": now + 3600});
        let [header, claims] = [r#"{"alg":"none"}"#.to_owned(), claims.to_string()]
            .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part));
        axum::Json(serde_json::json!({"access_token": format!("{header}.{claims}.")}))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let routes = axum::Router::new().route("/token", axum::routing::post(issue));
    tokio::spawn(async { axum::serve(listener, routes).await });
    address
}

/// Starts an HTTPS server that acknowledges every event, and returns its URL.
fn serve_https(folder: &Path) -> String {
    let certificate = CertificateDer::from_pem_file(folder.join("server.crt")).unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.join("server.key")).unwrap();
    #[allow(deprecated)] // The sink uses ring too.
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = config.unwrap().with_no_client_auth().with_single_cert(vec![certificate], key);
    let (config, listener) = (Arc::new(config.unwrap()), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("https://{}/events", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            // A client that does not trust the certificate breaks the connection off.
            let _ = acknowledge(ServerConnection::new(Arc::clone(&config)).unwrap(), socket);
        }
    });
    url
}

fn acknowledge(connection: ServerConnection, socket: TcpStream) -> io::Result<()> {
    let mut stream = StreamOwned::new(connection, socket);
    // The payload's closing brace ends the request.
    let mut byte = [0];
    while byte != *b"}" {
        stream.read_exact(&mut byte)?;
    }
    stream.write_all(b"HTTP/1.1 204 No Content\r\nconnection: close\r\n\r\n")?;
    stream.flush()
}

#[tokio::test]
async fn an_endpoint_is_trusted_only_under_the_right_authority() {
    let database = outbox().await;
    insert(database.pool(), "a", 1).await;
    make_certificates(database.folder());
    let url = serve_https(database.folder());
    let run = async |ca: &str, patience: &str| {
        let mut command =
            database.command(&["relay", "--sink=http", "--url", &url, "--once", patience]);
        Process::spawn(command.env("SSL_CERT_FILE", ca)).wait().await
    };

    run("wrong.crt", "--patience=50ms").await.exits(2).says("UnknownIssuer");
    assert_eq!(count(&database, "outbox").await, 1);
    run("right.crt", "--patience=5m").await.exits(0);
    assert_eq!(count(&database, "outbox").await, 0);
}
