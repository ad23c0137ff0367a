//! `outbox-contracts diff`

use std::path::PathBuf;

use anyhow::Result;
use outbox_check::report::Format;
use outbox_compare::Mode;

use super::Outcome;
use super::check::mode_parser;
use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    /// The schema as it was, in any draft from 4 to 2020-12
    old: PathBuf,

    /// The schema as it is now
    new: PathBuf,

    /// Which directions must hold
    #[arg(long, value_parser = mode_parser(), default_value = "full")]
    mode: Mode,

    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let report = outbox_check::diff(&args.old, &args.new, args.mode)?;
    context.print(report.render(args.format))?;
    Ok(Outcome::failing_if(report.fails()))
}
