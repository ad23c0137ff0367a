//! The packages and features to name to Cargo.

use std::collections::BTreeSet;
use std::process::Command;

use crate::command;
use crate::selection::Selection;
use crate::workspace::Workspace;

#[derive(Clone)]
pub struct Request<'a> {
    pub workspace: &'a Workspace,
    pub selection: &'a Selection,
    pub packages: BTreeSet<usize>,
    /// Features of dependencies, beyond those that the user named.
    pub more_features: BTreeSet<String>,
}

impl<'a> Request<'a> {
    /// The least that exports every selected event.
    pub fn new(workspace: &'a Workspace, selection: &'a Selection) -> Self {
        let packages = workspace.packages_to_build(selection);
        Self { workspace, selection, packages, more_features: BTreeSet::new() }
    }

    /// The one package that `--features` applies to, where it does not apply to all that are named.
    ///
    /// With resolver 1 that is the package whose manifest Cargo starts from. It must then be one
    /// that depends on the library itself.
    pub fn feature_owner(&self) -> Option<usize> {
        let started_from = self.workspace.resolver_1_package?;
        let can_export = |index: &usize| self.workspace.packages[*index].export_feature.is_some();
        if self.packages.contains(&started_from) && can_export(&started_from) {
            return Some(started_from);
        }
        self.packages.iter().copied().find(can_export)
    }

    pub fn command(&self, subcommand: &str) -> Command {
        let Self { workspace, selection, .. } = *self;
        let owner = self.feature_owner();
        let mut features = self.more_features.clone();
        features.extend(selection.each_feature().map(|feature| self.qualified(feature, owner)));

        let mut command = match owner {
            Some(owner) if Some(owner) != workspace.resolver_1_package => {
                let manifest_path = Some(workspace.packages[owner].folder.join("Cargo.toml"));
                command::cargo(subcommand, &Selection { manifest_path, ..selection.clone() })
            }
            _ => command::cargo(subcommand, selection),
        };
        for &index in &self.packages {
            let package = &workspace.packages[index];
            command.args(["--package", &package.id]);
            if owner.is_none_or(|owner| owner == index) {
                features.extend(package.export_feature.clone());
            }
        }
        command.args(["--features", &Vec::from_iter(features).join(",")]);
        let flags = [
            ("--all-features", selection.all_features),
            ("--no-default-features", selection.no_default_features),
        ];
        command::add_flags(&mut command, &flags);
        command
    }

    /// A plain feature is of the package that the user started from, whichever Cargo starts from.
    fn qualified(&self, feature: &str, owner: Option<usize>) -> String {
        match self.workspace.resolver_1_package {
            Some(meant) if Some(meant) != owner && !feature.contains('/') => {
                format!("{}/{feature}", self.workspace.packages[meant].name)
            }
            _ => feature.to_owned(),
        }
    }
}
