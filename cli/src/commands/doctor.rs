//! `outbox-contracts doctor`

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use clap::builder::PossibleValuesParser;
use outbox_ops::database;
use outbox_ops::doctor::{self, Connector, Inspection};
use outbox_store::files;
use serde_json::json;

use super::Outcome;
use super::sql::DeliveryArgs;
use crate::context::{Context, DatabaseArgs, Format};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    database: DatabaseArgs,

    #[command(flatten)]
    delivery: DeliveryArgs,

    /// A connector's JSON configuration, to check as well
    #[arg(long, value_name = "FILE")]
    connector: Option<PathBuf>,

    /// The most WAL that the slot may hold back
    #[arg(long, default_value_t = 1024, value_name = "MIB")]
    max_slot_lag_mib: u32,

    /// The longest that a transaction may be open
    #[arg(long, default_value = "5m", value_name = "DURATION")]
    max_transaction_age: humantime::Duration,

    /// Leave out the findings of this rule; can be repeated
    #[arg(long, value_name = "RULE", hide_possible_values = true)]
    #[arg(value_parser = PossibleValuesParser::new(doctor::RULES))]
    allow: Vec<String>,

    /// How to write the findings
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let config = context.project()?.config;
    let deployment = config.deployment(args.delivery.delivery)?;
    let connector = args.connector.as_deref().map(read_connector).transpose()?;
    let inspection = Inspection {
        outbox: &deployment.outbox,
        delivery: deployment.delivery(),
        debezium: &config.debezium,
        connector: connector.as_ref(),
        max_lag_bytes: i64::from(args.max_slot_lag_mib) << 20,
        max_transaction_age: *args.max_transaction_age,
    };
    let mut findings = context.block_on(async {
        let mut connection = database::connect(&args.database.options()?).await?;
        doctor::inspect(&mut connection, &inspection).await
    })?;
    findings.retain(|finding| !args.allow.iter().any(|rule| rule == finding.rule));
    context.print(match args.format {
        Format::Json => format!("{:#}\n", json!({ "findings": findings })),
        Format::Human if findings.is_empty() => "no findings\n".to_owned(),
        Format::Human => findings.iter().map(|finding| format!("{finding}\n\n")).collect(),
    })?;
    Ok(Outcome::failing_if(!findings.is_empty()))
}

fn read_connector(path: &Path) -> Result<Connector> {
    Connector::parse(&files::read_text(path)?)
        .with_context(|| format!("cannot read the connector in {}", path.display()))
}
