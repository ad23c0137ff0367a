//! `outbox-contracts catalog`

use std::path::PathBuf;

use anyhow::Result;
use outbox_catalog::{Built, Options};
use outbox_consumers::Consumers;

use super::Outcome;
use crate::context::{Context, SchemasArg};

#[derive(clap::Args)]
pub struct Args {
    /// The folder to build in. Files that `catalog` did not write are left alone
    #[arg(long, value_name = "DIR")]
    out: PathBuf,

    #[command(flatten)]
    schemas: SchemasArg,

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
    let Built { events, contracts, problems } = outbox_catalog::build(&Options {
        schemas: &args.schemas.folder(&project),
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
