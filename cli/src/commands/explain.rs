//! `outbox-contracts explain`

use anyhow::Result;
use outbox_compare::Rule;

use super::Outcome;
use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    /// The rule's id, as in `error[type-changed]`; without one, every rule is listed
    rule: Option<Rule>,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    match args.rule {
        Some(rule) => context.print(rule.explanation())?,
        None => context.print(Rule::listing())?,
    }
    Ok(Outcome::Fine)
}
