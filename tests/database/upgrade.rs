//! Databases and folders of migrations, as earlier releases left them.

use std::fs;

use outbox_contracts_tests::{Database, unique};
use serde_json::Value;

use crate::support::*;

const RELEASE_1: [&str; 2] =
    [include_str!("../relay/fixtures/format-1.sql"), include_str!("../inbox/format-1.sql")];
const RELEASE_2: &str = include_str!("fixtures/release-2.sql");
/// What [`RELEASE_2`] was printed with, but for the delivery.
const SETTINGS: &str = "[database]\nheaders = ['tenant']\n[relay]\narchive = true";

/// Release 1's archive, with event 9.
const ARCHIVE_1: &str = r#"
    CREATE TABLE outbox_archive (id uuid NOT NULL, aggregatetype text NOT NULL,
        aggregateid text NOT NULL, type text NOT NULL, payload jsonb NOT NULL,
        created_at timestamptz NOT NULL, seq bigint GENERATED ALWAYS AS IDENTITY,
        delivered_at timestamptz NOT NULL DEFAULT now(), PRIMARY KEY (id));
    CREATE INDEX outbox_archive_key ON outbox_archive (aggregateid, aggregatetype, seq);
    CREATE INDEX outbox_archive_time ON outbox_archive (delivered_at);
    INSERT INTO outbox_archive (id, aggregatetype, aggregateid, type, payload, created_at)
    VALUES ('00000000-0000-0000-0000-000000000009', 'order', 'sent', 'Counted', '{"n": 9}', now());"#;

async fn release_1() -> Database {
    let db = Database::new().await;
    db.execute(&[RELEASE_1[0], ARCHIVE_1, RELEASE_1[1]].concat()).await;
    db
}

/// With the same events as [`release_1`], each with a header.
async fn release_2() -> Database {
    let db = Database::new().await;
    db.execute(RELEASE_2).await;
    for (fixture, rows) in [
        (RELEASE_1[0], "INSERT INTO outbox_held"),
        (ARCHIVE_1, "INSERT INTO"),
        (RELEASE_1[1], "INSERT INTO inbox ("),
    ] {
        db.execute(&fixture[fixture.find(rows).unwrap()..]).await;
    }
    db.execute(
        r#"UPDATE outbox SET header_tenant = 'acme'; UPDATE outbox_held SET headers = '{"tenant": "acme"}';
           UPDATE outbox_archive SET headers = '{"tenant": "acme"}'"#,
    )
    .await;
    db
}

/// Every column, index, constraint and trigger, and the formats.
async fn shape(db: &Database) -> Vec<String> {
    db.column(
        "SELECT concat_ws(' ', table_name, column_name, data_type, character_maximum_length,
                          is_nullable, column_default, identity_generation, generation_expression)
         FROM information_schema.columns WHERE table_schema = 'public'
         UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
         UNION ALL SELECT conrelid::regclass || ' ' || pg_get_constraintdef(oid) FROM pg_constraint
             WHERE connamespace = 'public'::regnamespace
         UNION ALL SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal
         UNION ALL SELECT 'relay ' || max(version) FROM outbox_format
         UNION ALL SELECT 'inbox ' || max(version) FROM inbox_format
         ORDER BY 1",
    )
    .await
}

async fn new_shape() -> Vec<String> {
    let db = Database::new().await;
    db.configure(SETTINGS);
    run(&db, "migrate --delivery polling --inbox --effects").await.exits(0);
    shape(&db).await
}

/// The events on a relay's stdout, by key and then in the order of their sending.
fn sent(stdout: &str) -> Vec<Value> {
    let mut events: Vec<Value> = stdout.lines().map(|line| line.parse().unwrap()).collect();
    events.sort_by_key(|event| event["key"].to_string());
    events
}

#[tokio::test]
async fn every_event_survives_and_the_tables_are_as_new_ones() {
    let new = new_shape().await;
    for (db, tenant) in [(release_1().await, None), (release_2().await, Some("acme"))] {
        db.configure(SETTINGS);
        let parked =
            "SELECT row(id, event_id, reason, payload)::text FROM inbox_parked ORDER BY id";
        let parked_before: Vec<String> = db.column(parked).await;

        // No flag names the relay's tables or the inbox.
        run(&db, "migrate --effects").await.exits(0);
        assert_eq!(shape(&db).await, new);
        assert_eq!(slots(&db).await, 0);
        run(&db, "doctor --allow long-transaction").await.exits(0);

        run(&db, "replay retry --all --reason cured").await.exits(0);
        run(&db, &format!("replay resend {} --reason lost", id(9))).await.exits(0);
        let events = sent(&run(&db, "relay --sink stdout --once").await.exits(0).stdout);
        let numbers: Vec<_> = events.iter().map(|event| event["payload"]["n"].clone()).collect();
        assert_eq!(numbers, [5, 2, 4, 0, 1, 3, 9]);
        assert!(events.iter().all(|event| event["headers"]["tenant"].as_str() == tenant));
        assert_eq!((parked_before.len(), db.column(parked).await), (3, parked_before));
        run(&db, "inbox list").await.says("waiting");
    }
}

const THEIRS: &str = "CREATE TABLE theirs (key text, type text, payload text);";
const CAPTURE: &str = r#"
    [[capture]]
    table = "theirs"
    aggregate = "'order'"
    key = "key"
    type = "type"
    payload = "payload""#;

/// Events 6 to 8 are scheduled, captured, and set aside for want of a type. One message is parked.
const ROWS_OF_RELEASE_3: &str = r#"
    INSERT INTO outbox_scheduled (id, aggregatetype, aggregateid, type, payload, due_at)
    VALUES (gen_random_uuid(), 'order', 'scheduled', 'Counted', '{"n": 6}', now());
    INSERT INTO theirs VALUES ('theirs-1', 'Counted', '{"n": 7}'), ('theirs-2', NULL, '{"n": 8}');
    SELECT inbox_park(3, 'billing', jsonb_build_object('id', gen_random_uuid(), 'key', 'k'),
        '{"payload": "7b7d"}', '{"reason": "rejected", "detail": "no such shelf"}');"#;

#[tokio::test]
async fn all_that_release_3_stores_opens_whole() {
    let (db, new) = (Database::new().await, Database::new().await);
    for each in [&db, &new] {
        each.configure(&format!("{SETTINGS}{CAPTURE}"));
        each.execute(THEIRS).await;
    }
    run(&new, "migrate --delivery polling --inbox --effects").await.exits(0);
    db.execute(include_str!("fixtures/release-3.sql")).await;
    db.execute(&RELEASE_1[0][RELEASE_1[0].find("INSERT INTO outbox_held").unwrap()..]).await;
    db.execute(ROWS_OF_RELEASE_3).await;

    // The stored record says that the outbox is polled.
    run(&db, "migrate").await.exits(0).says("polling relay");
    assert_eq!(shape(&db).await, shape(&new).await);
    run(&db, "inbox list").await.says("billing").says("rejected");
    run(&db, "capture list").await.says("theirs-2");
    db.execute(r#"UPDATE outbox_unmapped SET columns = columns || '{"type": "Counted"}'"#).await;
    run(&db, "capture retry").await.exits(0);
    run(&db, "replay retry --all --reason cured").await.exits(0);
    let events = sent(&run(&db, "relay --sink stdout --once").await.exits(0).stdout);
    let numbers: Vec<_> = events.iter().map(|event| event["payload"]["n"].clone()).collect();
    assert_eq!(numbers, [5, 2, 4, 0, 1, 3, 6, 7, 8]);
}

#[tokio::test]
async fn tables_that_no_flag_names_are_brought_forward() {
    for flags in ["--inbox-only", "--delivery debezium --no-slot"] {
        let db = release_1().await;
        run(&db, "replay list").await.exits(2).says("run `outbox-contracts migrate`");
        run(&db, &format!("migrate {flags}")).await.exits(0);
        run(&db, "replay list").await.says("quarantined");
        assert_eq!(db.value::<i32>("SELECT max(version) FROM inbox_format").await, 3);
    }
}

#[tokio::test]
async fn the_grants_of_release_2_keep_working() {
    let db = release_2().await;
    let [application, relay, operator] =
        ["application", "relay", "operator"].map(|name| (format!("\"{name}\""), unique(name)));
    let mut grants = include_str!("fixtures/release-2-grants.sql").to_owned();
    for (printed, role) in [&application, &relay, &operator] {
        db.execute(&format!("CREATE ROLE {role} LOGIN")).await;
        grants = grants.replace(printed, role);
    }
    let (application, relay, operator, reader) =
        (application.1, relay.1, operator.1, unique("reader"));
    db.execute(&format!("{grants} CREATE ROLE {reader}; GRANT SELECT ON inbox_parked TO {reader}"))
        .await;
    db.configure(SETTINGS);
    run(&db, "migrate").await.exits(0);

    db.execute(&format!("SET LOCAL ROLE {application}; {}", insert(7, 0))).await;
    db.execute(&format!(
        r#"SET LOCAL ROLE {application}; SELECT inbox_start(3, 'new', '["A"]'), inbox_claim(3, 'new',
           jsonb_build_object('id', gen_random_uuid(), 'aggregate', 'a', 'key', 'k', 'sequence', 5, 'counted', true))"#
    ))
    .await;
    for command in [
        "cleanup inbox",
        "replay retry --all --reason cured",
        "inbox discard 2 --reason junk",
        "cleanup",
        "doctor --allow not-inspected",
    ] {
        run_as(&db, &operator, command).await.exits(0);
    }
    let scheduled = crate::scheduled::schedule_as(&db, &application).await;
    let relayed = run_as(&db, &relay, "relay --sink stdout --once").await.exits(0);
    relayed.says(&id(7).to_string()).says(&scheduled.to_string());
    let status = run_as(&db, &operator, "status --format json").await;
    assert_eq!(status.json()["polling"]["backlog"], 0);
    for (role, may_audit) in [(application, true), (reader, false)] {
        let may = format!("SELECT has_table_privilege('{role}', 'inbox_audit', 'INSERT')");
        assert_eq!(db.value::<bool>(&may).await, may_audit);
    }
}

#[tokio::test]
async fn a_table_that_release_2_adopted_keeps_its_writers_and_its_keys() {
    let db = Database::new().await;
    let write = |n: u8| {
        format!(
            "INSERT INTO outgoing (topic, key, kind, body) VALUES ('order', 'a', 'Placed', '{n}');"
        )
    };
    db.execute(&format!(
        "CREATE TABLE outgoing (id bigserial PRIMARY KEY, topic text NOT NULL, key text NOT NULL,
             kind text NOT NULL, body text NOT NULL, note text,
             event_id uuid NOT NULL UNIQUE DEFAULT gen_random_uuid());
         {} {}",
        include_str!("fixtures/release-2-adopted.sql"),
        write(1),
    ))
    .await;
    db.configure(
        "[database]\ntable = 'outgoing'\npayload-type = 'text'\n[database.columns]\nid = 'event_id'
         seq = 'id'\naggregatetype = 'topic'\naggregateid = 'key'\ntype = 'kind'\npayload = 'body'
         created_at = false",
    );
    run(&db, "migrate").await.exits(0);
    db.execute(&(write(2) + &write(3))).await;

    assert_eq!(db.column::<i64>("SELECT id FROM outgoing ORDER BY body").await, [1, 2, 3]);
    let events = sent(&run(&db, "relay --sink stdout --once").await.exits(0).stdout);
    assert_eq!(events.iter().map(|event| event["payload"].clone()).collect::<Vec<_>>(), [1, 2, 3]);
}

/// Runs `sql --migrations`, and then each file that it created. Returns their names.
async fn apply_pending(db: &Database, flags: &str) -> Vec<String> {
    let printed = run(db, &format!("sql --migrations db {flags}")).await.exits(0).stdout;
    let mut names = Vec::new();
    for path in printed.lines().filter_map(|line| line.strip_prefix("created ")) {
        db.execute(&fs::read_to_string(db.folder().join(path)).unwrap()).await;
        names.push(path.split_once('_').unwrap().1.replace(".sql", ""));
    }
    names
}

#[tokio::test]
async fn a_teams_own_tool_gets_the_pending_migrations_from_its_folder_or_its_database() {
    let new = new_shape().await;
    let from_1 = [
        "outbox",
        "outbox_polling_format_2",
        "outbox_polling_format_3",
        "outbox_polling_format_4",
        "outbox_polling_format_5",
        "outbox_polling",
        "inbox_format_2",
        "inbox_format_3",
        "effects",
    ];
    let from_2 = [
        "outbox",
        "outbox_polling_format_3",
        "outbox_polling_format_4",
        "outbox_polling_format_5",
        "outbox_polling",
        "inbox_format_2",
        "inbox_format_3",
        "effects",
    ];
    for (db, earlier, pending) in [
        (
            release_1().await,
            RELEASE_1.concat().replace("inbox_format", r#""public"."inbox_format""#),
            &from_1[..],
        ),
        (release_2().await, RELEASE_2.to_owned(), &from_2),
        (release_1().await, String::new(), &from_1),
    ] {
        db.configure(SETTINGS);
        let file = db.folder().join("db/0001_outbox_polling.sql");
        let mut flags = "--effects".to_owned();
        if !earlier.is_empty() {
            fs::create_dir(db.folder().join("db")).unwrap();
            fs::write(&file, &earlier).unwrap();
            // An empty database has no say against the folder.
            flags += &format!(" --database-url {}", db.url().replace(db.name(), "template1"));
        }
        assert_eq!(apply_pending(&db, &flags).await, pending);
        assert_eq!(shape(&db).await, new);
        assert_eq!(apply_pending(&db, &flags).await, [""; 0]);
        assert_eq!(fs::read_to_string(file).unwrap_or_default(), earlier);
    }
}

#[tokio::test]
async fn todays_tables_are_never_taken_for_older_ones() {
    let (new, old) = (Database::new().await, release_1().await);
    let files = apply_pending(&new, "--inbox-only").await;
    assert_eq!(files, ["inbox"]);
    let file = fs::read_dir(new.folder().join("db")).unwrap().next().unwrap().unwrap().path();
    let refused = refusal(&old, &fs::read_to_string(file).unwrap()).await;
    assert!(refused.contains("have format 1; run `outbox-contracts migrate`"), "{refused}");
}

#[tokio::test]
async fn a_folder_follows_each_change_of_delivery() {
    let db = Database::new().await;
    apply_pending(&db, "").await;
    for delivery in ["polling", "debezium", "polling"] {
        let files = apply_pending(&db, &format!("--delivery {delivery}")).await;
        assert_eq!(files, [format!("outbox_{delivery}")]);
        assert_eq!(db.value::<String>("SELECT delivery FROM outbox_setup").await, delivery);
    }
    assert_eq!(apply_pending(&db, "").await, [""; 0]);
}
