//! What the CI service says about the change that is being built.

use std::path::Path;

use anyhow::{Context, Result};
use outbox_store::folder;
use serde_json::Value;

/// Set by services that may set none of the variables below.
const SIGNS_OF_CI: [&str; 8] = [
    "CI",
    "CODEBUILD_BUILD_ID",
    "GITHUB_ACTIONS",
    "GITLAB_CI",
    "BUILDKITE",
    "JENKINS_URL",
    "TF_BUILD",
    "TEAMCITY_VERSION",
];

/// The commit that a merge request builds on. The first is set only for merged results.
const BASE_COMMIT: [&str; 2] =
    ["CI_MERGE_REQUEST_TARGET_BRANCH_SHA", "CI_MERGE_REQUEST_DIFF_BASE_SHA"];

const BASE_BRANCH: [&str; 8] = [
    "GITHUB_BASE_REF",
    "CI_MERGE_REQUEST_TARGET_BRANCH_NAME",
    "CI_EXTERNAL_PULL_REQUEST_TARGET_BRANCH_NAME",
    "BUILDKITE_PULL_REQUEST_BASE_BRANCH",
    "BITBUCKET_PR_DESTINATION_BRANCH",
    "SYSTEM_PULLREQUEST_TARGETBRANCH", // Azure Pipelines
    "CHANGE_TARGET",                   // Jenkins
    "CODEBUILD_WEBHOOK_BASE_REF",
];

/// These name the base branch only where one of `PULL_REQUEST` is set.
const TARGET_BRANCH: [&str; 4] =
    ["CI_COMMIT_TARGET_BRANCH", "DRONE_TARGET_BRANCH", "TRAVIS_BRANCH", "SEMAPHORE_GIT_BRANCH"];

const PULL_REQUEST: [&str; 7] = [
    "CI_COMMIT_PULL_REQUEST", // Woodpecker
    "DRONE_PULL_REQUEST",
    "TRAVIS_PULL_REQUEST",
    "SEMAPHORE_GIT_PR_NUMBER",
    "BUILDKITE_PULL_REQUEST",
    "BITBUCKET_PR_ID",
    "CIRCLE_PULL_REQUEST",
];

const BRANCH: [&str; 9] = [
    "CI_COMMIT_BRANCH", // GitLab and Woodpecker
    "BUILDKITE_BRANCH",
    "BITBUCKET_BRANCH",
    "BUILD_SOURCEBRANCH", // Azure Pipelines
    "CIRCLE_BRANCH",
    "DRONE_BRANCH",
    "TRAVIS_BRANCH",
    "SEMAPHORE_GIT_BRANCH",
    "CODEBUILD_WEBHOOK_HEAD_REF",
];

const DEFAULT_BRANCH: [&str; 4] = [
    "CI_DEFAULT_BRANCH",
    "CI_REPO_DEFAULT_BRANCH", // Woodpecker
    "BUILDKITE_PIPELINE_DEFAULT_BRANCH",
    "DRONE_REPO_BRANCH",
];

/// A commit, or a range `first...last`.
const BEFORE_PUSH: [&str; 5] = [
    "CI_COMMIT_BEFORE_SHA",
    "DRONE_COMMIT_BEFORE",
    "CODEBUILD_WEBHOOK_PREV_COMMIT",
    "TRAVIS_COMMIT_RANGE",
    "SEMAPHORE_GIT_COMMIT_RANGE",
];

/// Set by Jenkins. The last successful build comes first, since a failed one proves nothing.
const LAST_BUILT: [&str; 2] = ["GIT_PREVIOUS_SUCCESSFUL_COMMIT", "GIT_PREVIOUS_COMMIT"];

pub struct Ci {
    /// Whether this runs in CI at all.
    pub is_present: bool,
    pub is_pull_request: bool,
    /// The commit that a merge request or a merge queue's entry builds on.
    pub base_commit: Option<String>,
    /// The branch that a pull or merge request goes into.
    pub base_branch: Option<String>,
    /// The trial merge of a pull request. Its first parent is the base branch's tip.
    pub trial_merge: Option<String>,
    /// The branch that was pushed to. The checkout is often detached, so git cannot say.
    pub branch: Option<String>,
    pub default_branch: Option<String>,
    /// That branch's tip before the push, which may have carried many commits.
    pub before_push: Option<String>,
    /// The commit of the branch's last build, where the service does not tell of the push.
    pub last_built: Option<String>,
}

impl Ci {
    pub fn from_environment() -> Result<Self> {
        let event = variable("GITHUB_EVENT_PATH").map(|path| folder::read_json(Path::new(&path)));
        let event = event.transpose().context("cannot read the event in GITHUB_EVENT_PATH")?;
        let event = event.unwrap_or_default();
        let of_github = |pointer| event.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        let reference = variable("GITHUB_REF").unwrap_or_default();
        let is_trial_merge = reference.starts_with("refs/pull/") && reference.ends_with("/merge");

        let has_number = first_of(&PULL_REQUEST).is_some()
            || variable("CI_PIPELINE_EVENT").is_some_and(|it| it.starts_with("pull_request"));
        let base_commit = of_github("/merge_group/base_sha").or_else(|| first_of(&BASE_COMMIT));
        let base_branch =
            first_of(&BASE_BRANCH).or(first_of(&TARGET_BRANCH).filter(|_| has_number));
        let is_pull_request =
            has_number || is_trial_merge || base_commit.is_some() || base_branch.is_some();
        // For a pull request, several services give its target as the branch.
        let branch = reference.strip_prefix("refs/heads/").map(str::to_owned);
        let branch = branch
            .or_else(|| first_of(&BRANCH))
            .or_else(jenkins_branch)
            .filter(|_| !is_pull_request);
        // Services write zeros where there is no earlier commit.
        let before_push = of_github("/before").or_else(|| first_of(&BEFORE_PUSH));
        let before_push = before_push.and_then(|range| Some(range.split("..").next()?.to_owned()));
        // Woodpecker counts the pull requests into a branch among that branch's builds.
        let follows_a_push = variable("CI_PREV_PIPELINE_EVENT").as_deref() == Some("push")
            && variable("CI_PREV_COMMIT_BRANCH") == branch;
        let last_built = variable("CI_PREV_COMMIT_SHA").filter(|_| follows_a_push);
        Ok(Self {
            last_built: last_built.or_else(|| first_of(&LAST_BUILT)),
            is_present: is_pull_request || branch.is_some() || first_of(&SIGNS_OF_CI).is_some(),
            is_pull_request,
            base_commit,
            base_branch,
            trial_merge: variable("GITHUB_SHA").filter(|_| is_trial_merge),
            branch,
            default_branch: of_github("/repository/default_branch").or(first_of(&DEFAULT_BRANCH)),
            before_push: before_push.filter(|id| id.bytes().any(|digit| digit != b'0')),
        })
    }
}

/// A job with one branch has only the remote's name for it.
fn jenkins_branch() -> Option<String> {
    variable("JENKINS_URL")?;
    let name = first_of(&["BRANCH_NAME", "GIT_BRANCH"])?;
    Some(name.trim_start_matches("refs/remotes/").trim_start_matches("origin/").to_owned())
}

/// Some services spell a branch in full.
fn first_of(names: &[&str]) -> Option<String> {
    let value = names.iter().find_map(|name| variable(name))?;
    Some(value.strip_prefix("refs/heads/").unwrap_or(&value).to_owned())
}

/// Services set a variable to nothing, or to `false`, where it does not apply.
fn variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .filter(|value| !value.is_empty() && !value.eq_ignore_ascii_case("false"))
}
