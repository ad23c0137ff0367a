//! All that the catalogue says about an event.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use outbox_compare::{Options, Schema, Verdict};
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::fields::{self, Row};
use outbox_consumers::{Consumer, Consumers};
use outbox_store::contract::{Contract, Meta};
use outbox_store::routing;

#[derive(Serialize)]
pub struct Event<'a> {
    pub name: &'a str,
    /// That of the newest version, as is the description.
    pub aggregate: &'a str,
    description: Option<&'a str>,
    pub page: String,
    /// The newest first.
    pub versions: Vec<Version<'a>>,
    /// For searching.
    field_paths: BTreeSet<String>,
}

#[derive(Serialize)]
pub struct Version<'a> {
    #[serde(skip)]
    pub contract: &'a Contract,
    pub number: u32,
    pub status: Status,
    pub description: Option<&'a str>,
    meta: &'a Meta,
    file: String,
    fields: Vec<Row<'a>>,
    #[serde(skip)]
    pub example: Option<Value>,
    example_text: Option<String>,
    readers: Vec<Reader<'a>>,
    history: Option<History>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Released,
    Deprecated,
    Retired,
}

#[derive(Serialize)]
struct Reader<'a> {
    name: &'a str,
    owner: &'a str,
    /// `None` stands for the whole event.
    fields: Option<Vec<&'a str>>,
}

/// How a version differs from the one before.
#[derive(Serialize)]
struct History {
    since: u32,
    changes: Vec<Change>,
}

#[derive(Serialize)]
struct Change {
    verdict: Verdict,
    message: String,
}

impl<'a> Event<'a> {
    /// `contracts` are in order of name and version.
    pub fn all(contracts: &'a [Contract], consumers: &'a Consumers) -> Result<Vec<Self>> {
        contracts.chunk_by(|a, b| a.name == b.name).map(|it| Self::new(it, consumers)).collect()
    }

    fn new(contracts: &'a [Contract], consumers: &'a Consumers) -> Result<Self> {
        let mut versions = Vec::new();
        for (index, contract) in contracts.iter().enumerate().rev() {
            let version = Version::new(contract, contracts[..index].last(), consumers);
            versions.push(version.with_context(|| format!("cannot describe {}", contract.file()))?);
        }
        let rows = versions.iter().flat_map(|version| &version.fields);
        let field_paths = rows.filter(|row| !row.is_variant).map(|row| row.path.clone()).collect();
        let Version { contract: newest, description, .. } = versions[0];
        Ok(Self {
            name: &newest.name,
            aggregate: &newest.meta.aggregate,
            description,
            page: format!("events/{}.html", newest.name),
            versions,
            field_paths,
        })
    }
}

impl<'a> Version<'a> {
    fn new(
        contract: &'a Contract,
        previous: Option<&Contract>,
        consumers: &'a Consumers,
    ) -> Result<Self> {
        let schema = Schema::new(contract.schema.clone())?;
        let example = schema.samples().into_iter().next();
        let readers = consumers.readers(&contract.name, contract.version);
        Ok(Self {
            contract,
            number: contract.version,
            status: Status::of(contract),
            description: contract.schema["description"].as_str(),
            meta: &contract.meta,
            file: contract.file(),
            fields: fields::rows(contract, &readers),
            example_text: example.as_ref().map(|it| pretty(it, contract)).transpose()?,
            example,
            readers: readers.into_iter().map(|consumer| Reader::new(consumer, contract)).collect(),
            history: previous.map(|old| History::new(old, contract, &schema)).transpose()?,
        })
    }

    pub fn reader_names(&self) -> Vec<&'a str> {
        self.readers.iter().map(|reader| reader.name).collect()
    }
}

impl Status {
    fn of(contract: &Contract) -> Self {
        match contract.meta {
            Meta { retired: true, .. } => Self::Retired,
            Meta { deprecated: Some(_), .. } => Self::Deprecated,
            _ => Self::Released,
        }
    }
}

impl<'a> Reader<'a> {
    fn new(consumer: &'a Consumer, contract: &Contract) -> Self {
        let reads = consumer.reads_of(&contract.name, contract.version);
        let lists: Option<Vec<_>> = reads.map(|read| read.fields.as_deref()).collect();
        let fields = lists.map(|lists| lists.into_iter().flatten().map(|it| &*it.text).collect());
        Self { name: &consumer.name, owner: &consumer.owner, fields }
    }
}

impl History {
    fn new(old: &Contract, new: &Contract, new_schema: &Schema) -> Result<Self> {
        // That the number itself has changed goes without saying.
        let mut renumbered = old.schema.clone();
        if let Some(version) = renumbered.pointer_mut("/properties/version") {
            version.clone_from(&new.schema["properties"]["version"]);
        }
        let options = Options { examples: false, ..Options::default() };
        let comparison = outbox_compare::compare(&Schema::new(renumbered)?, new_schema, &options)?;
        let mut changes = routing_changes(&old.meta, &new.meta);
        changes.extend(
            comparison
                .findings
                .into_iter()
                .map(|it| Change { verdict: it.verdict, message: it.message }),
        );
        changes.extend(comparison.has_unlisted_breaks.then(|| Change {
            verdict: Verdict::Undecided,
            message: "there may be more changes than are listed".to_owned(),
        }));
        Ok(Self { since: old.version, changes })
    }
}

fn routing_changes(old: &Meta, new: &Meta) -> Vec<Change> {
    let broken = routing::broken(old, new).into_iter();
    let broken = broken.map(|it| Change { verdict: Verdict::Breaking, message: it.message });
    let added = new.sequence.as_ref().filter(|_| old.sequence.is_none()).map(|sequence| Change {
        verdict: Verdict::Additive,
        message: format!("{sequence} is now the sequence"),
    });
    broken.chain(added).collect()
}

/// The payload with its properties in the order of the field table.
fn pretty(payload: &Value, contract: &Contract) -> Result<String> {
    let mut properties: Vec<_> = payload.as_object().into_iter().flatten().collect();
    properties.sort_by_key(|(name, _)| fields::rank(name, contract));
    let mut text = Vec::new();
    serde_json::Serializer::pretty(&mut text).collect_map(properties)?;
    Ok(String::from_utf8(text)?)
}
