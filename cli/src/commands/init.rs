//! `outbox-contracts init`

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use outbox_check::init;

use super::Outcome;
use super::delivery::ProposeArgs;
use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    /// Also write a job that runs `check` on this CI service
    #[arg(long, value_name = "SERVICE")]
    ci: Option<init::Ci>,

    #[command(flatten)]
    database: ProposeArgs,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let here = std::env::current_dir().context("cannot find the current folder")?;
    // A second file would hide the one that already governs this folder.
    let project = context.project()?;
    let proposed = args.database.propose(&project.config, context)?;
    let config_file = project.config_file;
    let config_file = config_file.unwrap_or_else(|| here.join(outbox_declaration::file::NAME));
    let setup = init::run(&config_file, &proposed, args.ci)?;

    let shown = |file: &PathBuf| file.strip_prefix(&here).unwrap_or(file).display().to_string();
    for file in &setup.created {
        context.print(format_args!("created {}\n", shown(file)))?;
    }
    for file in &setup.kept {
        context.print(format_args!("kept {}, which already exists\n", shown(file)))?;
    }
    for step in &setup.next_steps {
        context.note(format_args!("next: {step}"));
    }
    Ok(Outcome::Fine)
}
