//! Which files a build depends on, by the records that Cargo itself keeps.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use cargo_metadata::{Artifact, TargetKind};

use crate::workspace::without_dots;

/// What to read to learn a build's inputs. Only packages that are given by path count.
#[derive(Default)]
pub struct Records {
    /// The compiler's lists of the files that it read.
    dependency_lists: Vec<PathBuf>,
    /// What each build script printed, with its package's folder.
    script_outputs: Vec<(PathBuf, PathBuf)>,
}

/// The files and folders that a build read.
pub struct Inputs {
    /// `None` if a record could not be read, so that any file may be an input.
    paths: Option<BTreeSet<PathBuf>>,
    target_folder: PathBuf,
}

impl Records {
    pub(crate) fn add_artifact(&mut self, artifact: &Artifact) {
        if artifact.target.is_kind(TargetKind::CustomBuild) {
            return;
        }
        // `deps/libshop-1a2b.rlib` and the test `deps/shop-1a2b` are described by `deps/shop-1a2b.d`.
        let Some(output) = artifact.filenames.first() else { return };
        let stem = output.file_stem().unwrap_or_default();
        let stem =
            if artifact.profile.test { stem } else { stem.strip_prefix("lib").unwrap_or(stem) };
        self.dependency_lists.push(output.with_file_name(format!("{stem}.d")).into());
    }

    pub(crate) fn add_build_script(&mut self, out_dir: &Path, package_folder: &Path) {
        self.script_outputs.push((out_dir.with_file_name("output"), package_folder.to_owned()));
    }

    pub(crate) fn read(&self, workspace_root: &Path, target_folder: &Path) -> Inputs {
        let target_folder = dunce::canonicalize(target_folder).unwrap_or(target_folder.to_owned());
        Inputs { paths: self.paths(workspace_root), target_folder }
    }

    fn paths(&self, workspace_root: &Path) -> Option<BTreeSet<PathBuf>> {
        let mut paths = Vec::new();
        for list in &self.dependency_lists {
            // Each input has a line of its own, as an empty rule of a makefile.
            for line in fs::read_to_string(list).ok()?.lines() {
                let file = line.strip_suffix(':').filter(|_| !line.starts_with('#'));
                paths.extend(file.map(|file| workspace_root.join(file.replace("\\ ", " "))));
            }
        }
        for (output, folder) in &self.script_outputs {
            let printed = fs::read_to_string(output).ok()?;
            let watched: Vec<&str> = printed.lines().filter_map(watched_path).collect();
            // A script that names nothing is run again after any change to its package.
            paths.extend(watched.is_empty().then(|| folder.clone()));
            paths.extend(watched.into_iter().map(|path| folder.join(path)));
        }
        // A link and the file that it leads to can each be edited.
        let real = paths.iter().filter_map(|path| dunce::canonicalize(path).ok());
        Some(paths.iter().map(|path| without_dots(path)).chain(real).collect())
    }
}

impl Inputs {
    /// Whether an edit of this file, or of this submodule, can change what is built.
    pub fn include(&self, path: &Path) -> bool {
        if path.starts_with(&self.target_folder) {
            return false;
        }
        let Some(inputs) = &self.paths else { return true };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_read_by_cargo = matches!(&*name, "Cargo.toml" | "Cargo.lock")
            || name.starts_with("rust-toolchain")
            || path.parent().is_some_and(|folder| folder.ends_with(".cargo"));
        is_read_by_cargo
            || name.ends_with(".rs")
            || inputs.iter().any(|input| path.starts_with(input) || input.starts_with(path))
    }
}

fn watched_path(line: &str) -> Option<&str> {
    line.strip_prefix("cargo:")?.trim_start_matches(':').strip_prefix("rerun-if-changed=")
}
