//! Which packages to build, and how.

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
}
