//! Payloads that the user captured in production and committed.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufReader, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use outbox_diagnostics::{Diagnostic, Location, Rule};
use outbox_store::contract::Id;
use outbox_store::validate;
use serde_json::Value;

use crate::event::Event;
use crate::unexported::Absent;

/// The text of each payload, by event.
#[derive(Default, Hash)]
pub struct Captured {
    payloads: BTreeMap<Id, Vec<String>>,
    /// Each JSON file, with the event that its name gives.
    files: Vec<(PathBuf, Option<Id>)>,
}

impl Captured {
    /// Reads each `<Name>.v<N>.json`, `.jsonl` or `.ndjson` in `folder`, which need not exist.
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
            let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
            if !matches!(extension.to_str(), Some("json" | "jsonl" | "ndjson")) {
                continue;
            }
            let id = file.file_stem().and_then(|stem| event_of(stem.to_str()?));
            captured.files.push((file.clone(), id.clone()));
            let Some(id) = id else { continue };
            let payloads = captured.payloads.entry(id).or_default();
            read_file(&file, payloads)
                .with_context(|| format!("cannot read {}", file.display()))?;
        }
        Ok(captured)
    }

    pub fn of(&self, id: &Id) -> &[String] {
        self.payloads.get(id).map_or(&[], Vec::as_slice)
    }

    /// A warning for each file that no code reads, so that a misspelt name does not pass for a test.
    pub fn without_event(&self, events: &[Event], absent: &Absent) -> Vec<Diagnostic> {
        let may_exist = |id: &Id| {
            events.iter().any(|event| event.contract.id() == *id) || absent.may_include(id)
        };
        let mut warnings = Vec::new();
        for (file, id) in &self.files {
            let message = match id {
                Some(id) if may_exist(id) => continue,
                Some(id) => format!("these payloads are not read: the code has no event {id}"),
                None => "these payloads are not read: the file's name gives no event".to_owned(),
            };
            let rule = Rule::CapturedPayloadUnused;
            let warning = Diagnostic::warning(rule, message, rule.safe_way(None));
            warnings.push(warning.at(Location::top(file)));
        }
        warnings
    }
}

pub fn parsed(payloads: &[String]) -> Vec<Value> {
    payloads.iter().filter_map(|text| serde_json::from_str(text).ok()).collect()
}

/// A label may follow the version, as in `OrderPlaced.v1.refunds.jsonl`.
fn event_of(stem: &str) -> Option<Id> {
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
