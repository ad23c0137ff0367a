//! Builds the catalogue: a static site, an AsyncAPI document and the schemas with their index.

mod asyncapi;
mod diagram;
mod draft7;
mod event;
mod fields;
mod markdown;
mod output;
mod shape;
mod site;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use self::event::{Event, Version};
use self::output::Files;
use outbox_consumers::Consumers;
use outbox_diagnostics::Diagnostic;
use outbox_store::folder;
use outbox_store::settings;

/// The format of `index.json`.
const INDEX_FORMAT: u32 = 1;

pub struct Options<'a> {
    pub schemas: &'a Path,
    pub consumers: &'a Consumers,
    pub out: &'a Path,
    pub title: &'a str,
    /// Where `out` is served. By default, what the schemas' own `$id`s say.
    pub base_url: Option<&'a str>,
}

pub struct Built {
    pub events: usize,
    pub contracts: usize,
    /// What the manifests name in vain, and the catalogue therefore leaves out.
    pub problems: Vec<Diagnostic>,
}

pub fn build(options: &Options<'_>) -> Result<Built> {
    let contracts = folder::read(options.schemas)?;
    let base_url = match options.base_url {
        Some(url) => Some(settings::parse_base_url(url)?),
        None => stated_base_url(options.schemas)?,
    };
    let base_url = base_url.as_deref();
    let events = Event::all(&contracts, options.consumers)?;

    let mut files = site::render(options.title, &events, options.consumers)?;
    files.extend(contracts.iter().map(|contract| (contract.file(), contract.render(base_url))));
    let asyncapi = asyncapi::document(options.title, &events, base_url);
    files.insert("asyncapi.json".into(), format!("{asyncapi:#}\n"));
    files.insert("index.json".into(), format!("{:#}\n", index(&events, base_url)));
    output::write(options.out, &files)?;

    let problems = options.consumers.problems(&contracts, &[]);
    Ok(Built { events: events.len(), contracts: contracts.len(), problems })
}

fn stated_base_url(schemas: &Path) -> Result<Option<String>> {
    let entries = folder::entries(schemas)?;
    let ours = entries.iter().filter(|entry| matches!(entry.contract, Ok(Some(_))));
    let mut bases: BTreeSet<&str> =
        ours.filter_map(|entry| entry.url.as_ref()?.strip_suffix(&entry.file)).collect();
    ensure!(
        bases.len() <= 1,
        "the schemas' `$id`s differ in their base; choose one with --base-url"
    );
    Ok(bases.pop_first().map(str::to_owned))
}

fn index(events: &[Event<'_>], base_url: Option<&str>) -> Value {
    let entry = |event: &Event<'_>, version: &Version<'_>| {
        let (contract, meta) = (version.contract, &version.contract.meta);
        json!({
            "name": contract.name,
            "version": contract.version,
            "semver": meta.semver,
            "aggregate": meta.aggregate,
            "topic": meta.topic,
            "key": meta.key,
            "kind": meta.kind,
            "status": version.status,
            "path": contract.file(),
            "id": base_url.map(|base| contract.url(base)),
            "page": format!("{}#v{}", event.page, contract.version),
            "consumers": version.reader_names(),
        })
    };
    let contracts =
        events.iter().flat_map(|event| event.versions.iter().rev().map(move |it| entry(event, it)));
    json!({"format": INDEX_FORMAT, "contracts": contracts.collect::<Vec<_>>()})
}
