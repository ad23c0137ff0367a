//! The `relay` command.

/// The `[relay]` section of `outbox.toml`.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    /// Whether `sql` and `migrate` create the archive.
    pub archive: bool,
}
