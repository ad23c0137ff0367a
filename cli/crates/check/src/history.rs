//! The revisions that git has of each contract.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use outbox_store::contract::{Id, Revision};
use outbox_store::files;
use outbox_store::folder::Entry;

use crate::baseline::Repository;

/// Older revisions of a contract are left out.
const MAX_REVISIONS: usize = 50;

/// Each committed state of the contracts in `schemas`, the newest first. Outside git there is none.
pub fn history(schemas: &Path) -> Result<Vec<Revision>> {
    let schemas = files::resolved(schemas);
    let Some(repository) = Repository::holding(&schemas) else { return Ok(Vec::new()) };
    let folder = repository.folder(&schemas).unwrap_or_default();
    let mut counts = BTreeMap::<Id, usize>::new();
    let mut edits = Vec::new();
    for edit in repository.edits(&folder)? {
        let Some(id) = Id::from_file(&edit.blob.path) else { continue };
        let count = counts.entry(id.clone()).or_default();
        *count += 1;
        if *count <= MAX_REVISIONS {
            edits.push((id, edit));
        }
    }
    let objects: Vec<&str> = edits.iter().map(|(_, edit)| edit.blob.object.as_str()).collect();
    let texts = repository.read(&objects)?;
    let mut revisions = Vec::new();
    for ((id, edit), text) in edits.into_iter().zip(texts) {
        // A file that was damaged in some old commit was no revision.
        if let Ok(Some(contract)) = Entry::new(edit.blob.path, id, text).contract {
            let (commit, date, subject) = (edit.commit, edit.date, edit.subject);
            revisions.push(Revision { contract, commit, date, subject });
        }
    }
    Ok(revisions)
}
