//! `peek`, beside real relays.

use outbox_contracts_tests::stage::{Stage, ids};
use outbox_contracts_tests::{Database, Process, eventually};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{quarantine, run, schedule};

fn lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| line.parse().unwrap()).collect()
}

fn listed(text: &str) -> Vec<Uuid> {
    lines(text).iter().map(|event| event["id"].as_str().unwrap().parse().unwrap()).collect()
}

#[tokio::test]
async fn it_says_why_each_event_waits_and_changes_nothing() {
    let stage = Stage::new().await;
    let db = &stage.producer;
    run(db, "peek").await.exits(0).says("No such event is waiting.");
    let held = ids(&quarantine(&stage).await);
    let behind = ids(&stage.commit(1, [4]).await);
    let pending = ids(&stage.commit(2, 1..=30).await);
    let before = db.dump().await;

    let oldest = run(db, "peek").await.exits(0).says("and 14 more");
    assert_eq!(listed(&oldest.stdout), [&held[..], &behind, &pending[..16]].concat());
    let events = lines(&oldest.stdout);
    let states = [0, 1, 3, 4].map(|at| json!([events[at]["state"], events[at]["why"]]));
    let waits = json!(["waiting", format!("it is behind {}", held[0])]);
    assert_eq!(states[0][0], "quarantined");
    assert!(states[0][1].as_str().unwrap().contains("422"));
    assert_eq!(
        states[1..],
        [waits.clone(), waits, json!(["pending", "no relay is running for it"])]
    );

    for (selection, total) in [
        ("--aggregate account --key 1", 4),
        ("--key 2 --type Stepped", 30),
        ("--type Other", 0),
        ("--aggregate order", 0),
    ] {
        let found = run(db, &format!("peek {selection} --format json")).await.exits(0).json();
        assert_eq!(found["total"], total, "{selection}");
    }
    run(db, "peek --limit 0").await.exits(2);
    assert_eq!(db.dump().await, before);
    run(&stage.consumer, "peek").await.exits(2).says("there is no outbox");
}

#[tokio::test]
async fn a_line_is_what_the_sink_gets_on_a_table_with_names_of_its_own() {
    let db = Database::new().await;
    db.configure(
        "topics.template = 'shop.{aggregate}.{type}'
         [database]
         headers = ['tenant']
         payload-type = 'text'
         columns = { aggregateid = 'Entity', payload = 'body' }",
    );
    run(&db, "migrate --delivery polling").await.exits(0);
    db.execute(
        r#"INSERT INTO outbox (id, aggregatetype, "Entity", type, body, header_tenant, extra_headers)
           VALUES (gen_random_uuid(), 'order', 'a', 'Placed', E'{\n\t"n": "\u202e"}', 'acme', '{"x": "y"}'),
                  (gen_random_uuid(), 'order', 'a', 'Placed', 'no JSON', NULL, NULL)"#,
    )
    .await;
    let peeked = run(&db, "peek").await.exits(0).stdout;
    assert!(!peeked.contains('\u{202e}'));
    let mut peeked = lines(&peeked);
    for event in &mut peeked {
        event
            .as_object_mut()
            .unwrap()
            .retain(|key, _| !["aggregate", "state", "why"].contains(&&**key));
    }
    assert_eq!(peeked.len(), 2);
    assert_eq!(peeked, lines(&run(&db, "relay --sink stdout --once").await.exits(0).stdout));
}

#[tokio::test]
async fn following_prints_each_new_event_once_even_if_it_commits_late() {
    let stage = Stage::new().await;
    let old = ids(&stage.commit(1, 1..=3).await);
    let mut tx = stage.producer.pool().begin().await.unwrap();
    let late = ids(&outbox_contracts_tests::stage::enqueue(&mut tx, &[(2, 1)]).await);
    let peek = Process::spawn(&mut stage.producer.command(&["peek", "--follow", "--limit=2"]));
    let printed = async |count| {
        eventually("it is printed", async || peek.stdout().matches('\n').count() >= count).await;
    };
    printed(2).await;
    let new = ids(&stage.commit(3, [1]).await);
    printed(3).await;
    tx.commit().await.unwrap();
    printed(4).await;
    assert_eq!(listed(&peek.stdout()), [&old[..2], &new, &late].concat());
}

#[tokio::test]
async fn a_long_backlog_is_counted_in_part_and_followed_at_its_end() {
    const BACKLOG: i64 = 30_000;
    let db = Database::new().await;
    run(&db, "migrate --delivery polling").await.exits(0);
    db.execute(&format!(
        "SET session_replication_role = replica;
         INSERT INTO outbox SELECT gen_random_uuid(), 'account', n % 50, 'T', to_jsonb(n)
         FROM generate_series(1, {BACKLOG}) AS n;
         INSERT INTO outbox_scheduled (id, aggregatetype, aggregateid, type, payload, due_at)
         SELECT gen_random_uuid(), 'account', n, 'T', '0', '2999-01-31' FROM generate_series(1, {BACKLOG}) AS n;
         RESET session_replication_role"
    ))
    .await;
    let oldest = run(&db, "peek --limit 2 --format json").await.exits(0).json();
    assert_eq!((&oldest["total"], &oldest["total_is_bound"]), (&json!(1000), &json!(true)));
    assert_eq!([0, 1].map(|at| &oldest["events"][at]["payload"]), [1, 2]);
    run(&db, "peek").await.exits(0).says("and at least 980 more");

    let peek = Process::spawn(&mut db.command(&["peek", "--follow", "--limit=1", "--key=7"]));
    eventually("the oldest is printed", async || peek.stdout().ends_with('\n')).await;
    db.execute(
        "INSERT INTO outbox VALUES (gen_random_uuid(), 'account', '8', 'T', '-8'),
                                   (gen_random_uuid(), 'account', '7', 'T', '-7')",
    )
    .await;
    eventually("the new one is printed", async || peek.stdout().matches('\n').count() > 1).await;
    let printed = lines(&peek.stdout());
    assert_eq!(printed.iter().map(|event| &event["payload"]).collect::<Vec<_>>(), [7, -7]);
}

#[tokio::test]
async fn scheduled_events_come_last_with_their_times_under_either_delivery() {
    for migrate in ["migrate --delivery polling", "migrate --no-slot"] {
        let db = Database::new().await;
        run(&db, migrate).await.exits(0);
        schedule(&db, "later", "2999-01-31 14:00Z").await;
        schedule(&db, "overdue", "2001-01-31 14:00Z").await;
        db.execute(
            r#"INSERT INTO outbox VALUES (gen_random_uuid(), 'account', '1', 'T', '"now"')"#,
        )
        .await;
        let events = lines(&run(&db, "peek").await.exits(0).stdout);
        let column = |key: &str| events.iter().map(|event| event[key].clone()).collect::<Vec<_>>();
        assert_eq!(column("payload"), ["now", "overdue", "later"]);
        assert_eq!(column("state")[1..], ["due", "scheduled"]);
        assert_eq!(events[2]["why"], "it is due at 2999-01-31T14:00:00Z");
    }
}
