//! Faults in the server and the slot, each on a server of its own.

use outbox_contracts_tests::{Cluster, Database, eventually, postgres_version};

use crate::support::*;

async fn write_wal(db: &Database, segments: u32) {
    for _ in 0..segments {
        db.execute("SELECT pg_logical_emit_message(true, 'filler', '')").await;
        db.execute("SELECT pg_switch_wal()").await;
    }
}

async fn set(db: &Database, name: &str, value: &str) {
    db.execute(&format!("ALTER SYSTEM SET {name} = '{value}'")).await;
    db.execute("SELECT pg_reload_conf()").await;
    let show = format!("SHOW {name}");
    eventually("the server reloads", async || db.value::<String>(&show).await == value).await;
}

#[tokio::test]
async fn a_healthy_set_up_has_no_finding_until_its_reader_stops() {
    let (mut cluster, db) = migrated_alone(&[]).await;
    finds(&db, "", "wal-unlimited", "max_slot_wal_keep_size").await;
    set(&db, "max_slot_wal_keep_size", "1GB").await;
    finds(&db, "", "slot-inactive", "nothing is reading").await;
    run(&db, "doctor --allow slot-inactive").await.exits(0);
    let _reader = attach_reader(&db, &slot(&db)).await;
    run(&db, "doctor").await.exits(0).says("no findings");
    set(&db, "autovacuum", "off").await;
    finds(&db, "", "autovacuum", "whole server").await;
    cluster.crash().await;
    run(&db, "doctor").await.exits(2).says("cannot connect");
}

#[tokio::test]
async fn wal_level_slots_and_senders() {
    let limits = ["wal_level = replica", "max_replication_slots = 1", "max_wal_senders = 1"];
    let mut cluster = Cluster::start(&limits).await;
    let (db, other) = (cluster.database().await, cluster.database().await);
    finds(&db, "", "wal-level", "is replica").await;
    run(&db, "migrate").await.exits(2).says("wal_level = logical");
    run(&db, "migrate --no-slot").await.exits(0);
    cluster.configure(&["wal_level = logical"]);
    cluster.restart().await;
    finds_no(&db, "", "wal-level").await;

    run(&other, "migrate").await.exits(0);
    finds(&db, "", "no-free-slot", "max_replication_slots is 1").await;
    run(&db, "migrate").await.exits(2).says("max_replication_slots");
    finds_no(&db, "", "no-free-sender").await;
    let _reader = attach_reader(&other, &slot(&other)).await;
    finds(&db, "", "no-free-sender", "max_wal_senders is 1").await;
    // Its own slot and sender do not count against a set-up.
    finds_no(&other, "", "no-free-slot").await;
    finds_no(&other, "", "no-free-sender").await;
}

#[tokio::test]
async fn a_slot_lags_is_lost_and_is_replaced_without_losing_a_row() {
    let (_cluster, db) = migrated_alone(&[]).await;
    db.execute(&insert(1, 9)).await;
    finds_no(&db, "--max-slot-lag-mib 32", "slot-lag").await;
    write_wal(&db, 5).await;
    finds(&db, "--max-slot-lag-mib 32", "slot-lag", "MiB of WAL").await;
    finds_no(&db, "", "slot-lag").await;
    db.configure("[status]\nmax-slot-lag-mib = 32");
    finds(&db, "", "slot-lag", "MiB of WAL").await;
    finds_no(&db, "--max-slot-lag-mib 1024", "slot-lag").await;

    set(&db, "max_slot_wal_keep_size", "1MB").await;
    finds(&db, "", "slot-lag", "next checkpoint").await;
    db.execute("CHECKPOINT").await;
    assert!(db.value::<bool>("SELECT restart_lsn IS NULL FROM pg_replication_slots").await);
    finds(&db, "", "slot-lost", "is lost").await;
    run(&db, "cleanup").await.exits(2).says("is lost");
    run(&db, "migrate").await.exits(2).says("is lost");

    db.execute(&format!("SELECT pg_drop_replication_slot('{}')", slot(&db))).await;
    run(&db, "migrate --existing-rows send").await.exits(0);
    assert_eq!(consume(&db).await, ids([1]));
}

#[tokio::test]
async fn a_slot_of_the_wrong_kind() {
    let db = Database::new().await;
    let slot = slot(&db);
    db.execute(&format!("SELECT pg_create_physical_replication_slot('{slot}')")).await;
    finds(&db, "", "slot-mismatch", "physical").await;
    db.execute(&format!("SELECT pg_drop_replication_slot('{slot}')")).await;
    db.execute(&format!("SELECT pg_create_logical_replication_slot('{slot}', 'test_decoding')"))
        .await;
    finds(&db, "", "slot-mismatch", "uses test_decoding").await;
}

#[tokio::test]
async fn long_transactions() {
    const STRICT: &str = "--max-transaction-age 1ms";
    let (_cluster, db) = migrated_alone(&["max_prepared_transactions = 1"]).await;
    finds_no(&db, STRICT, "long-transaction").await;
    let mut writer = db.connect().await;
    execute(&mut writer, &format!("BEGIN; {}", insert(1, 0))).await;
    finds(&db, STRICT, "long-transaction", "of process").await;
    finds_no(&db, "", "long-transaction").await;
    execute(&mut writer, "PREPARE TRANSACTION 'forgotten'").await;
    finds(&db, STRICT, "long-transaction", "'forgotten'").await;
}

#[tokio::test]
async fn failover_slots() {
    let (cluster, db) = migrated_alone(&[]).await;
    let protected = cluster.database().await;
    protected.configure("[debezium]\nfailover = true");
    finds_no(&db, "", "slot-failover").await;
    db.execute("SELECT pg_create_physical_replication_slot('standby')").await;
    if postgres_version() < 17 {
        finds_no(&db, "", "slot-failover").await;
        finds(&protected, "", "server-version", "no failover slots").await;
        run(&protected, "migrate").await.exits(2).says("no failover slots");
        return;
    }
    let fix = finds(&db, "", "slot-failover", "not a failover slot").await;
    let mut psql = outbox_contracts_tests::postgres_program("psql");
    psql.args(["-X", "-d", &format!("{}?replication=database", db.url()), "-c"]);
    outbox_contracts_tests::output(psql.arg(fix.rsplit(" run ").next().unwrap())).exits(0);
    finds(&db, "", "slot-failover", "is empty").await;

    run(&protected, "migrate").await.exits(0);
    set(&db, "synchronized_standby_slots", &slot(&protected)).await;
    finds(&protected, "", "slot-failover", "not a physical slot").await;
    set(&db, "synchronized_standby_slots", "standby").await;
    finds_no(&protected, "", "slot-failover").await;
    finds(&protected, "", "standby-inactive", "no standby is reading the slot standby").await;
    finds_no(&db, "", "slot-timeout").await;
    if postgres_version() >= 18 {
        set(&db, "idle_replication_slot_timeout", "1d").await;
        finds(&db, "", "slot-timeout", "is 1d").await;
    }
}
