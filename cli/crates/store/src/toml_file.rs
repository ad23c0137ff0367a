//! Reads a TOML file that people edit, with errors that give the line and a suggestion.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use outbox_diagnostics::closest;
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// Reads a file whose optional `format` must be `known`.
pub fn parse<T: DeserializeOwned>(text: &str, path: &Path, known: u32) -> Result<T> {
    // Read on its own first, so that a newer file is reported as newer and not as misspelt.
    #[derive(Deserialize)]
    struct Header {
        format: Option<u32>,
    }

    let Header { format } = deserialize(text, path)?;
    if let Some(format) = format.filter(|format| *format != known) {
        let way_out = if format > known { "upgrade outbox-contracts" } else { "correct `format`" };
        bail!("{} has format {format}, and this release reads {known}; {way_out}", path.display());
    }
    deserialize(text, path)
}

/// The error leaves out the line's text, which may hold a secret.
fn deserialize<T: DeserializeOwned>(text: &str, path: &Path) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let line = error.span().map(|span| format!(":{}", line_at(text, span.start)));
        let message = without_value(error.message().trim_end());
        let help = suggestion(&message).map(|name| format!("\n  help: did you mean `{name}`?"));
        let (line, help) = (line.unwrap_or_default(), help.unwrap_or_default());
        anyhow!("{}{line}: {message}{help}", path.display())
    })
}

/// The line, counted from 1, that holds the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

/// serde quotes a value of the wrong type, which may be a secret in the wrong place.
fn without_value(message: &str) -> String {
    let parts = message.strip_prefix("invalid type: ").and_then(|it| it.rsplit_once(", expected "));
    let Some((found, expected)) = parts else { return message.to_owned() };
    let kind = found.split(['"', '`']).next().unwrap_or_default().trim_end();
    format!("invalid type: {kind}, expected {expected}")
}

/// serde writes "unknown field `a`, expected one of `b`, `c`", and likewise for variants.
fn suggestion(message: &str) -> Option<&str> {
    let mut quoted = message.strip_prefix("unknown ")?.split('`').skip(1).step_by(2);
    closest(quoted.next()?, quoted)
}
