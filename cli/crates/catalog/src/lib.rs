//! Builds the catalogue: a static site, an AsyncAPI document and the schemas with their index.

mod asyncapi;
mod changes;
mod diagram;
mod draft7;
mod event;
mod example;
mod field_type;
mod fields;
mod flow;
mod listed;
mod markdown;
mod notes;
mod output;
mod search;
mod services;
mod site;

use std::path::Path;

use anyhow::Result;
use outbox_consumers::Consumers;
use outbox_diagnostics::Diagnostic;
use outbox_store::settings;
use serde_json::{Value, json};

use self::event::{EventPage, Version};
pub use self::services::Service;

/// The format of `index.json`.
const INDEX_FORMAT: u32 = 1;

pub struct Options<'a> {
    pub services: &'a [Service],
    pub consumers: &'a Consumers,
    pub out: &'a Path,
    pub title: &'a str,
    /// Where `out` is served. By default, what the schemas' own `$id`s say.
    pub base_url: Option<&'a str>,
}

pub struct Built {
    pub events: usize,
    pub contracts: usize,
    /// What the manifests name and no contract has. The catalogue leaves it out.
    pub problems: Vec<Diagnostic>,
}

pub fn build(options: &Options<'_>) -> Result<Built> {
    let published = services::read(options.services)?;
    let contracts: Vec<_> = published.iter().map(|it| it.contract.clone()).collect();
    let base_url = match options.base_url {
        Some(url) => Some(settings::parse_base_url(url)?),
        None => services::stated_base_url(options.services)?,
    };
    let base_url = base_url.as_deref();
    let events = EventPage::all(&published, options.consumers)?;

    let mut files = site::render(options.title, &events, options.consumers)?;
    files.extend(contracts.iter().map(|contract| (contract.file(), contract.render(base_url))));
    let asyncapi = asyncapi::document(options.title, &events, base_url);
    files.insert("asyncapi.json".into(), format!("{asyncapi:#}\n"));
    files.insert("index.json".into(), format!("{:#}\n", index(&events, base_url)));
    output::write(options.out, &files)?;

    let problems = options.consumers.problems(&contracts, &[]);
    Ok(Built { events: events.len(), contracts: contracts.len(), problems })
}

fn index(events: &[EventPage<'_>], base_url: Option<&str>) -> Value {
    let entry = |event: &EventPage<'_>, version: &Version<'_>| {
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
            "producers": version.producers,
            "consumers": version.reader_names(),
        })
    };
    let contracts =
        events.iter().flat_map(|event| event.versions.iter().rev().map(move |it| entry(event, it)));
    json!({"format": INDEX_FORMAT, "contracts": contracts.collect::<Vec<_>>()})
}
