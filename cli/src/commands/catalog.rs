//! `outbox-contracts catalog`

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use outbox_catalog::{Built, Options, Service};
use outbox_consumers::Consumers;

use super::Outcome;
use crate::context::{Context, Project, SchemasArg};

#[derive(clap::Args)]
pub struct Args {
    /// The folder to build in. Files that `catalog` did not write are left alone
    #[arg(long, value_name = "DIR")]
    out: PathBuf,

    #[command(flatten)]
    schemas: SchemasArg,

    /// A producer's name and its folder of contracts, in place of --schemas; may be repeated
    #[arg(long = "service", value_name = "NAME=DIR", conflicts_with = "schemas")]
    #[arg(value_parser = named_folder)]
    services: Vec<(Option<String>, PathBuf)>,

    /// Leave out the revisions that git has of each event
    #[arg(long)]
    no_history: bool,

    /// A consumer manifest or a folder of them; may be repeated [default: the project's]
    #[arg(long, value_name = "PATH")]
    consumers: Vec<PathBuf>,

    /// The URL that the folder is served at, which gives each schema its `$id`
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,

    /// The name of the site and of the AsyncAPI document
    #[arg(long, default_value = "Event catalogue")]
    title: String,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let project = context.project()?;
    let settings = &project.config.contracts;
    let consumers = if args.consumers.is_empty() {
        Consumers::load_configured(&project.path(&settings.consumers), settings)?
    } else {
        Consumers::load_paths(&args.consumers)?
    };
    let mut folders = args.services;
    let is_own_folder = folders.is_empty() && !args.schemas.is_given();
    if folders.is_empty() {
        folders.push((None, args.schemas.folder(&project)));
    }
    let mut services = Vec::new();
    for (name, schemas) in folders {
        let history =
            if args.no_history { Ok(Vec::new()) } else { outbox_check::history(&schemas) };
        let history = history.unwrap_or_else(|error| {
            let folder = schemas.display();
            context.note(format_args!("warning: {folder} is shown with no history: {error:#}"));
            Vec::new()
        });
        let headers =
            if is_own_folder { headers_of(&project) } else { headers_around(&schemas, context) };
        services.push(Service { name, schemas, headers, history });
    }
    let Built { events, contracts, problems } = outbox_catalog::build(&Options {
        services: &services,
        consumers: &consumers,
        out: &args.out,
        title: &args.title,
        base_url: args.base_url.as_deref().or(settings.base_url.as_deref()),
    })?;
    for problem in problems {
        let problem = problem.with_severity(outbox_diagnostics::Severity::Warning);
        context.note(format_args!("{problem}\n"));
    }
    let index = args.out.join("index.html");
    context.print(format_args!(
        "built {} (events: {events}, versions: {contracts})\n",
        index.display()
    ))?;
    Ok(Outcome::Fine)
}

fn headers_of(project: &Project) -> Vec<String> {
    project.config.declaration.columns.headers().map(|(name, _)| name.to_owned()).collect()
}

/// The headers of the project that holds `schemas`, which may be another team's.
fn headers_around(schemas: &Path, context: &Context) -> Vec<String> {
    // A link leads into the project that owns the folder.
    let Ok(folder) = schemas.canonicalize() else { return Vec::new() };
    context.project_at(&folder).map(|project| headers_of(&project)).unwrap_or_else(|error| {
        let folder = schemas.display();
        context.note(format_args!("warning: {folder} is shown with no headers: {error:#}"));
        Vec::new()
    })
}

fn named_folder(text: &str) -> Result<(Option<String>, PathBuf)> {
    let parts =
        text.split_once('=').filter(|(name, folder)| !name.is_empty() && !folder.is_empty());
    let (name, folder) = parts.context("write it as in `orders=../orders/schemas`")?;
    Ok((Some(name.to_owned()), folder.into()))
}
