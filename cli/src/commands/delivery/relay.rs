//! `outbox-contracts relay`

use std::time::Duration;

use anyhow::Result;
use humantime::parse_duration;
use outbox_contracts::Delivery;
use outbox_ops::health::monitor::Target;
use outbox_ops::health::status::Subject;
use outbox_ops::relay::{self, Flags, Job};

use super::log::LogArgs;
use super::publish::RegistryArgs;
use super::{DatabaseArgs, Outcome, block_on};
use crate::context::Context;

#[derive(clap::Args)]
#[command(after_help = "Flags override the [relay] section of outbox.toml. \
    OUTBOX_WEBHOOK_SECRET signs HTTP requests, and RUST_LOG filters the log.")]
pub struct Args {
    #[command(flatten)]
    database: DatabaseArgs,

    #[command(flatten)]
    settings: Flags,

    /// Deliver what is in the outbox now, or wait for the relay that holds it, then exit: 1 if
    /// any event is left, and 2 if the database or the sink is out
    #[arg(long)]
    once: bool,

    /// With --once, give up when events keep failing and none gets through for this long
    #[arg(long, value_name = "TIME", value_parser = parse_duration, default_value = "30s")]
    #[arg(requires = "once")]
    patience: Duration,

    #[command(flatten)]
    registry: RegistryArgs,

    #[command(flatten)]
    log: LogArgs,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let project = context.project()?;
    let registry = args.registry.settings(&project);
    let config = project.config;
    let declaration = config.with_delivery(Some(Delivery::Polling));
    let invocation = args.database.invocation(project.config_file.as_deref(), &config);
    let subject = Subject {
        declaration,
        debezium: config.debezium,
        captures: config.captures,
        is_inbox_only: false,
        invocation,
    };
    let job = Job {
        target: Target { database: args.database.options()?, subject, limits: config.status },
        settings: args.settings.override_file(config.relay)?,
        flags: args.settings,
        registry,
        once: args.once.then_some(args.patience),
    };
    args.log.start();
    Ok(Outcome::failing_if(!block_on(relay::run(job))?))
}
