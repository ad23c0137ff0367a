//! `outbox-contracts catalog`

use anyhow::Result;

use super::Outcome;
use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _context: &Context) -> Result<Outcome> {
    anyhow::bail!("`catalog` is not built yet")
}
