//! `outbox-contracts connector`

use anyhow::Result;
use outbox_ops::{database, setup};

use super::Outcome;
use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    /// Gives the host, port, database and SSL mode. Nothing connects to it
    #[arg(long, env = "DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
}

/// The URL of a stock PostgreSQL, to show the configuration before there is a database.
const EXAMPLE_URL: &str = "postgres://postgres@localhost:5432/postgres";

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let config = context.project()?.config;
    let url = args.database_url.as_deref().unwrap_or_else(|| {
        context
            .note(format!("no database is named, so this is for {EXAMPLE_URL}; set DATABASE_URL"));
        EXAMPLE_URL
    });
    let server = database::options(url)?;
    let connector = setup::connector(&config.debezium, &config.deployment(None)?.outbox, &server)?;
    context.print(format!("{connector:#}\n"))?;
    Ok(Outcome::Fine)
}
