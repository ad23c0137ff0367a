//! Names one exact change, for waivers and approvals. Users commit these, so the recipe is fixed.

use outbox_compare::{Finding, Path, Rule};
use outbox_probe::Break;
use outbox_schema::outline;
use outbox_store::contract::{Contract, Id};
use outbox_store::settings::FINGERPRINT_DIGITS;
use sha2::{Digest, Sha256};

/// `change` states the old and the new side at `path`, and nothing else. So edits to docs or to
/// other fields keep the fingerprint, and another change to the same field gets a new one.
pub fn fingerprint(id: &Id, rule: Rule, path: &Path, change: &str) -> String {
    digest(&[&id.name, &id.version.to_string(), rule.id(), &path.to_string(), change])
}

/// The same for a change at a `place` in a named type, whichever events hold that type.
pub fn type_fingerprint(place: &str, rule: Rule, change: &str) -> String {
    digest(&[place, rule.id(), change])
}

/// Ties a type's fingerprint to its `source`, so that it does not match a namesake's. The first half
/// stays, since it is all that can be known of an event whose package is left out.
pub fn in_source(type_fingerprint: &str, source: &str) -> String {
    format!("{}{}", first_half(type_fingerprint), first_half(&digest(&[type_fingerprint, source])))
}

pub fn first_half(fingerprint: &str) -> &str {
    fingerprint.get(..FINGERPRINT_DIGITS / 2).unwrap_or(fingerprint)
}

/// A relative path, spelt the same on every system.
pub fn portable(file: &std::path::Path) -> String {
    Vec::from_iter(file.iter().map(|part| part.to_string_lossy())).join("/")
}

/// The `change` of a break that the real code showed. A refusal is known by the refused value,
/// since its words are a library's.
pub fn change_in_code(found: &Break, contract: &Contract) -> String {
    if ![Rule::MessageRefused, Rule::CapturedPayloadRefused].contains(&found.rule) {
        return change_in_words(found);
    }
    let value = found.value(&contract.body_path());
    serde_json::json!([found.proof.written_by, {"refused": value}]).to_string()
}

/// Stored waivers know a refusal by its words too.
pub fn change_in_words(found: &Break) -> String {
    serde_json::json!([found.proof.written_by, found.proof.error]).to_string()
}

/// The `change` of a finding on the payload, under these `variants` of the unions on the way.
pub fn exact_change(
    finding: &Finding,
    variants: &[String],
    old: &Contract,
    new: &Contract,
) -> String {
    // These say no more than "an integer" or "an object", which is true of many changes.
    let is_vague = matches!(
        finding.rule,
        Rule::TypeChanged
            | Rule::RequiredPropertyAdded
            | Rule::PropertyAddedToClosedObject
            | Rule::VariantAdded
            | Rule::ConditionChanged
            | Rule::Undecided
    );
    let sides = [old, new].map(|side| outline::constraints(&side.schema, finding.path.segments()));
    let mut variants = variants.to_vec();
    variants.sort();
    serde_json::json!([finding.change, variants, is_vague.then_some(sides)]).to_string()
}

/// One fingerprint for several.
pub fn joined(fingerprints: &[String]) -> String {
    digest(&fingerprints.iter().map(String::as_str).collect::<Vec<_>>())
}

pub fn digest(parts: &[&str]) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    hash.finalize().iter().take(FINGERPRINT_DIGITS / 2).map(|byte| format!("{byte:02x}")).collect()
}
