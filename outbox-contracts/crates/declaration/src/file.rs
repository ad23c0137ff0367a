//! Finding and reading `outbox.toml`, or any other TOML file that people edit.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::Declaration;
use crate::sections::NOT_FOR_ENQUEUE;

pub const NAME: &str = "outbox.toml";
pub const FORMAT: u32 = 1;

/// Text that declares no outbox. It never quotes a line, which may hold a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
#[non_exhaustive]
pub struct InvalidDeclaration {
    /// Counted from 1.
    pub line: Option<usize>,
    /// What is wrong.
    pub message: String,
}

/// The files in `folder` and above it, the nearest first, within the git repository if there is one.
pub fn at_or_above(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let within = |folder: &&Path| !folder.join(".git").exists();
    let depth = folder.ancestors().take_while(within).count() + 1;
    folder.ancestors().take(depth).map(|folder| folder.join(NAME)).filter(|file| file.exists())
}

impl FromStr for Declaration {
    type Err = InvalidDeclaration;

    /// Reads the text of an `outbox.toml`.
    fn from_str(text: &str) -> Result<Self, InvalidDeclaration> {
        parse(text, FORMAT)
    }
}

/// Checks a file, and gives `[database]` and `[topics]` as TOML. Neither can hold a secret.
pub fn declaring_part(text: &str) -> Result<String, InvalidDeclaration> {
    Ok(sections(text, &["database", "topics"])?.to_string())
}

/// Checks a file, and gives what enqueue needs as TOML.
pub fn enqueuing_part(text: &str) -> Result<String, InvalidDeclaration> {
    let mut part = sections(text, &["database"])?;
    if let Some(toml::Value::Table(database)) = part.get_mut("database") {
        database.retain(|key, _| !NOT_FOR_ENQUEUE.contains(&key));
    }
    Ok(part.to_string())
}

fn sections(text: &str, names: &[&str]) -> Result<toml::Table, InvalidDeclaration> {
    text.parse::<Declaration>()?;
    let mut sections: toml::Table = deserialize(text)?;
    sections.retain(|name, _| names.contains(&name));
    Ok(sections)
}

/// Reads a file whose optional `format` must be `known`.
pub fn parse<T: DeserializeOwned>(text: &str, known: u32) -> Result<T, InvalidDeclaration> {
    // Read on its own first, so that a newer file is reported as newer and not as misspelt.
    #[derive(Deserialize)]
    struct Header {
        format: Option<u32>,
    }

    let Header { format } = deserialize(text)?;
    if let Some(format) = format.filter(|format| *format != known) {
        let way_out = if format > known { "upgrade outbox-contracts" } else { "correct `format`" };
        let message = format!("has format {format}, and this release reads {known}; {way_out}");
        return Err(InvalidDeclaration { line: None, message });
    }
    deserialize(text)
}

/// The line, counted from 1, that holds the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

fn deserialize<T: DeserializeOwned>(text: &str) -> Result<T, InvalidDeclaration> {
    toml::from_str(text).map_err(|error| InvalidDeclaration {
        line: error.span().map(|span| line_at(text, span.start)),
        message: without_value(error.message().trim_end()),
    })
}

/// serde quotes a value of the wrong type, or a URL that is given for a word, as in
/// `sink = "nats://me:secret@host"`. Either may be a secret in the wrong place.
fn without_value(message: &str) -> String {
    let Some((found, expected)) = message.rsplit_once(", expected ") else {
        return message.to_owned();
    };
    let is_url = found.starts_with("unknown variant ") && found.contains("://");
    if !is_url && !found.starts_with("invalid type: ") {
        return message.to_owned();
    }
    let kind = found.split(['"', '`']).next().unwrap_or_default().trim_end();
    format!("{kind}, expected {expected}")
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "\u{feff}relay.http.url = 'https://user:secret@example.com'\r\n\
        topics.prefix = 'eu.'\r\n\
        [database]\r\n\
        table = 'a \"b\"'\r\n\
        roles.relay = 'courier'\r\n\
        header-columns = { X-Tenant = 'tenant' }\r\n\
        columns = { created_at = false }\r\n";

    #[test]
    fn a_part_declares_what_the_file_does_and_holds_no_more() -> Result<(), InvalidDeclaration> {
        let whole: Declaration = FILE.parse()?;
        let (declaring, enqueuing) = (declaring_part(FILE)?, enqueuing_part(FILE)?);
        assert_eq!(declaring.parse::<Declaration>()?, whole);
        let part: Declaration = enqueuing.parse()?;
        assert_eq!((part.outbox, part.columns), (whole.outbox, whole.columns));
        assert!(!declaring.contains("secret"));
        assert!(["secret", "courier", "eu."].iter().all(|text| !enqueuing.contains(text)));
        Ok(())
    }

    #[test]
    fn a_mistake_is_refused_with_its_cause() {
        for (text, cause) in [
            ("\n[database]\ntable = ''", "line 2: [database] table"),
            ("database.headers = ['id']", "set by the delivery"),
            ("database.columns.created_at = 1", "a column's name, or false"),
            ("database = { delivery = 'polling', delete-after-insert = true }", "never see"),
            ("database.delivery = 'poling'", "unknown variant `poling`, expected"),
            ("database.delivery = 'nats://me:secret@host'", "unknown variant, expected"),
            ("database.headers = 'secret'", "invalid type: string, expected"),
            ("format = 2", "upgrade outbox-contracts"),
        ] {
            let error = enqueuing_part(text).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
