//! `docs/schemas.md` says what the binary does.

use serde_json::Value;

use crate::library;

const PAGE: &str = include_str!("../../docs/schemas.md");

fn block(language: &str) -> &'static str {
    PAGE.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0
}

#[test]
fn the_example_gives_the_schema_shown() {
    let project = library("generate-manual", block("rust"));
    project.run(&["generate"]).expect(0).never_says("warning[");
    let shown: Value = serde_json::from_str(block("json")).unwrap();
    assert_eq!(project.json("schemas/order/OrderShipped.v1.json"), shown);
}

#[test]
fn every_problem_is_listed() {
    let fixtures = [include_str!("fixtures/traps.rs"), include_str!("fixtures/refusals.rs")];
    let marks = fixtures.iter().flat_map(|source| source.lines().skip(1));
    for (_, rule) in marks.filter_map(|line| line.split_once("//~ ")) {
        assert!(include_str!("../../docs/rules.md").contains(&format!("### {rule}\n")), "{rule}");
    }
}
