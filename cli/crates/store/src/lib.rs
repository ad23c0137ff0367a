//! What a project keeps in files: its contracts and its settings.
//!
//! Internal to the `outbox-contracts` command. Its API can change in any release.

pub mod contract;
pub mod envelope;
pub mod files;
pub mod folder;
mod id;
pub mod routing;
pub mod settings;
pub mod toml_file;
pub mod validate;
