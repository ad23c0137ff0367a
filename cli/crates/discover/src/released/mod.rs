//! Builds the code of the baseline, so that it and the new code can read each other's messages.
//!
//! All of it happens in `target/outbox-contracts`:
//!
//! | Path | Holds |
//! |---|---|
//! | `tree` | The files of the commit that was built last. |
//! | `builds/<commit>-<settings>` | A commit's test binaries, copied out of Cargo's folders. |
//! | `submodules` | Commits of submodules that the user's checkout lacks. |
//! | `lock` | Held while any of these changes. |
//!
//! The build shares the user's target folder, so that dependencies are compiled once. Cargo would
//! give a member's two copies the same file names, and take one for the other. So the released
//! packages get a profile setting of their own, which Cargo hashes into those names.

mod ignored;
mod kept;
mod library;
mod lints;
mod queries;
mod relocate;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use outbox_store::contract::Contract;

use self::ignored::Loan;
pub use self::kept::{ReleasedBuild, ReleasedEvent};
pub use self::lints::wrap_rustc;
use self::relocate::{CopiedPackages, Relocation, write_if_changed};
use crate::captured::Captured;
use crate::selection::{ReleasedPlace, Selection};
use crate::workspace::pins;
use crate::{command, compiled, reader, specs};

/// An unusual value, so that the profile differs from the user's. The default is 256.
const CODEGEN_UNITS: u32 = 251;

/// A commit of the user's repository.
pub struct ReleasedSource<'a> {
    pub commit: &'a str,
    pub repository: &'a Path,
    /// The workspace's folder in that commit, from the repository's root.
    pub workspace: &'a Path,
    /// Makes a folder hold the commit's files. It is told whether it may use the network.
    pub export: &'a dyn Fn(&Path, bool) -> Result<Exported>,
    pub progress: &'a dyn Fn(&str),
}

/// What is left to do for an exported commit. Each path starts at the repository's root.
pub struct Exported {
    /// The text of every `Cargo.toml` and `Cargo.lock`, which are not written yet.
    pub cargo_files: BTreeMap<String, String>,
    pub rust_files: Vec<PathBuf>,
    /// The user's files and folders that git ignores, and that the commit lacks.
    pub ignored: Vec<PathBuf>,
}

/// The build of the user's present code, which the released code's follows.
pub(crate) struct Present<'a> {
    pub selection: &'a Selection,
    pub workspace_root: &'a Path,
    pub target_folder: &'a Path,
    /// The library's folder, if it is to replace the library that the commit names.
    pub library: Option<&'a Path>,
}

pub(crate) fn build(source: &ReleasedSource, present: &Present) -> Result<ReleasedBuild> {
    let home = present.target_folder.join("outbox-contracts");
    let folder =
        kept::folder(&home.join("builds"), source.commit, source.workspace, present.selection);
    if let Some(kept) = kept::load(&folder) {
        return Ok(kept);
    }
    let _lock = lock(&home, source.progress)?;
    if let Some(kept) = kept::load(&folder) {
        return Ok(kept);
    }

    (source.progress)(&format!(
        "Building the released code of {:.10}, to cross-read.",
        source.commit
    ));
    let tree = home.join("tree");
    let is_offline = present.selection.offline || present.selection.frozen;
    let Exported { mut cargo_files, rust_files, ignored } = (source.export)(&tree, !is_offline)?;
    let in_workspace =
        |name: &str| source.workspace.join(name).to_string_lossy().replace('\\', "/");
    ensure!(
        cargo_files.contains_key(&in_workspace("Cargo.toml")),
        "it has no {}",
        in_workspace("Cargo.toml")
    );
    // Where the lockfile is not committed, today's is the best guess, and is already built.
    let todays = fs::read_to_string(present.workspace_root.join("Cargo.lock")).unwrap_or_default();
    let lockfile = cargo_files.entry(in_workspace("Cargo.lock")).or_insert_with(|| todays.clone());
    let has_other_dependencies = !pins(lockfile).eq(pins(&todays));
    if lockfile.contains("name = \"sqlx-macros\"") {
        compiled::with_parser_stack(|| queries::remove(&tree, &rust_files))??;
    }
    let relocation =
        Relocation { original: source.repository, copy: &tree, library: present.library };
    let packages = relocation.write(&cargo_files, source.workspace)?;
    let _loan = Loan::new(source.repository, &tree, &ignored, present.target_folder)?;

    let mut selection = selection(source, present, &home, &packages, has_other_dependencies);
    let metadata = command::metadata(&selection)?;
    specs::drop_unknown_names(&metadata, &mut selection);
    selection.cargo_args.extend(profile_overrides(&selection, &packages.used_by(&metadata)));
    let compiled = compiled::compile(&selection)?;
    let found = reader::read_events(&compiled, &Captured::default())?;
    let mut events = Vec::new();
    for event in found.events {
        let Contract { name, version, .. } = event.contract;
        let id = Some((name.clone(), version));
        let faults = found.problems.iter().filter(|it| it.event == id).cloned().collect();
        let (origin, target) = (event.origin, event.binary.target);
        events.push(ReleasedEvent {
            name,
            version,
            origin,
            target,
            faults,
            clues: event.clues,
            untried: event.untried,
        });
    }
    let mut binaries = compiled.build.binaries;
    binaries.retain(|binary| events.iter().any(|event| event.target == binary.target));
    kept::store(&folder, ReleasedBuild { binaries, events, features: compiled.build.features })
}

/// The system releases the lock when the process ends, however it ends.
fn lock(home: &Path, progress: &dyn Fn(&str)) -> Result<File> {
    write_if_changed(&home.join(".gitignore"), "*\n")?;
    let path = home.join("lock");
    let cannot_lock = || format!("cannot lock {}", path.display());
    let file = File::create(&path).with_context(cannot_lock)?;
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        progress("Waiting for another check, which is building released code.");
        file.lock().with_context(cannot_lock)?;
    }
    Ok(file)
}

/// The user's selection, applied to the exported commit.
fn selection(
    source: &ReleasedSource,
    present: &Present,
    home: &Path,
    packages: &CopiedPackages,
    has_other_dependencies: bool,
) -> Selection {
    let workspace = home.join("tree").join(source.workspace);
    let mut variables = lints::variables();
    // A build script that asks git about its sources must not refresh the user's index.
    variables.push(("GIT_OPTIONAL_LOCKS", "0".into()));
    // The commit's own record of its queries is truer than today's database.
    if packages.has_sqlx_cache {
        variables.push(("SQLX_OFFLINE", "true".into()));
    }

    // Cargo reads its settings from the folder that it is started in, and from those above. They
    // name the folder of vendored crates, too.
    let settings = |root: &Path| {
        let folders = source.workspace.ancestors().map(|it| root.join(it).join(".cargo"));
        let files = folders.flat_map(|it| [it.join("config.toml"), it.join("config")]);
        Vec::from_iter(files.map(|file| fs::read(file).ok()))
    };
    let has_own_settings = settings(&home.join("tree")) != settings(source.repository)
        || packages.has_vendored && has_other_dependencies;
    let current_dir = has_own_settings.then(|| workspace.clone());

    let mut cargo_args = present.selection.cargo_args.clone();
    // Cargo gives a vendored crate the same file names, whichever folder it comes from.
    if packages.has_dynamic_library || packages.has_vendored && has_own_settings {
        cargo_args.extend([
            "--target-dir".to_owned(),
            home.join("target").to_string_lossy().into_owned(),
        ]);
        variables.push(("CARGO_BUILD_BUILD_DIR", home.join("target").into()));
    } else {
        variables.push(("CARGO_TARGET_DIR", present.target_folder.into()));
    }

    Selection {
        manifest_path: Some(workspace.join("Cargo.toml")),
        // The lockfile is a copy, so Cargo may complete it.
        locked: false,
        frozen: false,
        offline: present.selection.offline || present.selection.frozen,
        cargo_args,
        released: Some(ReleasedPlace { variables, current_dir }),
        ..present.selection.clone()
    }
}

/// Every other profile inherits from `dev` or `release`.
fn profile_overrides(selection: &Selection, packages: &BTreeSet<String>) -> Vec<String> {
    let names_a_profile = selection.cargo_args.iter().any(|argument| {
        argument.starts_with("--profile") || argument == "--release" || argument == "-r"
    });
    let mut arguments = Vec::new();
    for profile in ["dev", "release"].into_iter().take(if names_a_profile { 2 } else { 1 }) {
        for name in packages {
            arguments.push(format!(
                "--config=profile.{profile}.package.\"{name}\".codegen-units={CODEGEN_UNITS}"
            ));
        }
    }
    arguments
}
