//! Rejected events, outages, and failures that could be either.

use std::future::pending;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use outbox_contracts::relay::{Drained, RelayError, SinkError};
use outbox_contracts_tests::eventually;

use crate::support::*;

const QUARANTINED: &str = "outbox_blocked WHERE retry_at IS NULL";
const REPLAY: &str = "UPDATE outbox_blocked SET attempts = 0, failures = 0, retry_at = now()";

#[tokio::test]
async fn nothing_overtakes_a_rejected_event_and_nothing_else_waits_for_it() {
    let (database, sink) = (outbox().await, Recorder::new());
    sink.fail_on(2, SinkError::rejected("no\0such\nthing"));
    let mut late = database.pool().begin().await.unwrap();
    insert(&mut *late, "a", 4).await;
    insert(database.pool(), "a", 1).await;
    let rejected = insert(database.pool(), "a", 2).await;
    insert(database.pool(), "a", 3).await;
    let running = Running::start(relay(&database, sink.clone()));
    wait_for_count(&database, QUARANTINED, 1).await;

    late.commit().await.unwrap();
    insert(database.pool(), "a", 5).await;
    insert_json(database.pool(), "invoice", "a", r#"{"n": 99}"#).await;
    fill(&database, 100..200, 50).await;
    wait_for_count(&database, "outbox", 0).await;

    assert_eq!(sink.numbers("a"), [1, 99]);
    let stats = running.stop().await;
    assert_eq!((stats.delivered, stats.failed, stats.quarantined), (102, 3, 1));
    let state = "SELECT attempts || ' ' || last_error FROM outbox_blocked";
    assert_eq!(database.value::<String>(state).await, "3 no such thing");
    assert_eq!(
        database.value::<uuid::Uuid>("SELECT id FROM outbox_held ORDER BY seq").await,
        rejected
    );
    assert_eq!(drain(relay(&database, sink.clone())).await.unwrap(), Drained::AllButQuarantined);

    sink.answer(|_| Ok(()));
    database.execute(REPLAY).await;
    insert(database.pool(), "a", 6).await;
    assert_eq!(drain(relay(&database, sink.clone())).await.unwrap(), Drained::Everything);
    assert_eq!(sink.numbers("a"), [1, 99, 2, 3, 4, 5, 6]);
}

#[tokio::test]
async fn each_event_gets_its_own_attempts() {
    let (database, sink) = (outbox().await, Recorder::new());
    fill(&database, 0..5, 1).await;
    let tries = AtomicI64::new(0);
    sink.answer(move |_| match tries.fetch_add(1, Ordering::Relaxed) % 3 {
        2 => Ok(()),
        _ => Err(SinkError::rejected("not yet")),
    });

    assert_eq!(drain(relay(&database, sink.clone())).await.unwrap(), Drained::Everything);
    assert_eq!(sink.numbers("k0"), [0, 1, 2, 3, 4]);
}

#[tokio::test]
async fn an_outage_quarantines_nothing() {
    for outage in [SinkError::unavailable("down"), SinkError::unclear("500")] {
        let (database, sink) = (outbox().await, Recorder::new());
        fill(&database, 0..300, 30).await;
        sink.answer(move |_| Err(outage.clone()));
        let running = Running::start(relay(&database, sink.clone()).max_attempts(2));
        eventually("many tries fail", async || running.snapshot().failed > 300).await;
        assert!(!running.snapshot().sink_up);
        assert_eq!(count(&database, "outbox_blocked WHERE attempts > 0").await, 0);

        sink.answer(|_| Ok(()));
        eventually("all arrive", async || running.snapshot().delivered == 300).await;
        let stats = running.stop().await;
        assert!(stats.sink_up && stats.outages > 0 && stats.quarantined == 0, "{stats:?}");
        assert_complete(sink.accepted(), 300);
    }
}

#[tokio::test]
async fn an_unclear_failure_counts_only_while_other_events_get_through() {
    let (database, sink) = (outbox().await, Recorder::new());
    sink.fail_on(-1, SinkError::unclear("500"));
    insert(database.pool(), "poison", -1).await;
    let running = Running::start(relay(&database, sink.clone()));
    wait_for_count(&database, "outbox_blocked WHERE failures > 10 AND attempts = 0", 1).await;
    assert_eq!(running.snapshot().outages, 0);

    eventually("it is quarantined", async || {
        insert(database.pool(), "healthy", 1).await;
        count(&database, QUARANTINED).await == 1
    })
    .await;
}

#[tokio::test]
async fn the_wait_that_a_sink_asks_for_is_kept() {
    let (database, sink) = (outbox().await, Recorder::new());
    sink.fail_on(1, SinkError::rejected("later").with_retry_after(Duration::MAX));
    insert(database.pool(), "a", 1).await;
    let running = Running::start(relay(&database, sink.clone()));
    wait_for_count(&database, "outbox_blocked WHERE retry_at - last_attempt_at = '1 hour'", 1)
        .await;

    sink.fail_on(2, SinkError::unavailable("later").with_retry_after(FOR_EVER));
    insert(database.pool(), "b", 2).await;
    eventually("the relay pauses", async || running.snapshot().outages == 1).await;
    idle_for(&database, 2).await;
    assert_eq!(running.stop().await.failed, 2);
}

#[tokio::test]
async fn a_drain_gives_up_and_keeps_the_events() {
    let (database, sink) = (outbox().await, Recorder::new());
    insert(database.pool(), "a", 1).await;
    let impatiently = async |error| {
        sink.fail_on(1, error);
        let relay = relay(&database, sink.clone()).build().unwrap();
        relay.drain(Duration::from_millis(100), pending::<()>()).await
    };

    assert!(matches!(
        impatiently(SinkError::unavailable("down")).await,
        Err(RelayError::Sink { .. })
    ));
    assert!(matches!(impatiently(SinkError::fatal("closed")).await, Err(RelayError::Sink { .. })));
    assert_eq!(count(&database, "outbox").await, 1);
    assert_eq!(impatiently(SinkError::unclear("500")).await.unwrap(), Drained::Partly);
    assert_eq!(count(&database, "outbox_held").await, 1);
}

#[tokio::test]
async fn order_survives_every_kind_of_failure_while_writers_write() {
    let (database, sink) = (outbox().await, Recorder::new());
    let dice = Mutex::new(fastrand::Rng::with_seed(5));
    sink.answer(move |_| match dice.lock().unwrap().u8(..100) {
        0..4 => Err(SinkError::rejected("no")),
        4..8 => Err(SinkError::unclear("perhaps")),
        8 => Err(SinkError::unavailable("down")),
        _ => Ok(()),
    });
    let relays = [(); 2]
        .map(|()| Running::start(relay(&database, sink.clone()).max_attempts(1000).batch_size(9)));

    for start in (0..3000).step_by(20) {
        fill(&database, start..start + 20, 23).await;
        tokio::time::sleep(Duration::from_millis(10)).await;
    }

    eventually("all arrive", async || sink.accepted().len() >= 3000).await;
    wait_for_count(&database, "outbox_blocked", 0).await;
    assert!(relays.iter().all(|relay| relay.snapshot().reconnects == 0));
    assert_complete(sink.accepted(), 3000);
}
