//! The name and version that identify an event.

use std::fmt;

use serde_json::Value;

/// What a consumer dispatches on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id {
    pub name: String,
    pub version: u32,
}

impl Id {
    /// Reads `<aggregate>/<Name>.v<N>.json`. Any other path is not a contract's.
    pub fn from_file(file: &str) -> Option<Self> {
        let (aggregate, file_name) = file.split_once('/')?;
        let id = Self::from_stem(file_name.strip_suffix(".json")?)?;
        (is_safe_name(aggregate) && is_safe_name(&id.name)).then_some(id)
    }

    /// Reads the type in an envelope that has no version key: `Paid`, or `Paid.v2` and later.
    pub fn from_event_type(event_type: &str) -> Self {
        let later = Self::from_stem(event_type).filter(|id| id.version > 1);
        later.unwrap_or_else(|| Self { name: event_type.to_owned(), version: 1 })
    }

    /// Reads `<Name>.v<N>`.
    pub fn from_stem(text: &str) -> Option<Self> {
        let (name, digits) = text.rsplit_once(".v")?;
        let version: u32 = digits.parse().ok()?;
        (version.to_string() == digits).then(|| Self { name: name.to_owned(), version })
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} v{}", self.name, self.version)
    }
}

/// Reads an event's version. To JSON Schema, 1.0 is 1.
pub fn version_number(value: &Value) -> Option<u32> {
    let number = value.as_f64()?;
    Some(number as u32).filter(|whole| f64::from(*whole) == number)
}

/// Whether an event's or aggregate's name can be one part of a path, and no more than one.
pub fn is_safe_name(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with('.')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}
