//! One change in several versions: the cases that the model covers, one by one, and their limits.

use outbox_contracts::inbox::{Inbox, Message, Outcome, Reason, Received};
use outbox_contracts::testing::Enqueued;
use outbox_contracts::{Batch, OutboxEvent, Outgoing};
use outbox_contracts_tests::Database;
use uuid::Uuid;

use crate::events::sequenced::{V1, V2, V3, charge};
use crate::events::{charged, consumer, database, plain, reasons, record, send};

const AWAITING: Outcome = Outcome::Parked(Reason::AwaitingCopy);

/// The copies of the account `a`'s charge `entry`: version 1, then version 2.
async fn both(db: &Database, entry: u32) -> [Message; 2] {
    let (v1, v2, _) = charge("a", entry);
    let [new, old] =
        send(db, Batch::new().push_versions(&[&v1, &v2]).unwrap()).await.try_into().unwrap();
    [old, new]
}

#[tokio::test]
async fn a_deployment_between_the_copies_neither_doubles_nor_loses_the_change() {
    let db = database().await;
    let before = consumer(&db).on(record::<V1>).ignore::<V2>();
    let after = consumer(&db).on(record::<V2>).ignore::<V1>();

    let [old, new] = both(&db, 1).await;
    assert_eq!(before.dispatch(&old).await.unwrap(), Outcome::Applied);
    assert_eq!(after.dispatch(&new).await.unwrap(), Outcome::Duplicate);
    assert_eq!(db.value::<Uuid>("SELECT event_id FROM charges").await, new.id().unwrap());

    let [old, new] = both(&db, 2).await;
    assert_eq!(before.dispatch(&new).await.unwrap(), AWAITING);
    assert_eq!(after.dispatch(&old).await.unwrap(), Outcome::Applied);

    assert_eq!(charged(&db, "a").await, [100, 200]);
    assert_eq!(reasons(&after).await, []);
}

#[tokio::test]
async fn a_waiting_change_survives_a_rollback_and_a_failure_of_its_handler() {
    let db = database().await;
    let newer = consumer(&db).on(record::<V2>);
    let ([first, _], [old, new]) = (both(&db, 1).await, both(&db, 2).await);
    newer.dispatch(&new).await.unwrap();
    newer.dispatch(&old).await.unwrap();

    let failing = consumer(&db).on(record::<V1>).on(async |_, charge: Received<V1>| {
        if charge.entry == 2 { Err("not now".into()) } else { Ok(()) }
    });
    failing.dispatch(&first).await.unwrap_err();
    consumer(&db).on(record::<V1>).dispatch(&first).await.unwrap();
    assert_eq!(charged(&db, "a").await, [100, 200]);
}

#[tokio::test]
async fn a_change_that_no_copy_makes_readable_is_parked_until_a_build_can_read_it() {
    let db = database().await;
    let unable = consumer(&db).on(record::<V3>);
    let [old, new] = both(&db, 1).await;
    assert_eq!(unable.dispatch(&new).await.unwrap(), AWAITING);
    assert_eq!(unable.dispatch(&old).await.unwrap(), Outcome::Parked(Reason::OlderVersion));

    assert_eq!(unable.upcast::<V2, V3>().retry_all().await.unwrap(), 0);
    assert_eq!(charged(&db, "a").await, [100]);
}

#[tokio::test]
async fn discarding_one_copy_discards_the_change() {
    let db = database().await;
    let older = consumer(&db).on(record::<V1>).stop_on_unhandled(true);
    let [old, new] = both(&db, 1).await;
    assert_eq!(older.dispatch(&new).await.unwrap(), AWAITING);
    assert!(older.discard(older.parked(0, 1).await.unwrap()[0].id).await.unwrap());
    assert_eq!(older.dispatch(&old).await.unwrap(), Outcome::Duplicate);
}

/// The claim as release 1 makes it: of one id, with no thought of copies.
async fn claim_alone(db: &Database, message: &Message, outcome: &str) -> bool {
    let claim = sqlx::query(
        "INSERT INTO inbox AS seen (consumer_id, event_id, outcome) VALUES ('bank', $1, $2) \
         ON CONFLICT (consumer_id, event_id) \
         DO UPDATE SET outcome = $2, processed_at = now() WHERE seen.outcome = 'ignored'",
    );
    claim.bind(message.id()).bind(outcome).execute(db.pool()).await.unwrap().rows_affected() == 1
}

#[tokio::test]
async fn a_consumer_on_release_1_sees_two_events_and_can_be_upgraded_between_them() {
    let db = database().await;
    let [old, new] = both(&db, 1).await;
    assert!(claim_alone(&db, &new, "ignored").await && claim_alone(&db, &old, "applied").await);

    let upgraded = consumer(&db).on(record::<V2>).upcast::<V1, V2>().join_midstream(true);
    let [old, new] = both(&db, 2).await;
    assert!(claim_alone(&db, &old, "applied").await);
    assert_eq!(upgraded.dispatch(&new).await.unwrap(), Outcome::Duplicate);

    let [old, new] = both(&db, 3).await;
    assert!(claim_alone(&db, &new, "ignored").await);
    assert_eq!(upgraded.dispatch(&old).await.unwrap(), Outcome::Applied);

    // And rolled back between them.
    let [old, new] = both(&db, 4).await;
    assert_eq!(upgraded.dispatch(&new).await.unwrap(), Outcome::Applied);
    assert!(!claim_alone(&db, &old, "applied").await);
    assert_eq!(charged(&db, "a").await, [300, 400]);
}

#[tokio::test]
async fn a_claim_by_hand_covers_every_copy() {
    let db = database().await;
    let [old, new] = both(&db, 1).await.map(|message| message.id().unwrap());
    let (inbox, mut tx) = (Inbox::new("bank"), db.pool().begin().await.unwrap());
    assert!(inbox.claim(&mut tx, old).await.unwrap());
    assert!(!inbox.claim(&mut tx, new).await.unwrap());
}

#[tokio::test]
async fn the_test_helper_lists_copies_where_they_were_enqueued() {
    let db = database().await;
    let mut batch = Batch::new();
    for entry in 1..=20 {
        let (v1, v2, _) = charge("a", entry);
        batch.push_versions(&[&v1, &v2]).unwrap().push(&charge("b", entry).1).unwrap();
    }
    send(&db, &batch).await;
    let enqueued = Enqueued::read(db.pool()).await.unwrap().of::<V2>().unwrap();
    let accounts: String = enqueued.iter().map(|charge| charge.account.as_str()).collect();
    assert_eq!(accounts, "ab".repeat(20));
}

#[test]
fn events_that_are_not_one_change_are_refused() {
    let (v1, v2, _) = charge("a", 1);
    let with_id = v2.encode().unwrap().with_id(Uuid::now_v7());
    let cases: [(&[&(dyn Outgoing + Sync)], &str); 6] = [
        (&[], "give 1 to 15"),
        (&[&v1, &v1], "are the same version"),
        (&[&v1, &charge("b", 1).1], "have different keys"),
        (&[&v1, &charge("a", 2).1], "differ in sequence number"),
        (&[&v1, &plain::charge("a", 1).1], "differ in sequence number"),
        (&[&v1, &with_id], "an id of its own"),
    ];
    for (versions, reason) in cases {
        let mut batch = Batch::new();
        let error = batch.push_versions(versions).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
        assert!(batch.is_empty());
    }
}
