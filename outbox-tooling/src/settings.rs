//! The `[contracts]` and `[[waiver]]` sections of `outbox.toml`.

use std::path::PathBuf;

use serde::Deserialize;

/// Paths are relative to the project's root.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    pub schemas: PathBuf,
    pub consumers: PathBuf,
    pub base_url: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { schemas: "schemas".into(), consumers: "consumers".into(), base_url: None }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Waiver {
    pub reason: String,
}
