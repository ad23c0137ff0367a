//! `outbox-contracts migrate`

use anyhow::Result;
use outbox_ops::database;
use outbox_ops::setup::{self, ExistingRows, MigrateOptions};

use super::Outcome;
use super::sql::PlanArgs;
use crate::context::{Context, DatabaseArgs};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    database: DatabaseArgs,

    #[command(flatten)]
    plan: PlanArgs,

    /// Create no replication slot, for a database that no connector will read
    #[arg(long)]
    no_slot: bool,

    /// What to do with rows that are older than the slot
    #[arg(long, value_enum, default_value_t, value_name = "ACTION")]
    existing_rows: Existing,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Existing {
    /// Leave them unsent, and safe from `cleanup`
    #[default]
    Keep,
    /// Send them through Debezium, with their ids
    Send,
    /// Consumers already have them, so `cleanup` may delete them
    Delivered,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let plan = args.plan.plan(&context.project()?.config)?;
    let existing_rows = match args.existing_rows {
        Existing::Keep => ExistingRows::Keep,
        Existing::Send => ExistingRows::Send,
        Existing::Delivered => ExistingRows::Delivered,
    };
    let options = MigrateOptions { create_slot: !args.no_slot, existing_rows };
    context.block_on(async {
        let connection = database::connect(&args.database.options()?).await?;
        setup::migrate(connection, &plan, options, &|line| context.note(line)).await
    })?;
    Ok(Outcome::Fine)
}
