//! A module for each command.

mod catalog;
mod check;
mod cleanup;
mod completions;
mod connector;
mod consumers;
mod diff;
mod doctor;
mod explain;
mod export;
mod generate;
mod inbox;
mod init;
mod log;
mod migrate;
mod monitor;
mod publish;
mod relay;
mod replay;
mod sql;
mod status;
mod validate;

use anyhow::Result;

use crate::context::Context;

/// How a command that could run has ended.
pub enum Outcome {
    Fine,
    Findings,
}

impl Outcome {
    pub fn failing_if(has_findings: bool) -> Self {
        if has_findings { Self::Findings } else { Self::Fine }
    }
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Set a project up: outbox.toml and, on request, a CI job
    Init(init::Args),
    /// Write the JSON Schema of every event in the workspace
    Generate(generate::Args),
    /// Fail on a breaking change, a vanished event or a stale schema file
    Check(check::Args),
    /// Compare any two JSON Schema files
    Diff(diff::Args),
    /// Show what a rule means and how to make that change safely
    Explain(explain::Args),
    /// Check captured payloads against the published contracts
    Validate(validate::Args),
    /// Check consumer manifests against a folder of published contracts
    Consumers(consumers::Args),
    /// Build a static site and an AsyncAPI document from the published contracts
    Catalog(catalog::Args),
    /// Write the contracts in a spelling that code generators handle
    Export(export::Args),
    /// Register the released contracts with a schema registry
    Publish(publish::Args),
    /// Print the SQL that sets up the outbox
    Sql(sql::Args),
    /// Print the Kafka Connect configuration for Debezium
    Connector(connector::Args),
    /// Apply the SQL to a database, and create the replication slot
    Migrate(migrate::Args),
    /// Inspect a database, and optionally a connector, for faults in the set-up
    Doctor(doctor::Args),
    /// Deliver events by polling the outbox
    Relay(relay::Args),
    /// Show the backlog, retries, quarantine, leases and slot lag
    Status(status::Args),
    /// Serve metrics, a health check and a dashboard, with no relay
    Monitor(monitor::Args),
    /// List, resend or discard quarantined and archived events
    Replay(replay::Args),
    /// List, retry or discard the messages that consumers have parked
    Inbox(inbox::Args),
    /// Delete old rows that are no longer needed
    Cleanup(cleanup::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        match self {
            Self::Init(args) => init::run(args, context),
            Self::Generate(args) => generate::run(args, context),
            Self::Check(args) => check::run(args, context),
            Self::Diff(args) => diff::run(args, context),
            Self::Explain(args) => explain::run(args, context),
            Self::Validate(args) => validate::run(args, context),
            Self::Consumers(args) => consumers::run(args, context),
            Self::Catalog(args) => catalog::run(args, context),
            Self::Export(args) => export::run(args, context),
            Self::Publish(args) => publish::run(args, context),
            Self::Sql(args) => sql::run(args, context),
            Self::Connector(args) => connector::run(args, context),
            Self::Migrate(args) => migrate::run(args, context),
            Self::Doctor(args) => doctor::run(args, context),
            Self::Relay(args) => relay::run(args, context),
            Self::Status(args) => status::run(args, context),
            Self::Monitor(args) => monitor::run(args, context),
            Self::Replay(args) => replay::run(args, context),
            Self::Inbox(args) => inbox::run(args, context),
            Self::Cleanup(args) => cleanup::run(args, context),
            Self::Completions(args) => completions::run(args, context),
        }
    }
}
