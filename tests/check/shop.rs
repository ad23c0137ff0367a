//! The crate that these tests change, and the steps that they share.

use std::fs;

use outbox_contracts_tests::project::{Project, Run};
use serde_json::Value;
use tempfile::TempDir;

pub const LIB: &str = "src/lib.rs";
pub const FILE: &str = "schemas/order/OrderPlaced.v1.json";
pub const ORDER_PLACED: &str = r#"
/// An order was placed.
#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order", version = 1)]
pub struct OrderPlaced {
    #[outbox(key)] pub order_id: String,
    pub customer_id: String,
    pub total: i64,
    pub note: Option<String>,
}
"#;
pub const ORDER_PAID: &str = r#"
#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "payment", version = 1)]
pub struct OrderPaid {
    #[outbox(key)] pub payment_id: String,
}
"#;

/// A crate outside git, with its schemas written.
pub fn generated(name: &str, source: &str) -> Project {
    let project = Project::new(&format!("check-{name}"), source);
    project.run(&["generate"]).expect(0);
    project
}

/// A repository on `main`, whose one commit holds the schemas.
pub fn released(name: &str, source: &str) -> Project {
    let project = generated(name, source);
    project.git(&["init", "--initial-branch=main"]);
    project.commit();
    project
}

/// The same, on a new branch `change`.
pub fn branched(name: &str, source: &str) -> Project {
    let project = released(name, source);
    project.git(&["switch", "--create", "change"]);
    project
}

pub trait Steps {
    /// Commits everything, even if that is nothing, and returns the commit's id.
    fn commit(&self) -> String;
    /// Makes `total` a string, forces that into the schema and commits both.
    fn commit_a_break(&self) -> String;
    fn merge(&self);
    /// Makes this folder a clone of the repository that it was, and returns that origin.
    fn become_clone(&self, flags: &[&str]) -> TempDir;
    fn check_with(&self, variables: &[(&str, &str)]) -> Run;
    fn report(&self, code: i32) -> Value;
    fn revision(&self) -> Value;
}

impl Steps for Project {
    fn commit(&self) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--allow-empty", "--message=Change"]);
        self.git(&["rev-parse", "HEAD"])
    }

    fn commit_a_break(&self) -> String {
        self.edit(LIB, "total: i64", "total: String");
        self.run(&["generate", "--force"]).expect(0);
        self.commit()
    }

    fn merge(&self) {
        self.git(&["switch", "main"]);
        self.git(&["merge", "--no-ff", "--no-edit", "change"]);
    }

    // The sources stay where they are, which spares Cargo a build.
    fn become_clone(&self, flags: &[&str]) -> TempDir {
        let folder = tempfile::tempdir().unwrap();
        let (origin, clone) = (folder.path().join("origin.git"), folder.path().join("clone"));
        fs::rename(self.path(".git"), &origin).unwrap();
        let url = format!("file://{}", origin.display());
        self.git(&[
            "--git-dir",
            origin.to_str().unwrap(),
            "symbolic-ref",
            "HEAD",
            "refs/heads/main",
        ]);
        self.git(&[&["clone"], flags, &[&url, clone.to_str().unwrap()]].concat());
        fs::rename(clone.join(".git"), self.path(".git")).unwrap();
        assert_eq!(self.git(&["status", "--porcelain"]), "");
        folder
    }

    fn check_with(&self, variables: &[(&str, &str)]) -> Run {
        Run::of(self.command().arg("check").envs(variables.iter().copied()))
    }

    #[track_caller]
    fn report(&self, code: i32) -> Value {
        self.run(&["check", "--format", "json"]).expect(code).json()
    }

    fn revision(&self) -> Value {
        self.json(FILE)["x-outbox"]["semver"].clone()
    }
}

/// Every finding of a JSON report.
pub fn findings(report: &Value) -> Vec<&Value> {
    let owners = report["contracts"].as_array().unwrap().iter().chain([report]);
    owners.flat_map(|owner| owner["findings"].as_array().unwrap()).collect()
}

pub fn rules(report: &Value) -> Vec<&str> {
    findings(report).into_iter().map(|finding| finding["rule"].as_str().unwrap()).collect()
}

#[track_caller]
pub fn finding<'a>(report: &'a Value, rule: &str) -> &'a Value {
    let found = findings(report).into_iter().find(|finding| finding["rule"] == rule);
    found.unwrap_or_else(|| panic!("no {rule} in {report:#}"))
}

#[track_caller]
pub fn fingerprint(report: &Value, rule: &str) -> String {
    finding(report, rule)["fingerprint"].as_str().unwrap().to_owned()
}

pub fn waiver(fingerprint: &str) -> String {
    format!("[[waiver]]\nfingerprint = \"{fingerprint}\"\nreason = \"Nobody reads it yet.\"\n")
}
