//! Reads a TOML file that people edit, with errors that give the line and a suggestion.

use std::path::Path;

use anyhow::{Result, anyhow};
use outbox_declaration::file;
pub use outbox_declaration::file::line_at;
use outbox_diagnostics::closest;
use serde::de::DeserializeOwned;

use crate::files;

/// The file's text, with `\n` as every line's end. TOML keeps those inside a long string, where a
/// checkout that changes them must not change the setting.
pub fn text(path: &Path) -> Result<String> {
    Ok(files::read_text(path)?.replace("\r\n", "\n"))
}

/// Reads a file whose optional `format` must be `known`.
pub fn parse<T: DeserializeOwned>(text: &str, path: &Path, known: u32) -> Result<T> {
    file::parse(text, known).map_err(|error| {
        let line = error.line.map(|line| format!(":{line}:")).unwrap_or_default();
        let help = suggestion(&error.message).map(|it| format!("\n  help: did you mean `{it}`?"));
        anyhow!("{}{line} {}{}", path.display(), error.message, help.unwrap_or_default())
    })
}

/// serde writes "unknown field `a`, expected one of `b`, `c`", and likewise for variants.
fn suggestion(message: &str) -> Option<&str> {
    let mut quoted = message.strip_prefix("unknown ")?.split('`').skip(1).step_by(2);
    closest(quoted.next()?, quoted)
}
