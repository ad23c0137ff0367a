//! The digest of each event's answers to the probe, which `generate` records for later checks.
//!
//! A record is an empty file, `<Name>.v<N>.<digest>`. So two branches never conflict over one, and
//! the contract files stay as they are. One that is wrong or missing only costs a build.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::Result;
use outbox_discover::{Event, Runs};
use outbox_store::contract::Id;

use crate::baseline::Repository;
use crate::fingerprint::digest;
use crate::plan::Edit;

pub const FOLDER: &str = ".outbox-digests";

/// The digests of the present code. Each is computed when it is first needed.
pub struct Digests {
    known: BTreeMap<Id, Option<String>>,
    /// Whether all will be needed, for [`Self::plan`].
    will_be_recorded: bool,
}

impl Digests {
    pub fn new(will_be_recorded: bool) -> Self {
        Self { known: BTreeMap::new(), will_be_recorded }
    }

    pub fn compute(&mut self, events: &[&Event]) {
        let mut events = events.to_vec();
        events.retain(|event| !self.known.contains_key(&event.contract.id()));
        self.known.extend(of_all(&events, Runs::Two));
    }

    /// Digests that are only good for comparing with the records.
    pub fn for_comparing(&mut self, events: &[&Event]) -> BTreeMap<Id, Option<String>> {
        if !self.will_be_recorded {
            return of_all(events, Runs::One);
        }
        self.compute(events);
        self.known.clone()
    }

    /// `None` if the event's answers differ from run to run.
    pub fn of(&self, id: &Id) -> Option<&str> {
        self.known.get(id)?.as_deref()
    }

    /// Brings `folder` up to date. It keeps the records of events that may only have been left out.
    pub fn plan(
        &mut self,
        folder: &Path,
        events: &[&Event],
        is_dropped: impl Fn(&Id) -> bool,
    ) -> Vec<Edit> {
        self.compute(events);
        let name = |id: &Id| Some(format!("{}.v{}.{}", id.name, id.version, self.of(id)?));
        let mut missing: BTreeSet<String> = self.known.keys().filter_map(name).collect();
        let mut edits = Vec::new();
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let found = entry.file_name().to_string_lossy().into_owned();
            let is_ours = |(id, _): (Id, _)| self.known.contains_key(&id) || is_dropped(&id);
            if !missing.remove(&found) && parse(&found).is_some_and(is_ours) {
                edits.push(Edit::Remove(entry.path()));
            }
        }
        edits.extend(missing.iter().map(|name| Edit::Write(folder.join(name), String::new())));
        edits
    }
}

fn of_all(events: &[&Event], runs: Runs) -> BTreeMap<Id, Option<String>> {
    outbox_discover::transcripts(events, runs, |transcript| digest(&[transcript]))
}

/// The records that `commit` has. Two for one event come from a merge, and then neither holds.
pub fn recorded(
    repository: &Repository,
    commit: &str,
    folder: &Path,
) -> Result<BTreeMap<Id, Option<String>>> {
    let mut records = BTreeMap::new();
    let Some(folder) = repository.folder(folder) else { return Ok(records) };
    for file in repository.files(commit, &folder)? {
        if let Some((id, digest)) = file.path.strip_prefix(&folder).and_then(parse) {
            records.entry(id).and_modify(|it| *it = None).or_insert(Some(digest.to_owned()));
        }
    }
    Ok(records)
}

fn parse(file_name: &str) -> Option<(Id, &str)> {
    let (event, digest) = file_name.rsplit_once('.')?;
    Some((Id::from_stem(event)?, digest))
}
