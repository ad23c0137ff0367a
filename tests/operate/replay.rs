//! `replay`, on what real relays left behind.

use outbox_contracts_tests::stage::{Entry, MAX_ATTEMPTS, Stage, ids};
use outbox_contracts_tests::{Database, Output, eventually, unique};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{deliver, quarantine};

/// Runs `replay` with arguments that hold no spaces.
async fn replay(stage: &Stage, args: &str) -> Output {
    let args: Vec<_> = ["replay"].into_iter().chain(args.split(' ')).collect();
    stage.producer.run(&args).await
}

async fn replay_json(stage: &Stage, args: &str) -> Value {
    replay(stage, &format!("{args} --format json")).await.exits(0).json()
}

fn listed(result: &Value) -> Vec<Uuid> {
    let events = result["events"].as_array().unwrap();
    events.iter().map(|event| event["id"].as_str().unwrap().parse().unwrap()).collect()
}

/// Every row that `replay` could change.
async fn contents(stage: &Stage) -> Vec<String> {
    let tables = ["outbox", "outbox_held", "outbox_blocked", "outbox_audit"];
    let rows = tables.map(|table| format!("SELECT t::text FROM {table} AS t"));
    stage.producer.column(&(rows.join(" UNION ALL ") + " ORDER BY 1")).await
}

#[tokio::test]
async fn list_and_show_tell_where_each_event_is() {
    let stage = Stage::with_archive().await;
    let delivered = stage.commit(2, [1]).await;
    let events = quarantine(&stage).await;
    let pending = stage.commit(3, [1]).await;

    let list = replay_json(&stage, "list").await;
    let head = &list["events"][0];
    assert_eq!((listed(&list), &list["total"]), (ids(&events[..1]), &json!(1)));
    assert_eq!((&head["quarantined"], &head["waiting"]), (&json!(true), &json!(2)));
    assert_eq!(head["attempts"], MAX_ATTEMPTS);
    assert!(head["last_error"].as_str().unwrap().contains("422"));
    replay(&stage, "list --aggregate account --key 2").await.exits(0).says("No aggregate");

    let states = ["quarantined", "waiting", "delivered", "pending"];
    for (entry, state) in [events[0], events[2], delivered[0], pending[0]].iter().zip(states) {
        let shown = replay_json(&stage, &format!("show {}", entry.id)).await;
        assert_eq!(
            (&shown["state"], &shown["payload"]["step"]),
            (&json!(state), &json!(entry.step))
        );
    }
    replay(&stage, &format!("show {}", Uuid::nil())).await.exits(2).says("no event");
}

#[tokio::test]
async fn outside_text_cannot_steer_the_terminal_and_numbers_keep_their_digits() {
    let stage = Stage::new().await;
    let id = quarantine(&stage).await[0].id;
    let tamper = r#"UPDATE outbox_blocked SET last_error = E'\x1b]0;title\x07\nforged line';
        UPDATE outbox_held SET payload = '{"n": 123456789012345678901234567890.5}'"#;
    stage.producer.execute(tamper).await;

    let list = replay(&stage, "list").await.exits(0).says(r"\u001b]0;title\u0007\nforged line");
    assert_eq!(
        list.stdout.lines().count(),
        4,
        "the heading, the row, and the next step after a gap"
    );
    for format in ["human", "json"] {
        let shown = replay(&stage, &format!("show {id} --format {format}")).await;
        shown.exits(0).says("123456789012345678901234567890.5");
    }
}

#[tokio::test]
async fn dry_runs_and_refusals_change_nothing() {
    let stage = Stage::with_archive().await;
    let delivered = stage.commit(2, [1]).await[0].id;
    let events = quarantine(&stage).await;
    let (head, second, unknown) = (events[0].id, events[1].id, Uuid::nil());
    let before = contents(&stage).await;

    for (args, code, message) in [
        ("retry --all --dry-run --reason r".to_owned(), 0, "Would retry 1 event"),
        (format!("discard {head} {second} --dry-run"), 0, "Would discard 2 events"),
        ("resend --since 1h --dry-run".to_owned(), 0, "Would resend 1 event"),
        ("retry --aggregate order --reason r".to_owned(), 0, "Nothing to retry"),
        ("retry --reason r".to_owned(), 2, "required"),
        ("resend --reason r".to_owned(), 2, "required"),
        ("discard --all --reason r".to_owned(), 2, "--all"),
        (format!("retry {head}"), 2, "--reason"),
        (format!("retry {head} --reason="), 2, "the reason is empty"),
        (format!("retry {second} --reason r"), 2, "waits behind"),
        (format!("retry {head} {delivered} --reason r"), 2, "was delivered"),
        (format!("discard {head} {unknown} --reason r"), 2, "is not in quarantine"),
        (format!("resend {delivered} {head} --reason r"), 2, "not among the archived"),
        ("resend --since 2030-01-31T14:00:00 --reason r".to_owned(), 2, "write a time"),
    ] {
        replay(&stage, &args).await.exits(code).says(message);
        assert_eq!(contents(&stage).await, before, "{args}");
    }
}

#[tokio::test]
async fn an_event_that_may_be_in_flight_cannot_be_discarded() {
    let stage = Stage::new().await;
    let head = quarantine(&stage).await[0].id;
    replay(&stage, "retry --aggregate account --key 1 --reason r").await.exits(0);
    replay(&stage, &format!("discard {head} --reason r")).await.exits(2).says("still trying");
}

#[tokio::test]
async fn discarding_keeps_a_copy_and_only_the_first_event_frees_the_rest() {
    let stage = Stage::new().await;
    let events = quarantine(&stage).await;
    let _relay = stage.relay("one", &[]);

    replay(&stage, &format!("discard {} --reason obsolete", events[1].id)).await.exits(0);
    assert_eq!(replay_json(&stage, "list").await["events"][0]["quarantined"], true);
    replay(&stage, &format!("discard {} --reason test --actor ops", events[0].id)).await.exits(0);
    stage.until_drained().await;
    assert_eq!(stage.effects().await, ids(&events[2..]));

    let shown = replay_json(&stage, &format!("show {}", events[0].id)).await;
    assert_eq!((&shown["state"], &shown["payload"]["step"]), (&json!("discarded"), &json!(1)));
    let row = &shown["audit"][0];
    assert_eq!([&row["action"], &row["actor"], &row["reason"]], ["discard", "ops", "test"]);
    assert_eq!(listed(&replay_json(&stage, "audit").await), ids(&events[..2]));
}

#[tokio::test]
async fn discarding_all_of_an_aggregate_unblocks_it() {
    let stage = Stage::new().await;
    let all: Vec<_> = quarantine(&stage).await.iter().map(|e| e.id.to_string()).collect();
    replay(&stage, &format!("discard {} --reason r", all.join(" "))).await.exits(0);
    assert_eq!(stage.producer.value::<i64>("SELECT count(*) FROM outbox_blocked").await, 0);
    let later = stage.commit(1, [4]).await;
    deliver(&stage).await;
    assert_eq!(stage.effects().await, ids(&later));
}

#[tokio::test]
async fn two_operators_at_once_retry_an_event_once() {
    let stage = Stage::new().await;
    quarantine(&stage).await;
    let db = &stage.producer;
    let strictest = "SET default_transaction_isolation = serializable";
    db.execute(&format!("ALTER DATABASE {} {strictest}", db.name())).await;
    let mut gate = db.pool().begin().await.unwrap();
    sqlx::query("SELECT FROM outbox_blocked FOR UPDATE").execute(&mut *gate).await.unwrap();
    let open_gate = async {
        let sql = "SELECT count(*) FROM pg_stat_activity \
                   WHERE datname = current_database() AND wait_event_type = 'Lock'";
        eventually("both wait", async || db.value::<i64>(sql).await == 2).await;
        gate.rollback().await.unwrap();
    };
    let retry = || replay_json(&stage, "retry --all --reason r");
    let (one, other, ()) = tokio::join!(retry(), retry(), open_gate);
    assert_eq!(listed(&one).len() + listed(&other).len(), 1);
    assert_eq!(db.value::<i64>("SELECT count(*) FROM outbox_audit").await, 1);
}

#[tokio::test]
async fn resending_keeps_ids_and_order_and_has_no_second_effect() {
    let stage = Stage::with_archive().await;
    let (old, new) = (stage.commit(1, 1..=30).await, stage.commit(2, 1..=2).await);
    deliver(&stage).await;
    // Written last to first, so that the table's own order is the wrong one.
    let backdate = "UPDATE outbox_archive SET delivered_at = now() - interval '3 days' WHERE id =";
    for Entry { id, .. } in old.iter().rev() {
        stage.producer.execute(&format!("{backdate} '{id}'")).await;
    }

    for (selection, expected) in [
        (new[1].id.to_string(), &new[1..]),
        ("--aggregate account --key 2".to_owned(), &new),
        ("--since 1d".to_owned(), &new),
        ("--since 2020-01-01T00:00:00+02:00 --until 1d".to_owned(), &old),
    ] {
        let already = stage.webhook.delivered().len();
        let resend = format!("resend {selection} --reason r");
        assert_eq!(listed(&replay_json(&stage, &resend).await), ids(expected));
        replay(&stage, &resend).await.exits(0).says("Nothing to resend");
        deliver(&stage).await;
        let mut arrivals = stage.webhook.delivered().split_off(already);
        let mut seen = std::collections::HashSet::new();
        arrivals.retain(|entry| seen.insert(entry.id));
        assert_eq!(arrivals, expected);
    }
    assert_eq!(stage.effects().await, ids(&[old, new].concat()));
    let audit = replay_json(&stage, "audit --limit 1").await;
    assert_eq!((&audit["total"], &audit["events"][0]["action"]), (&json!(35), &json!("resend")));
}

#[tokio::test]
async fn resending_what_inboxes_may_have_forgotten_must_be_asked_for() {
    let stage = Stage::with_archive().await;
    stage.commit(1, [1]).await;
    deliver(&stage).await;
    stage.producer.execute("UPDATE outbox_archive SET delivered_at = '2020-01-01'").await;
    let resend = "resend --aggregate account --reason r";
    replay(&stage, resend).await.exits(2).says("outside the replay window of 14d");
    replay(&stage, &format!("{resend} --beyond-replay-window")).await.exits(0).says("Put 1 event");
}

#[tokio::test]
async fn ending_a_quarantine_that_outlived_the_inboxes_memory_must_be_asked_for() {
    let stage = Stage::new().await;
    let events = quarantine(&stage).await;
    stage.producer.execute("UPDATE outbox_held SET held_at = now() - interval '40 days'").await;
    let before = contents(&stage).await;
    for change in ["retry --all".to_owned(), format!("discard {}", events[0].id)] {
        let refused = replay(&stage, &format!("{change} --reason r")).await.exits(2);
        refused.says("40d ago, outside the replay window of 14d");
        assert_eq!(contents(&stage).await, before);
    }
    let resent = "UPDATE outbox_held SET held_at = now(), created_at = now() - interval '20 days';
        INSERT INTO outbox_audit (actor, action, reason, event_id, aggregatetype, aggregateid, type)
        SELECT '', 'resend', '', id, aggregatetype, aggregateid, type FROM outbox_held";
    stage.producer.execute(resent).await;
    replay(&stage, "retry --all --dry-run").await.exits(2).says("20d ago");
    // This lets no event go.
    replay(&stage, &format!("discard {} --reason r", events[1].id)).await.exits(0);
    let retry = replay(&stage, "retry --all --reason r --beyond-replay-window").await;
    retry.exits(0).says("Handed 1 event");
}

#[tokio::test]
async fn the_documented_grants_are_enough_and_the_audit_names_the_role() {
    let stage = Stage::with_archive().await;
    stage.commit(2, [1]).await;
    let last = quarantine(&stage).await[2].id;
    let (db, role) = (&stage.producer, unique("operator"));
    db.execute(&format!(
        "CREATE ROLE {role} LOGIN;
         GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role};
         GRANT UPDATE, DELETE ON outbox_blocked TO {role};
         GRANT DELETE ON outbox_held TO {role};
         GRANT INSERT ON outbox_audit, outbox TO {role}"
    ))
    .await;
    let url = db.url().replace("postgres@", &format!("{role}@"));
    for change in [&format!("discard {last}"), "retry --all", "resend --since 1h"] {
        replay(&stage, &format!("{change} --reason r --actor= --database-url {url}"))
            .await
            .exits(0);
    }
    db.run(&["status", "--max-age", "1d", "--database-url", &url]).await.exits(0);
    let who = "SELECT actor FROM outbox_audit WHERE database_user = actor";
    assert_eq!(db.column::<String>(who).await, [role.as_str(); 3]);
}

#[tokio::test]
async fn missing_and_newer_tables_are_explained() {
    let db = Database::new().await;
    db.run(&["replay", "list"]).await.exits(2).says("migrate --delivery polling");
    db.run(&["status"]).await.exits(2).says("there is no table");
    db.run(&["migrate", "--delivery", "polling"]).await.exits(0);
    let resend = db.run(&["replay", "resend", "--since", "1h", "--dry-run"]).await;
    resend.exits(2).says("`archive = true`");
    db.execute("INSERT INTO outbox_format VALUES (99)").await;
    for command in [&["status"][..], &["replay", "retry", "--all", "--reason", "r"]] {
        db.run(command).await.exits(2).says("upgrade outbox-contracts");
    }
}

#[tokio::test]
async fn a_table_name_stays_a_name() {
    let db = Database::new().await;
    db.configure("[database]\nschema = \"Sh'op\"\ntable = 'Out\"box $1'\n[relay]\narchive = true");
    db.run(&["migrate", "--delivery", "polling", "--inbox"]).await.exits(0);
    db.run(&["status", "--consumer", "c"]).await.exits(0).says("Sh'op.Out\"box $1");
    for args in ["list", "audit", "retry --all --reason r", "resend --since 1h --reason r"] {
        db.run(&format!("replay {args}").split(' ').collect::<Vec<_>>()).await.exits(0);
    }
}
