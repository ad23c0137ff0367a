//! From structs to contracts, through the real binary on real crates.

mod cargo;
mod finding;
mod manual;
mod shapes;
mod truth;

use std::collections::BTreeSet;

use outbox_contracts_tests::project::Project;
use serde_json::Value;

/// The source of a small event.
fn event(name: &str) -> String {
    format!(
        "#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, \
         outbox_contracts::OutboxEvent)] #[outbox(aggregate = \"order\", version = 1)] \
         pub struct {name} {{ #[outbox(key)] pub id: String }}\n"
    )
}

/// A library with exactly this source.
fn library(name: &str, source: &str) -> Project {
    let project = Project::new(name, "");
    project.write("src/lib.rs", source);
    project
}

/// The names of the published events of the aggregate `order`.
fn published(project: &Project) -> Vec<String> {
    let files = project.files("schemas/order").into_iter();
    files.map(|file| file.trim_end_matches(".v1.json").to_owned()).collect()
}

/// Every finding in the JSON report of `check`.
fn findings(report: &Value) -> Vec<&Value> {
    let holders = report["contracts"].as_array().unwrap().iter().chain([report]);
    holders.filter_map(|holder| holder["findings"].as_array()).flatten().collect()
}

/// Asserts that the findings are exactly those that `source` marks with `//~ rule`.
#[track_caller]
fn assert_marked(source: &str, findings: &[&Value]) {
    let marks = source
        .lines()
        .zip(1..)
        .skip(1)
        .filter_map(|(text, line)| Some((line, text.split_once("//~ ")?.1)));
    let found = findings
        .iter()
        .map(|each| (each["line"].as_u64().unwrap(), each["rule"].as_str().unwrap()));
    let (marks, found): (BTreeSet<_>, BTreeSet<_>) = (marks.collect(), found.collect());
    let (missed, unexpected) = (&marks - &found, &found - &marks);
    assert!(
        missed.is_empty() && unexpected.is_empty(),
        "missed {missed:?}, unexpected {unexpected:?}"
    );
    assert_eq!(findings.len(), marks.len(), "a problem is reported twice: {findings:#?}");
}
