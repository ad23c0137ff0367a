//! The optional `outbox.toml`. Each section is defined beside the code that uses it.

use std::path::{Path, PathBuf};

use anyhow::Result;
#[cfg(feature = "delivery")]
use outbox_ops::{cleanup, debezium, deployment, registry, relay, status};
use outbox_store::files;
use outbox_store::toml_file;
use serde::Deserialize;

pub const FILE_NAME: &str = "outbox.toml";
const FORMAT: u32 = 1;

/// The type of a section that only the delivery commands read. A build without them skips it.
#[cfg(feature = "delivery")]
macro_rules! for_delivery {
    ($settings:ty) => {
        $settings
    };
}

#[cfg(not(feature = "delivery"))]
macro_rules! for_delivery {
    ($settings:ty) => {
        serde::de::IgnoredAny
    };
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(rename = "format")]
    _format: Option<u32>,
    pub contracts: outbox_store::settings::Settings,
    #[serde(rename = "waiver")]
    pub waivers: Vec<outbox_store::settings::Waiver>,
    pub topics: outbox_contracts::Topics,
    database: for_delivery!(deployment::Settings),
    pub debezium: for_delivery!(debezium::Settings),
    pub registry: for_delivery!(registry::Settings),
    pub relay: for_delivery!(relay::Settings),
    pub cleanup: for_delivery!(cleanup::Settings),
    pub status: for_delivery!(status::Settings),
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        toml_file::parse(&files::read_text(path)?, path, FORMAT)
    }

    /// The one way to the tables, columns and delivery. `delivery` is the command's flag.
    #[cfg(feature = "delivery")]
    pub fn deployment(
        &self,
        delivery: Option<deployment::Delivery>,
    ) -> Result<deployment::Deployment> {
        deployment::Deployment::resolve(&self.database, &self.topics, delivery)
    }
}

/// The nearest file in `folder` or above it, within the git repository if there is one.
pub fn find(folder: &Path) -> Option<PathBuf> {
    let is_last = |folder: &&Path| folder.join(FILE_NAME).exists() || folder.join(".git").exists();
    Some(folder.ancestors().find(is_last)?.join(FILE_NAME)).filter(|file| file.exists())
}
