//! Writes the files of a commit into a folder, for Cargo to build.
//!
//! Git is only read, so its index, its list of worktrees and the user's files stay as they are,
//! however this process ends. Only files that differ from the last export are written, so Cargo
//! rebuilds only what differs.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path};

use anyhow::{Context, Result, ensure};
use outbox_store::files;

use super::git::{Kind, Repository, TreeEntry};

/// Each exported path, with the mode and the git object that it holds.
type Contents = BTreeMap<String, String>;

/// The entries of one repository. A submodule has its own.
struct Part {
    repository: Repository,
    /// Empty, or ending with `/`.
    prefix: String,
    entries: Vec<TreeEntry>,
}

/// Makes `tree` hold the files of `commit`. Every `Cargo.toml` and `Cargo.lock` is left to the
/// caller, and returned with its text, by its path.
pub fn export(
    repository: &Repository,
    commit: &str,
    tree: &Path,
) -> Result<BTreeMap<String, String>> {
    let mut parts = Vec::new();
    collect(repository.clone(), commit, String::new(), &mut parts)?;
    let mut wanted = Contents::new();
    for part in &parts {
        for entry in &part.entries {
            wanted.insert(format!("{}{}", part.prefix, entry.path), stamp(entry));
        }
    }

    // The record is missing while the tree changes, so a run that was killed leaves none.
    let record = tree.with_extension("json");
    let present: Option<Contents> =
        fs::read(&record).ok().and_then(|text| serde_json::from_slice(&text).ok());
    let present = present.filter(|present| present.keys().all(|path| is_inside(path)));
    unless_missing(fs::remove_file(&record))?;
    if present.is_none() {
        unless_missing(fs::remove_dir_all(tree))?;
    }
    let present = present.unwrap_or_default();
    for (path, stamp) in &present {
        if wanted.get(path) != Some(stamp) {
            remove(tree, path)?;
        }
    }

    let mut cargo_files = BTreeMap::new();
    for Part { repository, prefix, entries } in &parts {
        let path_of = |entry: &TreeEntry| format!("{prefix}{}", entry.path);
        let is_needed = |entry: &&TreeEntry| {
            let path = path_of(entry);
            is_cargo_file(entry)
                || present.get(&path) != wanted.get(&path)
                || tree.join(path).symlink_metadata().is_err()
        };
        let mut needed: Vec<&TreeEntry> = entries.iter().filter(is_needed).collect();
        // Links come last, so that nothing is written through one.
        needed.sort_by_key(|entry| entry.kind == Kind::Link);
        let objects: Vec<&str> = needed.iter().map(|entry| entry.object.as_str()).collect();
        repository.each_blob(&objects, |index, content| {
            let (entry, path) = (needed[index], path_of(needed[index]));
            if is_cargo_file(entry) {
                cargo_files.insert(path, io::read_to_string(content).unwrap_or_default());
                return Ok(());
            }
            write(tree, &path, entry.kind, content).with_context(|| format!("cannot export {path}"))
        })?;
    }
    files::write_atomically(&record, serde_json::to_vec(&wanted)?)?;
    Ok(cargo_files)
}

/// A submodule that is not checked out, or lacks the commit, is left out. If the build needs it,
/// the build says so.
fn collect(
    repository: Repository,
    commit: &str,
    prefix: String,
    parts: &mut Vec<Part>,
) -> Result<()> {
    let mut entries = Vec::new();
    for entry in repository.tree(commit, "")? {
        ensure!(is_inside(&entry.path), "the commit has a file outside itself: {}", entry.path);
        if entry.kind != Kind::Submodule {
            entries.push(entry);
        } else if let Some(submodule) = Repository::at(&repository.root().join(&entry.path))
            && submodule.commit(&entry.object)?.is_some()
        {
            collect(submodule, &entry.object, format!("{prefix}{}/", entry.path), parts)?;
        }
    }
    parts.push(Part { repository, prefix, entries });
    Ok(())
}

fn stamp(entry: &TreeEntry) -> String {
    format!("{:?} {}", entry.kind, entry.object)
}

fn is_cargo_file(entry: &TreeEntry) -> bool {
    let name = entry.path.rsplit('/').next();
    entry.kind != Kind::Link && matches!(name, Some("Cargo.toml" | "Cargo.lock"))
}

fn is_inside(path: &str) -> bool {
    Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
}

/// Removes the folders that this empties too, since a file may take the place of one.
fn remove(tree: &Path, path: &str) -> Result<()> {
    let file = tree.join(path);
    unless_missing(fs::remove_file(&file))
        .with_context(|| format!("cannot remove {}", file.display()))?;
    for folder in file.ancestors().skip(1).take_while(|folder| *folder != tree) {
        if fs::remove_dir(folder).is_err() {
            break;
        }
    }
    Ok(())
}

fn write(tree: &Path, path: &str, kind: Kind, content: &mut dyn Read) -> Result<()> {
    let file = tree.join(path);
    fs::create_dir_all(file.parent().unwrap_or(tree))?;
    // A build script may have left something here.
    if file.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        fs::remove_dir_all(&file)?;
    } else {
        unless_missing(fs::remove_file(&file))?;
    }
    #[cfg(unix)]
    if kind == Kind::Link {
        return Ok(std::os::unix::fs::symlink(io::read_to_string(content)?, &file)?);
    }
    let mut options = File::options();
    options.write(true).create_new(true);
    #[cfg(unix)]
    if kind == Kind::Executable {
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o777);
    }
    io::copy(content, &mut options.open(&file)?)?;
    Ok(())
}

fn unless_missing(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
