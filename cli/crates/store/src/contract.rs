//! One version of one event, as it is published.

mod layout;

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use outbox_compare::{Path, Segment};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::layout::render;
use crate::envelope::{Envelope, property_at};
use crate::id::is_safe_name;
pub use crate::id::{Id, version_number};

/// The newest format of contract files that this release reads.
const FORMAT: u64 = 2;
pub const META_KEYWORD: &str = "x-outbox";
/// What `key` holds when a method computes the key.
pub const COMPUTED_KEY: &str = "(computed)";
/// What `key` holds when the key is passed at enqueue.
pub const PASSED_KEY: &str = "(passed)";

#[derive(Clone, Debug, PartialEq)]
pub struct Contract {
    pub name: String,
    pub version: u32,
    pub meta: Meta,
    /// The JSON Schema of the whole payload, without `x-outbox` and `$id`.
    pub schema: Value,
}

/// A contract as one commit left it.
#[derive(Clone, Debug)]
pub struct Revision {
    pub contract: Contract,
    pub commit: String,
    /// As `2026-03-14`.
    pub date: String,
    /// The first line of the commit's message.
    pub subject: String,
}

/// The `x-outbox` block of a contract file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Meta {
    pub aggregate: String,
    /// The key's wire name, its path in the body such as `order.id`, [`COMPUTED_KEY`] or
    /// [`PASSED_KEY`].
    pub key: String,
    pub topic: String,
    #[serde(default, skip_serializing_if = "Envelope::is_default")]
    pub envelope: Envelope,
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sequence: Option<String>,
    /// The major is the event's version.
    pub semver: semver::Version,
    /// The deprecation note, which may be empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deprecated: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retired: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<RemovedProperty>,
}

/// A property that an earlier revision had. Old messages may still hold it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RemovedProperty {
    pub path: String,
    /// The tags of the variant that had it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub variant: BTreeMap<String, String>,
    /// Its schema as text, because code generators follow a `$ref` wherever they find one.
    pub schema: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Delta,
    Snapshot,
}

/// A file that a later release wrote. Unlike a damaged one, it must never be overwritten.
#[derive(Debug, thiserror::Error)]
#[error("it has format {0}, and this release reads up to {FORMAT}; upgrade outbox-contracts")]
pub struct NewerFormat(u64);

impl Contract {
    pub fn id(&self) -> Id {
        Id { name: self.name.clone(), version: self.version }
    }

    /// Where the payload holds the `key` or the `sequence` that the contract names.
    pub fn path_of(&self, field: &str) -> Path {
        let names = self.meta.envelope.names_to(&self.id(), &self.schema, field);
        names.into_iter().map(Segment::Property).collect()
    }

    /// The keys that lead to the event's own fields.
    pub fn body_path(&self) -> Vec<String> {
        self.meta.envelope.body_path(&self.id())
    }

    /// A path in the payload, from the event's own fields on.
    pub fn in_body(&self, path: &Path) -> Path {
        path.segments().iter().skip(self.body_path().len()).cloned().collect()
    }

    /// What the `type` column and the type header hold.
    pub fn event_type(&self) -> String {
        self.meta.envelope.event_type(&self.id())
    }

    /// The path within the schemas folder, with `/` on every system.
    pub fn file(&self) -> String {
        format!("{}/{}.v{}.json", self.meta.aggregate, self.name, self.version)
    }

    /// The `$id` of the contract when the schemas folder is served at `base_url`.
    pub fn url(&self, base_url: &str) -> String {
        format!("{}/{}", base_url.trim_end_matches('/'), self.file())
    }

    /// The whole published document: the schema, `x-outbox` and, under a base URL, `$id`.
    pub fn document(&self, base_url: Option<&str>) -> Value {
        let mut document = self.schema.clone();
        let mut meta = serde_json::json!(self.meta);
        // A file gets the oldest format that can state it, so earlier releases still read it.
        let fits_format_1 = self.meta.envelope.fits_format_1() && self.meta.key != PASSED_KEY;
        meta["format"] = if fits_format_1 { 1 } else { FORMAT }.into();
        if let Some(keywords) = document.as_object_mut() {
            keywords.insert(META_KEYWORD.to_owned(), meta);
            keywords.extend(base_url.map(|base| ("$id".to_owned(), self.url(base).into())));
        }
        document
    }

    /// The text of the contract's file. Equal contracts give equal bytes.
    pub fn render(&self, base_url: Option<&str>) -> String {
        layout::render(&self.document(base_url))
    }

    /// The event that a document with `x-outbox` describes, whatever its file is called.
    pub fn id_in(document: &Value) -> Option<Id> {
        let meta = &document[META_KEYWORD];
        let envelope = Envelope::deserialize(&meta["envelope"]).unwrap_or_default();
        if let Some(stated) = envelope.identify_schema(document) {
            return stated.ok();
        }
        let version = meta["semver"].as_str()?.split('.').next()?.parse().ok()?;
        Some(Id { name: document["title"].as_str()?.to_owned(), version })
    }

    /// Reads the document in the file of `id`. One without `x-outbox` is not a contract.
    pub fn from_document(id: Id, mut schema: Value) -> Result<Option<Self>> {
        let Some(keywords) = schema.as_object_mut() else { return Ok(None) };
        let Some(meta) = keywords.remove(META_KEYWORD) else { return Ok(None) };
        keywords.remove("$id");
        if let Some(format) = meta["format"].as_u64().filter(|format| *format > FORMAT) {
            bail!(NewerFormat(format));
        }
        let meta = Meta::deserialize(meta).context("its `x-outbox` block is not valid")?;
        ensure!(is_safe_name(&meta.aggregate), "{:?} is not a valid aggregate", meta.aggregate);
        for (path, named) in meta.envelope.constants(&id) {
            let stated = property_at(&schema, &path).get("const").unwrap_or(&named);
            let field = path.join(".");
            let agrees = *stated == named || version_number(stated).is_some_and(|it| named == it);
            ensure!(agrees, "its `{field}` is {stated}, but its file name says {named}");
        }
        Ok(Some(Self { name: id.name, version: id.version, meta, schema }))
    }
}
