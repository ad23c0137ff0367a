//! `outbox-contracts consumers`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use outbox_tooling::consumers::Consumers;
use outbox_tooling::store;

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
}

pub fn run(mut args: Args, context: &Context) -> Result<Outcome> {
    let project = context.project()?;
    if args.manifests.is_empty() {
        args.manifests.push(project.path(&project.config.contracts.consumers));
    }
    let consumers = Consumers::load_paths(&args.manifests)?;
    let manifests = consumers.all().len();
    ensure!(manifests > 0, "there is no manifest in {}", args.manifests[0].display());
    let contracts = store::read(&args.schemas.folder(&project))?;

    let mut problems = consumers.problems(&contracts, &[]);
    for mut deprecation in consumers.deprecations(&contracts) {
        deprecation.is_warning = !args.deny_deprecated;
        problems.push(deprecation);
    }
    for problem in &problems {
        context.print(format_args!("{problem}\n\n"))?;
    }
    let warnings = problems.iter().filter(|problem| problem.is_warning).count();
    let errors = problems.len() - warnings;
    context
        .print(format_args!("manifests: {manifests}, errors: {errors}, warnings: {warnings}\n"))?;
    Ok(Outcome::failing_if(errors > 0))
}
