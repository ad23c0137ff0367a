//! Renders the pages. Their templates end in `.html`, so minijinja escapes every value
//! but the output of `markdown`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value, context};
use serde::Serialize;

use super::diagram::Diagram;
use super::event::{Event, Status};
use super::{Files, markdown};
use outbox_consumers::Consumers;

const TEMPLATES: [(&str, &str); 4] = [
    ("layout.html", include_str!("templates/layout.html")),
    ("parts.html", include_str!("templates/parts.html")),
    ("index.html", include_str!("templates/index.html")),
    ("event.html", include_str!("templates/event.html")),
];
const ASSETS: [(&str, &str); 2] = [
    ("assets/catalog.css", include_str!("assets/catalog.css")),
    ("assets/catalog.js", include_str!("assets/catalog.js")),
];

#[derive(Serialize)]
struct ConsumerCard<'a> {
    name: &'a str,
    owner: &'a str,
    description: Option<&'a str>,
    reads: Vec<VersionLink<'a>>,
}

#[derive(Serialize)]
struct VersionLink<'a> {
    name: &'a str,
    page: &'a str,
    number: u32,
    status: Status,
}

pub fn render(title: &str, events: &[Event<'_>], consumers: &Consumers) -> Result<Files> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_filter("urlencode", |text: &str| {
        percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string()
    });
    environment
        .add_filter("markdown", |text: &str| Value::from_safe_string(markdown::to_html(text)));
    for (name, source) in TEMPLATES {
        environment.add_template(name, source)?;
    }

    let mut files: Files = ASSETS.map(|(file, text)| (file.to_owned(), text.to_owned())).into();
    let mut by_aggregate: BTreeMap<&str, Vec<&Event<'_>>> = BTreeMap::new();
    for event in events {
        // The diagram links to the aggregates of older versions too.
        let aggregates = event.versions.iter().map(|it| it.contract.meta.aggregate.as_str());
        for aggregate in aggregates.collect::<BTreeSet<_>>() {
            by_aggregate.entry(aggregate).or_default().push(event);
        }
        let page = environment.get_template("event.html")?;
        let page = page.render(context! { title, root => "../", event => Serde(event) });
        files.insert(
            event.page.clone(),
            page.with_context(|| format!("cannot render {}", event.page))?,
        );
    }
    let index = environment.get_template("index.html")?.render(context! {
        title,
        root => "",
        event_count => events.len(),
        aggregates => Serde(&by_aggregate),
        consumers => Serde(consumer_cards(events, consumers)),
        diagram => Serde(Diagram::of(events)),
    });
    files.insert("index.html".into(), index.context("cannot render index.html")?);
    Ok(files)
}

fn consumer_cards<'a>(events: &'a [Event<'a>], consumers: &'a Consumers) -> Vec<ConsumerCard<'a>> {
    let mut links: BTreeMap<&str, Vec<VersionLink<'_>>> = BTreeMap::new();
    for Event { name, page, versions, .. } in events {
        for version in versions.iter().rev() {
            for reader in version.reader_names() {
                let link =
                    VersionLink { name, page, number: version.number, status: version.status };
                links.entry(reader).or_default().push(link);
            }
        }
    }
    (consumers.all().iter())
        .map(|consumer| ConsumerCard {
            name: &consumer.name,
            owner: &consumer.owner,
            description: consumer.description.as_deref(),
            reads: links.remove(consumer.name.as_str()).unwrap_or_default(),
        })
        .collect()
}
