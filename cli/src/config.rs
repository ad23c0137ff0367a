//! The optional `outbox.toml`. Each section is defined beside the code that uses it.

use std::path::Path;

use anyhow::Result;
use outbox_declaration::Declaration;
use outbox_declaration::file::FORMAT;
#[cfg(feature = "delivery")]
use outbox_ops::{capture, cleanup, health::status, registry, relay, setup::debezium};
use outbox_store::toml_file;
use serde::Deserialize;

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
    pub contracts: outbox_store::settings::ContractSettings,
    #[serde(rename = "waiver")]
    pub waivers: Vec<outbox_store::settings::Waiver>,
    /// `[database]` and `[topics]`, as the library reads them.
    #[serde(skip)]
    pub declaration: Declaration,
    #[serde(rename = "database")]
    _database: serde::de::IgnoredAny,
    #[serde(rename = "topics")]
    _topics: serde::de::IgnoredAny,
    #[serde(rename = "capture")]
    pub captures: for_delivery!(Vec<capture::Capture>),
    pub debezium: for_delivery!(debezium::Settings),
    pub registry: for_delivery!(registry::Settings),
    pub relay: for_delivery!(relay::Settings),
    pub cleanup: for_delivery!(cleanup::Settings),
    pub status: for_delivery!(status::Settings),
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let text = toml_file::text(path)?;
        let config = toml_file::parse(&text, path, FORMAT)?;
        let config = Self { declaration: toml_file::parse(&text, path, FORMAT)?, ..config };
        #[cfg(feature = "delivery")]
        anyhow::Context::with_context(
            capture::Capture::check_all(&config.captures, &config.declaration.outbox),
            || path.display().to_string(),
        )?;
        Ok(config)
    }

    /// The declaration, with a command's `--delivery` in place of the file's.
    #[cfg(feature = "delivery")]
    pub fn with_delivery(&self, flag: Option<outbox_contracts::Delivery>) -> Declaration {
        let mut declaration = self.declaration.clone();
        declaration.delivery = flag.or(declaration.delivery);
        declaration
    }
}
