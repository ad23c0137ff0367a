//! The released contracts, which the code is judged against.

mod choose;
mod ci;
mod export;
mod git;
mod released;
mod remote;
mod request;
mod submodule;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use outbox_store::contract::{Contract, Id};
use outbox_store::files::resolved;
use outbox_store::folder::{self, Entry};

use self::choose::{Choice, Commit};
use self::ci::Ci;
pub use self::export::export;
pub use self::git::Repository;
pub use self::request::Request;

const BEFORE_THE_LAST: &str = "the commit before the last";

pub struct Baseline {
    pub contracts: BTreeMap<Id, Contract>,
    pub origin: Origin,
}

pub enum Origin {
    Commit(Repository, Commit),
    /// No commit comes before the change, so every contract is new.
    EmptyHistory,
    /// Git does not keep the schemas, so the files themselves are all there is.
    Disk,
}

impl Baseline {
    pub fn load(request: &Request) -> Result<Self> {
        let schemas = resolved(request.schemas);
        let Some(repository) = Repository::holding(&schemas) else {
            let shown = schemas.display();
            ensure!(
                request.against.is_none(),
                "`--against` needs git, and {shown} is not in a repository"
            );
            return Self::on_disk(request.schemas);
        };
        let folder =
            repository.folder(&schemas).context("the schemas are outside the repository")?;
        let in_git = Self::in_git(&repository, &folder, request);
        // Starting to ignore the folder does not take back what git has already released.
        let has_released = in_git.as_ref().is_ok_and(|baseline| !baseline.contracts.is_empty());
        if !has_released && request.against.is_none() && repository.ignores(&folder)? {
            return Self::on_disk(request.schemas);
        }
        in_git
    }

    fn in_git(repository: &Repository, folder: &str, request: &Request) -> Result<Self> {
        let (choice, is_in_ci) = match request.against {
            Some(against) => (choose::named(repository, against)?, false),
            None => {
                let (ci, default_branch) = (Ci::from_environment()?, request.default_branch);
                let takes_head = request.takes_default_branch_as_it_is
                    && choose::is_on_default_branch(repository, &ci, default_branch)
                    && repository.commit("HEAD")?.is_some();
                match takes_head {
                    true => (choose::named(repository, "HEAD")?, ci.is_present),
                    false => (choose::automatic(repository, &ci, default_branch)?, ci.is_present),
                }
            }
        };
        let at = |commit: Commit| {
            let contracts = released::entries(repository, &commit.id, folder, request);
            let contracts = contracts.and_then(by_id);
            let contracts = contracts.with_context(|| {
                format!("cannot read the contracts of commit {} ({})", commit.id, commit.reason)
            })?;
            Ok(Self { contracts, origin: Origin::Commit(repository.clone(), commit) })
        };
        let nothing = Self { contracts: BTreeMap::new(), origin: Origin::EmptyHistory };
        match choice {
            Choice::Commit(commit) => at(commit),
            Choice::NoCommits => Ok(nothing),
            Choice::BeforeLastChange(head) => {
                let last = at(Commit { id: head.clone(), reason: "the last commit".to_owned() })?;
                // An edit can break the wire and leave every schema alone. In CI, though, an edited
                // file is the job's own doing, and the change to check is the commit.
                let is_edited = !(request.are_current)(&last.contracts)
                    || !is_in_ci && !repository.changed_since(&head, request.is_input)?.is_empty();
                match repository.parent(&head)? {
                    _ if is_edited => Ok(last),
                    Some(id) => at(choose::require_commit(repository, &id, BEFORE_THE_LAST)?),
                    None => Ok(nothing),
                }
            }
        }
    }

    /// Whether the change that is checked has been merged already.
    pub fn is_on_default_branch(&self, configured: Option<&str>) -> bool {
        let Origin::Commit(repository, commit) = &self.origin else { return false };
        commit.reason == BEFORE_THE_LAST
            || Ci::from_environment()
                .is_ok_and(|ci| choose::is_on_default_branch(repository, &ci, configured))
    }

    fn on_disk(schemas: &Path) -> Result<Self> {
        let contracts = folder::entries(schemas).and_then(by_id);
        let contracts = contracts.with_context(|| format!("cannot read {}", schemas.display()))?;
        Ok(Self { contracts, origin: Origin::Disk })
    }
}

impl Origin {
    pub fn describe(&self) -> String {
        match self {
            Self::Commit(_, Commit { id, reason }) => format!("{id:.10} ({reason})"),
            Self::EmptyHistory => "an empty history (nothing is released yet)".to_owned(),
            Self::Disk => "the files on disk (git does not keep them)".to_owned(),
        }
    }
}

fn by_id(entries: Vec<Entry>) -> Result<BTreeMap<Id, Contract>> {
    Ok(folder::contracts(entries)?.into_iter().map(|contract| (contract.id(), contract)).collect())
}
