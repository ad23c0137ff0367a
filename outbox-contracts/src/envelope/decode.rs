//! Payload to event.

use serde::de::DeserializeOwned;
use serde::de::value::MapDeserializer;

use super::fields::Fields;
use super::{TYPE, VERSION};
use crate::OutboxEvent;

/// A payload whose `type` and `version` have been read, so that a reader can choose its struct.
///
/// ```
/// let envelope = outbox_contracts::Envelope::parse(br#"{"type":"Paid","version":2,"id":7}"#)?;
/// assert_eq!((envelope.name(), envelope.version()), ("Paid", 2));
/// # Ok::<(), outbox_contracts::DecodeError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Envelope<'a> {
    name: String,
    version: u32,
    fields: Fields<'a>,
}

/// Why a payload could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// It is not a JSON object with one `type` and one `version`.
    #[error("the payload is not an event: {reason}")]
    #[non_exhaustive]
    NotAnEvent {
        /// What is wrong with it.
        reason: String,
    },
    /// It is another event.
    #[error("expected the event {expected}, found {found:?}")]
    #[non_exhaustive]
    WrongType {
        /// The name of the struct's event.
        expected: &'static str,
        /// The payload's `type`.
        found: String,
    },
    /// It is another version of the event.
    #[error("expected version {expected} of {name}, found version {found}")]
    #[non_exhaustive]
    WrongVersion {
        /// The event's name.
        name: &'static str,
        /// The struct's version.
        expected: u32,
        /// The payload's `version`.
        found: u32,
    },
    /// It is the right event, but its fields do not fit the struct.
    #[error("the payload does not fit {name} v{version} at `{path}`: {reason}")]
    #[non_exhaustive]
    Fields {
        /// The event's name.
        name: &'static str,
        /// The event's version.
        version: u32,
        /// Where it does not fit, such as `lines[0].sku`; `.` is the payload itself.
        path: String,
        /// What serde said.
        reason: String,
    },
}

impl<'a> Envelope<'a> {
    /// Reads the envelope of `payload`.
    ///
    /// # Errors
    ///
    /// Fails with [`DecodeError::NotAnEvent`].
    pub fn parse(payload: &'a [u8]) -> Result<Self, DecodeError> {
        let not_an_event = |reason| DecodeError::NotAnEvent { reason };
        let fields: Fields =
            serde_json::from_slice(payload).map_err(|error| not_an_event(error.to_string()))?;
        if let Some(name) = fields.repeated_name() {
            return Err(not_an_event(format!("{name:?} appears twice")));
        }
        let name = read(&fields, TYPE)
            .ok_or_else(|| not_an_event("`type` is missing or is not a string".to_owned()))?;
        let version = read(&fields, VERSION)
            .ok_or_else(|| not_an_event("`version` is missing or is not a count".to_owned()))?;
        Ok(Self { name, version, fields })
    }

    /// The payload's `type`.
    #[must_use]
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The payload's `version`.
    #[must_use]
    pub fn version(&self) -> u32 {
        self.version
    }

    /// Whether the payload has the name and version of `E`.
    #[must_use]
    pub fn is<E: OutboxEvent>(&self) -> bool {
        self.name == E::INFO.name && self.version == E::INFO.version
    }

    /// Reads the payload as `E`.
    ///
    /// # Errors
    ///
    /// Fails if the payload is of another event or version, or does not fit `E`.
    pub fn decode<E: OutboxEvent>(&self) -> Result<E, DecodeError> {
        let (name, version) = (E::INFO.name, E::INFO.version);
        if self.name != name {
            return Err(DecodeError::WrongType { expected: name, found: self.name.clone() });
        }
        if self.version != version {
            return Err(DecodeError::WrongVersion { name, expected: version, found: self.version });
        }
        // The struct never sees the envelope, so `deny_unknown_fields` and flattened maps work.
        let own = self.fields.iter().filter(|(name, _)| ![TYPE, VERSION].contains(name));
        let fields = MapDeserializer::<_, serde_json::Error>::new(own);
        serde_path_to_error::deserialize(fields).map_err(|error| DecodeError::Fields {
            name,
            version,
            path: error.path().to_string(),
            reason: error.inner().to_string(),
        })
    }

    /// The top-level field `name`, if it is there and is a `T`.
    #[must_use]
    pub fn field<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        read(&self.fields, name)
    }
}

fn read<T: DeserializeOwned>(fields: &Fields, name: &str) -> Option<T> {
    serde_json::from_str(fields.get(name)?.get()).ok()
}
