//! How a contract differs from its earlier version, and from its earlier revisions.

use anyhow::Result;
use outbox_compare::{Options, Schema, Verdict};
use outbox_store::contract::{Contract, Meta, Revision};
use outbox_store::routing;
use serde::Serialize;

#[derive(Serialize)]
pub struct Change {
    verdict: Verdict,
    pub message: String,
}

/// One line of a contract's history.
#[derive(Serialize)]
pub struct HistoryEntry<'a> {
    semver: String,
    commit: &'a str,
    date: &'a str,
    pub subject: &'a str,
    /// `None` for the oldest that is known.
    changes: Option<Vec<Change>>,
}

/// `revisions` have the newest first. A commit that only respelt the file is left out.
pub fn history<'a>(revisions: &[&'a Revision]) -> Result<Vec<HistoryEntry<'a>>> {
    let mut entries = Vec::new();
    for (index, Revision { contract, commit, date, subject }) in revisions.iter().enumerate() {
        let before = revisions.get(index + 1).map(|revision| &revision.contract);
        if before != Some(contract) {
            let changes = before.map(|old| between(old, contract)).transpose()?;
            let semver = contract.meta.semver.to_string();
            entries.push(HistoryEntry { semver, commit, date, subject, changes });
        }
    }
    Ok(entries)
}

pub fn between(old: &Contract, new: &Contract) -> Result<Vec<Change>> {
    // That the version's number has changed goes without saying.
    let mut renumbered = old.schema.clone();
    for key in old.meta.envelope.own_keys() {
        if let (Some(before), Some(now)) = (
            renumbered.get_mut("properties").and_then(|properties| properties.get_mut(key)),
            new.schema["properties"].get(key),
        ) {
            before.clone_from(now);
        }
    }
    let options = Options { examples: false, ..Options::default() };
    let (before, now) = (Schema::new(renumbered)?, Schema::new(new.schema.clone())?);
    let comparison = outbox_compare::compare(&before, &now, &options)?;

    let mut changes = of_routing(&old.meta, &new.meta);
    for finding in comparison.findings {
        changes.push(Change { verdict: finding.verdict, message: finding.message });
    }
    if comparison.has_unlisted_breaks {
        let message = "there may be more changes than are listed".to_owned();
        changes.push(Change { verdict: Verdict::Undecided, message });
    }
    if old.version == new.version {
        changes.extend(of_status(&old.meta, &new.meta));
    }
    Ok(changes)
}

fn of_routing(old: &Meta, new: &Meta) -> Vec<Change> {
    let broken = routing::broken(old, new).into_iter();
    let broken = broken.map(|it| Change { verdict: Verdict::Breaking, message: it.message });
    let added = new.sequence.as_ref().filter(|_| old.sequence.is_none()).map(|sequence| Change {
        verdict: Verdict::Additive,
        message: format!("{sequence} is now the sequence"),
    });
    broken.chain(added).collect()
}

fn of_status(old: &Meta, new: &Meta) -> Option<Change> {
    let message = match (&old.deprecated, &new.deprecated) {
        _ if new.retired && !old.retired => "it was retired",
        (None, Some(_)) => "it was deprecated",
        _ => return None,
    };
    Some(Change { verdict: Verdict::Same, message: message.to_owned() })
}
