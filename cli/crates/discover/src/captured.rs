//! Payloads that the user captured in production and committed.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufReader, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use outbox_store::contract::Id;
use outbox_store::validate;
use serde_json::Value;

/// The text of each payload, by event.
#[derive(Default, Hash)]
pub struct Captured(BTreeMap<Id, Vec<String>>);

impl Captured {
    /// Reads each `<Name>.v<N>.json` or `.jsonl` in `folder`, which need not exist.
    pub fn read(folder: &Path) -> Result<Self> {
        let unreadable = || format!("cannot read {}", folder.display());
        let entries = match fs::read_dir(folder) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(Self::default());
            }
            entries => entries.with_context(unreadable)?,
        };
        let files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>();
        let mut files = files.with_context(unreadable)?;
        files.sort();
        let mut captured = Self::default();
        for file in files {
            let Some(id) = file.file_name().and_then(|name| event_of(name.to_str()?)) else {
                continue;
            };
            let payloads = captured.0.entry(id).or_default();
            read_file(&file, payloads)
                .with_context(|| format!("cannot read {}", file.display()))?;
        }
        Ok(captured)
    }

    pub fn of(&self, name: &str, version: u32) -> &[String] {
        self.0.get(&Id { name: name.to_owned(), version }).map_or(&[], Vec::as_slice)
    }
}

pub fn parsed(payloads: &[String]) -> Vec<Value> {
    payloads.iter().filter_map(|text| serde_json::from_str(text).ok()).collect()
}

/// A label may follow the version, as in `OrderPlaced.v1.refunds.jsonl`.
fn event_of(file_name: &str) -> Option<Id> {
    let stem = file_name.strip_suffix(".jsonl").or(file_name.strip_suffix(".json"))?;
    stem.rmatch_indices(".v").find_map(|(at, _)| {
        let version = stem[at + 2..].split('.').next()?.parse().ok()?;
        Some(Id { name: stem[..at].to_owned(), version })
    })
}

fn read_file(file: &Path, payloads: &mut Vec<String>) -> Result<()> {
    validate::split(BufReader::new(File::open(file)?), &mut |(line, payload)| {
        let payload = payload.map_err(|reason| anyhow!("line {line} is not JSON: {reason}"))?;
        payloads.push(payload.get().to_owned());
        Ok(())
    })
}
