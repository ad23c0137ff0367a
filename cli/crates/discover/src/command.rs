//! Starting Cargo, with the flags that all of its subcommands share.

use std::env;
use std::ffi::OsString;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use cargo_metadata::Metadata;

use crate::selection::Selection;

pub const NO_CARGO: &str = "cannot run `cargo`; install Rust, or set CARGO to its path";

pub fn cargo(subcommand: &str, selection: &Selection) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| OsString::from("cargo")));
    command.args(subcommand.split(' ')).stdin(Stdio::null());
    // `cargo run` sets these for us. Build scripts that watch them, as ring's does, would run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(&name);
        }
    }
    if let Some(path) = &selection.manifest_path {
        command.arg("--manifest-path").arg(path);
    }
    let flags = [
        ("--locked", selection.locked),
        ("--offline", selection.offline),
        ("--frozen", selection.frozen),
    ];
    add_flags(&mut command, &flags);
    if let Some(place) = &selection.released {
        command.envs(place.variables.iter().map(|(name, value)| (name, value)));
        if let Some(folder) = &place.current_dir {
            command.current_dir(folder);
        }
    }
    command
}

pub fn add_flags(command: &mut Command, flags: &[(&str, bool)]) {
    for (flag, is_set) in flags {
        if *is_set {
            command.arg(flag);
        }
    }
}

pub fn metadata(selection: &Selection) -> Result<Metadata> {
    let mut command = cargo("metadata", selection);
    let output = command.args(["--no-deps", "--format-version=1"]).output().context(NO_CARGO)?;
    if !output.status.success() {
        let reason = String::from_utf8_lossy(&output.stderr);
        let reason = reason.trim().trim_start_matches("error: ");
        if selection.released.is_some() {
            bail!("Cargo cannot read its workspace: {reason}");
        }
        bail!(
            "cannot read the Cargo workspace: {reason}\nrun this in one, or pass --manifest-path"
        );
    }
    serde_json::from_slice(&output.stdout).context("cannot read the output of `cargo metadata`")
}

/// The command as a shell would take it.
pub fn shown(command: &Command) -> String {
    let mut line = "cargo".to_owned();
    for argument in command.get_args() {
        let argument = argument.to_string_lossy();
        if argument.chars().all(|each| each.is_alphanumeric() || "-_/,.".contains(each)) {
            line += &format!(" {argument}");
        } else {
            line += &format!(" '{}'", argument.replace('\'', r"'\''"));
        }
    }
    line
}
