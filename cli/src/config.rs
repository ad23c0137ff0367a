//! The optional `outbox.toml`. Each section is defined beside the code that uses it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use outbox_ops::deployment::{Delivery, Deployment};
use outbox_store::files;
use outbox_store::toml_file;
use serde::Deserialize;

pub const FILE_NAME: &str = "outbox.toml";
const FORMAT: u32 = 1;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(rename = "format")]
    _format: Option<u32>,
    pub contracts: outbox_store::settings::Settings,
    #[serde(rename = "waiver")]
    pub waivers: Vec<outbox_store::settings::Waiver>,
    pub topics: outbox_contracts::Topics,
    database: outbox_ops::deployment::Settings,
    pub debezium: outbox_ops::debezium::Settings,
    pub registry: outbox_ops::registry::Settings,
    pub relay: outbox_ops::relay::Settings,
    pub cleanup: outbox_ops::cleanup::Settings,
    pub status: outbox_ops::status::Settings,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        toml_file::parse(&files::read_text(path)?, path, FORMAT)
    }

    /// The one way to the tables, columns and delivery. `delivery` is the command's flag.
    pub fn deployment(&self, delivery: Option<Delivery>) -> Result<Deployment> {
        Deployment::resolve(&self.database, &self.topics, delivery)
    }
}

/// The nearest file in `folder` or above it, within the git repository if there is one.
pub fn find(folder: &Path) -> Option<PathBuf> {
    let is_last = |folder: &&Path| folder.join(FILE_NAME).exists() || folder.join(".git").exists();
    Some(folder.ancestors().find(is_last)?.join(FILE_NAME)).filter(|file| file.exists())
}
