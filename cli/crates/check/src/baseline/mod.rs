//! The released contracts, which the code is judged against.

mod choose;
mod ci;
mod git;
mod released;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use self::choose::{Choice, Commit};
use self::ci::Ci;
use self::git::Repository;
use outbox_store::contract::{Contract, Id};
use outbox_store::folder::{self, Entry};

pub struct Baseline {
    pub contracts: BTreeMap<Id, Contract>,
    pub origin: Origin,
}

pub enum Origin {
    Commit(Commit),
    /// Git has no earlier state, so every contract is new.
    Nothing,
    /// Git does not keep the schemas, so the files themselves are all there is.
    Disk,
}

pub struct Request<'a> {
    pub schemas: &'a Path,
    pub workspace: &'a Path,
    pub settings_file: Option<&'a Path>,
    pub against: Option<&'a str>,
    pub default_branch: Option<&'a str>,
    /// The events in the code.
    pub declared: BTreeSet<Id>,
    /// Whether `generate` would leave these contracts as they are.
    pub are_current: &'a dyn Fn(&BTreeMap<Id, Contract>) -> bool,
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
        let choice = match request.against {
            Some(against) => choose::named(repository, against)?,
            None => {
                choose::automatic(repository, &Ci::from_environment()?, request.default_branch)?
            }
        };
        let at = |commit: Commit| {
            let contracts = released::entries(repository, &commit.id, folder, request);
            let contracts = contracts.and_then(by_id);
            let contracts = contracts.with_context(|| {
                format!("cannot read the contracts of commit {} ({})", commit.id, commit.reason)
            })?;
            Ok(Self { contracts, origin: Origin::Commit(commit) })
        };
        let nothing = Self { contracts: BTreeMap::new(), origin: Origin::Nothing };
        match choice {
            Choice::Commit(commit) => at(commit),
            Choice::NoCommits => Ok(nothing),
            Choice::BeforeLastChange(head) => {
                let parent = repository.parent(&head)?;
                let last = at(Commit { id: head, reason: "the last commit".to_owned() })?;
                match parent {
                    _ if !(request.are_current)(&last.contracts) => Ok(last),
                    Some(id) => at(choose::present(repository, &id, "the commit before the last")?),
                    None => Ok(nothing),
                }
            }
        }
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
            Self::Commit(Commit { id, reason }) => format!("{id:.10} ({reason})"),
            Self::Nothing => "an empty history (nothing is released yet)".to_owned(),
            Self::Disk => "the files on disk (git does not keep them)".to_owned(),
        }
    }
}

/// The root of the repository that holds `path`, which CI services want paths to start from.
pub fn repository_root(path: &Path) -> Option<PathBuf> {
    Repository::holding(&resolved(path)).map(|repository| repository.root().to_owned())
}

/// `path` without links and `..`, as far as it exists.
pub fn resolved(path: &Path) -> PathBuf {
    let resolve = |base: &Path| {
        let mut real = dunce::canonicalize(base).ok()?;
        real.extend(path.strip_prefix(base).ok()?);
        Some(real)
    };
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.to_owned())
}

fn by_id(entries: Vec<Entry>) -> Result<BTreeMap<Id, Contract>> {
    Ok(folder::contracts(entries)?.into_iter().map(|contract| (contract.id(), contract)).collect())
}
