//! Rehearsal 5: the shop's refund worker, against a provider whose replies tell it nothing.

use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use outbox_contracts_tests::stage::drop_connection;
use outbox_contracts_tests::{Database, Process, built, eventually};
use serde_json::json;
use tokio::net::TcpListener;
use uuid::Uuid;

/// How the provider treats the first request for a refund.
#[derive(Clone, Copy, PartialEq)]
enum Mishap {
    PaysAndDropsTheConnection,
    PaysAndHangs,
    FailsWithoutPaying,
}

/// It pays for every request, whatever the key, so a blind retry would show as a second payment.
struct Provider {
    mishap: Option<Mishap>,
    answers_look_ups: bool,
    requested_keys: Vec<String>,
    paid_keys: Vec<String>,
    look_ups: usize,
}

type Shared = Arc<Mutex<Provider>>;

async fn refund(State(provider): State<Shared>, headers: HeaderMap) -> (StatusCode, &'static str) {
    let key = headers["idempotency-key"].to_str().unwrap().to_owned();
    let mishap = {
        let mut provider = provider.lock().unwrap();
        provider.requested_keys.push(key.clone());
        if provider.mishap != Some(Mishap::FailsWithoutPaying) {
            provider.paid_keys.push(key);
        }
        provider.mishap.take()
    };
    match mishap {
        Some(Mishap::PaysAndDropsTheConnection) => drop_connection(),
        Some(Mishap::PaysAndHangs) => std::future::pending().await,
        Some(Mishap::FailsWithoutPaying) => (StatusCode::INTERNAL_SERVER_ERROR, ""),
        None => (StatusCode::CREATED, "re_1"),
    }
}

async fn look_up(
    State(provider): State<Shared>,
    Path(key): Path<String>,
) -> (StatusCode, &'static str) {
    let mut provider = provider.lock().unwrap();
    provider.look_ups += 1;
    match (provider.answers_look_ups, provider.paid_keys.contains(&key)) {
        (false, _) => (StatusCode::BAD_GATEWAY, ""),
        (true, true) => (StatusCode::OK, "re_1"),
        (true, false) => (StatusCode::NOT_FOUND, ""),
    }
}

/// Returns how many requests for a refund the provider got.
async fn rehearse(mishap: Mishap) -> usize {
    let provider = Arc::new(Mutex::new(Provider {
        mishap: Some(mishap),
        answers_look_ups: false,
        requested_keys: Vec::new(),
        paid_keys: Vec::new(),
        look_ups: 0,
    }));
    let routes =
        Router::new().route("/refunds", post(refund)).route("/refunds/{key}", get(look_up));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes.with_state(provider.clone())).into_future());

    let db = Database::new().await;
    db.run(&["migrate", "--inbox-only"]).await.exits(0);
    let refunds = |args: &[&str]| {
        let mut command = Command::new(built("refunds"));
        Process::spawn(command.args(args).env("DATABASE_URL", db.url()).env("TIMEOUT_SECONDS", "2"))
    };
    let id = Uuid::now_v7().to_string();
    let payload = json!({
        "type": "PaymentRefunded", "version": 1, "paymentId": Uuid::now_v7(), "entry": 1,
        "amount": {"cents": 4200, "currency": "EUR"}, "reason": null,
    });
    let receive = ["receive", &id, &payload.to_string()];
    refunds(&receive).wait().await.exits(0).says("Applied");
    let state = async || db.value::<String>("SELECT state FROM remote_effect").await;
    assert_eq!(state().await, "pending");

    let mut worker = refunds(&["work", &url]);
    eventually("the provider is called", async || provider.lock().unwrap().mishap.is_none()).await;
    if mishap != Mishap::PaysAndHangs {
        eventually("the reply is judged", async || worker.stdout().contains("Unknown")).await;
    }
    worker.kill();
    assert_eq!(state().await, "unknown");

    // Neither a redelivery nor a look-up that fails is a reason to call again.
    refunds(&receive).wait().await.exits(0).says("Duplicate");
    let worker = refunds(&["work", &url]);
    eventually("a look-up fails", async || worker.stdout().contains("502")).await;
    assert_eq!(state().await, "unknown");
    assert_eq!(provider.lock().unwrap().requested_keys.len(), 1);

    provider.lock().unwrap().answers_look_ups = true;
    eventually("the refund is done", async || state().await == "done").await;
    assert_eq!(db.value::<String>("SELECT detail FROM remote_effect").await, "re_1");
    let (provider, key) = (provider.lock().unwrap(), format!("refund:{id}"));
    assert!(provider.look_ups >= 2);
    assert!(provider.requested_keys.iter().all(|requested| *requested == key));
    assert_eq!(provider.paid_keys, [key]);
    provider.requested_keys.len()
}

#[tokio::test]
async fn rehearsal_5_a_remote_reply_is_lost_after_the_money_moved() {
    assert_eq!(rehearse(Mishap::PaysAndDropsTheConnection).await, 1);
}

#[tokio::test]
async fn rehearsal_5_the_worker_dies_waiting_for_the_reply() {
    assert_eq!(rehearse(Mishap::PaysAndHangs).await, 1);
}

#[tokio::test]
async fn rehearsal_5_a_remote_error_hid_that_nothing_happened() {
    assert_eq!(rehearse(Mishap::FailsWithoutPaying).await, 2);
}
