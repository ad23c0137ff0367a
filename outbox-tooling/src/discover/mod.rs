//! From the structs in a Cargo workspace to their contracts.

mod problem;

use std::path::PathBuf;

use anyhow::Result;
pub use problem::{Location, Problem, Severity};

use crate::contract::Contract;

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
}

pub struct Discovery {
    pub workspace_root: PathBuf,
    /// Sorted by name and version. No two share both.
    pub events: Vec<Event>,
    pub problems: Vec<Problem>,
    /// False if the selection left out a package that can hold events, or an event could not be
    /// exported. A contract with no event has then not necessarily vanished.
    pub is_complete: bool,
}

pub struct Event {
    /// Its `semver` is `<version>.0.0`: the revision depends on the baseline.
    pub contract: Contract,
    pub package: String,
    /// Where the struct is declared.
    pub location: Location,
}

impl Event {
    /// The field at `path` in the payload, or else the nearest thing that holds it.
    pub fn locate(&self, _path: &str) -> Location {
        self.location.clone()
    }
}

/// Builds the selected packages, with Cargo's progress and errors on stderr, and reads their events.
pub fn discover(_selection: &Selection) -> Result<Discovery> {
    anyhow::bail!("discovery is not built yet")
}
