//! What `migrate` does with the rows and the writers that a table already has.

use outbox_contracts_tests::{Cluster, Database, Process, eventually};
use uuid::Uuid;

use crate::support::*;

const POLLING: [&str; 3] = ["migrate", "--delivery", "polling"];
const GUESS: &str = "may be sent out of order";

/// Events 1 and 2 have been published, and 3 has not.
async fn with_published_rows() -> Database {
    let db = Database::new().await;
    db.execute(&[PLAIN_TABLE, ";", &insert(1, 90), &insert(2, 80), &insert(3, 0)].concat()).await;
    db.execute(
        "ALTER TABLE outbox ADD published_at timestamptz;
         UPDATE outbox SET published_at = created_at WHERE created_at < now() - interval '1 day'",
    )
    .await;
    db
}

async fn in_relay_order(db: &Database) -> Vec<Uuid> {
    db.column("SELECT id FROM outbox ORDER BY seq").await
}

async fn moved(db: &Database) -> Vec<Uuid> {
    db.column("SELECT id FROM outbox_delivered WHERE payload IS NOT NULL ORDER BY id").await
}

#[tokio::test]
async fn rows_that_may_be_published_already_need_a_decision() {
    let db = with_published_rows().await;
    for command in ["migrate --delivery polling", "migrate"] {
        run(&db, command)
            .await
            .exits(2)
            .says("has rows (3)")
            .says(r#"--pending "published_at IS NULL""#);
    }
    run(&db, "migrate --delivery polling --existing-rows keep")
        .await
        .exits(2)
        .says("cannot be kept");
    run(&db, "migrate --delivery polling --pending nothing")
        .await
        .exits(2)
        .says("--pending is no condition");
    let script = run(&db, "sql --delivery polling").await.exits(0).stdout;
    let refused = sqlx::raw_sql(sqlx::AssertSqlSafe(script)).execute(db.pool()).await.unwrap_err();
    assert!(refused.to_string().contains("delivered already"), "{refused}");

    let tables = "SELECT count(*) FROM pg_tables WHERE tablename LIKE 'outbox%'";
    assert_eq!(db.value::<i64>(tables).await, 1);
}

#[tokio::test]
async fn the_relay_gets_only_the_pending_rows_and_the_others_are_kept_aside() {
    let db = with_published_rows().await;
    let command = [
        &POLLING[..],
        &["--existing-rows", "send", "--pending", "published_at IS NULL -- not yet"],
    ]
    .concat();
    db.run(&command).await.exits(0).says("taken as delivered: 2").says("then delete: 1");
    assert_eq!((in_relay_order(&db).await, moved(&db).await), (ids([3]), ids([1, 2])));

    // The old publisher ran a little longer.
    db.execute(&format!("UPDATE outbox SET published_at = now(); {}", insert(4, 0))).await;
    db.run(&command).await.exits(0).says("taken as delivered: 1");
    db.run(&POLLING).await.exits(0).says("then delete: 1");
    assert_eq!((in_relay_order(&db).await, moved(&db).await), (ids([4]), ids([1, 2, 3])));
}

#[tokio::test]
async fn debezium_gets_only_the_pending_rows() {
    let db = with_published_rows().await;
    let migrated = db.run(&["migrate", "--pending", "published_at IS NULL"]).await;
    migrated.exits(0).says("handed to the slot: 1").says("taken as delivered: 2");
    assert_eq!((consume(&db).await, stored(&db).await), (ids([3]), ids([1, 2, 3])));
}

#[tokio::test]
async fn delivered_never_takes_a_row_that_was_written_after_the_set_up() {
    for seq in ["", "ALTER TABLE outbox ADD seq bigserial"] {
        let db = with_published_rows().await;
        db.execute(seq).await;
        run(&db, "migrate --delivery polling --existing-rows send")
            .await
            .exits(0)
            .says("then delete: 3");
        db.execute(&insert(4, 100)).await;
        for _ in 0..2 {
            run(&db, "migrate --delivery polling --existing-rows delivered").await.exits(0);
            assert_eq!((in_relay_order(&db).await, moved(&db).await), (ids([4]), ids([1, 2, 3])));
        }
    }
    let db = Database::new().await;
    run(&db, "migrate --delivery polling --existing-rows delivered").await.exits(0);
    db.execute(&insert(1, 0)).await;
    run(&db, "migrate --delivery polling --existing-rows delivered")
        .await
        .exits(0)
        .says("--pending");
    assert_eq!(stored(&db).await, ids([1]));
}

/// The transaction that begins first writes second, as when it waits for the aggregate's lock.
async fn write_overlapping(db: &Database, [first, second]: [Uuid; 2]) {
    let write = |event: Uuid| insert(event.as_u128(), 0);
    let mut early = db.connect().await;
    execute(&mut early, "BEGIN; SELECT 1").await;
    db.execute(&write(first)).await;
    execute(&mut early, &format!("{} COMMIT", write(second))).await;
}

#[tokio::test]
async fn old_rows_are_ordered_by_a_serial_column_or_their_ids_or_else_with_a_warning() {
    let (random, timed) = ([id(2), id(1)], [Uuid::now_v7(), Uuid::now_v7()]);
    for (serial, events, is_known) in
        [("ALTER TABLE outbox ADD n serial", random, true), ("", timed, true), ("", random, false)]
    {
        for is_polled in [true, false] {
            let db = Database::new().await;
            db.execute(&format!("{PLAIN_TABLE}; {serial}")).await;
            write_overlapping(&db, events).await;
            let delivery = if is_polled { "polling" } else { "debezium" };
            let output = run(&db, &format!("migrate --delivery {delivery} --existing-rows send"))
                .await
                .exits(0);
            assert_eq!(output.stderr.contains(GUESS), !is_known, "{}", output.stderr);
            let sent = if is_polled { in_relay_order(&db).await } else { consume(&db).await };
            assert_eq!(sent == events, is_known, "{serial} {delivery} {sent:?}");
        }
    }
}

#[tokio::test]
async fn says_when_newer_events_are_in_the_slot_ahead_of_the_old_ones() {
    let db = Database::new().await;
    db.execute(&[PLAIN_TABLE, ";", &insert(1, 1)].concat()).await;
    run(&db, "migrate").await.exits(0);
    db.execute(&insert(2, 0)).await;
    run(&db, "migrate --existing-rows send").await.exits(0).says("before the existing rows: 1");
}

#[tokio::test]
async fn writers_go_on_while_a_large_table_is_numbered_and_indexed_and_it_is_not_rewritten() {
    let cluster = Cluster::start(&[]).await;
    let db = cluster.database().await;
    // The trigger holds the numbering, and an old snapshot the indexing, for as long as the test likes.
    db.execute(&format!(
        "{PLAIN_TABLE};
         INSERT INTO outbox SELECT gen_random_uuid(), 'order', 'a', 'Old', to_jsonb(n),
             now() - interval '1 day' + n * interval '1 ms' FROM generate_series(1, 12000) AS n;
         CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NULL; END';
         CREATE TRIGGER hold AFTER UPDATE ON outbox EXECUTE FUNCTION hold()"
    ))
    .await;
    let file = "SELECT relfilenode::bigint FROM pg_class WHERE relname = 'outbox'";
    let file_before: i64 = db.value(file).await;
    let (mut holder, mut reader) = (db.connect().await, db.connect().await);
    execute(&mut holder, "SELECT pg_advisory_lock(7)").await;
    execute(&mut reader, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1").await;
    let waits_for = async |lock: &str| {
        let waits =
            format!("SELECT count(*) > 0 FROM pg_locks WHERE locktype = '{lock}' AND NOT granted");
        eventually(&format!("migrate waits for the {lock} lock"), async || db.value(&waits).await)
            .await;
    };

    let mut migrate = Process::spawn(&mut db.command(&POLLING));
    waits_for("advisory").await;
    db.execute(&insert(1, 0)).await;
    assert!(migrate.stderr().contains("numbering 12000 rows"), "{}", migrate.stderr());
    execute(&mut holder, "SELECT pg_advisory_unlock(7)").await;
    waits_for("virtualxid").await;
    db.execute(&insert(2, 0)).await;

    // An interruption leaves half an index, and no relay may start on that.
    db.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_progress_create_index").await;
    migrate.wait().await.exits(2).says("can be run again");
    finds(&db, "--delivery polling", "relay-tables", "the relay needs").await;
    execute(&mut reader, "COMMIT").await;
    db.run(&POLLING).await.exits(0).says("then delete: 12002");

    assert_eq!(in_relay_order(&db).await[12000..], ids([1, 2]));
    let misplaced =
        "SELECT count(*) FROM (SELECT *, row_number() OVER (ORDER BY seq) FROM outbox) AS rows
                     WHERE type = 'Old' AND payload <> to_jsonb(row_number)";
    assert_eq!(db.value::<i64>(misplaced).await, 0);
    assert_eq!(db.value::<i64>(file).await, file_before);
    let indexes = "SELECT indexrelid::regclass::text FROM pg_index WHERE indrelid = 'outbox'::regclass ORDER BY 1";
    assert_eq!(db.column::<String>(indexes).await, ["outbox_drain", "outbox_pkey"]);
}

#[tokio::test]
async fn the_first_releases_writers_go_on_while_headers_are_added() {
    let cluster = Cluster::start(&[]).await;
    let db = cluster.database().await;
    db.execute(include_str!("../relay/fixtures/format-1.sql")).await;
    let files = "SELECT relfilenode::bigint FROM pg_class
                 WHERE relname IN ('outbox', 'outbox_held', 'outbox_archive') ORDER BY relname";
    let files_before: Vec<i64> = db.column(files).await;
    let rows_before: i64 = db.value("SELECT count(*) FROM outbox").await;
    let enqueue = "INSERT INTO outbox (id, aggregatetype, aggregateid, type, payload)
                   SELECT gen_random_uuid(), 'order', 'a', 'Placed', '{}'::jsonb;";
    let mut slow_writer = db.connect().await;
    execute(&mut slow_writer, &format!("BEGIN; {enqueue}")).await;

    db.configure("[database]\nheaders = ['traceparent', 'tenant']");
    let mut migrate = Process::spawn(&mut db.command(&POLLING));
    eventually("migrate steps back", async || migrate.stderr().contains("other writers go on"))
        .await;
    db.execute(enqueue).await;
    execute(&mut slow_writer, "COMMIT").await;
    migrate.wait().await.exits(0);
    db.execute(enqueue).await;

    let without_headers =
        "SELECT count(*) FROM outbox WHERE num_nulls(header_traceparent, header_tenant) = 2";
    assert_eq!(db.value::<i64>(without_headers).await, rows_before + 3);
    assert_eq!(db.column::<i64>(files).await, files_before);
}
