//! `outbox-contracts completions`

use anyhow::Result;
use clap::CommandFactory;

use super::Outcome;
use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    /// The shell that will load the script
    shell: clap_complete::Shell,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let mut script = Vec::new();
    clap_complete::generate(
        args.shell,
        &mut crate::Cli::command(),
        "outbox-contracts",
        &mut script,
    );
    context.print(String::from_utf8(script)?)?;
    Ok(Outcome::Fine)
}
