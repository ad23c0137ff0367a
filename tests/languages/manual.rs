//! The examples of `docs/consumers.md` that are not Rust.

use std::fs;

use outbox_contracts_tests::repository;

use crate::consumers::shop_with_a_sale;

fn block(language: &str) -> String {
    let page = fs::read_to_string(repository().join("docs/consumers.md")).unwrap();
    let (_, rest) = page.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0.to_owned()
}

#[test]
fn the_page_quotes_the_files_that_are_tested() {
    for (language, file) in [
        ("toml", "python/pyproject.toml"),
        ("python", "python/analytics/handlers.py"),
        ("ts", "typescript/src/validator.ts"),
    ] {
        let source = fs::read_to_string(repository().join("examples").join(file)).unwrap();
        assert!(source.contains(&block(language)), "the page's {language} is not in {file}");
    }
}

#[tokio::test]
async fn the_alert_query_finds_parked_messages() {
    let db = shop_with_a_sale().await;
    db.execute("INSERT INTO inbox_parked (consumer_id, reason, detail, payload) VALUES ('c', 'failed', '', '')").await;
    assert_eq!(db.value::<i64>(&format!("SELECT count FROM ({}) AS alert", block("sql"))).await, 1);
}
