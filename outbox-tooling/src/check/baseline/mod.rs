//! The released contracts, which the code is judged against.

mod choose;
mod ci;
mod git;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use self::choose::{Choice, Commit};
use self::ci::Ci;
use self::git::{Blob, Repository};
use crate::contract::{Contract, Id};
use crate::store::{self, Entry};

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
        let parts = schemas.strip_prefix(repository.root())?.iter();
        let folder: String = parts.map(|part| format!("{}/", part.to_string_lossy())).collect();
        let choice = match request.against {
            Some(against) => choose::named(&repository, against)?,
            None if repository.ignores(&folder)? => return Self::on_disk(request.schemas),
            None => {
                choose::automatic(&repository, &Ci::from_environment()?, request.default_branch)?
            }
        };

        let at = |commit: Commit| {
            let contracts = released(&repository, &commit.id, &folder, &request.declared);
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
                    Some(id) => {
                        at(choose::present(&repository, &id, "the commit before the last")?)
                    }
                    None => Ok(nothing),
                }
            }
        }
    }

    fn on_disk(schemas: &Path) -> Result<Self> {
        let contracts = store::entries(schemas).and_then(by_id);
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

/// The contracts that `commit` has in `folder`, and those that have moved there since.
fn released(
    repository: &Repository,
    commit: &str,
    folder: &str,
    declared: &BTreeSet<Id>,
) -> Result<BTreeMap<Id, Contract>> {
    let mut files = located(repository.files(commit, folder)?);
    files.retain(|file| file.folder == folder);

    // Otherwise renaming the folder, or moving the workspace, would make every contract new.
    let here: BTreeSet<&Id> = files.iter().map(|file| &file.id).collect();
    let missing: BTreeSet<&Id> = declared.iter().filter(|id| !here.contains(id)).collect();
    if !missing.is_empty() {
        let mut gone = located(repository.deleted_since(commit, "**/*.v*.json")?);
        let is_ours = |file: &Located| missing.contains(&file.id);
        let homes: BTreeSet<_> =
            gone.iter().filter(|f| is_ours(f)).map(|f| f.folder.clone()).collect();
        // A folder that is gone altogether brings along the contracts that were dropped on the way.
        let has_moved = |home: &String| {
            homes.contains(home) && here.is_empty() && !repository.root().join(home).exists()
        };
        gone.retain(|file| is_ours(file) || has_moved(&file.folder));
        // A published site holds copies, which may have moved too.
        let mut seen = BTreeSet::new();
        gone.retain(|file| seen.insert(file.id.clone()));
        files.append(&mut gone);
    }

    let blobs = files.iter().map(|file| file.blob.object.as_str());
    let texts = repository.read(&blobs.collect::<Vec<_>>())?;
    let entry = |(file, text): (Located, _)| {
        Entry::new(file.blob.path[file.folder.len()..].to_owned(), file.id, text)
    };
    by_id(files.into_iter().zip(texts).map(entry).collect())
}

/// A committed file whose path ends as a contract's does.
struct Located {
    /// The schemas folder that it is in: empty, or ending with `/`.
    folder: String,
    id: Id,
    blob: Blob,
}

fn located(blobs: Vec<Blob>) -> Vec<Located> {
    let locate = |blob: Blob| {
        let start = blob.path.rmatch_indices('/').nth(1).map_or(0, |(slash, _)| slash + 1);
        let (folder, file) = blob.path.split_at(start);
        Some(Located { folder: folder.to_owned(), id: Id::from_file(file)?, blob })
    };
    blobs.into_iter().filter_map(locate).collect()
}

fn by_id(entries: Vec<Entry>) -> Result<BTreeMap<Id, Contract>> {
    Ok(store::contracts(entries)?.into_iter().map(|contract| (contract.id(), contract)).collect())
}
