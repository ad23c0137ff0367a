//! `outbox-contracts check`, and the flags that it shares with `generate` and `diff`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use outbox_check::report::Format;
use outbox_check::{CrossRead, Options, Review};
use outbox_compare::Mode;
use outbox_discover::Selection;

use super::Outcome;
use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    #[command(flatten)]
    review: ReviewArgs,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let report = args.review.run(context, CrossRead::InGit, false)?.report;
    context.print(report.render(args.format))?;
    Ok(Outcome::failing_if(report.fails()))
}

/// Which events to judge, and against what.
#[derive(clap::Args)]
pub struct ReviewArgs {
    /// The commit that holds the released contracts; `REF...` is the merge base with REF
    /// [default: the CI's base branch, else the merge base with the default branch]
    #[arg(long, value_name = "REF")]
    against: Option<String>,

    /// Which directions must hold; give `generate` the same [default: `mode` in outbox.toml, else full]
    #[arg(long, value_parser = mode_parser())]
    mode: Option<Mode>,

    /// Fail outside git too, where there is no released code to build
    #[arg(long, overrides_with = "require_cross_reading")]
    require_cross_reading: bool,

    #[command(flatten)]
    cargo: CargoArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Cargo options")]
struct CargoArgs {
    /// The path to Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,

    /// Only this package; can be repeated
    #[arg(short, long = "package", value_name = "SPEC")]
    packages: Vec<String>,

    /// Every package in the workspace, which is the default
    #[arg(long)]
    workspace: bool,

    /// Leave this package out; can be repeated
    #[arg(long, value_name = "SPEC")]
    exclude: Vec<String>,

    /// Features to turn on, separated by spaces or commas
    #[arg(short = 'F', long)]
    features: Vec<String>,

    /// Turn on every feature
    #[arg(long)]
    all_features: bool,

    /// Leave the `default` feature off
    #[arg(long)]
    no_default_features: bool,

    /// Fail if Cargo.lock would change
    #[arg(long)]
    locked: bool,

    /// Do not use the network
    #[arg(long)]
    offline: bool,

    /// Both --locked and --offline
    #[arg(long)]
    frozen: bool,

    /// Hide progress
    #[arg(short, long)]
    quiet: bool,

    /// More arguments for Cargo
    #[arg(last = true, value_name = "CARGO_ARGS")]
    cargo_args: Vec<String>,
}

impl ReviewArgs {
    /// `cross_read` holds unless the user requires cross-reading.
    pub fn run(
        self,
        context: &Context,
        cross_read: CrossRead,
        records_digests: bool,
    ) -> Result<Review> {
        let mut selection = Selection::from(self.cargo);
        // Read before the build, so that a typo in the settings is reported at once.
        let project = context.project_of(selection.manifest_path.as_deref())?;
        let settings = &project.config.contracts;
        selection.captured_payloads =
            Some(project.root(Path::new("")).join(&settings.captured_payloads));
        let mut discovery = outbox_discover::discover(&selection)?;
        for event in &mut discovery.events {
            let event_type = event.contract.event_type();
            let meta = &mut event.contract.meta;
            meta.topic = outbox_declaration::topics::contract_name(
                &project.config.declaration.topics,
                &meta.aggregate,
                &event_type,
            );
        }
        if discovery.events.is_empty() && discovery.problems.is_empty() {
            context.note("Found no events: no type in these packages derives `OutboxEvent`.");
        }
        let progress = |line: &str| {
            if !selection.quiet {
                context.note(line);
            }
        };
        let options = Options {
            root: project.root(&discovery.workspace_root),
            settings,
            waivers: &project.config.waivers,
            settings_file: project.config_file.as_deref(),
            against: self.against.as_deref(),
            mode: self.mode.unwrap_or(settings.mode),
            is_whole_workspace: selection.exclude.is_empty()
                && (selection.workspace || selection.packages.is_empty()),
            cross_read: if self.require_cross_reading { CrossRead::Required } else { cross_read },
            records_digests,
            progress: &progress,
        };
        Review::new(&discovery, &options)
    }
}

impl From<CargoArgs> for Selection {
    fn from(args: CargoArgs) -> Self {
        Self {
            manifest_path: args.manifest_path,
            packages: args.packages,
            workspace: args.workspace,
            exclude: args.exclude,
            features: args.features,
            all_features: args.all_features,
            no_default_features: args.no_default_features,
            locked: args.locked,
            offline: args.offline,
            frozen: args.frozen,
            quiet: args.quiet,
            cargo_args: args.cargo_args,
            captured_payloads: None,
            released: None,
        }
    }
}

pub fn mode_parser() -> impl TypedValueParser<Value = Mode> {
    let modes = [
        PossibleValue::new("full").help("Both of the others"),
        PossibleValue::new("backward").help("New consumers can read old messages"),
        PossibleValue::new("forward").help("Old consumers can read new messages"),
    ];
    PossibleValuesParser::new(modes).try_map(|name| name.parse::<Mode>())
}
