//! What the build of the user's present code can tell, besides its events.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::cargo::Build;
use crate::features::may_change_the_wire;
use crate::inputs::Inputs;
use crate::released::{self, Present, ReleasedBuild, ReleasedSource};
use crate::selection::Selection;
use crate::session::OlderLibrary;
use crate::workspace::Workspace;

pub struct PresentBuild {
    selection: Selection,
    workspace_root: PathBuf,
    target_folder: PathBuf,
    build: Build,
}

impl PresentBuild {
    pub(crate) fn new(selection: &Selection, workspace: &Workspace, build: Build) -> Self {
        Self {
            selection: selection.clone(),
            workspace_root: workspace.root.clone(),
            target_folder: workspace.target_folder.clone(),
            build,
        }
    }

    /// `exempt` are the command's own files and folders.
    pub fn inputs(&self, exempt: &[&Path]) -> Inputs {
        self.build.records.read(&self.workspace_root, &self.target_folder, exempt)
    }

    /// Builds a commit with the same flags, or takes the build that an earlier run kept.
    pub fn build_released(&self, source: &ReleasedSource) -> Result<ReleasedBuild> {
        let Self { selection, workspace_root, target_folder, .. } = self;
        let present = Present { selection, workspace_root, target_folder, library: None };
        match released::build(source, &present) {
            Err(error) if error.is::<OlderLibrary>() => {
                (source.progress)("Its outbox-contracts is older, so today's takes its place.");
                released::build(
                    source,
                    &Present { library: self.build.library.as_deref(), ..present },
                )
            }
            built => built,
        }
    }

    /// The features that may change the wire, and that only members without events turn on.
    pub fn borrowed_features(&self) -> Vec<&str> {
        let features = self.build.borrowed_features.iter().map(String::as_str);
        features.filter(|feature| may_change_the_wire(feature)).collect()
    }

    /// The features that may change the wire, and that only one of the two builds has, each with
    /// whether it is on now.
    pub fn changed_features<'a>(&'a self, released: &'a ReleasedBuild) -> Vec<(&'a str, bool)> {
        let mut changed = Vec::new();
        for feature in self.build.features.symmetric_difference(&released.features) {
            let package = feature.split_inclusive('/').next().unwrap_or_default();
            let is_in_both =
                self.build.features.contains(package) && released.features.contains(package);
            if is_in_both && may_change_the_wire(feature) {
                changed.push((feature.as_str(), self.build.features.contains(feature)));
            }
        }
        changed
    }
}
