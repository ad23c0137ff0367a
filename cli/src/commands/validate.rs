//! `outbox-contracts validate`

use anyhow::Result;

use super::Outcome;
use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _context: &Context) -> Result<Outcome> {
    anyhow::bail!("`validate` is not built yet")
}
