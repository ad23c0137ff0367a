//! `outbox-contracts export`

use std::path::PathBuf;

use anyhow::Result;
use outbox_export::Exported;
use outbox_store::folder;

use super::Outcome;
use crate::context::{Context, SchemasArg};

#[derive(clap::Args)]
pub struct Args {
    /// The folder to write in. Files that `export` did not write are left alone. Its own have no
    /// `x-outbox` block, so keep the contracts as the record
    #[arg(long, value_name = "DIR")]
    out: PathBuf,

    #[command(flatten)]
    schemas: SchemasArg,
}

pub fn run(Args { out, schemas }: Args, context: &Context) -> Result<Outcome> {
    let contracts = folder::read(&schemas.folder(&context.project()?))?;
    let Exported { files, warnings } = outbox_export::export(&contracts, &out)?;
    for warning in warnings {
        context.note(format_args!("warning: {warning}"));
    }
    context.print(format_args!("exported to {} (contracts: {files})\n", out.display()))?;
    Ok(Outcome::Fine)
}
