//! `erase` in a consumer's database, and the retention of its audit.

use outbox_contracts::Headers;
use outbox_contracts::inbox::{Message, Outcome, Reason};
use outbox_contracts_tests::Database;

use crate::fixture::*;

const ERASE: [&str; 4] = ["erase", "--aggregate=account", "--key=a", "--reason=asked"];

async fn insert_deposit(db: &Database, table: &str, number: u64) {
    let payload = String::from_utf8(numbered::<Deposited>(number).payload().to_vec()).unwrap();
    let row = format!("gen_random_uuid(), 'account', 'a', 'Deposited', '{payload}', now()");
    db.execute(&format!("INSERT INTO {table} VALUES ({row})")).await;
}

#[tokio::test]
async fn nothing_of_the_key_is_left_and_no_redelivery_brings_it_back() {
    let db = database().await;
    let bank = bank(&db);
    db.execute("INSERT INTO broken VALUES ('Ada-failed'), ('Ada-discarded'), ('Bob-failed')").await;
    let header = Headers::new().with("who", "Ada-header");
    let messages = [
        note("applied"),
        note("Ada-discarded"),
        note("Ada-failed").with_headers(&header),
        note("Ada-waiting"),
        Message::new(None, "Ada-anonymous").with_key("a").with_topic("outbox.event.account"),
        Message::new(uuid::Uuid::now_v7(), "Ada-garbage")
            .with_key("a")
            .with_topic("outbox.event.account"),
    ];
    let order = Message::new(uuid::Uuid::now_v7(), "Cyd-order").with_key("a");
    let others = [
        note_in("b", "Bob-failed"),
        order.with_topic("outbox.event.order"),
        Message::new(uuid::Uuid::now_v7(), "no key"),
    ];
    for (at, message) in messages.iter().chain(&others).enumerate() {
        bank.dispatch_or_park(message).await.unwrap();
        if at == 1 {
            db.run(&["inbox", "discard", "1", "--reason=r"]).await.exits(0);
        }
    }
    db.execute("DELETE FROM broken").await;

    let before = db.dump().await;
    db.run(&[&ERASE[..], &["--dry-run"]].concat()).await.exits(0).says("Would erase 5 rows");
    assert_eq!(db.dump().await, before);
    db.run(&ERASE).await.exits(0).says("Erased 5 rows").says("2 rows of public.inbox_parked");
    assert_eq!(dispatch_all(&bank, &messages).await, [Outcome::Duplicate; 6]);
    assert!(!db.holds("Ada-").await);
    assert_eq!(reasons(&bank).await, [Reason::Failed, Reason::Undecodable, Reason::Undecodable]);
    assert_eq!(effects(&db).await, ["applied"]);
    db.run(&["inbox", "audit"]).await.exits(0).says("account a").says("asked");
    db.run(&["inbox", "show", "2"]).await.exits(0).says("erase");
}

#[tokio::test]
async fn a_sequence_skips_only_what_was_erased() {
    let db = database().await;
    let (bank, deposit) = (bank(&db).on(record::<DepositedV2>), numbered::<Deposited>);
    let [first, second] = copies(3);
    assert_eq!(dispatch_all(&bank, &[deposit(1), first]).await, [Outcome::Applied, WAITING]);
    db.run(&ERASE).await.exits(0);
    let outcomes = dispatch_all(&bank, &[second, deposit(2), deposit(4)]).await;
    assert_eq!(outcomes, [Outcome::Duplicate, Outcome::Applied, Outcome::Applied]);

    db.run(&ERASE).await.exits(0).says("Nothing to erase");
    assert_eq!(dispatch_all(&bank, &[6, 5].map(deposit)).await, [WAITING, Outcome::Applied]);

    // Of the producer's 7 to 9, the first was in flight, and 10 is still to come.
    db.run(&[&ERASE[..], &["--numbers=7,8,9"]].concat()).await.exits(0);
    let outcomes = dispatch_all(&bank, &[7, 11, 10].map(deposit)).await;
    assert_eq!(outcomes, [Outcome::Applied, WAITING, Outcome::Applied]);
    assert_eq!(effects(&db).await, [1, 2, 4, 5, 6, 7, 10, 11].map(|it| format!("Deposited {it}")));
}

#[tokio::test]
async fn the_producers_numbers_reach_the_consumers_and_later_events_go_on() {
    let (producer, apart) = (database().await, database().await);
    producer.run(&["migrate", "--delivery=polling"]).await.exits(0);
    let deposit = numbered::<Deposited>;
    for number in [2, 3] {
        insert_deposit(&producer, "outbox", number).await;
    }
    for db in [&producer, &apart] {
        let outcomes = dispatch_all(&bank(db), &[deposit(1), deposit(4), note("later")]).await;
        assert_eq!(outcomes, [Outcome::Applied, WAITING, WAITING]);
    }
    let dry = producer.run(&[&ERASE[..], &["--dry-run"]].concat()).await;
    dry.exits(0).says("sequence number of 2 events").says("inbox retry --force");

    producer.publish("account", "Deposited", 1, serde_json::json!({"account": {}, "entry": {}}));
    producer.run(&ERASE).await.exits(0).says("--key='a' --numbers=2,3").says("Spared 2 events");
    apart.run(&[&ERASE[..], &["--numbers=2,3"]].concat()).await.exits(0).says("Spared 2 events");
    for db in [&producer, &apart] {
        let is_woken = "SELECT due_at IS NOT NULL FROM inbox_parked WHERE sequence = 4";
        assert!(db.value::<bool>(is_woken).await);
        bank(db).dispatch(&deposit(5)).await.unwrap();
        assert_eq!(effects(db).await, ["Deposited 1", "Deposited 4", "later", "Deposited 5"]);
    }
}

#[tokio::test]
async fn a_number_that_no_slot_has_seen_is_skipped_too() {
    let db = database().await;
    db.run(&["migrate", "--no-slot"]).await.exits(0);
    db.publish("account", "Deposited", 1, serde_json::json!({"account": {}, "entry": {}}));
    insert_deposit(&db, "outbox", 1).await;
    db.run(&ERASE).await.exits(0).says("unconfirmed").says("--numbers=1 ");
    assert_eq!(bank(&db).dispatch(&numbered::<Deposited>(2)).await.unwrap(), Outcome::Applied);
}

#[tokio::test]
async fn a_message_that_was_delivered_before_the_erase_is_not_spared() {
    let db = database().await;
    db.configure("relay.archive = true");
    db.run(&["migrate", "--delivery=polling"]).await.exits(0);
    db.publish("account", "Deposited", 1, serde_json::json!({"account": {}, "entry": {}}));
    // The consumer missed number 1, which is being resent.
    for (table, number) in [("outbox_archive", 1), ("outbox_archive", 2), ("outbox", 1)] {
        insert_deposit(&db, table, number).await;
    }
    let (bank, deposit) = (bank(&db), numbered::<Deposited>);
    assert_eq!(bank.dispatch(&deposit(2)).await.unwrap(), WAITING);
    db.run(&ERASE).await.exits(0).says("--numbers=1,2 ");
    assert_eq!(reasons(&bank).await, []);
    assert_eq!(bank.dispatch(&deposit(3)).await.unwrap(), Outcome::Applied);
    assert_eq!(effects(&db).await, ["Deposited 3"]);
}

#[tokio::test]
async fn a_message_of_no_known_aggregate_goes_only_when_asked() {
    let db = database().await;
    for text in ["invoice-discarded", "invoice-parked"] {
        let message = Message::new(uuid::Uuid::now_v7(), text).with_key("a");
        bank(&db).dispatch_or_park(&message.with_topic("billing.invoices")).await.unwrap();
    }
    db.run(&["inbox", "discard", "1", "--reason=r"]).await.exits(0);
    let left = db.run(&ERASE).await.exits(1).says("--unknown-aggregate");
    left.says("inbox_parked: message 2, on the topic billing.invoices")
        .says("inbox_audit: message 1");
    db.configure("topics.template = 'billing.invoices'");
    db.run(&ERASE).await.exits(1);
    assert!(db.holds("invoice-discarded").await && db.holds("invoice-parked").await);
    db.run(&[&ERASE[..], &["--unknown-aggregate"]].concat()).await.exits(0);
    assert!(!db.holds("invoice-").await);
}

#[tokio::test]
async fn it_waits_for_a_consumer_that_is_applying_or_parking() {
    for fails in [false, true] {
        let db = database().await;
        db.execute("INSERT INTO broken VALUES ('Ada-retried')").await;
        bank(&db).dispatch_or_park(&note("Ada-retried")).await.unwrap();
        if !fails {
            db.execute("DELETE FROM broken").await;
        }
        during_a_retry(&db, &ERASE).await.exits(0);
        assert_eq!(effects(&db).await.len(), usize::from(!fails));
        db.execute("TRUNCATE effects, broken").await;
        assert!(!db.holds("Ada-").await);
        assert_eq!(bank(&db).dispatch(&note("next")).await.unwrap(), Outcome::Applied);
    }
}

#[tokio::test]
async fn cleanup_empties_the_audits_old_copies_and_a_discarded_number_still_leaves_no_gap() {
    let db = database().await;
    let bank = bank(&db);
    bank.dispatch(&numbered::<Deposited>(2)).await.unwrap();
    db.run(&["inbox", "discard", "1", "--reason=r"]).await.exits(0);
    db.run(&["cleanup", "inbox"]).await.exits(0);
    assert!(db.holds(r#""entry""#).await);
    db.execute("UPDATE inbox_audit SET at = now() - interval '31 days'").await;
    db.run(&["cleanup", "inbox"]).await.exits(0).says("deleted the content of 1");
    assert!(!db.holds(r#""entry""#).await);
    let outcomes = dispatch_all(&bank, &[1, 3].map(numbered::<Deposited>)).await;
    assert_eq!(outcomes, [Outcome::Applied; 2]);
}
