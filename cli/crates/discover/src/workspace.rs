//! The workspace's packages, and which of them a selection needs built.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cargo_metadata::{Dependency, DependencyKind, Edition, Metadata, TargetKind};
use outbox_store::files::{self, without_dots};

use crate::command;
use crate::selection::Selection;
use crate::specs::{is_named, is_selected, refuse_unknown_packages};

const LIBRARY: &str = "outbox-contracts";

pub struct Workspace {
    pub root: PathBuf,
    pub target_folder: PathBuf,
    /// The member whose manifest Cargo starts from, if the workspace uses resolver 1.
    pub resolver_1_package: Option<usize>,
    pub packages: Vec<Package>,
    /// Libraries and binaries. Tests, examples and benchmarks are not production code.
    pub targets: Vec<Target>,
}

pub struct Package {
    pub id: String,
    pub name: String,
    pub folder: PathBuf,
    /// Cargo builds the tests of members alone. The others are path dependencies, which are only read.
    pub is_member: bool,
    pub is_selected: bool,
    /// The `--features` value that turns the export on, if the library is a direct dependency.
    pub export_feature: Option<String>,
    /// Whether it depends on the library, directly or through other members.
    pub reaches_library: bool,
    features: Vec<String>,
    path_dependencies: Vec<PathBuf>,
    /// What the manifest calls each dependency, by the dependency's own name.
    dependency_names: BTreeMap<String, String>,
}

impl Package {
    pub fn name_of_dependency(&self, package: &str) -> Option<&str> {
        self.dependency_names.get(package).map(String::as_str)
    }
}

pub struct Target {
    pub package: usize,
    pub name: String,
    pub source: PathBuf,
    pub is_binary: bool,
    /// With `harness = false`, the "test" binary is the user's own `main`.
    pub has_harness: bool,
}

impl Workspace {
    pub fn load(selection: &Selection) -> Result<Self> {
        let metadata = command::metadata(selection)?;
        let outsiders = outsiders(&metadata, selection);
        refuse_unknown_packages(&metadata, &outsiders, selection)?;
        let mut workspace = Self {
            root: metadata.workspace_root.clone().into(),
            target_folder: target_folder(&metadata, selection),
            resolver_1_package: resolver_1_package(&metadata, selection),
            packages: Vec::new(),
            targets: Vec::new(),
        };
        for package in &metadata.packages {
            workspace.add(package, true, selection)?;
        }
        for package in &outsiders {
            let is_excluded = selection.exclude.iter().any(|spec| is_named(package, spec));
            if !is_excluded && dependencies(package).any(|each| each.name == LIBRARY) {
                workspace.add(package, false, selection)?;
            }
        }
        workspace.mark_indirect_dependents();
        Ok(workspace)
    }

    /// The packages to name to Cargo. Dependents are among them even if they declare no event,
    /// because they can turn on features of those that do.
    pub fn packages_to_build(&self, selection: &Selection) -> BTreeSet<usize> {
        let is_wanted = |package: &Package| {
            package.reaches_library
                || selection.each_feature().any(|feature| match feature.split_once('/') {
                    Some((owner, _)) => owner == package.name,
                    None => package.features.iter().any(|own| own == feature),
                })
        };
        let mut chosen = self.indices(|package| package.is_selected && is_wanted(package));
        // Cargo turns a dependency's feature on only through a package that names it.
        while chosen.iter().all(|&index| self.packages[index].export_feature.is_none()) {
            let below = self.indices(|package| {
                let is_used_by = |&index: &usize| {
                    self.packages[index].path_dependencies.contains(&package.folder)
                };
                package.reaches_library && chosen.iter().any(is_used_by)
            });
            if below.is_subset(&chosen) {
                return BTreeSet::new();
            }
            chosen.extend(below);
        }
        chosen
    }

    /// Whether a path dependency, other than `library`, has no target whose sources are read.
    pub fn has_unread_packages(&self, library: Option<&Path>) -> bool {
        let is_read = |folder: &PathBuf| {
            library == Some(folder)
                || self.targets.iter().any(|it| self.packages[it.package].folder == *folder)
        };
        !self.packages.iter().flat_map(|package| &package.path_dependencies).all(is_read)
    }

    pub fn package_of(&self, target: usize) -> &Package {
        &self.packages[self.targets[target].package]
    }

    pub fn relative(&self, file: &Path) -> PathBuf {
        let plain = without_dots(file);
        plain.strip_prefix(&self.root).unwrap_or(&plain).to_owned()
    }

    fn indices(&self, is_wanted: impl Fn(&Package) -> bool) -> BTreeSet<usize> {
        (0..self.packages.len()).filter(|&index| is_wanted(&self.packages[index])).collect()
    }

    fn add(
        &mut self,
        package: &cargo_metadata::Package,
        is_member: bool,
        selection: &Selection,
    ) -> Result<()> {
        let path = package.manifest_path.as_std_path();
        let manifest: toml::Table = toml::from_str(&files::read_text(path)?)
            .with_context(|| format!("cannot read {}", path.display()))?;
        for target in &package.targets {
            let is_binary = target.is_kind(TargetKind::Bin);
            if is_binary && is_member || target.kind.iter().any(is_library) {
                self.targets.push(Target {
                    package: self.packages.len(),
                    name: target.name.clone(),
                    source: target.src_path.clone().into(),
                    is_binary,
                    has_harness: has_harness(&manifest, &target.name, is_binary),
                });
            }
        }

        let library = dependencies(package).find(|each| each.name == LIBRARY);
        let export_feature = library.filter(|_| is_member).map(export_feature);
        self.packages.push(Package {
            id: package.id.repr.clone(),
            name: package.name.to_string(),
            folder: path.parent().unwrap_or(path).to_owned(),
            is_member,
            is_selected: is_member && is_selected(package, selection),
            reaches_library: export_feature.is_some(),
            export_feature,
            features: package.features.keys().cloned().collect(),
            path_dependencies: dependencies(package)
                .filter_map(|each| each.path.clone())
                .map(Into::into)
                .collect(),
            dependency_names: dependencies(package)
                .map(|each| (each.name.clone(), name_in_manifest(each).to_owned()))
                .collect(),
        });
        Ok(())
    }

    fn mark_indirect_dependents(&mut self) {
        let mut pending = self.indices(|package| package.reaches_library);
        while let Some(index) = pending.pop_first() {
            let folder = self.packages[index].folder.clone();
            for (dependent, package) in self.packages.iter_mut().enumerate() {
                if package.is_member
                    && !package.reaches_library
                    && package.path_dependencies.contains(&folder)
                {
                    package.reaches_library = true;
                    pending.insert(dependent);
                }
            }
        }
    }
}

/// The packages outside the workspace that the selected ones reach by path.
fn outsiders(metadata: &Metadata, selection: &Selection) -> Vec<cargo_metadata::Package> {
    let manifests = |package: &cargo_metadata::Package| -> Vec<_> {
        let others = dependencies(package).filter(|each| each.name != LIBRARY);
        others.filter_map(|each| Some(each.path.as_ref()?.join("Cargo.toml"))).collect()
    };
    let selected = metadata.packages.iter().filter(|package| is_selected(package, selection));
    let mut pending: Vec<_> = selected.flat_map(manifests).collect();
    let mut seen: BTreeSet<_> =
        metadata.packages.iter().map(|member| member.manifest_path.clone()).collect();
    let (mut known, mut found) = (Vec::<cargo_metadata::Package>::new(), Vec::new());
    while let Some(manifest) = pending.pop() {
        if !seen.insert(manifest.clone()) {
            continue;
        }
        if known.iter().all(|package| package.manifest_path != manifest) {
            let there =
                Selection { manifest_path: Some(manifest.clone().into()), ..selection.clone() };
            // A manifest that is broken is the build's to report.
            known.extend(command::metadata(&there).into_iter().flat_map(|other| other.packages));
        }
        if let Some(package) = known.iter().find(|package| package.manifest_path == manifest) {
            pending.extend(manifests(package));
            found.push(package.clone());
        }
    }
    found
}

fn dependencies(package: &cargo_metadata::Package) -> impl Iterator<Item = &Dependency> {
    package.dependencies.iter().filter(|each| each.kind == DependencyKind::Normal)
}

/// Cargo applies it to every member that is built. Without the `?`, it would turn the library on
/// in those that have it as an optional dependency.
fn export_feature(dependency: &Dependency) -> String {
    format!("{}?/export", name_in_manifest(dependency))
}

fn name_in_manifest(dependency: &Dependency) -> &str {
    dependency.rename.as_deref().unwrap_or(&dependency.name)
}

/// `cargo metadata` takes no `--target-dir`, which the user may have given for the build.
fn target_folder(metadata: &Metadata, selection: &Selection) -> PathBuf {
    let mut arguments = selection.cargo_args.iter().flat_map(|argument| argument.splitn(2, '='));
    let named = arguments.find(|argument| *argument == "--target-dir").and(arguments.next());
    let named = named.and_then(|folder| std::path::absolute(folder).ok());
    named.unwrap_or_else(|| metadata.target_directory.clone().into())
}

/// `cargo metadata` does not report the resolver.
fn resolver_1_package(metadata: &Metadata, selection: &Selection) -> Option<usize> {
    let manifest = files::read_text(metadata.workspace_root.join("Cargo.toml").as_ref()).ok()?;
    let manifest: toml::Table = manifest.parse().ok()?;
    let stated = |table| manifest.get(table)?.get("resolver")?.as_str();
    let is_resolver_1 = match stated("workspace").or(stated("package")) {
        Some(resolver) => resolver == "1",
        None => metadata.root_package().is_none_or(|root| root.edition < Edition::E2021),
    };
    let start = match &selection.manifest_path {
        Some(path) => path.clone(),
        None => {
            let here = std::env::current_dir().ok()?;
            here.ancestors().map(|it| it.join("Cargo.toml")).find(|file| file.exists())?
        }
    };
    let start = dunce::canonicalize(start).ok().filter(|_| is_resolver_1)?;
    let is_start = |path| dunce::canonicalize(path).is_ok_and(|path| path == start);
    metadata.packages.iter().position(|package| is_start(&package.manifest_path))
}

/// What a lockfile says of the crates that are not the user's own.
pub fn pins(lockfile: &str) -> impl Iterator<Item = &str> {
    lockfile.lines().filter(|line| line.starts_with("source") || line.starts_with("checksum"))
}

fn is_library(kind: &TargetKind) -> bool {
    use TargetKind::{CDyLib, DyLib, Lib, RLib, StaticLib};
    matches!(kind, Lib | RLib | DyLib | CDyLib | StaticLib)
}

/// `cargo metadata` does not report `harness`.
fn has_harness(manifest: &toml::Table, name: &str, is_binary: bool) -> bool {
    let table = if is_binary {
        let mut binaries =
            manifest.get("bin").and_then(toml::Value::as_array).into_iter().flatten();
        binaries.find(|table| table.get("name").and_then(toml::Value::as_str) == Some(name))
    } else {
        manifest.get("lib")
    };
    table.and_then(|table| table.get("harness")?.as_bool()).unwrap_or(true)
}
