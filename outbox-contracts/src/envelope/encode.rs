//! Event to payload, refusing whatever would fail later, when it can no longer be refused.

use super::fields::Fields;
use super::{TYPE, VERSION, finite, jsonb};
use crate::{EventInfo, OutboxEvent};

/// The width of the `aggregateid` column, in characters.
const MAX_KEY_CHARS: usize = 255;

/// An event that is ready to be stored.
#[derive(Clone, Debug)]
pub struct EncodedEvent {
    info: EventInfo,
    key: String,
    payload: String,
    delivered_bytes: usize,
}

/// A value that cannot be stored, or would not read back as it was written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EncodeError {
    /// The event's `Serialize` failed, or did not write an object.
    #[error("{event} cannot be written as a JSON object: {reason}")]
    #[non_exhaustive]
    Serialize {
        /// The event's name.
        event: &'static str,
        /// What serde said.
        reason: String,
    },
    /// A float is NaN or infinite, which JSON would turn into `null`.
    #[error("{event} has NaN or infinity at `{path}`, which JSON cannot hold; use an Option")]
    #[non_exhaustive]
    NotFinite {
        /// The event's name.
        event: &'static str,
        /// Where the float is, such as `lines[0].weight`.
        path: String,
    },
    /// A field holds NUL, nests too deeply, or holds raw JSON that `jsonb` rejects.
    #[error("{event} cannot be stored: the field {field:?} {reason}")]
    #[non_exhaustive]
    Unstorable {
        /// The event's name.
        event: &'static str,
        /// The top-level field that holds the value.
        field: String,
        /// What is wrong with the value, and the way out.
        reason: &'static str,
    },
    /// A flattened value wrote `type`, `version` or the name of another field.
    #[error("{event} writes {field:?} twice; rename that entry of the flattened value")]
    #[non_exhaustive]
    RepeatedField {
        /// The event's name.
        event: &'static str,
        /// The repeated name.
        field: String,
    },
    /// The key is not an integer or a string of 1 to 255 characters.
    #[error("the key `{field}` of {event} must be an integer or a string of 1 to 255 characters")]
    #[non_exhaustive]
    Key {
        /// The event's name.
        event: &'static str,
        /// The key's wire name.
        field: &'static str,
    },
    /// The sequence is not an integer from 0 to `i64::MAX`, which is what the inbox can store.
    #[error("the sequence `{field}` of {event} must be an integer from 0 to {}", i64::MAX)]
    #[non_exhaustive]
    Sequence {
        /// The event's name.
        event: &'static str,
        /// The sequence's wire name.
        field: &'static str,
    },
}

impl EncodedEvent {
    pub(crate) fn new<E: OutboxEvent>(event: &E) -> Result<Self, EncodeError> {
        let encoded = Self::from_body(E::INFO, serde_json::to_string(event))?;
        // serde_json writes NaN as `null`, so a payload without one needs no second look.
        if encoded.payload.contains("null")
            && let Some(path) = finite::first_non_finite(event)
        {
            return Err(EncodeError::NotFinite { event: E::INFO.name, path });
        }
        Ok(encoded)
    }

    fn from_body(info: EventInfo, body: serde_json::Result<String>) -> Result<Self, EncodeError> {
        let event = info.name;
        let failed =
            |error: serde_json::Error| EncodeError::Serialize { event, reason: error.to_string() };
        let body = body.map_err(failed)?;
        let fields: Fields = serde_json::from_str(&body).map_err(failed)?;

        let reserved = [TYPE, VERSION].into_iter().find(|name| fields.get(name).is_some());
        if let Some(field) = reserved.or_else(|| fields.repeated_name()) {
            return Err(EncodeError::RepeatedField { event, field: field.to_owned() });
        }
        // Read from the payload, so that the message's key and its key field always agree.
        let key = fields.get(info.key_field).and_then(|value| key_text(value.get()));
        let key = key.ok_or(EncodeError::Key { event, field: info.key_field })?;
        if let Some(field) = info.sequence_field {
            let sequence = fields.get(field).and_then(|value| value.get().parse::<i64>().ok());
            if sequence.is_none_or(i64::is_negative) {
                return Err(EncodeError::Sequence { event, field });
            }
        }

        let name = serde_json::Value::from(event);
        let own_fields = body.trim_start().trim_start_matches('{');
        let payload = format!(r#"{{"{TYPE}":{name},"{VERSION}":{},{own_fields}"#, info.version);
        let delivered_bytes = jsonb::printed_bytes(&payload).map_err(|reason| {
            let is_at_fault = |(name, value): &(&str, &serde_json::value::RawValue)| {
                name.contains('\0') || jsonb::printed_bytes(&format!("[{value}]")).is_err()
            };
            let field = fields.iter().find(is_at_fault).map_or("", |field| field.0).to_owned();
            EncodeError::Unstorable { event, field, reason }
        })?;
        Ok(Self { info, key, payload, delivered_bytes })
    }

    /// The event's identity and routing.
    #[must_use]
    pub fn info(&self) -> &EventInfo {
        &self.info
    }

    /// The aggregate's id, which is the message's key.
    #[must_use]
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The JSON text.
    #[must_use]
    pub fn payload(&self) -> &str {
        &self.payload
    }

    /// The payload's size as it is delivered: `jsonb` adds spaces and writes exponents out.
    #[must_use]
    pub fn delivered_bytes(&self) -> usize {
        self.delivered_bytes
    }
}

fn key_text(json: &str) -> Option<String> {
    let is_integer = json.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
    let key: String = if is_integer { json.to_owned() } else { serde_json::from_str(json).ok()? };
    (1..=MAX_KEY_CHARS).contains(&key.chars().count()).then_some(key)
}
