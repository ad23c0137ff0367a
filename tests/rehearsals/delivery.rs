//! Rehearsals 1 to 4 and 6: from the business transaction to the consumer's effect.

use outbox_contracts_tests::eventually;
use outbox_contracts_tests::stage::{Reply, Stage, enqueue, ids};
use serde_json::json;

#[tokio::test]
async fn rehearsal_1_the_business_transaction_rolls_back() {
    let stage = Stage::new().await;
    stage.producer.execute("CREATE TABLE accounts (id integer)").await;
    let _relay = stage.relay("one", &[]);

    let mut tx = stage.producer.pool().begin().await.unwrap();
    sqlx::query("INSERT INTO accounts VALUES (1)").execute(&mut *tx).await.unwrap();
    enqueue(&mut tx, &[(1, 1)]).await;
    // The relay reads past the open transaction's row, in the same shard, before it is undone.
    let during = stage.commit(1, [2]).await;
    stage.until_drained().await;
    tx.rollback().await.unwrap();
    let after = stage.commit(1, [3]).await;
    stage.until_drained().await;

    assert_eq!(stage.producer.value::<i64>("SELECT count(*) FROM accounts").await, 0);
    assert_eq!(stage.effects().await, ids(&[during, after].concat()));
    assert_eq!(stage.webhook.distinct(), 2);
}

#[tokio::test]
async fn rehearsal_2_the_relay_stops_after_the_commit() {
    let stage = Stage::new().await;
    let mut first = stage.relay("first", &[]);
    let before = stage.commit(1, [1]).await;
    stage.until_drained().await;

    // Paused first, so that it dies holding its leases and having sent nothing of the commit.
    first.pause();
    let committed = stage.commit(1, 2..=4).await;
    first.kill();
    assert_eq!(stage.effects().await, ids(&before));
    let status = stage.producer.run(&["status", "--max-backlog", "0"]).await;
    status.exits(1).says("the backlog is 3 events");

    let _second = stage.relay("second", &[]);
    stage.until_drained().await;
    assert_eq!(stage.effects().await, ids(&[before, committed].concat()));
}

#[tokio::test]
async fn rehearsal_3_an_acknowledgement_is_lost() {
    let stage = Stage::new().await;
    // Lost on the wire, and then lost because the relay dies waiting for it.
    let mut replies = [Reply::LoseAcknowledgement, Reply::Hang].into_iter();
    stage.webhook.script(move |_| replies.next().unwrap_or(Reply::Accept));
    let events = stage.commit(1, 1..=2).await;
    let mut first = stage.relay("first", &[]);
    eventually("it is sent again", async || stage.webhook.delivered().len() >= 2).await;
    first.kill();
    assert_eq!(stage.webhook.delivered()[..2], [events[0]; 2]);

    let _second = stage.relay("second", &[]);
    stage.until_drained().await;
    assert_eq!(stage.webhook.delivered()[..3], [events[0]; 3]);
    assert_eq!(stage.effects().await, ids(&events));
}

#[tokio::test]
async fn rehearsal_4_one_event_is_delivered_twice_at_once() {
    let stage = Stage::new().await;
    let waiting_for = async |what: &str| {
        let sql = format!(
            "SELECT count(*) FROM pg_stat_activity \
             WHERE datname = current_database() AND wait_event = '{what}'"
        );
        eventually(what, async || stage.consumer.value::<i64>(&sql).await == 1).await;
    };
    // This keeps the first handler inside its transaction, with the event claimed.
    let mut gate = stage.consumer.pool().begin().await.unwrap();
    sqlx::query("LOCK TABLE effects").execute(&mut *gate).await.unwrap();
    let events = stage.commit(1, [1]).await;
    let mut first = stage.relay("first", &[]);
    waiting_for("relation").await;

    first.pause();
    let mut second = stage.relay("second", &[]);
    waiting_for("transactionid").await;
    assert_eq!(stage.webhook.delivered()[..2], [events[0]; 2]);
    gate.rollback().await.unwrap();
    stage.until_drained().await;

    // The relay that slept through all this wakes up and is of use again.
    first.resume();
    second.kill();
    let later = stage.commit(1, [2]).await;
    stage.until_drained().await;
    assert_eq!(stage.effects().await, ids(&[events, later].concat()));
}

#[tokio::test]
async fn rehearsal_6_an_operator_recovers_a_quarantined_event() {
    let stage = Stage::new().await;
    let blocked = stage.commit(1, 1..=3).await;
    let other = stage.commit(2, 1..=2).await;
    stage.webhook.reject(&blocked[..1]);
    let mut relay = stage.relay("first", &[]);
    stage.until_quarantined(3).await;
    assert_eq!(stage.effects().await, ids(&other));

    // Quarantine outlives the relay that imposed it.
    relay.kill();
    let _relay = stage.relay("second", &[]);
    let (db, id) = (&stage.producer, &blocked[0].id.to_string());
    db.run(&["status"]).await.exits(1).says("alert[quarantined]");
    db.run(&["replay", "list"]).await.exits(0).says(id).says("HTTP 422");

    stage.webhook.script(|_| Reply::Accept);
    db.run(&["replay", "retry", id, "--dry-run"]).await.exits(0).says("Would retry 1 event");
    stage.until_quarantined(3).await;
    db.run(&["replay", "retry", id, "--actor", "on-call", "--reason", "currency added"])
        .await
        .exits(0);
    stage.until_drained().await;

    assert_eq!(stage.webhook.first_deliveries()[other.len()..], blocked);
    assert_eq!(stage.effects().await, ids(&[blocked, other].concat()));
    let audit = "SELECT jsonb_build_array(event_id, action, actor, database_user, reason, \
                 at BETWEEN now() - interval '1 hour' AND now()) FROM outbox_audit";
    assert_eq!(
        db.column::<serde_json::Value>(audit).await,
        [json!([id, "retry", "on-call", "postgres", "currency added", true])]
    );
    db.run(&["status"]).await.exits(0);
}
