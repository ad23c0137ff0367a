//! Tells, without building the released code, which events may have changed since.
//!
//! An event is unchanged if its contract is the released one, and its code answers the probe as the
//! release's record says. Cross-reading would then be the code reading itself. A record can be older
//! than its commit, though, so the items of source that the event reaches must be unchanged too,
//! with the imports of their files, and so must every input that is not Rust.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use outbox_discover::{Event, Reached, items_in, names_may_differ};
use outbox_schema::outline;
use outbox_store::contract::{Contract, Id};
use outbox_store::files;

use crate::baseline::Repository;
use crate::digests::{self, Digests};
use crate::fingerprint::{digest, portable};
use crate::revision::Distance;

/// The difference between a released commit and the working tree.
pub struct Change<'a> {
    pub repository: &'a Repository,
    pub commit: &'a str,
    pub contracts: &'a BTreeMap<Id, Contract>,
    pub digests_folder: &'a Path,
    pub workspace: &'a Path,
    /// The inputs that differ.
    pub files: Vec<PathBuf>,
}

#[derive(Default)]
pub struct ChangedEvents<'a> {
    /// Those whose contract or source differs.
    edited: Vec<&'a Event>,
    /// Those whose answers alone differ from the record, which may be older than the release.
    stale: Vec<&'a Event>,
    /// Those with no record, or all the rest if an input that is not Rust changed.
    unrecorded: Vec<&'a Event>,
    /// The edit of each input that is not Rust.
    other_inputs: BTreeSet<String>,
}

impl Change<'_> {
    /// `events` are released, and still declared.
    pub fn events<'e>(
        &self,
        events: &[&'e Event],
        digests: &mut Digests,
    ) -> Result<ChangedEvents<'e>> {
        let records = digests::recorded(self.repository, self.commit, self.digests_folder)?;
        let record = |event: &Event| records.get(&event.contract.id())?.as_deref();
        let new_items = self.new_items()?;
        let mut changed =
            ChangedEvents { other_inputs: self.other_inputs()?, ..Default::default() };
        let reached: Vec<Reached> = events.iter().map(|event| event.code()).collect();
        let (rebound, mut alike) = (self.files_with_other_names(&reached)?, Vec::new());
        for (&event, code) in events.iter().zip(&reached) {
            let id = event.contract.id();
            let is_same = |old: &Contract| {
                Distance::between(old, &event.contract_after(old)) != Distance::Meaning
            };
            if !self.contracts.get(&id).is_some_and(is_same)
                || new_items.iter().any(|item| code.text.contains(item))
                || !rebound.is_disjoint(&code.files)
            {
                changed.edited.push(event);
            } else if record(event).is_none() || !changed.other_inputs.is_empty() {
                changed.unrecorded.push(event);
            } else {
                alike.push(event);
            }
        }
        let now = digests.for_comparing(&alike);
        alike.retain(|event| {
            now.get(&event.contract.id()).and_then(Option::as_deref) != record(event)
        });
        changed.stale = alike;
        Ok(changed)
    }

    /// The items of source that the release lacks.
    fn new_items(&self) -> Result<Vec<String>> {
        let mut files = self.files.clone();
        files.retain(|file| is_rust(file));
        let released = items_in(&self.repository.texts(self.commit, &files)?)?;
        let now: Vec<_> = files.iter().filter_map(|file| files::read_text(file).ok()).collect();
        Ok(items_in(&now)?.difference(&released).cloned().collect())
    }

    /// The files of the `reached` code in which a `use` differs or an item is gone.
    fn files_with_other_names(&self, reached: &[Reached]) -> Result<BTreeSet<PathBuf>> {
        let mut found = BTreeSet::new();
        for file in reached.iter().flat_map(|code| &code.files).collect::<BTreeSet<_>>() {
            let path = files::resolved(&self.workspace.join(file));
            if self.files.contains(&path) {
                let released = self.repository.text(self.commit, &path)?.unwrap_or_default();
                if names_may_differ(&released, &files::read_text(&path).unwrap_or_default())? {
                    found.insert(file.clone());
                }
            }
        }
        Ok(found)
    }

    /// Hashes each file's added and removed lines, so that the hash survives a rebase.
    fn other_inputs(&self) -> Result<BTreeSet<String>> {
        let mut edits = BTreeSet::new();
        for file in self.files.iter().filter(|file| !is_rust(file)) {
            // A submodule has no text.
            let released =
                if file.is_dir() { None } else { self.repository.text(self.commit, file)? };
            let now = fs::read(file).unwrap_or_default();
            let now = String::from_utf8_lossy(&now);
            let mut lines = BTreeMap::<&str, i64>::new();
            for (text, step) in [(released.as_deref().unwrap_or_default(), -1), (&*now, 1)] {
                text.lines().for_each(|line| *lines.entry(line).or_default() += step);
            }
            lines.retain(|_, count| *count != 0);
            let name = portable(file.strip_prefix(self.repository.root()).unwrap_or(file));
            edits.insert(digest(&[&name, &serde_json::json!(lines).to_string()]));
        }
        Ok(edits)
    }
}

fn is_rust(file: &Path) -> bool {
    file.extension().is_some_and(|it| it == "rs")
}

impl<'a> ChangedEvents<'a> {
    pub fn all(&self) -> Vec<&'a Event> {
        [&self.edited[..], &self.stale, &self.unrecorded].concat()
    }

    /// Hashes the unread events and the edits of other inputs, but not the baseline's commit, so a
    /// waiver holds when the default branch moves. Events whose record is only stale or missing
    /// are hashed only if nothing else changed.
    pub fn fingerprint(
        &self,
        released: &BTreeMap<Id, Contract>,
        is_unread: impl Fn(&Id) -> bool,
        digests: &mut Digests,
    ) -> String {
        let unread = |events: &[&'a Event]| -> Vec<&'a Event> {
            events.iter().copied().filter(|event| is_unread(&event.contract.id())).collect()
        };
        let mut events = unread(&self.edited);
        for others in [&self.stale, &self.unrecorded] {
            if events.is_empty() && self.other_inputs.is_empty() {
                events = unread(others);
            }
        }
        digests.compute(&events);
        let state = |event: &&Event| {
            let id = event.contract.id();
            let constraints =
                |side: &Contract| serde_json::json!(outline::constraints(&side.schema, &[]));
            let (old, new) = (released.get(&id).map(constraints), constraints(&event.contract));
            serde_json::json!([id.to_string(), digests.of(&id), event.code().text, old, new])
                .to_string()
        };
        let states: BTreeSet<String> = events.iter().map(state).collect();
        digest(&Vec::from_iter(states.iter().chain(&self.other_inputs).map(String::as_str)))
    }
}
