//! `outbox-contracts explain`

use anyhow::{Error, Result};
use outbox_diagnostics::Rule;

use super::Outcome;
use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    /// The rule's id, as in `error[type-changed]`; without one, every rule is listed
    rule: Option<String>,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    match args.rule {
        Some(id) => context.print(id.parse::<Rule>().map_err(Error::msg)?.explanation())?,
        None => context.print(Rule::listing())?,
    }
    Ok(Outcome::Fine)
}
