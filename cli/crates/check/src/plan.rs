//! The edits that bring the schemas folder up to date. `check` reports them; `generate` makes them.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use outbox_compare::{Error, Schema};
use outbox_diagnostics::{Location, Rule, abridged};
use outbox_store::contract::{Contract, Id, NewerFormat};
use outbox_store::files;
use outbox_store::folder::{self, Entry};

use super::revision::{self, Distance};
use crate::policy::Excuse;
use crate::report::{Finding, Report};

/// How many differences the finding on a stale file lists.
const MAX_DIFFERENCES: usize = 5;

/// The schemas folder as it is now.
pub struct SchemaFolder<'a> {
    folder: &'a Path,
    base_url: Option<&'a str>,
    entries: BTreeMap<Id, Vec<Entry>>,
}

pub enum Edit {
    Remove(PathBuf),
    Write(PathBuf, String),
}

impl<'a> SchemaFolder<'a> {
    pub fn read(folder: &'a Path, base_url: Option<&'a str>) -> Result<Self> {
        let mut entries: BTreeMap<Id, Vec<Entry>> = BTreeMap::new();
        for entry in folder::entries(folder)? {
            if let Err(error) = &entry.contract
                && error.is::<NewerFormat>()
            {
                bail!("cannot read {}: {error}", folder.join(&entry.file).display());
            }
            entries.entry(entry.id.clone()).or_default().push(entry);
        }
        Ok(Self { folder, base_url, entries })
    }

    /// Plans the removal of what a killed `generate` left behind.
    pub fn abandoned(&self) -> Result<Vec<Edit>> {
        Ok(folder::abandoned(self.folder)?.into_iter().map(Edit::Remove).collect())
    }

    pub fn ids(&self) -> impl Iterator<Item = &Id> {
        self.entries.keys()
    }

    pub fn contract(&self, id: &Id) -> Option<&Contract> {
        self.entries_of(id).iter().find_map(valid_contract)
    }

    /// Plans the file of `wanted`, raising its revision to the file's if that is already enough.
    pub fn plan_file(
        &self,
        wanted: &mut Contract,
        is_released: bool,
        edits: &mut Vec<Edit>,
    ) -> Result<Option<Finding>> {
        let (file, path) = (wanted.file(), self.folder.join(wanted.file()));
        let entry = self.entries_of(&wanted.id()).iter().find(|entry| entry.file == file);
        if let Some(limit) = entry.and_then(|entry| limit_passed(entry, wanted)) {
            let help = "if the code is right, delete the file and run `outbox-contracts generate`";
            bail!("cannot read {}: {limit}\n  help: {help}", path.display());
        }
        let fault = match entry {
            None => Some(stale(&path, "its file is missing")),
            Some(Entry { contract: Err(error), .. }) => {
                Some(stale(&path, format!("its file is damaged: {error:#}")))
            }
            Some(Entry { contract: Ok(None), .. }) if is_released => {
                Some(stale(&path, "its file has lost the `x-outbox` block"))
            }
            Some(Entry { contract: Ok(None), .. }) => bail!(
                "{} has no `x-outbox` block, so it is not ours to replace; move it out of the way",
                path.display()
            ),
            Some(Entry { contract: Ok(Some(found)), url, .. }) => {
                self.fault_in(found, url.as_deref(), wanted, &path)
            }
        };
        // Git puts CRLF in a Windows checkout, and rewriting that would only make it look edited.
        let text = wanted.render(self.base_url);
        let is_written = fault.is_none()
            && fs::read_to_string(&path).is_ok_and(|found| found.replace("\r\n", "\n") == text);
        if !is_written {
            edits.push(Edit::Write(path, text));
        }
        Ok(fault)
    }

    /// Plans the removal of every file of `id` but `kept`.
    pub fn plan_removals(
        &self,
        id: &Id,
        kept: Option<&str>,
        edits: &mut Vec<Edit>,
    ) -> Vec<Finding> {
        let ours = self.entries_of(id).iter().filter(|entry| valid_contract(entry).is_some());
        let remove = |entry: &Entry| {
            let path = self.folder.join(&entry.file);
            edits.push(Edit::Remove(path.clone()));
            match kept {
                Some(kept) => stale(&path, format!("this file is left over; it is now {kept}")),
                None => stale(&path, "no event declares this file, and it was never released"),
            }
        };
        ours.filter(|entry| Some(entry.file.as_str()) != kept).map(remove).collect()
    }

    /// Judges the parsed content, so that no way of spelling or saving a file makes it stale.
    fn fault_in(
        &self,
        found: &Contract,
        url: Option<&str>,
        wanted: &mut Contract,
        path: &Path,
    ) -> Option<Finding> {
        match Distance::between(found, wanted) {
            Distance::Meaning => return Some(stale(path, differences(found, wanted))),
            Distance::Docs => return Some(stale(path, "the docs in its file are out of date")),
            Distance::None => {}
        }
        let (has, needs) = (&found.meta.semver, &wanted.meta.semver);
        if has.major != needs.major || has < needs {
            let (major, location) = (needs.major, Location::top(path));
            let message =
                format!("its revision is {has}, and must be {needs} or a later {major}.x");
            return Some(Finding::of(Rule::RevisionTooLow, message, location));
        }
        wanted.meta.semver = has.clone();
        let wanted_url = self.base_url.map(|base| wanted.url(base));
        if url != wanted_url.as_deref() {
            return Some(stale(path, "its `$id` does not follow `base-url`"));
        }
        let unlisted = wanted.meta.removed.iter().find(|it| !found.meta.removed.contains(it))?;
        let message = format!("its file does not record that {} was removed", unlisted.path);
        Some(Finding { excuse: Some(Excuse::LacksRemovedList), ..stale(path, message) })
    }

    fn entries_of(&self, id: &Id) -> &[Entry] {
        self.entries.get(id).map_or(&[], Vec::as_slice)
    }
}

impl Edit {
    /// What was done, with the path as `report` would print it.
    pub fn describe(&self, report: &Report) -> String {
        match self {
            Self::Write(path, _) => format!("wrote {}", report.path(path)),
            Self::Remove(path) => format!("removed {}", report.path(path)),
        }
    }

    pub fn apply(&self) -> Result<()> {
        match self {
            Self::Write(path, text) => files::write_atomically(path, text),
            Self::Remove(path) => {
                fs::remove_file(path)
                    .with_context(|| format!("cannot remove {}", path.display()))?;
                // This fails, as it should, while the folder holds anything else.
                let _ = path.parent().map(fs::remove_dir);
                Ok(())
            }
        }
    }
}

/// Refuses files and folders that Windows and macOS could not tell apart.
pub fn refuse_case_collisions(contracts: &[Contract]) -> Result<()> {
    let mut spellings = HashMap::new();
    for path in contracts.iter().flat_map(|it| [it.meta.aggregate.clone(), it.file()]) {
        let first = spellings.entry(path.to_ascii_lowercase()).or_insert_with(|| path.clone());
        if *first != path {
            bail!(
                "`{first}` and `{path}` are one path on a case-insensitive disk; rename the newer"
            );
        }
    }
    Ok(())
}

/// The stated limit that keeps a file from being compared with `wanted`.
fn limit_passed(entry: &Entry, wanted: &Contract) -> Option<String> {
    let name = |error: &Error| {
        matches!(error, Error::Limit(_) | Error::Cycle { .. }).then(|| error.to_string())
    };
    match &entry.contract {
        Err(error) => name(error.downcast_ref()?),
        Ok(Some(found)) if found.schema != wanted.schema => {
            name(&Schema::new(found.schema.clone()).err()?)
        }
        Ok(_) => None,
    }
}

fn valid_contract(entry: &Entry) -> Option<&Contract> {
    entry.contract.as_ref().ok()?.as_ref()
}

fn stale(path: &Path, message: impl Into<String>) -> Finding {
    Finding::of(Rule::StaleFile, message, Location::top(path))
}

fn differences(found: &Contract, wanted: &Contract) -> String {
    let routing = outbox_store::routing::broken(&found.meta, &wanted.meta).into_iter();
    let comparison = revision::changes(found, wanted);
    let payload = comparison.into_iter().flat_map(|comparison| comparison.findings);
    let changes = routing.map(|it| it.message).chain(payload.map(|it| it.message));
    match abridged(changes, MAX_DIFFERENCES).join("; ") {
        listed if listed.is_empty() => "its file is out of date".to_owned(),
        listed => format!("its file is out of date: {listed}"),
    }
}
