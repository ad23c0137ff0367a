//! Decides which commit holds the released contracts. Where it cannot tell, it never guesses.

use anyhow::{Result, anyhow, bail};

use super::ci::Ci;
use super::git::Repository;
use super::remote;

const USUAL_DEFAULT_BRANCHES: [&str; 3] = ["main", "master", "trunk"];
const FETCH_BRANCHES: &str = "origin '+refs/heads/*:refs/remotes/origin/*'";

pub enum Choice {
    Commit(Commit),
    /// On the default branch: this commit if the events were edited since, else its parent.
    BeforeLastChange(String),
    /// Nothing is committed, so nothing is released.
    NoCommits,
}

pub struct Commit {
    pub id: String,
    /// Why it was chosen, such as "the merge base with origin/main".
    pub reason: String,
}

impl Choice {
    fn commit(id: String, reason: impl Into<String>) -> Self {
        Self::Commit(Commit { id, reason: reason.into() })
    }
}

/// `REF` is that commit, and `REF...` is the merge base with it, as in `git checkout`.
pub fn named(repository: &Repository, against: &str) -> Result<Choice> {
    let revision = against.strip_suffix("...").unwrap_or(against);
    let Some(id) = repository.commit(revision)? else {
        let fault = format!("`--against {against}` names no commit in this clone");
        return Err(missing_history(repository, &fault, FETCH_BRANCHES));
    };
    if revision == against {
        Ok(Choice::commit(id, against))
    } else {
        merge_base(repository, revision).map(Choice::Commit)
    }
}

pub fn automatic(repository: &Repository, ci: &Ci, configured: Option<&str>) -> Result<Choice> {
    let Some(head) = repository.commit("HEAD")? else { return Ok(Choice::NoCommits) };
    if let Some(base) = &ci.base_commit {
        return require_commit(repository, base, "the base of the merge request")
            .map(Choice::Commit);
    }
    if ci.trial_merge.as_ref() == Some(&head)
        && let Some(base) = repository.parent(&head)?
    {
        return require_commit(repository, &base, "the base of the pull request")
            .map(Choice::Commit);
    }
    let branches = Branches::of(repository, ci)?;
    if let Some(base) = &ci.base_branch {
        return branches.merge_base(base).map(Choice::Commit);
    }

    let default = branches.default(ci, configured)?;
    let current = branches.current(ci)?;
    if current.as_ref() == Some(&default) {
        if let Some(before) = &ci.before_push {
            let reason = format!("{default} before the push");
            return require_commit(repository, before, &reason).map(Choice::Commit);
        }
        // That build may be of this very commit, or of history that has been rewritten since.
        if let Some(built) = ci.last_built.as_ref().filter(|built| **built != head)
            && (repository.is_shallow()?
                || repository.commit(built)?.is_some() && repository.is_ancestor(built, &head)?)
        {
            let reason = format!("{default} at its last build");
            return require_commit(repository, built, &reason).map(Choice::Commit);
        }
        if branches.may_be_stale || branches.find(&default).is_none() {
            return Ok(Choice::BeforeLastChange(head));
        }
    }
    // A commit that is its own merge base is on the default branch, and would pass any check.
    let base = branches.merge_base(&default)?;
    if base.id == head && current.is_none_or(|branch| branch == default) {
        Ok(Choice::BeforeLastChange(head))
    } else {
        Ok(Choice::Commit(base))
    }
}

/// False where that cannot be told.
pub fn is_on_default_branch(repository: &Repository, ci: &Ci, configured: Option<&str>) -> bool {
    let Ok(branches) = Branches::of(repository, ci) else { return false };
    let (current, default) = (branches.current(ci), branches.default(ci, configured));
    matches!((current, default), (Ok(Some(current)), Ok(default)) if current == default)
}

/// A commit that is known by its id, and that a shallow clone may lack.
pub fn require_commit(repository: &Repository, id: &str, reason: &str) -> Result<Commit> {
    match repository.commit(id)? {
        Some(id) => Ok(Commit { id, reason: reason.to_owned() }),
        None => {
            let fault = format!("the baseline is {id} ({reason}), which this clone lacks");
            Err(missing_history(repository, &fault, &format!("origin {id}")))
        }
    }
}

fn merge_base(repository: &Repository, tip: &str) -> Result<Commit> {
    let name = tip.trim_start_matches("refs/remotes/").trim_start_matches("refs/heads/");
    let Some(id) = repository.merge_base(tip)? else {
        let fault = format!("this clone has no commit that HEAD shares with {name}");
        return Err(missing_history(repository, &fault, FETCH_BRANCHES));
    };
    Ok(Commit { id, reason: format!("the merge base with {name}") })
}

/// An error for history that is not here, with the command that fetches it.
fn missing_history(repository: &Repository, fault: &str, refspec: &str) -> anyhow::Error {
    const OR: &str = "help: or name the released commit with `--against REF`";
    match repository.is_shallow() {
        Ok(true) => anyhow!(
            "the clone is too shallow to tell what was released: {fault}\n  \
             help: run `git fetch --unshallow {refspec}`\n  \
             help: in CI, set `fetch-depth: 0` (actions/checkout) or `GIT_DEPTH: 0` (GitLab)\n  {OR}"
        ),
        Ok(false) => anyhow!(
            "cannot tell what was released: {fault}\n  help: run `git fetch {refspec}`\n  {OR}"
        ),
        Err(error) => error,
    }
}

struct Branches<'a> {
    repository: &'a Repository,
    names: Vec<String>,
    /// In CI's checkout, a local branch may hold the change itself, and a remote one may be old.
    may_be_stale: bool,
    is_pull_request: bool,
}

impl<'a> Branches<'a> {
    fn of(repository: &'a Repository, ci: &Ci) -> Result<Self> {
        let names = repository.branches()?;
        let may_be_stale = ci.is_present && remote::is_a_copy(repository, &names)?;
        Ok(Self { repository, names, may_be_stale, is_pull_request: ci.is_pull_request })
    }

    fn current(&self, ci: &Ci) -> Result<Option<String>> {
        if ci.branch.is_some() || self.may_be_stale || self.is_pull_request {
            return Ok(ci.branch.clone());
        }
        let checked_out = self.repository.target("HEAD")?.unwrap_or_default();
        Ok(checked_out.strip_prefix("refs/heads/").map(str::to_owned))
    }

    /// The branch's full name. A remote's comes first, since what is not pushed is not released.
    fn find(&self, branch: &str) -> Option<&str> {
        let rank = |name: &str| match name.strip_prefix("refs/remotes/") {
            Some(name) => {
                let (remote, name) = name.split_once('/')?;
                (name == branch).then_some(u8::from(remote != "origin"))
            }
            None => (name.strip_prefix("refs/heads/")? == branch).then_some(2),
        };
        let ranked = self.names.iter().filter_map(|name| Some((rank(name)?, name.as_str())));
        ranked.min().map(|(_, name)| name)
    }

    fn merge_base(&self, branch: &str) -> Result<Commit> {
        let repository = self.repository;
        let known = self.find(branch);
        let holds_the_change =
            self.is_pull_request && repository.target("HEAD")?.as_deref() == known;
        let base = match known {
            _ if self.may_be_stale || holds_the_change => self.confirmed_merge_base(branch)?,
            Some(tip) => merge_base(repository, tip)?,
            None => {
                let fault = format!("this clone has no branch {branch}");
                return Err(missing_history(repository, &fault, FETCH_BRANCHES));
            }
        };
        // A fork's own copy of the branch is often far behind what the project has released.
        let upstream = format!("refs/remotes/upstream/{branch}");
        if self.names.contains(&upstream)
            && let Some(id) = repository.merge_base(&upstream)?
            && !repository.is_ancestor(&id, &base.id)?
        {
            return Ok(Commit { id, reason: format!("the merge base with upstream/{branch}") });
        }
        Ok(base)
    }

    /// The merge base with the branch as it is now, and not as this checkout last saw it.
    fn confirmed_merge_base(&self, branch: &str) -> Result<Commit> {
        let repository = self.repository;
        let tracking = self.find(branch).filter(|name| name.starts_with("refs/remotes/"));
        // HEAD left the branch before that tip, so nothing that came later can be in HEAD.
        if let Some(tip) = tracking
            && !repository.is_ancestor(tip, "HEAD")?
        {
            return merge_base(repository, tip);
        }
        let remote = tracking.and_then(|name| name.split('/').nth(2)).unwrap_or("origin");
        let current = remote::current_tip(repository, remote, branch);
        for tip in current.iter().chain(&remote::fetched_tip(repository, branch)?) {
            if repository.commit(tip)?.is_some() {
                let reason = format!("the merge base with {remote}/{branch}");
                return Ok(Commit { reason, ..merge_base(repository, tip)? });
            }
        }
        let fault = match (tracking, current) {
            (None, _) => format!("this checkout has not fetched {remote}/{branch}"),
            (Some(_), Some(_)) => format!("this checkout's {remote}/{branch} is out of date"),
            (Some(_), None) => {
                format!(
                    "this checkout's {remote}/{branch} may be out of date, and {remote} cannot be asked"
                )
            }
        };
        let refspec = format!("{remote} '+refs/heads/{branch}:refs/remotes/{remote}/{branch}'");
        Err(missing_history(repository, &fault, &refspec))
    }

    fn default(&self, ci: &Ci, configured: Option<&str>) -> Result<String> {
        if let Some(name) = configured.or(ci.default_branch.as_deref()) {
            return Ok(name.to_owned());
        }
        const SETTING: &str = "set `default-branch` under [contracts] in outbox.toml";
        let remote_head = self.repository.target("refs/remotes/origin/HEAD")?.unwrap_or_default();
        let mut candidates = remote_head
            .strip_prefix("refs/remotes/origin/")
            .into_iter()
            .chain(USUAL_DEFAULT_BRANCHES);
        if let Some(name) = candidates.find(|name| self.find(name).is_some()) {
            return Ok(name.to_owned());
        }
        if let [only] = self.names.as_slice()
            && !self.may_be_stale
            && let Some(name) = only.strip_prefix("refs/heads/")
        {
            return Ok(name.to_owned());
        }
        let error =
            missing_history(self.repository, "this clone has no default branch", FETCH_BRANCHES);
        bail!("{error}\n  help: if it has an unusual name, {SETTING}")
    }
}
