//! `outbox-contracts consumers`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use outbox_check::report::Format;
use outbox_consumers::Consumers;

use super::Outcome;
use crate::context::{Context, SchemasArg};

#[derive(clap::Args)]
pub struct Args {
    /// Manifests, or folders of them [default: the project's consumers folder]
    #[arg(value_name = "MANIFEST")]
    manifests: Vec<PathBuf>,

    #[command(flatten)]
    schemas: SchemasArg,

    /// Also fail if a deprecated version is read
    #[arg(long)]
    deny_deprecated: bool,

    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(mut args: Args, context: &Context) -> Result<Outcome> {
    let project = context.project()?;
    if args.manifests.is_empty() {
        args.manifests.push(project.path(&project.config.contracts.consumers));
    }
    let consumers = Consumers::load_paths(&args.manifests)?;
    ensure!(!consumers.all().is_empty(), "there is no manifest in {}", args.manifests[0].display());
    let report =
        outbox_check::manifests(&consumers, &args.schemas.folder(&project), args.deny_deprecated)?;
    context.print(report.render(args.format))?;
    Ok(Outcome::failing_if(report.fails()))
}
