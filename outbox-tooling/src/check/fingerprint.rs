//! Names one exact change, for waivers and approvals. Users commit these, so the recipe is fixed.

use sha2::{Digest, Sha256};

use crate::contract::Id;

pub const FINGERPRINT_DIGITS: usize = 16;

/// `change` states the old and the new side at `path`, and nothing else. So edits to docs or to
/// other fields keep the fingerprint, and another change to the same field gets a new one.
pub fn fingerprint(id: &Id, rule: &str, path: &str, change: &str) -> String {
    digest(&[&id.name, &id.version.to_string(), rule, path, change])
}

pub fn digest(parts: &[&str]) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    hash.finalize().iter().take(FINGERPRINT_DIGITS / 2).map(|byte| format!("{byte:02x}")).collect()
}
