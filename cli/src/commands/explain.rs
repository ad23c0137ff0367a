//! `outbox-contracts explain`

use anyhow::{Result, anyhow};
use outbox_compare::Rule;

use super::Outcome;
use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    /// The rule's id, as in `error[type-changed]`; without one, every rule is listed
    rule: Option<String>,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    match args.rule {
        Some(id) => context.print(find(&id)?.explanation())?,
        None => context.print(Rule::listing())?,
    }
    Ok(Outcome::Fine)
}

fn find(id: &str) -> Result<Rule> {
    id.parse().map_err(|unknown| {
        anyhow!(
            "{unknown}\n  help: the rules of `doctor` are in the manual's docs/debezium.md, and \
             those of `status` in docs/operations.md"
        )
    })
}
