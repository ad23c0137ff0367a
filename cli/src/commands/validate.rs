//! `outbox-contracts validate`

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use outbox_store::folder;
use outbox_store::validate::{Fault, Tally, Validator};

use super::Outcome;
use crate::context::{Context, Format, SchemasArg};

#[derive(clap::Args)]
pub struct Args {
    /// Files of JSON or JSON Lines; `-` is stdin
    #[arg(value_name = "FILE", default_value = "-")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    schemas: SchemasArg,

    /// The event of payloads that have no envelope, as their `eventType` header names it
    #[arg(long = "type", value_name = "TYPE")]
    event_type: Option<String>,

    /// How to print each fault, on a line of its own
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let contracts = folder::read(&args.schemas.folder(&context.project()?))?;
    let mut validator = Validator::new(&contracts, args.event_type.as_deref());
    let print = |fault: Fault<'_>| match args.format {
        Format::Human => context.print(format_args!("{fault}\n")),
        Format::Json => context.print(format_args!("{}\n", serde_json::json!(fault))),
    };
    for file in &args.files {
        let (name, input): (String, io::Result<Box<dyn BufRead>>) = if file.as_os_str() == "-" {
            ("stdin".into(), Ok(Box::new(io::stdin().lock())))
        } else {
            (
                file.display().to_string(),
                File::open(file).map(|it| Box::new(BufReader::new(it)) as _),
            )
        };
        let checked = input.map_err(Into::into).and_then(|it| validator.check(&name, it, print));
        checked.with_context(|| format!("cannot validate {name}"))?;
    }
    let Tally { valid, invalid } = validator.tally();
    ensure!(valid + invalid > 0, "the input holds no payloads, so nothing was validated");
    context.note(format_args!("{valid} valid, {invalid} invalid"));
    Ok(Outcome::failing_if(invalid > 0))
}
