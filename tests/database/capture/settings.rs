//! Mistakes in `[[capture]]`.

use super::*;

#[tokio::test]
async fn a_wrong_setting_is_named_before_anything_is_changed() {
    let team = Team::with(&format!("{TABLE}; {}", insert("a", "one")), "").await;
    let with = |line: &str| [MAPPING, line].concat();
    for (settings, said) in [
        (
            MAPPING.replace("'order'", "orders"),
            "`aggregate` in [[capture]] of public.theirs is wrong",
        ),
        (MAPPING.replace(r#""key""#, r#""max(key)""#), "`key` in"),
        (MAPPING.replace(r#""payload""#, r#""id""#), "`payload` in"),
        (MAPPING.replace(" IS NULL", ""), "`pending` in"),
        (MAPPING.replace("theirs", "Theirs"), "there is no table"),
        (with("id = 'id'"), "`id` in"),
        (with("headers = 'xmin'"), "`headers` in"),
        (with("not-before = 'id'"), "`not-before` in"),
        (with("order = 'written'"), "`order` in"),
        (with("mark = 'sent_at = 1'"), "`mark` in"),
    ] {
        team.configure(&settings);
        team.run("migrate").await.exits(2).says(said);
        team.run("doctor").await.exits(1).says(said);
    }
    for (settings, said) in [
        (with("mark = 'a = 1'\ndelete = true"), "keep one"),
        (with(MAPPING), "two [[capture]] sections"),
        (MAPPING.replace("theirs", "outbox"), "give ours another"),
        (MAPPING.replace("theirs", "outbox_archive"), "give ours another"),
    ] {
        team.configure(&settings);
        team.run("migrate").await.exits(2).says(said);
    }
    assert!(team.db.value::<bool>("SELECT to_regclass('outbox') IS NULL").await);

    team.configure(MAPPING);
    team.run("migrate")
        .await
        .exits(0)
        .says("`payload` in [[capture]] of public.theirs fails on a row");
    team.configure(&with(MARK));
    team.run("doctor").await.exits(1).says("other settings than outbox.toml");
    team.configure("");
    team.run("migrate").await.exits(0).says("outbox.toml does not say so");
}

#[tokio::test]
async fn other_ends_of_lines_are_the_same_mapping() {
    let mapping = MAPPING.replace(r#""sent_at IS NULL""#, "'''sent_at\nIS NULL'''");
    let team = Team::with(TABLE, &mapping).await;
    let script = team.db.run(&["sql"]).await.exits(0).stdout;
    assert!(script.contains("sent_at\nIS NULL"), "{script}");
    team.configure(&mapping.replace('\n', "\r\n"));
    assert_eq!(team.db.run(&["sql"]).await.exits(0).stdout, script);
    team.configure(&MAPPING.replace("sent_at IS NULL", r"key <> '\r\n'"));
    team.db.run(&["sql"]).await.exits(0).says("key <> '\r\n'");
}

#[tokio::test]
async fn what_else_reads_or_extends_the_table_is_named() {
    let publication = "CREATE PUBLICATION their_own FOR TABLE theirs";
    let team = Team::with(&format!("{TABLE}; {publication}"), &[MAPPING, MARK].concat()).await;
    team.run("doctor").await.says("the publication their_own");
    team.execute("CREATE TABLE heir () INHERITS (theirs)").await;
    team.run("migrate").await.exits(2).says("would miss their rows");
}

#[tokio::test]
async fn the_manuals_example_maps_its_table() {
    let page = include_str!("../../../docs/capture.md");
    let block = |language: &str| {
        page.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap()
    };
    let table = "CREATE SCHEMA billing; CREATE TABLE billing.outgoing (
        id serial, event_id uuid, invoice_id int DEFAULT 7, event_type text, amount numeric, body jsonb,
        metadata jsonb, created_at timestamptz, sent_at timestamptz)";
    let team = Team::with(table, block("toml")).await;
    team.run("migrate").await.exits(0);
    team.execute("INSERT INTO billing.outgoing (event_type) VALUES (NULL), ('Paid')").await;
    let (command, listed) = block("console").split_once('\n').unwrap();
    assert_eq!(team.run(command.trim_start_matches("$ outbox-contracts")).await.stdout, listed);
}

#[tokio::test]
async fn init_says_when_it_finds_no_key() {
    let team = Team::with(TABLE, "").await;
    let keyed = team.run("init --table theirs").await.exits(0);
    assert!(!(keyed.stdout + &keyed.stderr).contains("in no order"));
    team.execute("ALTER TABLE theirs RENAME key TO patient_ref").await;
    team.run("init --table theirs").await.exits(0).says("add `key`").says("in no order");
}
