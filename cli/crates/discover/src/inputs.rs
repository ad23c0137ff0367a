//! Which files a build depends on, by Cargo's messages and the dep-info file beside each artifact.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use cargo_metadata::{Artifact, TargetKind};
use outbox_store::files::{resolved, without_dots};

/// What to read to learn a build's inputs. Only the user's packages that are given by path count.
#[derive(Default)]
pub struct Records {
    dependency_lists: Vec<PathBuf>,
    package_folders: BTreeSet<PathBuf>,
    /// Cargo does not tell which files a build script reads.
    has_build_script: bool,
}

/// The files that a build read.
pub struct Inputs {
    /// What the compiler read. `None` if a record could not be read.
    files: Option<BTreeSet<PathBuf>>,
    package_folders: BTreeSet<PathBuf>,
    has_build_script: bool,
    target_folder: PathBuf,
    /// The command's own files and folders. In them, only Rust and Cargo's files count.
    exempt: Vec<PathBuf>,
}

impl Records {
    pub(crate) fn add(&mut self, artifact: &Artifact) {
        self.package_folders
            .extend(artifact.manifest_path.parent().map(|it| resolved(it.as_ref())));
        if artifact.target.is_kind(TargetKind::CustomBuild) {
            self.has_build_script = true;
            return;
        }
        // `libshop-1a2b.rlib` and the test `shop-1a2b` are described by `shop-1a2b.d`.
        let Some(output) = artifact.filenames.first() else { return };
        let stem = output.file_stem().unwrap_or_default();
        let stem =
            if artifact.profile.test { stem } else { stem.strip_prefix("lib").unwrap_or(stem) };
        self.dependency_lists.push(output.with_file_name(format!("{stem}.d")).into());
    }

    pub(crate) fn read(&self, workspace_root: &Path, target: &Path, exempt: &[&Path]) -> Inputs {
        Inputs {
            target_folder: resolved(target),
            files: self.files(workspace_root),
            package_folders: self.package_folders.clone(),
            has_build_script: self.has_build_script,
            exempt: exempt.iter().map(|path| resolved(path)).collect(),
        }
    }

    fn files(&self, workspace_root: &Path) -> Option<BTreeSet<PathBuf>> {
        let mut paths = Vec::new();
        for list in &self.dependency_lists {
            // Each input has a line of its own, as an empty rule of a makefile.
            for line in fs::read_to_string(list).ok()?.lines() {
                let file = line.strip_suffix(':').filter(|_| !line.starts_with('#'));
                paths.extend(file.map(|file| workspace_root.join(file.replace("\\ ", " "))));
            }
        }
        // A link and the file that it leads to can each be edited.
        let real = paths.iter().filter_map(|path| dunce::canonicalize(path).ok());
        Some(paths.iter().map(|path| without_dots(path)).chain(real).collect())
    }
}

impl Inputs {
    /// Whether an edit of this file, or of this submodule, can change what is built.
    pub fn include(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_read_by_cargo = matches!(&*name, "Cargo.toml" | "Cargo.lock")
            || name.starts_with("rust-toolchain")
            || path.parent().is_some_and(|folder| folder.ends_with(".cargo"));
        let is_source = is_read_by_cargo || name.ends_with(".rs");
        if path.starts_with(&self.target_folder) {
            return false;
        }
        if self.exempt.iter().any(|exempt| path.starts_with(exempt)) {
            return is_source;
        }
        let may_be_read = |files: &BTreeSet<PathBuf>| files.iter().any(|it| it.starts_with(path));
        is_source || self.has_build_script || self.files.as_ref().is_none_or(may_be_read)
    }

    /// The packages outside `repository`, and those of its `ignored` paths that the compiler read.
    pub fn not_in(&self, repository: &Path, ignored: &[PathBuf]) -> Vec<PathBuf> {
        let outside = self.package_folders.iter().filter(|it| !it.starts_with(repository));
        let is_read = |path: &&PathBuf| {
            let path = repository.join(path);
            let is_in_it = |file: &PathBuf| file.starts_with(&path) && self.include(file);
            !is_build_output(&path) && self.files.iter().flatten().any(is_in_it)
        };
        outside.chain(ignored.iter().filter(is_read)).cloned().collect()
    }
}

/// Cargo and other tools mark the folders that they build in.
pub(crate) fn is_build_output(folder: &Path) -> bool {
    folder.join("CACHEDIR.TAG").exists()
}
