//! The relay's tables, and what it says when they are wrong.

use std::time::Duration;

use outbox_contracts::Table;
use outbox_contracts::relay::{Drained, LineSink, Relay, SinkError, archive_sql};
use outbox_contracts_tests::{Database, unique};
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, raw_sql};

use crate::support::*;

fn with_archive(outbox: &Table) -> String {
    setup_sql(outbox) + &archive_sql(outbox)
}

#[tokio::test]
async fn rows_that_are_already_there_go_out_oldest_first() {
    let (database, sink) = (Database::new().await, Recorder::new());
    database.execute(&format!("CREATE TABLE outbox {SIX_COLUMNS}")).await;
    fill(&database, 10..20, 1).await;
    fill(&database, 0..10, 1).await;
    database
        .execute("UPDATE outbox SET created_at = '2020-01-01' WHERE (payload->'n')::int < 10")
        .await;

    database.execute(&setup_sql(&public_outbox())).await;
    fill(&database, 20..30, 1).await;

    drain(relay(&database, sink.clone())).await.unwrap();
    assert_eq!(sink.numbers("k0"), (0..30).collect::<Vec<_>>());
}

#[tokio::test]
async fn setting_up_again_waits_for_no_writer() {
    let database = outbox().await;
    let mut writer = database.pool().begin().await.unwrap();
    insert(&mut *writer, "a", 1).await;

    let again = format!("SET LOCAL lock_timeout = '5s'; {}", with_archive(&public_outbox()));
    database.execute(&again).await;

    assert_eq!(count(&database, "outbox_lease").await, 16);
    assert_eq!(count(&database, "outbox_archive").await, 0);
}

#[tokio::test]
async fn tables_of_the_first_format_still_work() {
    let (database, sink) = (Database::new().await, Recorder::new());
    database.execute(include_str!("fixtures/format-1.sql")).await;
    database.execute(&setup_sql(&public_outbox())).await;

    assert_eq!(drain(relay(&database, sink.clone())).await.unwrap(), Drained::AllButQuarantined);

    assert_eq!((sink.numbers("retried"), sink.numbers("fresh")), (vec![0, 1, 3], vec![5]));
    assert_eq!(count(&database, "outbox_held WHERE aggregateid = 'quarantined'").await, 2);
}

#[tokio::test]
async fn a_null_payload_is_delivered_and_archived() {
    let database = outbox().await;
    database.execute(&with_archive(&public_outbox())).await;
    database
        .execute(
            "ALTER TABLE outbox ALTER payload DROP NOT NULL, ALTER created_at DROP NOT NULL;
             INSERT INTO outbox VALUES (gen_random_uuid(), 'order', 'a', 'Deleted', NULL, NULL)",
        )
        .await;

    let drained = drain(relay(&database, LineSink::new(std::io::sink()).unwrap())).await;

    assert_eq!(drained.unwrap(), Drained::Everything);
    assert_eq!(count(&database, "outbox_archive WHERE payload = 'null'").await, 1);
}

#[tokio::test]
async fn any_table_name_works() {
    let (database, sink) = (Database::new().await, Recorder::new());
    let table = Table::new("Sales.eu", r#"O'ut"box $do$ \ $1 é"#).unwrap();
    database
        .execute(&format!(r#"CREATE SCHEMA "Sales.eu"; CREATE TABLE {table} {SIX_COLUMNS}"#))
        .await;
    database
        .execute(&format!(
            r#"INSERT INTO {table} VALUES (gen_random_uuid(), 'o', 'a', 'T', '{{"n": 1}}')"#
        ))
        .await;
    database.execute(&with_archive(&table).repeat(2)).await;

    sink.fail_on(1, SinkError::rejected("no"));
    let drained = drain(relay(&database, sink).table(table)).await;
    assert_eq!(drained.unwrap(), Drained::AllButQuarantined);
}

#[tokio::test]
async fn a_wrong_set_up_is_refused_with_the_way_out() {
    for (damage, advice) in [
        ("DROP TABLE outbox_held", "migrate --delivery polling"),
        ("DROP INDEX outbox_drain", "migrate --delivery polling"),
        ("UPDATE outbox_format SET version = 99", "upgrade outbox-contracts"),
        ("ALTER TABLE outbox ALTER seq SET CACHE 20", "CACHE 1"),
        ("ALTER TABLE outbox ALTER aggregateid DROP NOT NULL", "ALTER aggregateid SET NOT NULL"),
        ("ALTER TABLE outbox ALTER id TYPE text", "ALTER id TYPE uuid"),
    ] {
        let database = outbox().await;
        database.execute(damage).await;
        let error = drain(relay(&database, Recorder::new())).await.unwrap_err().to_string();
        assert!(error.contains(advice), "{damage}: {error}");
    }
}

#[tokio::test]
async fn the_set_up_leaves_a_newer_format_alone() {
    let database = outbox().await;
    database.execute("UPDATE outbox_format SET version = 99").await;
    let refused =
        raw_sql(AssertSqlSafe(setup_sql(&public_outbox()))).execute(database.pool()).await;
    assert!(refused.unwrap_err().to_string().contains("upgrade outbox-contracts"));
}

#[tokio::test]
async fn these_grants_suffice_and_a_missing_one_is_named() {
    const GRANTS: &str = "GRANT SELECT, DELETE ON outbox TO relay;
        GRANT SELECT ON outbox_seq_seq, outbox_format TO relay;
        GRANT SELECT, INSERT, UPDATE, DELETE ON outbox_relays, outbox_lease, outbox_held,
            outbox_blocked TO relay;
        GRANT INSERT ON outbox_printed TO relay;
        GRANT INSERT ON outbox_archive TO relay;";
    let (database, sink, role) = (outbox().await, Recorder::new(), unique("relay"));
    database.execute(&with_archive(&public_outbox())).await;
    database.execute(&format!("CREATE ROLE {role} LOGIN")).await;
    database.execute(&GRANTS.replace("TO relay", &format!("TO {role}"))).await;
    let options = database.url().parse::<PgConnectOptions>().unwrap().username(&role);
    let as_role = || Relay::builder(options.clone(), sink.clone()).max_attempts(2);
    fill(&database, 0..4, 2).await;
    sink.fail_on(1, SinkError::rejected("no"));
    assert_eq!(drain(as_role()).await.unwrap(), Drained::AllButQuarantined);
    sink.answer(|_| Ok(()));
    database.execute("UPDATE outbox_blocked SET retry_at = now()").await;
    assert_eq!(drain(as_role()).await.unwrap(), Drained::Everything);

    database.execute(&format!("REVOKE DELETE ON outbox FROM {role}")).await;
    let error = drain(as_role()).await.unwrap_err().to_string();
    assert!(error.contains(r#"GRANT SELECT, DELETE ON "public"."outbox""#), "{error}");
}

#[test]
fn settings_out_of_range_are_refused_and_the_password_is_never_shown() {
    let options = PgConnectOptions::new_without_pgpass().password("hunter2");
    let builder = || Relay::builder(options.clone(), Recorder::new());
    for (builder, name) in [
        (builder().lease(Duration::ZERO), "lease"),
        (builder().max_backoff(Duration::MAX), "max backoff"),
        (builder().batch_size(0), "batch size"),
        (builder().max_attempts(0), "max attempts"),
        (builder().name("a\0"), "name"),
    ] {
        assert!(builder.build().unwrap_err().to_string().contains(name));
    }
    assert!(!format!("{:?} {:?}", builder(), builder().build()).contains("hunter2"));
}
