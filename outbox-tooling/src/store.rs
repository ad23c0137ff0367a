//! Reads a folder of published contracts, `<aggregate>/<Name>.v<N>.json`.
//!
//! The folder may hold other files. Only those with such a path and an `x-outbox` block are ours.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use crate::contract::{Contract, Id};
use crate::files;

/// Every contract in `folder`, retired ones too, in order of name and version.
pub fn read(folder: &Path) -> Result<Vec<Contract>> {
    let shown = folder.display();
    ensure!(folder.is_dir(), "{shown} is not a folder; `outbox-contracts generate` writes one");
    contracts(entries(folder)?).with_context(|| format!("cannot read the contracts in {shown}"))
}

/// Reads any JSON file, within the limits on size and nesting.
pub fn read_json(path: &Path) -> Result<Value> {
    parse_json(&files::read_text(path)?).with_context(|| format!("cannot read {}", path.display()))
}

/// A file whose path is a contract's.
pub(crate) struct Entry {
    /// The path within the schemas folder.
    pub file: String,
    pub id: Id,
    /// The file's `$id`.
    pub url: Option<String>,
    /// `None` if the file is someone else's.
    pub contract: Result<Option<Contract>>,
}

impl Entry {
    pub fn new(file: String, id: Id, text: Result<String>) -> Self {
        let document = text.and_then(|text| parse_json(&text));
        let url = document.as_ref().ok().and_then(|it| it["$id"].as_str()).map(str::to_owned);
        let contract = document.and_then(|document| Contract::from_document(id.clone(), document));
        Self { file, id, url, contract }
    }
}

/// The files in `folder` whose paths are contracts', sound or not. A missing folder has none.
pub(crate) fn entries(folder: &Path) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for aggregate in names_in(folder)? {
        for name in names_in(&folder.join(&aggregate))? {
            let file = format!("{aggregate}/{name}");
            if let Some(id) = Id::from_file(&file) {
                let text = files::read_text(&folder.join(&file));
                entries.push(Entry::new(file, id, text));
            }
        }
    }
    Ok(entries)
}

/// The contracts among `entries`, in order. A damaged, misplaced or doubled one is an error.
pub(crate) fn contracts(entries: Vec<Entry>) -> Result<Vec<Contract>> {
    let mut contracts = Vec::new();
    for Entry { file, contract, .. } in entries {
        if let Some(contract) = contract.with_context(|| file.clone())? {
            let home = contract.file();
            // A case-insensitive disk keeps a folder's first spelling.
            ensure!(
                home.eq_ignore_ascii_case(&file),
                "{file}: by its aggregate it belongs in {home}"
            );
            contracts.push(contract);
        }
    }
    contracts.sort_by_cached_key(Contract::id);
    if let Some([a, b]) = contracts.array_windows().find(|[a, b]| a.id() == b.id()) {
        bail!("{} is in both {} and {}; delete the wrong one", a.id(), a.file(), b.file());
    }
    Ok(contracts)
}

fn parse_json(text: &str) -> Result<Value> {
    serde_json::from_str(text).map_err(|error| {
        if error.to_string().starts_with("recursion limit") {
            anyhow!("it is over the nesting limit of 127 levels, at line {}", error.line())
        } else {
            anyhow!("it is not valid JSON: {error}")
        }
    })
}

fn names_in(folder: &Path) -> Result<Vec<String>> {
    let listing = fs::read_dir(folder).and_then(|listing| {
        let names = listing.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        names.collect::<Result<Vec<_>, _>>()
    });
    match listing {
        Ok(mut names) => {
            names.sort();
            Ok(names)
        }
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(Vec::new())
        }
        Err(error) => Err(error).with_context(|| format!("cannot list {}", folder.display())),
    }
}
