//! How far two revisions of a contract are apart, and so how far its `semver` must rise.

use outbox_compare::{Comparison, Error, Finding, Mode, Options, Schema, Verdict};
use outbox_probe::without_catch_alls;
use semver::Version;
use serde_json::Value;

use outbox_schema::outline::annotations;
use outbox_store::contract::{Contract, Meta};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distance {
    /// Only the spelling differs, if anything does.
    None,
    Docs,
    Meaning,
}

impl Distance {
    pub fn between(old: &Contract, new: &Contract) -> Self {
        let is_respelt = old.schema != new.schema;
        let accepts_the_same = || changes(old, new).is_ok_and(|it| it.verdict == Verdict::Same);
        if promises(&old.meta) != promises(&new.meta) || is_respelt && !accepts_the_same() {
            Self::Meaning
        } else if old.meta.deprecated != new.meta.deprecated
            || is_respelt && annotations(&old.schema) != annotations(&new.schema)
        {
            Self::Docs
        } else {
            Self::None
        }
    }

    /// The least revision that may follow `released`. The major always stays the event's version.
    pub fn revision_after(self, released: &Contract) -> Version {
        let Version { minor, patch, .. } = released.meta.semver;
        let (minor, patch) = match self {
            Self::None => (minor, patch),
            Self::Docs => (minor, patch.saturating_add(1)),
            Self::Meaning => (minor.saturating_add(1), 0),
        };
        Version::new(released.version.into(), minor, patch)
    }
}

pub fn compare(old: &Contract, new: &Contract, options: &Options) -> Result<Comparison, Error> {
    let mut comparison = compare_schemas(&old.schema, &new.schema, options)?;
    let typed = without_catch_alls(&old.schema).zip(without_catch_alls(&new.schema));
    let Some((old, new)) = typed else { return Ok(comparison) };
    // The catch-all takes every example on both sides, so none is made.
    let options = Options { examples: false, ..*options };
    for mut change in compare_schemas(&old.schema, &new.schema, &options)?.findings {
        let is_told =
            |told: &Finding| change.path.starts_with(&told.path) && !told.verdict.is_compatible();
        if old.is_broken_by(&change, &new) && !comparison.findings.iter().any(is_told) {
            change.message += "; the other side reads it only as its catch-all variant";
            comparison.verdict = comparison.verdict.max(change.verdict);
            comparison.findings.push(change);
        }
    }
    Ok(comparison)
}

fn compare_schemas(old: &Value, new: &Value, options: &Options) -> Result<Comparison, Error> {
    outbox_compare::compare(&Schema::new(old.clone())?, &Schema::new(new.clone())?, options)
}

/// Every change to the payload, in either direction, without the cost of examples.
pub fn changes(old: &Contract, new: &Contract) -> Result<Comparison, Error> {
    compare(old, new, &Options { mode: Mode::Full, examples: false })
}

fn promises(meta: &Meta) -> impl PartialEq {
    let Meta { aggregate, key, topic, envelope, kind, sequence, deprecated, retired, .. } = meta;
    (aggregate, key, topic, envelope, kind, sequence, deprecated.is_some(), retired)
}

/// Whether the envelope changed, and the event's own fields did not.
pub fn differ_only_in_envelope(old: &Contract, new: &Contract) -> bool {
    let body = |it: &Contract| it.meta.envelope.body_schema(&it.id(), &it.schema);
    let options = Options { mode: Mode::Full, examples: false };
    old.meta.envelope != new.meta.envelope
        && compare_schemas(&body(old), &body(new), &options)
            .is_ok_and(|comparison| comparison.verdict == Verdict::Same)
}
