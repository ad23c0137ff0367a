//! The examples of `docs/debezium.md`.

use std::fs;

use outbox_contracts_tests::{Database, repository};

use crate::support::run;

fn page() -> String {
    fs::read_to_string(repository().join("docs/debezium.md")).unwrap()
}

fn settings() -> String {
    page().split("```toml").nth(1).unwrap().split("```").next().unwrap().to_owned()
}

#[tokio::test]
async fn its_commands_run_in_order() {
    let (db, page) = (Database::new().await, page());
    db.configure(&settings());
    let commands = page.lines().filter_map(|line| line.trim().strip_prefix("$ outbox-contracts "));
    for line in commands {
        let (command, file) = line.split_once(" > ").unwrap_or((line, "stdout"));
        // No connector runs here, so the doctor finds the slot inactive.
        let output = run(&db, command).await.exits(command.starts_with("doctor").into());
        fs::write(db.folder().join(file), output.stdout).unwrap();
    }
    assert!(db.folder().join("connector.json").exists());
}

#[tokio::test]
async fn its_settings_are_the_defaults_and_its_examples_are_accepted() {
    let db = Database::new().await;
    let defaults = run(&db, "connector").await.exits(0).stdout;
    db.configure(&settings());
    assert_eq!(run(&db, "connector").await.stdout, defaults);
    db.configure(&settings().replace("\n# ", "\n"));
    run(&db, "connector").await.exits(0).says("outbox_shop").says("/certs/ca.pem");
}
