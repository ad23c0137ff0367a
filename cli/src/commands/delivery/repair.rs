//! The flags that `replay`, `inbox`, `capture` and `erase` share.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result};
use outbox_ops::cleanup;
use outbox_ops::repair::{Action, Repair, Replacement};
use outbox_store::{files, folder};

use super::DatabaseArgs;
use crate::context::{Context, Format, SchemasArg};

#[derive(clap::Args)]
pub struct ReportArgs {
    #[command(flatten)]
    pub database: DatabaseArgs,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    /// How many rows to print; it never limits what is changed
    #[arg(long, default_value_t = 100, value_name = "ROWS")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub limit: u32,
}

#[derive(clap::Args)]
pub struct ChangeArgs {
    /// Why, for the audit
    #[arg(long, required_unless_present = "dry_run", value_name = "TEXT")]
    reason: Option<String>,
    /// Who, for the audit, which also records the database user
    #[arg(long, env = if cfg!(windows) { "USERNAME" } else { "USER" }, value_name = "NAME")]
    actor: Option<String>,
    /// Print what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl ChangeArgs {
    pub fn repair(&self, action: Action) -> Result<Repair> {
        Repair::new(action, self.reason.clone().filter(|_| !self.dry_run), self.actor.clone())
    }
}

#[derive(clap::Args)]
pub struct MendArgs {
    /// The file with the new payload; `-` is stdin
    #[arg(long, value_name = "FILE")]
    payload: PathBuf,
    #[command(flatten)]
    schemas: SchemasArg,
    /// For an event that has no contract, such as a captured one: check only that it is JSON
    #[arg(long, conflicts_with = "schemas")]
    no_contract: bool,
    #[command(flatten)]
    change: ChangeArgs,
}

impl MendArgs {
    pub fn read(&self, context: &Context) -> Result<(Replacement, Repair)> {
        let repair = self.change.repair(Action::Mend)?;
        let text = if self.payload.as_os_str() == "-" {
            files::text(std::io::stdin()).context("cannot read stdin")?
        } else {
            files::read_text(&self.payload)?
        };
        let folder = self.schemas.clone().folder(&context.project()?);
        let contracts = (!self.no_contract).then(|| folder::read(&folder)).transpose().context(
            "the new payload needs a contract; name their folder with --schemas, or pass \
             --no-contract if the event has none",
        )?;
        Ok((Replacement::new(&text, contracts)?, repair))
    }
}

/// The flag of every command that can send an event again.
#[derive(clap::Args)]
pub struct WindowArg {
    /// Allow events so old that inboxes may apply them a second time
    #[arg(long)]
    beyond_replay_window: bool,
}

impl WindowArg {
    /// The age beyond which an event is refused, if there is one.
    pub fn limit(&self, settings: &cleanup::Settings) -> Option<Duration> {
        (!self.beyond_replay_window).then_some(settings.replay_window)
    }
}
