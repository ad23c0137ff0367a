//! `outbox-contracts relay`

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::Result;
use humantime::parse_duration;
use outbox_ops::relay::{self, Flags, Job};
use tracing_subscriber::EnvFilter;

use super::Outcome;
use crate::context::{Context, DatabaseArgs};

#[derive(clap::Args)]
#[command(after_help = "Flags override the [relay] section of outbox.toml. \
    OUTBOX_WEBHOOK_SECRET signs HTTP requests, and RUST_LOG filters the log.")]
pub struct Args {
    #[command(flatten)]
    database: DatabaseArgs,

    #[command(flatten)]
    settings: Flags,

    /// Deliver what is in the outbox now, then exit: 1 if any event is left
    #[arg(long)]
    once: bool,

    /// With --once, give up when events keep failing and none gets through for this long
    #[arg(long, value_name = "TIME", value_parser = parse_duration, default_value = "30s")]
    #[arg(requires = "once")]
    patience: Duration,

    /// The form of the log on stderr
    #[arg(long, default_value = "text")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let config = context.project()?.config;
    let deployment = config.deployment(None)?;
    let job = Job {
        database: args.database.options()?,
        outbox: deployment.outbox,
        columns: deployment.columns,
        topics: config.topics,
        settings: args.settings.override_file(config.relay)?,
        once: args.once.then_some(args.patience),
    };
    start_log(args.log_format);
    Ok(Outcome::failing_if(!context.block_on(relay::run(job))?))
}

fn start_log(format: LogFormat) {
    // The Kafka client's own log repeats what the sink reports.
    let filter = EnvFilter::try_from_default_env()
        .unwrap_or_else(|_| EnvFilter::new("info,sqlx=error,librdkafka=off"));
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    match format {
        LogFormat::Text => {
            let has_colour =
                std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
            log.with_ansi(has_colour).init();
        }
        LogFormat::Json => log.json().init(),
    }
}
