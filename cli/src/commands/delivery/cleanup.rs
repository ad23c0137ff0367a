//! `outbox-contracts cleanup`

use anyhow::Result;
use outbox_ops::cleanup::Cleanup;
use outbox_ops::database;
use serde_json::json;

use super::sql::DeliveryArgs;
use super::{DatabaseArgs, Outcome, block_on};
use crate::context::{Context, Format};

#[derive(clap::Args)]
pub struct Args {
    /// What to clean
    #[arg(value_enum, default_value_t)]
    target: Target,

    #[command(flatten)]
    database: DatabaseArgs,

    #[command(flatten)]
    delivery: DeliveryArgs,

    /// Delete rows older than this, such as 7d; `audit-retention` still holds [default: the retention in outbox.toml]
    #[arg(long, value_name = "DURATION")]
    older_than: Option<humantime::Duration>,

    /// Count the rows and delete none
    #[arg(long)]
    dry_run: bool,

    /// Where `migrate` may not stamp the slot, vouch that it was never dropped and created again
    #[arg(long)]
    trust_slot: bool,

    /// How to write the counts
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Target {
    /// Delivered events, in the outbox or the relay's archive, and the audit's old copies
    #[default]
    Outbox,
    /// The ids of events that consumers have handled, and the audit's old copies
    Inbox,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let config = context.project()?.config;
    let declaration = config.with_delivery(args.delivery.delivery);
    let older_than = args.older_than.map(Into::into);
    let Args { dry_run, trust_slot, .. } = args;
    let cleanup = Cleanup { settings: &config.cleanup, older_than, dry_run, trust_slot };
    let tables = block_on(async {
        let connection = &mut database::connect(&args.database.options()?).await?;
        match args.target {
            Target::Outbox => cleanup.outbox(connection, &declaration, &config.debezium).await,
            Target::Inbox => cleanup.inbox(connection, &declaration.inbox).await,
        }
    })?;
    context.print(match args.format {
        Format::Json => format!("{:#}\n", json!({ "tables": tables })),
        Format::Human if tables.is_empty() => {
            "nothing to clean: relays delete what they deliver, and there is no archive\n"
                .to_owned()
        }
        Format::Human => tables.iter().map(|table| format!("{table}\n")).collect(),
    })?;
    Ok(Outcome::failing_if(tables.iter().any(|table| table.kept > 0)))
}
