//! The relay inside a service.

use std::time::Duration;

use outbox_contracts::relay::{DispatcherSink, Embedded, Message, Monitor, Sink, SinkError};
use outbox_contracts_tests::{Database, Program, eventually};
use serde_json::json;

use crate::consuming::dispatcher;
use crate::outbox::{Outbox, RELAY, assert_complete};
use crate::target::Target;

async fn wait_for_fault(monitor: &Monitor, cause: &str) {
    eventually(cause, async || monitor.health().is_err_and(|it| it.contains(cause))).await;
    assert!(monitor.metrics().contains("outbox_healthy{outbox=\"public.outbox\"} 0\n"));
}

async fn wait_for_health(monitor: &Monitor) {
    eventually("it is healthy", async || monitor.health().is_ok()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn it_delivers_reports_and_stops() {
    let mut target = Target::broker(Program::Nats).await;
    target.create("order").await;
    let outbox = Outbox::new(&target.settings()).await;
    let text = format!("\u{feff}{RELAY}{}", target.settings()).replace('\n', "\r\n");
    let relay = Embedded::start(&text, &outbox.0.url()).unwrap();
    let monitor = relay.monitor();
    outbox.fill("order", 0..100, 10).await;
    outbox.wait_until_left(0).await;
    wait_for_health(&monitor).await;
    assert!(
        monitor.metrics().contains("outbox_relay_delivered_total{outbox=\"public.outbox\"} 100\n")
    );

    target.kill();
    outbox.fill("order", 100..110, 10).await;
    wait_for_fault(&monitor, "sink-unavailable").await;
    assert_eq!(monitor.liveness(), Ok(()));
    target.restart().await;
    outbox.wait_until_left(0).await;
    wait_for_health(&monitor).await;

    // The relay is content once it has set an event aside and delivers others.
    let large = json!({"text": "x".repeat(1_200_000)}).to_string();
    outbox.insert("order", "large", &large, &json!({})).await;
    outbox.wait_for("outbox_blocked WHERE retry_at IS NULL").await;
    outbox.fill("order", 110..120, 10).await;
    wait_for_fault(&monitor, "quarantined events: 1").await;

    outbox.wait_until_left(1).await;
    relay.stop().await.unwrap();
    assert_eq!(outbox.count("outbox_lease WHERE instance IS NOT NULL").await, 0);
    assert!(monitor.liveness().is_err());
    assert_complete(&target.take("order").await, 120);
}

#[tokio::test(flavor = "multi_thread")]
async fn it_hands_events_to_dispatchers() {
    let outbox = Outbox::new("").await;
    let sink = DispatcherSink::new(dispatcher(&outbox).await);
    let relay = Embedded::start_with(RELAY, &outbox.0.url(), sink).unwrap();
    outbox.fill("order", 0..20, 4).await;
    eventually("all are applied", async || outbox.count("effects").await == 20).await;
    relay.stop().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backlog_that_moves_too_slowly_is_unhealthy() {
    struct Slow;

    impl Sink for Slow {
        async fn send(&self, _: &Message) -> Result<(), SinkError> {
            tokio::time::sleep(Duration::from_millis(100)).await;
            Ok(())
        }
    }

    let outbox = Outbox::new("").await;
    outbox.fill("order", 0..5000, 1).await;
    // As from a writer whose clock is in another zone.
    outbox.0.execute("UPDATE outbox SET created_at = now() + '9h'").await;
    let text = format!("{RELAY}[status]\nmax-age = '1s'");
    let relay = Embedded::start_with(&text, &outbox.0.url(), Slow).unwrap();
    wait_for_fault(&relay.monitor(), "an event has waited").await;
    relay.stop().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_scheduled_event_that_the_outbox_refuses_is_unhealthy_at_once() {
    let outbox = Outbox::new("").await;
    let sink = DispatcherSink::new(dispatcher(&outbox).await);
    let relay = Embedded::start_with(RELAY, &outbox.0.url(), sink).unwrap();
    let schedule = "ALTER TABLE outbox ADD CHECK (aggregateid <> 'refused');
        INSERT INTO outbox_scheduled (id, aggregatetype, aggregateid, type, payload, due_at)
        VALUES (gen_random_uuid(), 'order', 'refused', 'Counted', '{}', now())";
    outbox.0.execute(schedule).await;
    wait_for_fault(&relay.monitor(), "refuses scheduled events: 1").await;

    outbox.0.execute("DELETE FROM outbox_scheduled").await;
    wait_for_health(&relay.monitor()).await;
    relay.stop().await.unwrap();
}

#[tokio::test]
async fn a_relay_that_cannot_start_says_why() {
    let refusal = |text, url| Embedded::start(text, url).unwrap_err().to_string();
    assert!(refusal("[relay]\nsnik = 1", "postgres://").contains("line 2"));
    assert!(refusal("", "postgres://").contains("name a sink"));
    assert!(
        !refusal("relay.sink = 'stdout'", "postgres://me:sesame@127.0.0.1:x").contains("sesame")
    );

    let database = Database::new().await;
    let relay = Embedded::start("relay.sink = 'stdout'", &database.url()).unwrap();
    wait_for_fault(&relay.monitor(), "the relay has ended").await;
    assert!(relay.stop().await.unwrap_err().to_string().contains("migrate"));
}
