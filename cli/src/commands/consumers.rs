//! `outbox-contracts consumers`

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use outbox_tooling::consumers::Consumers;
use outbox_tooling::store;

use super::Outcome;
use crate::context::{Context, Project};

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

/// The flag of every command that works from published contracts alone.
#[derive(clap::Args)]
pub struct SchemasArg {
    /// The folder of published contracts [default: the project's]
    #[arg(long, value_name = "DIR")]
    schemas: Option<PathBuf>,
}

impl SchemasArg {
    pub fn folder(self, project: &Project) -> PathBuf {
        self.schemas.unwrap_or_else(|| in_project(project, &project.config.contracts.schemas))
    }
}

/// A path from the settings, spelt from the current folder if it lies within that.
pub fn in_project(project: &Project, path: &Path) -> PathBuf {
    let path = project.root(Path::new("")).join(path);
    let here = std::env::current_dir().unwrap_or_default();
    let within = path.strip_prefix(here).ok().filter(|within| *within != Path::new(""));
    within.unwrap_or(&path).to_owned()
}

pub fn run(mut args: Args, context: &Context) -> Result<Outcome> {
    let project = context.project()?;
    if args.manifests.is_empty() {
        args.manifests.push(in_project(&project, &project.config.contracts.consumers));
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
