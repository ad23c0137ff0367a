//! Stands in for `delivery` in a build of the contract commands alone.

use std::ffi::OsString;

use anyhow::{Result, bail};

use super::Outcome;
use crate::context::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    #[command(hide = true, disable_help_flag = true, name = "migrate")]
    #[command(aliases = ["capture", "cleanup", "connector", "doctor", "erase", "inbox", "monitor"])]
    #[command(aliases = ["peek", "publish", "relay", "replay", "sql", "status"])]
    NotBuilt {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        _arguments: Vec<OsString>,
    },
}

impl Command {
    pub fn run(self, _: &Context) -> Result<Outcome> {
        bail!(
            "this build has the contract commands alone; for the others, install \
             outbox-contracts again without `--no-default-features`"
        )
    }
}

/// `init` reads no database in this build.
#[derive(clap::Args)]
pub struct ProposeArgs {}

impl ProposeArgs {
    pub fn propose(&self, _: &crate::config::Config, _: &Context) -> Result<String> {
        Ok(String::new())
    }
}

/// An error and its causes.
pub fn describe_error(error: &anyhow::Error) -> String {
    format!("{error:#}")
}
