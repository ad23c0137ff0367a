//! `outbox-contracts relay`

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::Result;
use humantime::parse_duration;
use outbox_ops::relay::{self, Job, SinkName, Template};
use tracing_subscriber::EnvFilter;

use super::Outcome;
use crate::context::{Context, DatabaseArgs};

#[derive(clap::Args)]
#[command(after_help = "Flags override the [relay] section of outbox.toml. \
    OUTBOX_WEBHOOK_SECRET signs HTTP requests, and RUST_LOG filters the log.")]
pub struct Args {
    #[command(flatten)]
    database: DatabaseArgs,

    /// Where events go. An event leaves the outbox once it is delivered
    #[arg(long)]
    sink: Option<Sink>,

    /// The HTTP sink's endpoint
    #[arg(long)]
    url: Option<String>,

    /// The Kafka sink's bootstrap servers
    #[arg(long, value_name = "HOST:PORT,...")]
    brokers: Option<String>,

    /// Deliver what is in the outbox now, then exit: 1 if any event is left
    #[arg(long)]
    once: bool,

    /// With --once, give up when every try has failed for this long
    #[arg(long, value_name = "TIME", value_parser = parse_duration, default_value = "30s")]
    #[arg(requires = "once")]
    patience: Duration,

    /// The name that `status` shows for this relay
    #[arg(long)]
    name: Option<String>,

    /// Serve metrics, health and the dashboard on a loopback PORT, on HOST:PORT, or `off`
    /// [default: 9464; off with --once]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<String>,

    /// How long a dead relay keeps its shards [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    lease: Option<Duration>,

    /// Rejections before an event is quarantined [default: 10]
    #[arg(long, value_name = "N")]
    max_attempts: Option<u32>,

    /// The first wait before a retry [default: 500ms]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    min_backoff: Option<Duration>,

    /// The longest wait before a retry [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    max_backoff: Option<Duration>,

    /// The form of the log on stderr
    #[arg(long, default_value = "text")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Sink {
    Kafka,
    Http,
    Stdout,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let config = context.project()?.config;
    let deployment = config.deployment(None)?;
    let mut settings = config.relay;
    let sink = args.sink.map(|sink| match sink {
        Sink::Kafka => SinkName::Kafka,
        Sink::Http => SinkName::Http,
        Sink::Stdout => SinkName::Stdout,
    });
    settings.sink = sink.or(settings.sink);
    settings.http.url = args.url.map(Template).or(settings.http.url);
    settings.kafka.brokers = args.brokers.map(Template).or(settings.kafka.brokers);
    settings.name = args.name.or(settings.name);
    settings.listen = args.listen.or(settings.listen);
    settings.lease = args.lease.or(settings.lease);
    settings.max_attempts = args.max_attempts.or(settings.max_attempts);
    settings.min_backoff = args.min_backoff.or(settings.min_backoff);
    settings.max_backoff = args.max_backoff.or(settings.max_backoff);
    let job = Job {
        database: args.database.options()?,
        outbox: deployment.outbox,
        settings,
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
