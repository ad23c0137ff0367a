use futures_util::future::join_all;
use outbox_contracts_tests::{Cluster, Database, Process, eventually, unique};

use crate::support::*;

const ROWS: &str = "SELECT outbox::text FROM outbox ORDER BY id";

async fn populated() -> Database {
    let db = Database::new().await;
    db.execute(&[PLAIN_TABLE, ";", &insert(1, 8), &insert(2, 10), &insert(3, 9)].concat()).await;
    db
}

#[tokio::test]
async fn runs_many_times_at_once_and_again_without_disturbing_the_slot() {
    let db = Database::new().await;
    for output in join_all([(); 4].map(|()| run(&db, "migrate --inbox"))).await {
        output.exits(0);
    }
    db.execute(&insert(1, 0)).await;
    run(&db, "migrate --inbox").await.exits(0);
    assert_eq!(consume(&db).await, ids([1]));
    finds_no(&db, "", "unsent-rows").await;
}

#[tokio::test]
async fn databases_of_one_server_create_their_common_role_at_once() {
    let settings = format!("[debezium]\nrole = '{}'", unique("role"));
    let databases = join_all([(); 4].map(|()| Database::new())).await;
    databases.iter().for_each(|db| db.configure(&settings));
    for output in join_all(databases.iter().map(|db| run(db, "migrate"))).await {
        output.exits(0);
    }
}

#[tokio::test]
async fn an_administrator_who_is_no_superuser_grants_replication_as_on_rds() {
    let cluster = Cluster::start(&[]).await;
    let db = cluster.database().await;
    db.execute(&format!(
        "CREATE ROLE rds_replication;
         CREATE ROLE master LOGIN CREATEROLE;
         GRANT rds_replication TO master WITH ADMIN OPTION;
         ALTER DATABASE {} OWNER TO master",
        db.name()
    ))
    .await;
    let url = db.url().replace("postgres@", "master@");
    run(&db, &format!("migrate --no-slot --database-url {url}")).await.exits(0);
    finds_no(&db, "", "role-privileges").await;

    db.execute("SET ROLE master; REVOKE rds_replication FROM debezium; RESET ROLE").await;
    let fix = finds(&db, "", "role-privileges", "cannot read a slot").await;
    assert!(fix.starts_with("GRANT rds_replication TO"), "{fix}");
}

#[tokio::test]
async fn running_again_does_not_wait_for_a_writer() {
    let (_cluster, db) = migrated_alone(&[]).await;
    let mut writer = db.connect().await;
    execute(&mut writer, &format!("BEGIN; {}", insert(1, 0))).await;
    run(&db, "migrate").await.exits(0);
}

#[tokio::test]
async fn adopts_a_table_and_sends_its_rows_only_when_asked() {
    let db = populated().await;
    db.execute(
        "ALTER TABLE outbox ADD place bigint GENERATED ALWAYS AS IDENTITY,
                ADD size int GENERATED ALWAYS AS (length(type)) STORED",
    )
    .await;
    let before: Vec<String> = db.column(ROWS).await;
    run(&db, "migrate").await.exits(0).says("may never have seen (3)");
    assert_eq!(db.column::<String>(ROWS).await, before);
    assert_eq!(consume(&db).await, ids([]));
    finds(&db, "", "unsent-rows", "(3)").await;

    run(&db, "migrate --existing-rows send").await.exits(0);
    run(&db, "migrate --existing-rows send").await.exits(0);
    assert_eq!(consume(&db).await, ids([2, 3, 1]), "once each, oldest first");
    assert_eq!(db.column::<String>(ROWS).await, before);
    finds_no(&db, "", "unsent-rows").await;
}

#[tokio::test]
async fn sends_no_existing_row_if_one_would_stop_debezium() {
    let db = populated().await;
    for poison in [
        "aggregatetype = 'an order'",
        "aggregatetype = 'order', payload = to_jsonb(repeat('x', 1040000))",
    ] {
        db.execute(&format!("UPDATE outbox SET {poison} WHERE id = '{}'", id(3))).await;
        run(&db, "migrate --existing-rows send").await.exits(2).says(&id(3).to_string());
    }
    assert_eq!(consume(&db).await, ids([]));
}

#[tokio::test]
async fn a_row_that_commits_while_the_slot_is_created_is_not_overlooked() {
    let cluster = Cluster::start(&[]).await;
    let db = cluster.database().await;
    run(&db, "migrate --no-slot").await.exits(0);
    let mut writer = db.connect().await;
    execute(&mut writer, &format!("BEGIN; {}", insert(1, 0))).await;
    let mut migrate = Process::spawn(&mut db.command(&["migrate", "--existing-rows", "send"]));
    let is_waiting = "SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)";
    eventually("the slot waits for the writer", async || db.value(is_waiting).await).await;
    execute(&mut writer, "COMMIT").await;
    migrate.wait().await.exits(0);
    assert_eq!(consume(&db).await, ids([1]));
}

#[tokio::test]
async fn narrows_its_own_publication_and_leaves_a_shared_one_alone() {
    for (tables, sends_updates) in
        [("TABLE outbox", false), ("TABLE other", true), ("ALL TABLES", true)]
    {
        let db = Database::new().await;
        db.execute(&format!(
            "{PLAIN_TABLE}; CREATE TABLE other (); CREATE PUBLICATION dbz_outbox FOR {tables}"
        ))
        .await;
        run(&db, "migrate").await.exits(0);
        assert_eq!(db.value::<bool>("SELECT pubupdate FROM pg_publication").await, sends_updates);
        db.execute(&insert(1, 0)).await;
        assert_eq!(consume(&db).await, ids([1]));
    }
}

#[tokio::test]
async fn changes_nothing_when_it_cannot_finish() {
    let db = Database::new().await;
    db.execute("CREATE TABLE outbox (id serial PRIMARY KEY)").await;
    run(&db, "migrate").await.exits(2).says("is integer, not uuid").says("no column payload");

    db.execute("DROP TABLE outbox").await;
    let other = migrated().await;
    db.configure(&format!("[debezium]\nslot = '{}'", slot(&other)));
    run(&db, "migrate").await.exits(2).says("belongs to the database");

    let user = unique("user");
    db.configure("");
    db.execute(&format!("CREATE ROLE {user} LOGIN; GRANT CREATE ON SCHEMA public TO {user}")).await;
    let url = db.url().replace("postgres@", &format!("{user}:hunter2@"));
    let refused =
        run(&db, &format!("migrate --database-url {url}")).await.exits(2).says("administrator");
    assert!(!refused.stderr.contains("hunter2"));

    assert!(db.value::<bool>("SELECT to_regclass('outbox') IS NULL").await);
    assert_eq!(db.value::<i64>("SELECT count(*) FROM pg_publication").await, 0);
}

#[tokio::test]
async fn refuses_a_record_from_a_newer_release() {
    let db = migrated().await;
    db.execute("UPDATE outbox_slot SET format = 2").await;
    run(&db, "migrate").await.exits(2).says("upgrade outbox-contracts");
}
