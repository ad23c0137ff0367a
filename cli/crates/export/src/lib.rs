//! Writes the contracts again, in a spelling that code generators handle.
//!
//! Internal to the `outbox-contracts` command. Its API can change in any release.

mod respell;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use outbox_compare::{Options, Schema, Verdict, compare};
use outbox_store::contract::{self, Contract};
use outbox_store::{files, folder};
use serde_json::Value;

/// The `$comment` of every exported file. No file without it is replaced or removed.
const MARK: &str = "Written by `outbox-contracts export` for code generators. Do not edit.";

pub struct Exported {
    pub files: usize,
    /// A sentence for each contract that had to keep its own spelling.
    pub warnings: Vec<String>,
}

/// Exports every contract to `<aggregate>/<Name>.v<N>.json` in `out`, and removes the exports of
/// contracts that are gone.
pub fn export(contracts: &[Contract], out: &Path) -> Result<Exported> {
    let mut warnings = Vec::new();
    let mut texts = BTreeMap::new();
    for contract in contracts {
        let mut schema = respell::for_generators(&contract.schema);
        if let Err(error) = check_same(&contract.schema, &schema) {
            warnings.push(format!("{} keeps the spelling of its contract: {error}", contract.id()));
            schema = contract.schema.clone();
        }
        schema["$comment"] = MARK.into();
        texts.insert(contract.file(), contract::render(&schema));
    }

    for path in texts.keys().map(|file| out.join(file)) {
        ensure!(
            path.symlink_metadata().is_err() || is_exported(&path),
            "{} was not written by `export`; move it away, or choose another --out",
            path.display()
        );
    }
    for entry in folder::entries(out)? {
        let path = out.join(&entry.file);
        if !texts.contains_key(&entry.file) && is_exported(&path) {
            fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
    }
    for (file, text) in &texts {
        files::write_atomically(&out.join(file), text)?;
    }
    Ok(Exported { files: texts.len(), warnings })
}

/// Fails unless the comparison proves that the two accept the same payloads.
fn check_same(contract: &Value, export: &Value) -> Result<()> {
    let (contract, export) = (Schema::new(contract.clone())?, Schema::new(export.clone())?);
    let comparison = compare(&contract, &export, &Options::default())?;
    let reason = comparison.findings.first().map_or("they differ", |finding| &finding.message);
    ensure!(comparison.verdict == Verdict::Same, "in the other spelling, {reason}");
    Ok(())
}

fn is_exported(path: &Path) -> bool {
    folder::read_json(path).is_ok_and(|schema| schema["$comment"] == MARK)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_respelling_that_changes_the_meaning_is_caught() {
        // The list names the known values, and here the `anyOf` beside it admits fewer strings.
        let short = json!({"type": "string", "maxLength": 3});
        let contract = json!({"x-extensible-enum": ["a"], "anyOf": [short, {"type": "null"}]});
        check_same(&contract, &respell::for_generators(&contract)).unwrap();
        let error = check_same(&contract, &json!({"type": "string"})).unwrap_err();
        assert!(error.to_string().starts_with("in the other spelling, the payload"), "{error}");
    }
}
