//! Makes the manifests of an exported commit work in the folder that they were exported to.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cargo_metadata::Metadata;
use outbox_store::files::{self, without_dots};
use toml::{Table, Value};

/// The copy of a repository at an earlier commit.
pub struct Relocation<'a> {
    /// The root of the user's repository.
    pub original: &'a Path,
    /// The root of the copy.
    pub copy: &'a Path,
    /// Where every dependency on `outbox-contracts` is to lead instead.
    pub library: Option<&'a Path>,
}

/// The packages that the copy holds.
#[derive(Default)]
pub struct CopiedPackages {
    names: BTreeSet<String>,
    /// Cargo puts no hash into the names of such a library's files, so two builds of it collide.
    pub has_dynamic_library: bool,
    pub has_vendored: bool,
    pub has_sqlx_cache: bool,
}

impl Relocation<'_> {
    /// Writes the commit's manifests and lockfiles, which are given by their paths in it.
    /// `workspace` is the workspace's folder in the commit.
    pub fn write(
        &self,
        cargo_files: &BTreeMap<String, String>,
        workspace: &Path,
    ) -> Result<CopiedPackages> {
        let mut packages = CopiedPackages::default();
        for (path, text) in cargo_files {
            let path = Path::new(path);
            // Cargo refuses a vendored crate if any of its files has changed.
            let has = |folder: &Path, name| self.copy.join(folder).join(name).exists();
            let is_vendored = path.ancestors().skip(1).any(|it| has(it, ".cargo-checksum.json"));
            packages.has_vendored |= is_vendored;
            // A manifest that is broken is the build's to report, if the build needs it at all.
            let manifest = text.trim_start_matches('\u{feff}').parse::<Table>().ok();
            let Some(mut manifest) =
                manifest.filter(|_| path.ends_with("Cargo.toml") && !is_vendored)
            else {
                write_if_changed(&self.copy.join(path), text)?;
                continue;
            };
            let folder = path.parent().unwrap_or(Path::new(""));
            packages.add(&manifest);
            packages.has_sqlx_cache |= has(folder, ".sqlx");
            self.redirect_paths(&mut manifest, folder, false);
            self.library.inspect(|folder| super::library::replace(&mut manifest, folder));
            // Or Cargo would look further up, and find the user's own workspace around `target`.
            let is_alone = |above: &Path| {
                !cargo_files.contains_key(&*above.join("Cargo.toml").to_string_lossy())
            };
            if folder == workspace && folder.ancestors().skip(1).all(is_alone) {
                manifest.entry("workspace").or_insert_with(|| Table::new().into());
            }
            write_if_changed(&self.copy.join(path), &manifest.to_string())?;
        }
        Ok(packages)
    }

    /// A dependency inside the repository must be the copy's, and one outside it the original.
    fn redirect_paths(&self, table: &mut Table, folder: &Path, lists_dependencies: bool) {
        for (key, value) in table.iter_mut() {
            match value {
                Value::String(path) if key == "path" && lists_dependencies => {
                    if let Some(redirected) = self.redirected(folder, Path::new(path)) {
                        *path = redirected.to_string_lossy().into_owned();
                    }
                }
                Value::Table(inner) if key != "metadata" || lists_dependencies => {
                    let opens_list =
                        key.ends_with("dependencies") || key == "patch" || key == "replace";
                    self.redirect_paths(inner, folder, lists_dependencies || opens_list);
                }
                _ => {}
            }
        }
    }

    /// `None` if the path is right as it is.
    fn redirected(&self, folder: &Path, path: &Path) -> Option<PathBuf> {
        let meant = without_dots(&self.original.join(folder).join(path));
        let wanted = match meant.strip_prefix(self.original) {
            Ok(inside) => self.copy.join(inside),
            Err(_) => meant,
        };
        (without_dots(&self.copy.join(folder).join(path)) != wanted).then_some(wanted)
    }
}

impl CopiedPackages {
    /// Those that the workspace uses. Cargo warns about a setting for any other.
    pub fn used_by(&self, metadata: &Metadata) -> BTreeSet<String> {
        let lockfile = fs::read_to_string(metadata.workspace_root.join("Cargo.lock"));
        let lockfile = lockfile.unwrap_or_default();
        let mut named: BTreeSet<&str> = BTreeSet::new();
        for member in &metadata.packages {
            named.insert(&member.name);
            named.extend(member.dependencies.iter().map(|dependency| dependency.name.as_str()));
        }
        let is_used = |name: &&String| {
            named.contains(name.as_str()) || lockfile.contains(&format!("name = \"{name}\""))
        };
        self.names.iter().filter(is_used).cloned().collect()
    }

    fn add(&mut self, manifest: &Table) {
        let name = manifest.get("package").and_then(|package| package.get("name")?.as_str());
        // Templates have names such as `{{project-name}}`, which Cargo would refuse.
        let is_valid = |name: &&str| {
            name.starts_with(|first: char| first.is_alphabetic() || first == '_')
                && name.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter))
        };
        self.names.extend(name.filter(is_valid).map(str::to_owned));
        let library = manifest.get("lib");
        let kinds =
            library.and_then(|it| it.get("crate-type").or(it.get("crate_type"))?.as_array());
        let mut kinds = kinds.into_iter().flatten().filter_map(Value::as_str);
        self.has_dynamic_library |= kinds.any(|kind| kind.ends_with("dylib"));
    }
}

/// Cargo judges by file times, so a file that is right is left alone.
pub fn write_if_changed(file: &Path, text: &str) -> Result<()> {
    if fs::read_to_string(file).is_ok_and(|found| found == text) {
        return Ok(());
    }
    files::write_atomically(file, text)
}
