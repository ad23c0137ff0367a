//! `outbox-contracts waive`

use std::path::PathBuf;

use anyhow::Result;
use chrono::NaiveDate;
use outbox_store::settings::{parse_fingerprint, parse_reason};

use super::Outcome;
use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    /// The fingerprint of each finding to accept, as `check` prints it
    #[arg(required = true, value_name = "FINGERPRINT", value_parser = parse_fingerprint)]
    fingerprints: Vec<String>,

    /// Why the break is safe
    #[arg(long, value_name = "TEXT", value_parser = parse_reason)]
    reason: String,

    /// The last day, in UTC, on which the waiver holds, such as 2030-01-31
    #[arg(long, value_name = "DAY")]
    expires: Option<NaiveDate>,

    /// The path to Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let project = context.project_of(args.manifest_path.as_deref())?;
    // A new file anywhere else would move the schemas folder with it.
    let file = match project.config_file {
        Some(file) => file,
        None => outbox_discover::workspace_root(args.manifest_path)?
            .join(outbox_declaration::file::NAME),
    };
    let mut new = Vec::new();
    for fingerprint in args.fingerprints {
        if project.config.waivers.iter().any(|it| *it.fingerprint.get_ref() == fingerprint) {
            context
                .note(format_args!("{fingerprint} is waived already; edit the file to renew it."));
        } else if !new.contains(&fingerprint) {
            new.push(fingerprint);
        }
    }
    if !new.is_empty() {
        outbox_check::waive(&file, &new, &args.reason, args.expires)?;
        context.print(format_args!("waived {} in {}\n", new.join(", "), file.display()))?;
        context.note("next: run `outbox-contracts generate`");
    }
    Ok(Outcome::Fine)
}
