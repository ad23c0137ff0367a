//! Events that wait for their time, and their cancellation.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use outbox_contracts::relay::Drained;
use outbox_contracts::testing::Enqueued;
use outbox_contracts::{Batch, Declaration, EncodedEvent, EnqueueError, Outbox, OutboxEvent};
use outbox_contracts_tests::{Database, eventually};
use serde_json::{Value, json};
use sqlx::{Connection, PgExecutor, PgTransaction};
use uuid::Uuid;

use crate::support::*;

macro_rules! event {
    ($name:ident, $($options:tt)*) => {
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, OutboxEvent)]
        #[outbox(aggregate = "order", $($options)*)]
        struct $name {
            #[outbox(key)]
            key: String,
            n: i64,
        }
    };
}
event!(Reminded, version = 1);
event!(RemindedV2, name = "Reminded", version = 2);
event!(Summed, version = 1, kind = "snapshot");

const PAST: SystemTime = SystemTime::UNIX_EPOCH;

fn later() -> SystemTime {
    SystemTime::now() + FOR_EVER
}

fn reminder(key: &str, n: i64, time: SystemTime) -> EncodedEvent {
    Reminded { key: key.into(), n }.encode().unwrap().not_before(time)
}

/// One change as two rows, of which version 2 has `n + 1`.
fn versions(key: &str, n: i64, time: SystemTime) -> Batch {
    let new = RemindedV2 { key: key.into(), n: n + 1 }.encode().unwrap().not_before(time);
    Batch::new().push_versions(&[&reminder(key, n, time), &new]).unwrap().clone()
}

async fn begin(db: &Database) -> PgTransaction<'static> {
    db.pool().begin().await.unwrap()
}

async fn commit(db: &Database, batch: Batch) -> Vec<Uuid> {
    let mut tx = begin(db).await;
    let ids = batch.enqueue(&mut tx).await.unwrap();
    tx.commit().await.unwrap();
    ids
}

async fn cancel(db: &Database, id: Uuid) -> bool {
    let mut tx = begin(db).await;
    let is_cancelled = Reminded::cancel(&mut tx, id).await.unwrap();
    tx.commit().await.unwrap();
    is_cancelled
}

async fn move_due(on: impl PgExecutor<'_>, most: i32) {
    sqlx::query("SELECT outbox_move_due($1)").bind(most).execute(on).await.unwrap();
}

async fn sent(db: &Database, key: &str) -> Vec<i64> {
    let sink = Recorder::new();
    drain(relay(db, sink.clone())).await.unwrap();
    sink.numbers(key)
}

#[tokio::test]
async fn an_event_holds_nothing_up_and_joins_its_key_at_its_time() {
    let (db, sink) = (outbox().await, Recorder::new());
    let running = Running::start(relay(&db, sink.clone()));
    let now = Reminded { key: "a".into(), n: 1 }.encode().unwrap();
    let (first, last) = (later(), later() + Duration::from_secs(1));
    let events = [reminder("a", 4, last), reminder("a", 2, first), now, reminder("a", 3, first)];
    commit(&db, events.into_iter().collect()).await;
    let cancelled = commit(&db, versions("a", 8, first)).await;
    let waiting = Enqueued::read_scheduled(db.pool(), &Outbox::default()).await.unwrap();
    assert_eq!(
        Vec::from_iter(waiting.of::<Reminded>().unwrap().iter().map(|it| it.n)),
        [2, 3, 8, 4]
    );

    sink.wait_for("a", 1).await;
    assert_eq!([cancel(&db, cancelled[1]).await, cancel(&db, cancelled[0]).await], [true, false]);
    idle_for(&db, 2).await;
    assert_eq!(sink.numbers("a"), [1]);

    db.execute("UPDATE outbox_scheduled SET due_at = due_at - interval '2 hours'").await;
    sink.wait_for("a", 4).await;
    let due = SystemTime::now() + Duration::from_millis(1500);
    let id = commit(&db, Batch::from_iter([reminder("a", 5, due)])).await[0];
    sink.wait_for("a", 5).await;
    assert!(SystemTime::now() >= due && !cancel(&db, id).await);
    running.stop().await;
    assert_eq!(sink.numbers("a"), [1, 2, 3, 4, 5]);
}

#[tokio::test]
async fn a_cancel_that_loses_to_the_move_says_so_and_its_transaction_follows_the_event() {
    let db = outbox().await;
    let ids = commit(&db, versions("a", 1, PAST)).await;
    let (mut canceller, mut mover) = (begin(&db).await, begin(&db).await);
    insert(&mut *canceller, "a", 3).await;
    // Only the first copy moves.
    move_due(&mut *mover, 1).await;
    let end_move = async {
        let waiting =
            "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        wait_for_count(&db, waiting, 1).await;
        mover.commit().await.unwrap();
    };
    let (is_cancelled, ()) = tokio::join!(Reminded::cancel(&mut canceller, ids[1]), end_move);
    assert!(!is_cancelled.unwrap());
    move_due(db.pool(), 1).await;
    canceller.commit().await.unwrap();
    assert_eq!(sent(&db, "a").await, [2, 1, 3]);
}

#[tokio::test]
async fn an_open_cancel_holds_up_only_the_scheduled_events_of_its_key() {
    let db = outbox().await;
    let ids = commit(
        &db,
        Batch::from_iter([("a", 1), ("a", 2), ("b", 3)].map(|(key, n)| reminder(key, n, PAST))),
    )
    .await;
    let mut canceller = begin(&db).await;
    assert!(Reminded::cancel(&mut canceller, ids[0]).await.unwrap());
    let sink = Recorder::new();
    let running = Running::start(relay(&db, sink.clone()));
    sink.wait_for("b", 3).await;
    canceller.rollback().await.unwrap();
    sink.wait_for("a", 2).await;
    running.stop().await;
    assert_eq!(sink.numbers("a"), [1, 2]);
}

#[tokio::test]
async fn under_any_race_a_change_is_either_cancelled_or_sent_whole() {
    let (db, mut changes) = (outbox().await, Vec::new());
    for n in 0..150 {
        changes.push(commit(&db, versions(&format!("k{}", n % 7), 2 * n, PAST)).await);
    }
    let mover = async |most| {
        while count(&db, "outbox_scheduled").await > 0 {
            move_due(db.pool(), most).await;
        }
    };
    // It always aims at the change that is next to move.
    let canceller = async {
        let mut cancelled = HashSet::new();
        let next = "SELECT id FROM outbox_scheduled ORDER BY seq LIMIT 1";
        while let [id] = db.column::<Uuid>(next).await[..] {
            cancelled.extend(cancel(&db, id).await.then_some(id));
        }
        cancelled
    };
    let (cancelled, (), ()) = tokio::join!(canceller, mover(1), mover(3));
    changes.retain(|copies| !copies.iter().any(|id| cancelled.contains(id)));
    assert_eq!(db.column::<Uuid>("SELECT id FROM outbox ORDER BY id").await, changes.concat());
    assert_eq!(changes.len() + cancelled.len(), 150);
}

#[tokio::test]
async fn an_event_that_the_outbox_refuses_steps_aside_with_its_key() {
    let db = outbox().await;
    db.configure("database.delivery = 'polling'");
    let events = (0..30).map(|n| reminder(["a", "b"][n as usize % 2], n, PAST));
    commit(&db, events.collect()).await;
    db.execute("ALTER TABLE outbox ADD CONSTRAINT unlucky CHECK (payload ->> 'n' <> '4')").await;
    let sink = Recorder::new();
    assert_eq!(drain(relay(&db, sink.clone())).await.unwrap(), Drained::Partly);
    assert_eq!((sink.numbers("a"), sink.numbers("b").len()), (vec![0, 2], 15));
    db.run(&["status"]).await.exits(1).says("alert[unmovable]").says("13 events fell due");
    assert_eq!(count(&db, "outbox_scheduled WHERE last_error LIKE '%unlucky%'").await, 1);

    db.execute("ALTER TABLE outbox DROP CONSTRAINT unlucky").await;
    db.execute("UPDATE outbox_scheduled SET retry_at = retry_at - interval '10s'").await;
    assert_eq!(sent(&db, "a").await, Vec::from_iter((4..30).step_by(2)));
    db.run(&["status"]).await.exits(0);
}

#[tokio::test]
async fn a_drain_does_not_claim_the_events_that_another_mover_still_has() {
    let db = outbox().await;
    commit(&db, Batch::from_iter([reminder("a", 1, PAST), reminder("b", 2, later())])).await;
    let mut other = begin(&db).await;
    move_due(&mut *other, 1).await;
    let sink = Recorder::new();
    assert_eq!(drain(relay(&db, sink.clone())).await.unwrap(), Drained::Partly);
    other.commit().await.unwrap();
    assert_eq!(drain(relay(&db, sink.clone())).await.unwrap(), Drained::Everything);
    assert_eq!(sink.numbers("a"), [1]);

    insert(db.pool(), "a", 3).await;
    db.execute("ALTER TABLE outbox_scheduled RENAME due_at TO unreadable").await;
    assert_eq!(drain(relay(&db, sink.clone())).await.unwrap(), Drained::Partly);
    assert_eq!(sink.numbers("a"), [1, 3]);
}

#[tokio::test]
async fn a_mover_that_fails_stops_no_other_event() {
    let db = outbox().await;
    db.configure("database.delivery = 'polling'");
    commit(&db, Batch::from_iter([reminder("a", 2, PAST)])).await;
    insert(db.pool(), "a", 1).await;
    db.execute("DROP FUNCTION outbox_move_due").await;
    assert_eq!(sent(&db, "a").await, [1]);
    db.execute("UPDATE outbox_scheduled SET created_at = now() - interval '1 hour'").await;
    db.run(&["relay", "--sink=stdout", "--once", "--change-sink"]).await.exits(1).says("remain");
    db.run(&["status"]).await.exits(1).says("fell due");
    db.run(&["doctor"]).await.exits(1).says("error[no-mover]");
    db.run(&["migrate"]).await.exits(0);
    db.run(&["relay", "--sink=stdout", "--once"]).await.exits(0).says("Reminded");
}

#[tokio::test]
async fn what_would_be_stale_is_refused_before_any_sql() {
    #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, OutboxEvent)]
    #[outbox(aggregate = "order", version = 1)]
    struct Counted {
        #[outbox(key)]
        key: u8,
        #[outbox(sequence)]
        n: u8,
    }
    let db = outbox().await;
    let mut tx = begin(&db).await;
    for (event, reason) in [
        (Counted { key: 1, n: 1 }.encode().unwrap().not_before(later()), "it has a sequence"),
        (Summed { key: "a".into(), n: 1 }.encode().unwrap().not_before(later()), "a snapshot"),
        (reminder("a", 1, later() + FOR_EVER * 24 * 366 * 9000), "after the year 9999"),
    ] {
        let batch = Batch::from_iter([reminder("a", 1, later()), event.clone()]);
        for error in [event.enqueue(&mut tx).await.err(), batch.enqueue(&mut tx).await.err()] {
            let error = error.unwrap();
            assert!(matches!(error, EnqueueError::Unschedulable { .. }));
            assert!(error.to_string().contains(reason), "{error}");
        }
    }
    reminder("a", 7, PAST - FOR_EVER).enqueue(&mut tx).await.unwrap();
    tx.commit().await.unwrap();
    assert_eq!((sent(&db, "a").await, count(&db, "outbox_scheduled").await), (vec![7], 0));

    let at_once = RemindedV2 { key: "a".into(), n: 1 };
    let error = Batch::new().push_versions(&[&reminder("a", 1, later()), &at_once]).err().unwrap();
    assert!(error.to_string().contains("not due at the same time"), "{error}");
}

#[tokio::test]
async fn a_teams_own_table_gets_what_a_plain_enqueue_gives_it() {
    let settings = "[database]\ntable = 'due'\ndelivery = 'polling'\npayload-type = 'json'
        headers = ['Tenant']\n[database.columns]\nid = 'most'\naggregatetype = 'due_at'
        aggregateid = 'Key'\ntype = 'attempts'\npayload = 'headers'\ncreated_at = false";
    let db = Database::new().await;
    db.configure(settings);
    db.execute(
        r#"CREATE TYPE kind AS ENUM ('order', 'Reminded'); CREATE TABLE due (most uuid PRIMARY KEY,
           due_at kind NOT NULL, "Key" uuid NOT NULL, attempts kind NOT NULL, headers json NOT NULL)"#,
    )
    .await;
    db.run(&["migrate"]).await.exits(0);
    let outbox = Outbox::from(settings.parse::<Declaration>().unwrap());
    let event = Reminded { key: Uuid::max().to_string().to_uppercase(), n: 1 }.encode().unwrap();
    let event = event.with_header("tenant", "acme").with_header("region", "eu");

    let mut tx = begin(&db).await;
    outbox.enqueue(&mut tx, &event).await.unwrap();
    outbox.enqueue(&mut tx, &event.not_before(PAST)).await.unwrap();
    let mut savepoint = tx.begin().await.unwrap();
    let no_uuid = outbox.enqueue(&mut savepoint, &reminder("a", 1, later())).await;
    assert!(matches!(no_uuid, Err(EnqueueError::Database { .. })));
    savepoint.rollback().await.unwrap();
    tx.commit().await.unwrap();

    let printed = db.run(&["relay", "--sink=stdout", "--once"]).await.exits(0).stdout;
    let after_id: Vec<_> = printed.lines().map(|line| line.split_once(',').unwrap().1).collect();
    assert_eq!(after_id, [after_id[0]; 2]);
    let first: Value = printed.lines().next().unwrap().parse().unwrap();
    assert_eq!(first["headers"], json!({"Tenant": "acme", "region": "eu"}));
}

#[tokio::test]
async fn a_million_scheduled_events_are_read_neither_by_delivery_nor_by_status() {
    let db = outbox().await;
    db.configure("database.delivery = 'polling'");
    // Other tests share the WAL, and a vacuum's reads would be counted.
    db.execute("ALTER TABLE outbox_scheduled SET UNLOGGED, SET (autovacuum_enabled = false)").await;
    // The statistics say that it is empty, which makes a scan of a whole index look cheap.
    let id = commit(&db, Batch::from_iter([reminder("a", 0, later())])).await[0];
    assert!(cancel(&db, id).await);
    db.execute("VACUUM (ANALYZE, TRUNCATE false) outbox_scheduled").await;
    db.execute(
        "INSERT INTO outbox_scheduled (id, aggregatetype, aggregateid, type, payload, due_at)
         SELECT lpad(to_hex(n), 32, '0')::uuid, 'order', 'k' || n / 100000, 'Reminded', '{}',
                now() + interval '1 day' + n * interval '1ms' FROM generate_series(0, 999999) AS n;
         SELECT pg_stat_force_next_flush()",
    )
    .await;
    let pages_read = async |inserted: i64| {
        let others =
            "pg_stat_activity WHERE datname = current_database() AND application_name = 'counted'";
        wait_for_count(&db, others, 0).await;
        let written = format!(
            "pg_stat_user_tables WHERE relname = 'outbox_scheduled' AND n_tup_ins = {inserted}"
        );
        eventually("the statistics arrive", async || count(&db, &written).await == 1).await;
        db.value::<i64>(
            "SELECT heap_blks_hit + heap_blks_read + idx_blks_hit + idx_blks_read
             FROM pg_statio_user_tables WHERE relname = 'outbox_scheduled'",
        )
        .await
    };
    let before = pages_read(1_000_001).await;
    commit(&db, (100..110).map(|n| reminder("k1", n, PAST)).collect()).await;
    fill(&db, 0..100, 10).await;

    let url = format!("--database-url={}?application_name=counted", db.url());
    let printed = db.run(&["relay", "--sink=stdout", "--once", &url]).await.exits(0).stdout;
    assert_eq!(printed.lines().count(), 110);
    let status = db.run(&["status", "--format=json", &url]).await.exits(0).json();
    assert_eq!(
        (&status["polling"]["backlog"], &status["scheduled"]["due"]),
        (&json!(0), &json!(0))
    );
    assert!(status["scheduled"]["events"].as_i64() > Some(999_000));

    let pages = pages_read(1_000_011).await - before;
    eprintln!("pages read: {pages}");
    // The table has over 13,000 pages, and its smallest index over 3,000.
    assert!((1..1000).contains(&pages), "{pages}");
}
