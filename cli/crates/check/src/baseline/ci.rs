//! What GitHub Actions and GitLab CI say about the change that is being built.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use outbox_store::folder;

#[derive(Default)]
pub struct Ci {
    /// The commit that a merge request or a merge queue's entry builds on.
    pub base_commit: Option<String>,
    /// The branch that a pull or merge request goes into.
    pub base_branch: Option<String>,
    /// The trial merge of a pull request. Its first parent is the base branch's tip.
    pub trial_merge: Option<String>,
    /// The branch being built. The checkout is often detached, so git cannot say.
    pub branch: Option<String>,
    pub default_branch: Option<String>,
    /// That branch's tip before the push, which may have carried many commits.
    pub before_push: Option<String>,
}

impl Ci {
    pub fn from_environment() -> Result<Self> {
        let (github, gitlab) = (Self::github()?, Self::gitlab());
        // Both write zeros where there is no earlier commit.
        let is_commit = |commit: &String| commit.bytes().any(|digit| digit != b'0');
        Ok(Self {
            base_commit: github.base_commit.or(gitlab.base_commit),
            base_branch: github.base_branch.or(gitlab.base_branch),
            trial_merge: github.trial_merge,
            branch: github.branch.or(gitlab.branch),
            default_branch: github.default_branch.or(gitlab.default_branch),
            before_push: github.before_push.or(gitlab.before_push).filter(is_commit),
        })
    }

    fn github() -> Result<Self> {
        let event = variable("GITHUB_EVENT_PATH").map(|path| folder::read_json(Path::new(&path)));
        let event = event.transpose().context("cannot read the event in GITHUB_EVENT_PATH")?;
        let event = event.unwrap_or_default();
        let field = |pointer| event.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        let reference = variable("GITHUB_REF").unwrap_or_default();
        let is_trial_merge = reference.starts_with("refs/pull/") && reference.ends_with("/merge");
        Ok(Self {
            base_commit: field("/merge_group/base_sha"),
            base_branch: variable("GITHUB_BASE_REF"),
            trial_merge: variable("GITHUB_SHA").filter(|_| is_trial_merge),
            branch: reference.strip_prefix("refs/heads/").map(str::to_owned),
            default_branch: field("/repository/default_branch"),
            before_push: field("/before"),
        })
    }

    fn gitlab() -> Self {
        Self {
            // The first is set only where the pipeline runs on the merged result.
            base_commit: variable("CI_MERGE_REQUEST_TARGET_BRANCH_SHA")
                .or_else(|| variable("CI_MERGE_REQUEST_DIFF_BASE_SHA")),
            base_branch: variable("CI_MERGE_REQUEST_TARGET_BRANCH_NAME")
                .or_else(|| variable("CI_EXTERNAL_PULL_REQUEST_TARGET_BRANCH_NAME")),
            branch: variable("CI_COMMIT_BRANCH"),
            default_branch: variable("CI_DEFAULT_BRANCH"),
            before_push: variable("CI_COMMIT_BEFORE_SHA"),
            ..Self::default()
        }
    }
}

/// Both services set some variables to the empty string where they do not apply.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
