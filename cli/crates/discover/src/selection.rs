//! Which packages to build, and how.

use std::ffi::OsString;
use std::path::PathBuf;

/// Cargo's usual flags. With no package named, the whole workspace is selected.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub manifest_path: Option<PathBuf>,
    pub packages: Vec<String>,
    pub workspace: bool,
    pub exclude: Vec<String>,
    pub features: Vec<String>,
    pub all_features: bool,
    pub no_default_features: bool,
    pub locked: bool,
    pub offline: bool,
    pub frozen: bool,
    /// Hides Cargo's progress, but not the compiler's errors.
    pub quiet: bool,
    /// Passed on to `cargo test`.
    pub cargo_args: Vec<String>,
    /// The folder of captured payloads. A relative path starts from the workspace's root.
    pub captured_payloads: Option<PathBuf>,
    /// Set where this selects from an exported commit, and not from the user's own files.
    pub released: Option<ReleasedPlace>,
}

/// How Cargo is started on an exported commit.
#[derive(Clone, Debug)]
pub struct ReleasedPlace {
    pub(crate) variables: Vec<(&'static str, OsString)>,
    pub(crate) current_dir: Option<PathBuf>,
}

impl Selection {
    /// Each `--features` can list several.
    pub(crate) fn each_feature(&self) -> impl Iterator<Item = &str> {
        let features = self.features.iter().flat_map(|list| list.split([',', ' ']));
        features.filter(|feature| !feature.is_empty())
    }
}
