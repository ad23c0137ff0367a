//! Running Cargo.

use std::ffi::OsString;
use std::io::BufReader;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, thread};

use anyhow::{Context, Result, bail};
use cargo_metadata::{Artifact, Message, Metadata, TargetKind};

use super::Selection;
use super::workspace::Workspace;

const NO_CARGO: &str = "cannot run `cargo`; install Rust, or set CARGO to its path";

/// A target, compiled with the test harness.
pub struct TestBinary {
    pub target: usize,
    pub executable: PathBuf,
    pub folder: PathBuf,
    pub features: Vec<String>,
    /// Where Cargo would have it look for dynamic libraries.
    pub library_folders: Vec<PathBuf>,
}

pub fn metadata(selection: &Selection) -> Result<Metadata> {
    let mut command = cargo("metadata", selection);
    let output = command.args(["--no-deps", "--format-version=1"]).output().context(NO_CARGO)?;
    if !output.status.success() {
        let reason = String::from_utf8_lossy(&output.stderr);
        bail!(
            "cannot read the Cargo workspace: {}\nrun this in one, or pass --manifest-path",
            reason.trim().trim_start_matches("error: ")
        );
    }
    serde_json::from_slice(&output.stdout).context("cannot read the output of `cargo metadata`")
}

/// Builds the selected targets' tests, and runs none of them.
pub fn build(workspace: &Workspace, selection: &Selection) -> Result<Vec<TestBinary>> {
    let Some(mut command) = build_command(workspace, selection) else { return Ok(Vec::new()) };
    let shown = shown(&command);
    // Cargo prints its progress and the compiler's messages itself, in the user's colours.
    command.arg("--message-format=json-render-diagnostics").args(&selection.cargo_args);
    let standard_library = thread::spawn(standard_library_folder);
    let mut child = command.stdout(Stdio::piped()).spawn().context(NO_CARGO)?;
    let output = BufReader::new(child.stdout.take().context("cannot read Cargo's output")?);
    let messages: Result<Vec<_>, _> = Message::parse_stream(output).collect();
    if !child.wait().context(NO_CARGO)?.success() {
        bail!("the build failed, with the errors above; to repeat it, run:\n  {shown}");
    }

    let mut artifacts = Vec::new();
    let mut library_folders = Vec::from_iter(standard_library.join().ok().flatten());
    for message in messages.context("cannot read Cargo's output")? {
        match message {
            Message::CompilerArtifact(artifact) if artifact.profile.test => {
                artifacts.push(artifact)
            }
            Message::BuildScriptExecuted(script) => {
                let paths = script.linked_paths.iter().map(|path| path.as_str());
                let paths = paths.map(|path| path.split_once('=').map_or(path, |split| split.1));
                let made =
                    paths.map(PathBuf::from).filter(|path| path.starts_with(&script.out_dir));
                library_folders.extend(made);
            }
            _ => {}
        }
    }
    let binary = |artifact| test_binary(workspace, artifact, &library_folders);
    let mut binaries: Vec<_> = artifacts.into_iter().filter_map(binary).collect();
    binaries.sort_by_key(|binary| binary.target);
    Ok(binaries)
}

fn build_command(workspace: &Workspace, selection: &Selection) -> Option<Command> {
    let packages = workspace.packages_to_build(selection);
    let targets = || workspace.targets.iter().filter(|target| packages.contains(&target.package));
    targets().next()?;

    let mut command = cargo("test", selection);
    command.arg("--no-run");
    let mut features = selection.features.clone();
    for package in packages.iter().map(|&index| &workspace.packages[index]) {
        command.args(["--package", &package.id]);
        features.extend(package.export_feature.clone());
    }
    features.sort();
    features.dedup();
    command.args(["--features", &features.join(",")]);
    let flags = [
        ("--lib", targets().any(|target| !target.is_binary)),
        ("--bins", targets().any(|target| target.is_binary)),
        ("--all-features", selection.all_features),
        ("--no-default-features", selection.no_default_features),
        ("--quiet", selection.quiet),
    ];
    command.args(flags.iter().filter(|flag| flag.1).map(|flag| flag.0));
    Some(command)
}

fn test_binary(
    workspace: &Workspace,
    artifact: Artifact,
    library_folders: &[PathBuf],
) -> Option<TestBinary> {
    let target = workspace.targets.iter().position(|target| {
        workspace.packages[target.package].id == artifact.package_id.repr
            && target.name == artifact.target.name
            && target.source == artifact.target.src_path
            && target.is_binary == artifact.target.is_kind(TargetKind::Bin)
    })?;
    let executable = PathBuf::from(artifact.executable?);
    let beside = executable.parent().map(PathBuf::from);
    Some(TestBinary {
        target,
        folder: workspace.package_of(target).folder.clone(),
        features: artifact.features,
        library_folders: library_folders.iter().cloned().chain(beside).collect(),
        executable,
    })
}

/// Needed by binaries that link Rust's standard library dynamically.
fn standard_library_folder() -> Option<PathBuf> {
    let rustc = env::var_os("RUSTC").unwrap_or_else(|| OsString::from("rustc"));
    let output = Command::new(rustc).arg("--print=target-libdir").output().ok()?;
    let folder = String::from_utf8(output.stdout).ok().filter(|_| output.status.success())?;
    Some(folder.trim_end().into())
}

fn cargo(subcommand: &str, selection: &Selection) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| OsString::from("cargo")));
    command.arg(subcommand).stdin(Stdio::null());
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
    command.args(flags.iter().filter(|flag| flag.1).map(|flag| flag.0));
    command
}

/// Called before the user's own arguments are added, since `--config` can hold a token.
fn shown(command: &Command) -> String {
    let quoted = command.get_args().map(|argument| {
        let argument = argument.to_string_lossy();
        let is_plain =
            argument.chars().all(|each| each.is_alphanumeric() || "-_/,.".contains(each));
        if is_plain {
            argument.into_owned()
        } else {
            format!("'{}'", argument.replace('\'', r"'\''"))
        }
    });
    format!("cargo {}", quoted.collect::<Vec<_>>().join(" "))
}
