//! How far two revisions of a contract are apart, and so how far its `semver` must rise.

use std::collections::BTreeSet;

use outbox_compare::{Comparison, Error, Mode, Options, Schema, Verdict};
use semver::Version;
use serde_json::Value;

use crate::contract::{Contract, Meta};

/// `title` is left out because it often holds the Rust type's name, which may change freely.
const ANNOTATIONS: [&str; 4] = ["description", "default", "examples", "deprecated"];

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
    let (old, new) = (Schema::new(old.schema.clone())?, Schema::new(new.schema.clone())?);
    outbox_compare::compare(&old, &new, options)
}

/// Every change to the payload, in either direction, without the cost of examples.
pub fn changes(old: &Contract, new: &Contract) -> Result<Comparison, Error> {
    compare(old, new, &Options { mode: Mode::Full, examples: false })
}

fn promises(meta: &Meta) -> impl PartialEq {
    let Meta { aggregate, key, topic, kind, sequence, semver: _, deprecated, retired } = meta;
    (aggregate, key, topic, kind, sequence, deprecated.is_some(), retired)
}

/// Each annotation with the name of the nearest property. References are followed, so it does not
/// matter what a definition is called or whether it is inlined.
fn annotations(root: &Value) -> BTreeSet<(&str, &'static str, String)> {
    let mut found = BTreeSet::new();
    let mut followed = BTreeSet::new();
    let mut pending = vec![("", root)];
    while let Some((property, schema)) = pending.pop() {
        if let Value::Array(schemas) = schema {
            pending.extend(schemas.iter().map(|schema| (property, schema)));
        }
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            if let Some(keyword) = ANNOTATIONS.into_iter().find(|listed| listed == keyword) {
                found.insert((property, keyword, value.to_string().replace("\\r\\n", "\\n")));
                continue;
            }
            match (keyword.as_str(), value) {
                ("$ref", Value::String(target)) if followed.insert((property, target)) => {
                    pending.extend(resolve(root, target).map(|target| (property, target)));
                }
                ("properties", Value::Object(properties)) => {
                    pending.extend(properties.iter().map(|(name, schema)| (name.as_str(), schema)));
                }
                ("$defs" | "const" | "enum", _) => {}
                _ => pending.push((property, value)),
            }
        }
    }
    found
}

fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let pointer = percent_encoding::percent_decode_str(reference.strip_prefix('#')?);
    root.pointer(&pointer.decode_utf8().ok()?)
}
