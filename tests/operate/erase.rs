//! `erase` in a producer's database, and the retention of its audit.

use std::collections::BTreeSet;
use std::sync::mpsc;

use outbox_contracts::Declaration;
use outbox_contracts_tests::stage::{Reply, Stage, ids};
use outbox_contracts_tests::{Database, Process, eventually, unique};
use outbox_tables::content::{self, Holds};
use serde_json::Value;

use crate::{deliver, quarantine, run, schedule};

const ERASE: &str = "erase --aggregate account --key 1 --reason asked";
const CAPTURE: &str = r#"
    [[capture]]
    table = "theirs"
    aggregate = "'account'"
    key = "key"
    type = "'Stepped'"
    payload = "body"
    pending = "true"
    delete = true"#;

/// Commits an event whose payload and header hold `secret`.
async fn commit(db: &Database, aggregate: &str, account: u32, secret: &str) -> uuid::Uuid {
    db.value(&format!(
        r#"INSERT INTO outbox (id, aggregatetype, aggregateid, type, payload, extra_headers)
           VALUES (gen_random_uuid(), '{aggregate}', '{account}', 'Stepped',
                   '{{"account": {account}, "step": 0, "name": "{secret}"}}', '{{"who": "{secret}"}}')
           RETURNING id"#
    ))
    .await
}

fn states(report: &Value) -> Vec<String> {
    let text = |row: &Value, key: &str| row[key].as_str().unwrap().replace("public.", "");
    let rows = report["rows"].as_array().unwrap().iter();
    rows.map(|row| format!("{} {}", text(row, "table"), text(row, "state"))).collect()
}

async fn until_a_session_waits(db: &Database) {
    let waits = "SELECT EXISTS (SELECT FROM pg_stat_activity \
                 WHERE datname = current_database() AND wait_event_type = 'Lock')";
    eventually("a session waits for a lock", async || db.value(waits).await).await;
}

#[tokio::test]
async fn every_table_and_column_that_could_hold_content_is_known() {
    let db = Database::new().await;
    db.execute("CREATE TABLE theirs (key text, body text)").await;
    db.configure(&format!("relay.archive = true\n{CAPTURE}"));
    run(&db, "migrate --delivery polling --inbox --effects").await.exits(0);
    let streamed = Database::new().await;
    run(&streamed, "migrate").await.exits(0);

    let Declaration { outbox, inbox, effects, .. } = Declaration::default();
    let sets = [(content::OUTBOX, outbox), (content::INBOX, inbox), (content::EFFECTS, effects)];
    let known = sets.iter().flat_map(|(set, main)| set.iter().map(|it| (it.table(main), it)));
    let known: Vec<_> = known.collect();
    let mut seen = BTreeSet::new();
    for db in [&db, &streamed] {
        let tables = "SELECT tablename::text FROM pg_tables \
                      WHERE schemaname = 'public' AND tablename <> 'theirs'";
        for table in db.column::<String>(tables).await {
            let entry = known.iter().find(|(known, _)| known.name() == table);
            let (_, entry) = entry.unwrap_or_else(|| panic!("add {table} to content.rs"));
            seen.insert(table.clone());
            let copies = match entry.holds {
                Holds::Audit(copies) | Holds::Unkeyed(copies, _) => copies.0,
                Holds::Nothing => &[],
                _ => continue,
            };
            let columns = format!(
                "SELECT attname::text FROM pg_attribute WHERE attrelid = '{table}'::regclass AND attnum > 0
                 AND atttypid <> ALL ('{{bool, int2, int4, int8, int8[], oid, uuid, timestamptz, interval}}'::regtype[])"
            );
            let listed = entry.plain.iter().chain(copies.iter().map(|(column, _)| column));
            assert_eq!(
                BTreeSet::from_iter(db.column::<String>(&columns).await),
                listed.map(|column| column.to_string()).collect(),
                "say in content.rs which columns of {table} can hold content"
            );
        }
    }
    assert_eq!(seen.len(), known.len(), "content.rs lists a table that is not among {seen:?}");
}

#[tokio::test]
async fn a_dump_holds_nothing_of_the_key_and_everything_of_the_others() {
    let db = Database::new().await;
    db.execute("CREATE TABLE theirs (key text, body text)").await;
    let stage = Stage::set_up(db, &format!("relay.archive = true\n{CAPTURE}")).await;
    let db = &stage.producer;
    for (aggregate, account, secret) in
        [("account", 1, "Ada"), ("account", 2, "Bob"), ("order", 1, "Cyd")]
    {
        commit(db, aggregate, account, &format!("{secret}-archived")).await;
    }
    deliver(&stage).await;
    let discarded = commit(db, "account", 1, "Ada-discarded").await;
    commit(db, "account", 1, "Ada-held").await;
    stage.webhook.script(|_| Reply::Reject);
    let mut relay = stage.relay("a", &[]);
    stage.until_quarantined(2).await;
    relay.terminate().await.exits(0);
    db.execute("UPDATE outbox_blocked SET last_error = 'Ada-error'").await;
    run(db, &format!("replay discard {discarded} --reason r")).await.exits(0);
    db.execute("UPDATE outbox_blocked SET last_error = 'Ada-error', retry_at = NULL").await;
    let pending = commit(db, "account", 1, "Ada-pending").await;
    db.execute("INSERT INTO theirs VALUES ('1', 'Ada-unmapped'), (NULL, 'no key')").await;

    let before = db.dump().await;
    let dry = run(db, &format!("{ERASE} --dry-run --format json")).await.exits(0).json();
    run(db, "erase --aggregate account --key 1").await.exits(2).says("--reason");
    run(db, "erase --aggregate account --key= --reason r").await.exits(2).says("is empty");
    run(db, "erase --aggregate account --reason r").await.exits(2).says("--key");
    assert_eq!(db.dump().await, before);
    let done = run(db, &format!("{ERASE} --format json")).await.exits(0).json();
    assert_eq!((&done["rows"], &done["unsent"]), (&dry["rows"], &3.into()));
    let unsent = ["outbox_unmapped unsent", "outbox unsent", "outbox_held unsent"];
    assert_eq!(
        states(&done),
        [&unsent[..], &["outbox_archive delivered", "outbox_audit copy"]].concat()
    );
    assert_eq!(done["rows"][1]["id"], pending.to_string());

    assert!(!db.holds("Ada-").await);
    assert!(db.holds("Bob-archived").await && db.holds("Cyd-archived").await);
    let again = run(db, ERASE).await.exits(0).says("Nothing to erase.").says("the broker");
    again
        .says("WAL, backups")
        .says("public.theirs, which is captured")
        .says("1 row of public.outbox_unmapped");
    run(db, &format!("replay show {pending}")).await.exits(0).says("erased").says("asked");
    run(db, "replay audit").await.exits(0).says("account 1");
    run(db, "replay resend --aggregate account --key 1 --reason r").await.says("Nothing to resend");
    let next = stage.commit(1, [9]).await;
    deliver(&stage).await;
    assert_eq!(stage.webhook.delivered().last(), next.last());
}

#[tokio::test(flavor = "multi_thread")]
async fn an_event_in_flight_is_neither_held_nor_archived_and_blocks_nothing() {
    for (reply, is_a_retry) in
        [(Reply::Reject, false), (Reply::Accept, false), (Reply::Reject, true)]
    {
        let stage = Stage::with_archive().await;
        let db = &stage.producer;
        commit(db, "account", 1, "Ada-flying").await;
        if is_a_retry {
            stage.webhook.script(|_| Reply::Reject);
            let mut relay = stage.relay("a", &[]);
            stage.until_quarantined(1).await;
            relay.terminate().await.exits(0);
            run(db, "replay retry --all --reason r").await.exits(0);
        }
        let ((arrived, arrival), (answer, answers)) = (mpsc::channel(), mpsc::channel());
        stage.webhook.script(move |entry| match entry.step {
            0 => tokio::task::block_in_place(|| {
                arrived.send(()).unwrap();
                answers.recv().unwrap_or(reply)
            }),
            _ => Reply::Accept,
        });
        let relay = ["relay", "--sink=http", "--listen=off", "--max-attempts=1", "--url"];
        let _relay = Process::spawn(db.command(&relay).arg(stage.webhook.url()));
        arrival.recv().unwrap();
        run(db, ERASE).await.exits(0).says("1 event will never take effect");
        answer.send(reply).unwrap();
        drop(answer);

        let next = stage.commit(1, [1]).await;
        let is_done = "SELECT NOT EXISTS (TABLE outbox_blocked) AND EXISTS (TABLE outbox_archive)";
        eventually("the key goes on", async || db.value(is_done).await).await;
        assert_eq!(db.column::<uuid::Uuid>("SELECT id FROM outbox_archive").await, ids(&next));
        assert!(!db.holds("Ada-").await);
    }
}

#[tokio::test]
async fn an_event_that_is_being_resent_does_not_slip_past() {
    let stage = Stage::with_archive().await;
    let db = &stage.producer;
    commit(db, "account", 1, "Ada-resent").await;
    deliver(&stage).await;
    // Keeps the resend's transaction open after it has copied the event.
    db.execute(
        "CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql
         AS 'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NULL; END';
         CREATE TRIGGER wait AFTER INSERT ON outbox FOR EACH ROW EXECUTE FUNCTION wait()",
    )
    .await;
    let mut gate = db.pool().begin().await.unwrap();
    sqlx::query("SELECT pg_advisory_xact_lock(7)").execute(&mut *gate).await.unwrap();
    let mut resend =
        Process::spawn(&mut db.command(&["replay", "resend", "--since=1h", "--reason=r"]));
    until_a_session_waits(db).await;
    let mut erase = Process::spawn(&mut db.command(&ERASE.split(' ').collect::<Vec<_>>()));
    let both = "SELECT count(*) = 2 FROM pg_stat_activity \
                WHERE datname = current_database() AND wait_event_type = 'Lock'";
    eventually("the erase waits too", async || db.value(both).await).await;
    gate.commit().await.unwrap();
    resend.wait().await.exits(0);
    erase.wait().await.exits(0).says("Erased 2 rows");
    assert!(!db.holds("Ada-").await);
}

#[tokio::test]
async fn scheduled_events_are_erased_even_while_one_moves_into_the_outbox() {
    let db = Database::new().await;
    run(&db, "migrate --delivery polling").await.exits(0);
    schedule(&db, "Ada-later", "2999-01-31").await;
    schedule(&db, "Ada-moving", "2001-01-31").await;
    let mut mover = db.pool().begin().await.unwrap();
    sqlx::query("SELECT outbox_move_due()").execute(&mut *mover).await.unwrap();
    let mut erase = Process::spawn(db.command(&[]).args(ERASE.split(' ')).arg("--format=json"));
    until_a_session_waits(&db).await;
    mover.commit().await.unwrap();
    let report = erase.wait().await.exits(0).json();
    assert_eq!(states(&report), ["outbox_scheduled scheduled", "outbox unsent"]);
    assert!(!db.holds("Ada-").await);
}

#[tokio::test]
async fn it_reaches_other_outboxes_and_says_where_it_was_refused() {
    let db = Database::new().await;
    run(&db, ERASE).await.exits(2).says("no outbox and no inbox");
    db.configure("database.table = 'other'");
    run(&db, "migrate --delivery polling").await.exits(0);
    db.execute(
        r#"INSERT INTO other VALUES (gen_random_uuid(), 'account', '1', 'T', '"Ada-other"')"#,
    )
    .await;
    let role = unique("operator");
    db.configure(&format!(
        "database.roles = {{ application = 'postgres', relay = 'postgres', operator = '{role}' }}"
    ));
    run(&db, "migrate --delivery polling --inbox").await.exits(0);
    commit(&db, "account", 1, "Ada-own").await;
    run(&db, "relay --sink stdout --once").await.exits(0);
    let grants = run(&db, "sql --grants --inbox").await.exits(0).stdout;
    db.execute(&format!("CREATE ROLE {role} LOGIN; {grants}")).await;

    let url = db.url().replace("postgres@", &format!("{role}@"));
    let refused = run(&db, &format!("{ERASE} --database-url {url}")).await.exits(1);
    refused.says("outbox_printed").says("Failed:\n  public.other: ");
    assert!(!db.holds("Ada-own").await && db.holds("Ada-other").await);
    run(&db, ERASE).await.exits(0);
    assert!(!db.holds("Ada-").await);
}

#[tokio::test]
async fn it_names_the_table_that_took_the_rows_of_an_adoption() {
    let db = Database::new().await;
    run(&db, "migrate --no-slot").await.exits(0);
    db.execute(r#"INSERT INTO outbox VALUES (gen_random_uuid(), 'account', '1', 'T', '"Ada"')"#)
        .await;
    run(&db, "migrate --delivery polling --existing-rows delivered").await.exits(0);
    run(&db, ERASE).await.exits(0).says("public.outbox_delivered, which `migrate` filled");
}

#[tokio::test]
async fn cleanup_empties_the_audits_old_copies_and_keeps_its_facts() {
    let stage = Stage::set_up(Database::new().await, "cleanup.batch-size = 1").await;
    let (db, events) = (&stage.producer, ids(&quarantine(&stage).await));
    run(db, &format!("replay discard {} {} {} --reason r", events[0], events[1], events[2]))
        .await
        .exits(0);
    run(db, "cleanup --older-than 0s").await.exits(0).says("nothing to clean");
    db.execute("UPDATE outbox_audit SET at = now() - interval '31 days' WHERE id < 3").await;
    run(db, "cleanup --dry-run").await.exits(0).says("would delete the content of 2");
    run(db, "cleanup").await.exits(0).says("deleted the content of 2");
    let kept = "SELECT num_nonnulls(payload, last_error) FROM outbox_audit ORDER BY id";
    assert_eq!(db.column::<i32>(kept).await, [0, 0, 2]);
    let shown = run(db, &format!("replay show {} --format json", events[0])).await.exits(0).json();
    assert_eq!((&shown["state"], &shown["payload"]), (&"discarded".into(), &Value::Null));
}

#[tokio::test]
async fn an_operator_erases_captured_rows_of_the_aggregate_and_no_others() {
    let (db, role) = (Database::new().await, unique("operator"));
    db.execute(
        "CREATE TABLE theirs (kind text, key text, body text, sent text CHECK (sent <> 'yes'))",
    )
    .await;
    db.configure(&format!(
        r#"database.delivery = 'polling'
        database.roles = {{ application = 'postgres', relay = '{role}_relay', operator = '{role}' }}
        [[capture]]
        table = "theirs"
        aggregate = "kind"
        key = "key"
        type = "'Stepped'"
        payload = "to_jsonb(body)"
        pending = "sent::integer = 0"
        mark = "sent = 'yes'""#
    ));
    run(&db, "migrate").await.exits(0);
    let grants = run(&db, "sql --grants").await.exits(0).stdout;
    db.execute(&format!("CREATE ROLE {role} LOGIN; CREATE ROLE {role}_relay; {grants}")).await;
    db.execute(&format!(
        "BEGIN; SET LOCAL ROLE {role}_relay; SELECT count(state) FROM outbox_unmapped; COMMIT"
    ))
    .await;
    // The first cannot be marked, and for the others `pending` fails.
    db.execute(
        "INSERT INTO theirs VALUES ('account', '1', 'Ada-unmarked', '0'), ('account', '1', 'Ada-unread', '?'),
             ('invoice', '1', 'Bob-invoice', '?'), (NULL, '1', 'Cyd-unknown', '?')",
    )
    .await;
    let url = db.url().replace("postgres@", &format!("{role}@"));
    let operator = async |line: &str| run(&db, &format!("{line} --database-url {url}")).await;
    operator(ERASE).await.exits(1).says("row 6 of public.theirs").says("still look pending");
    let kept =
        "SELECT DISTINCT columns ->> 'body' FROM outbox_unmapped WHERE columns <> '{}' ORDER BY 1";
    assert_eq!(db.column::<String>(kept).await, ["Bob-invoice", "Cyd-unknown"]);
    operator(&format!("{ERASE} --unknown-aggregate")).await.exits(0);
    assert_eq!(db.column::<String>(kept).await, ["Bob-invoice"]);

    // The rows that still look pending are neither forgotten nor taken again.
    db.execute("DELETE FROM theirs WHERE sent = '?'; DELETE FROM outbox_unmapped WHERE aggregate = 'invoice'").await;
    run(&db, "capture retry").await.says("erased: mark or delete");
    run(&db, "capture remove").await.exits(0);
    run(&db, "migrate").await.exits(2).says("would be sent again");
    db.execute("DELETE FROM theirs").await;
    operator("capture list --format json").await.exits(0).says("erased: mark or delete");
    operator("capture discard 1 3 7 --reason deleted").await.exits(0);
    run(&db, "migrate").await.exits(0);
    assert!(!db.holds("Ada-").await);
}
