//! Event to payload. What PostgreSQL or a reader would reject is refused here, before any SQL.

use std::borrow::Cow;
use std::time::SystemTime;

use serde::Serialize;
use uuid::Uuid;

use super::fields::Fields;
use super::finite;
use super::jsonb::{self, Fault};
use super::layout::Filling;
use super::tagging::Variant;
use crate::{EventInfo, Headers};

/// The width of the `aggregateid` column, in characters.
pub const MAX_KEY_CHARS: usize = 255;

/// An event that is ready to be stored. Enqueue one to give the event an id, headers, metadata,
/// its key or a later time.
///
/// ```no_run
/// # use outbox_contracts::OutboxEvent;
/// # #[cfg(feature = "postgres")]
/// # async fn run(mut tx: sqlx::PgTransaction<'_>, event: impl OutboxEvent, id: uuid::Uuid)
/// # -> Result<(), Box<dyn std::error::Error>> {
/// event.encode()?.with_id(id).with_header("tenant", "acme").enqueue(&mut tx).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct EncodedEvent {
    info: EventInfo,
    event_type: Cow<'static, str>,
    key: String,
    payload: String,
    delivered_bytes: usize,
    /// If one was chosen.
    pub(crate) id: Option<Uuid>,
    pub(crate) headers: Headers,
    /// If it is scheduled.
    pub(crate) due: Option<SystemTime>,
    /// Kept if the envelope holds an id, a key or metadata, so that it can be written again.
    draft: Option<Box<Draft>>,
}

/// What a payload is written from, besides the key.
#[derive(Clone, Debug)]
struct Draft {
    body: String,
    id: Uuid,
    time: SystemTime,
    metadata: Vec<(&'static str, String)>,
}

impl Draft {
    fn write(&self, info: &EventInfo, key: &str, id: Uuid) -> String {
        let Self { body, time, metadata, .. } = self;
        info.envelope.write(&Filling { info, key, body, id, time: *time, metadata })
    }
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
    /// An object has a key twice, as when a flattened value writes `type` or another field's name.
    #[error("{event} writes {field:?} twice, and one value would be lost; rename one of them")]
    #[non_exhaustive]
    RepeatedField {
        /// The event's name.
        event: &'static str,
        /// The repeated name, after those of the objects around it: `address.city`.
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
    /// The event lacks a key or metadata that must be passed to it, or was passed one that it
    /// has no place for.
    #[error("{event} {reason}")]
    #[non_exhaustive]
    Passed {
        /// The event's name.
        event: &'static str,
        /// What is wrong, and the way out.
        reason: String,
    },
    /// The events given to [`Batch::push_versions`](crate::Batch::push_versions) are not one change.
    #[error("these events cannot be sent as versions of one change: {reason}")]
    #[non_exhaustive]
    Versions {
        /// How they differ.
        reason: String,
    },
}

impl EncodedEvent {
    /// `variant` is given if `event` is an enum, and `key` if a method computes the key.
    pub(crate) fn new(
        event: &impl Serialize,
        info: &EventInfo,
        variant: Option<&Variant>,
        key: Option<String>,
    ) -> Result<Self, EncodeError> {
        let encoded = Self::from_json(serde_json::to_string(event), *info, variant, key)?;
        // serde_json writes NaN as `null`, so a payload without one needs no second look.
        let has_null = encoded.payload.contains("null");
        if let Some(path) = has_null.then(|| finite::first_non_finite(event)).flatten() {
            let path = variant.map_or(&*path, |variant| variant.body_path(&path));
            return Err(EncodeError::NotFinite { event: info.name, path: path.to_owned() });
        }
        Ok(encoded)
    }

    fn from_json(
        json: serde_json::Result<String>,
        info: EventInfo,
        variant: Option<&Variant>,
        computed_key: Option<String>,
    ) -> Result<Self, EncodeError> {
        let EventInfo { name: event, version, envelope, .. } = info;
        let failed =
            |error: serde_json::Error| EncodeError::Serialize { event, reason: error.to_string() };
        let mut body = json.map_err(failed)?;
        if let Some(variant) = variant {
            body = variant.remove_tag(&body).map_err(failed)?;
        }
        let fields = Fields::parse(&body).map_err(failed)?;

        // Read from the payload, so that the message's key and its key field always agree.
        let key = computed_key.or_else(|| key_text(fields.find(info.key_field)?.get()));
        let key = if info.has_passed_key() { String::new() } else { checked_key(&info, key)? };
        if let Some(field) = info.sequence_field {
            let sequence = fields.find(field).and_then(|value| value.get().parse::<i64>().ok());
            if sequence.is_none_or(i64::is_negative) {
                return Err(EncodeError::Sequence { event, field });
            }
        }

        let has_late_parts = envelope.has_late_parts();
        let id = if has_late_parts { Uuid::now_v7() } else { Uuid::nil() };
        let draft = Draft { body, id, time: SystemTime::now(), metadata: Vec::new() };
        let payload = draft.write(&info, &key, id);
        let delivered_bytes = measure(event, &payload, || unstorable_field(&info, &draft))?;
        let event_type = envelope.event_type(event, version);
        let mut headers = Headers::new();
        if let Some(name) = envelope.own_type_header() {
            headers.insert(name, &*event_type);
        }
        let draft = has_late_parts.then(|| Box::new(draft));
        let (id, due) = (None, None);
        Ok(Self { info, event_type, key, payload, delivered_bytes, id, headers, due, draft })
    }

    /// Gives its key to an event that is declared with `key_passed`.
    ///
    /// # Errors
    ///
    /// Fails if the event has a key of its own, or `key` is not 1 to 255 characters.
    pub fn with_key(mut self, key: impl std::fmt::Display) -> Result<Self, EncodeError> {
        if !self.info.has_passed_key() {
            return Err(self.passed("has a key of its own; to pass one, declare `key_passed`"));
        }
        self.key = checked_key(&self.info, Some(key.to_string()))?;
        let field = self.info.key_field;
        self.written_again(field)
    }

    /// Fills the envelope's [`Part::Metadata`](crate::Part::Metadata) that has this `key`. Enqueue
    /// refuses an event unless each is filled; `None` gives null.
    ///
    /// # Errors
    ///
    /// Fails if the envelope has no such member, or `value` cannot be stored.
    pub fn with_metadata(self, key: &str, value: &impl Serialize) -> Result<Self, EncodeError> {
        let event = self.info.name;
        let Some(key) = self.info.envelope.metadata_keys().find(|known| *known == key) else {
            return Err(self.passed(format!("has no `Part::Metadata` called {key:?}")));
        };
        let json = serde_json::to_string(value)
            .map_err(|error| EncodeError::Serialize { event, reason: error.to_string() })?;
        match finite::first_non_finite(value) {
            Some(path) => Err(EncodeError::NotFinite { event, path: format!("{key}.{path}") }),
            None => self.with_metadata_json(key, json),
        }
    }

    pub(crate) fn with_metadata_json(
        mut self,
        key: &'static str,
        json: String,
    ) -> Result<Self, EncodeError> {
        if let Some(draft) = &mut self.draft {
            draft.metadata.retain(|given| given.0 != key);
            draft.metadata.push((key, json));
        }
        self.written_again(key)
    }

    /// Fails if something that must be passed to the event was not.
    pub(crate) fn check_complete(&self) -> Result<(), EncodeError> {
        if self.key.is_empty() {
            return Err(self.passed("has no key yet; enqueue `event.encode()?.with_key(key)?`"));
        }
        let given = self.draft.as_ref().map_or(&[][..], |draft| &draft.metadata);
        match self.info.envelope.metadata_keys().find(|key| given.iter().all(|it| it.0 != *key)) {
            Some(key) => Err(self.passed(format!(
                "lacks its envelope's {key:?}; enqueue `event.encode()?.with_metadata({key:?}, &value)?`"
            ))),
            None => Ok(()),
        }
    }

    /// Brings the payload up to date, after a change to the member `changed`.
    fn written_again(mut self, changed: &str) -> Result<Self, EncodeError> {
        if let Some(draft) = &self.draft {
            self.payload = draft.write(&self.info, &self.key, self.id.unwrap_or(draft.id));
            self.delivered_bytes = measure(self.info.name, &self.payload, || changed.to_owned())?;
        }
        Ok(self)
    }

    fn passed(&self, reason: impl Into<String>) -> EncodeError {
        EncodeError::Passed { event: self.info.name, reason: reason.into() }
    }

    /// Chooses the event's id, which is otherwise a new UUID v7. Inboxes tell events apart by it,
    /// so it must be unique: an event with the id of an earlier one is skipped as a repeat.
    /// Enqueue refuses one that has the form of the ids of `Batch::push_versions`.
    #[must_use]
    pub fn with_id(mut self, id: Uuid) -> Self {
        if let Cow::Owned(payload) = self.payload_with_id(id) {
            self.payload = payload;
        }
        self.id = Some(id);
        self
    }

    /// Sets a header. It must be among the `headers` in `outbox.toml`, and the value must be
    /// printable ASCII with no space at either end.
    #[must_use]
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.insert(name, value);
        self
    }

    /// The aggregate, key, type and payload of the row with this `id`.
    pub(crate) fn into_texts(self, id: Uuid) -> [Cow<'static, str>; 4] {
        let Self { info, event_type, key, payload, .. } = self.with_id(id);
        [info.aggregate.into(), key.into(), event_type, payload.into()]
    }

    /// What the `type` column and the `eventType` header hold: the event's name, followed by
    /// `.v2` or the like if the [envelope](crate::EnvelopeFormat) has no version key.
    #[must_use]
    pub fn event_type(&self) -> &str {
        &self.event_type
    }

    /// The JSON text to store under `id`. It is as long as [`payload`](Self::payload), and
    /// differs from it only if the envelope holds the id.
    pub(crate) fn payload_with_id(&self, id: Uuid) -> Cow<'_, str> {
        match &self.draft {
            Some(draft) => draft.write(&self.info, &self.key, id).into(),
            None => (&self.payload).into(),
        }
    }

    /// The event's identity and routing.
    #[must_use]
    pub fn info(&self) -> &EventInfo {
        &self.info
    }

    /// The aggregate's id, which is the message's key. One that is passed is empty until then.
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

/// The message's key for the JSON value of the key field. An integer may not fit 64 bits.
pub fn key_text(json: &str) -> Option<String> {
    let is_integer = json.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
    if is_integer { Some(json.to_owned()) } else { serde_json::from_str(json).ok() }
}

fn checked_key(info: &EventInfo, key: Option<String>) -> Result<String, EncodeError> {
    let (event, field) = (info.name, info.key_field);
    let key = key.filter(|key| !key.is_empty() && key.chars().count() <= MAX_KEY_CHARS);
    let key = key.ok_or(EncodeError::Key { event, field })?;
    if key.contains('\0') {
        let field = field.to_owned();
        return Err(EncodeError::Unstorable { event, field, reason: jsonb::HOLDS_NUL });
    }
    Ok(key)
}

/// The size of `payload` as it is delivered. If it cannot be stored, `blame` names the field.
fn measure(
    event: &'static str,
    payload: &str,
    blame: impl FnOnce() -> String,
) -> Result<usize, EncodeError> {
    jsonb::printed_bytes(payload).map_err(|fault| match fault {
        Fault::RepeatedKey(field) => EncodeError::RepeatedField { event, field },
        Fault::Unstorable(reason) => EncodeError::Unstorable { event, field: blame(), reason },
    })
}

/// The first field of the body that could not be stored even if it were the only one.
fn unstorable_field(info: &EventInfo, draft: &Draft) -> String {
    for (name, value) in Fields::parse(&draft.body).iter().flat_map(Fields::iter) {
        let body = format!("{{{}:{value}}}", serde_json::Value::from(name));
        let alone = Draft { body, metadata: Vec::new(), ..*draft }.write(info, "", draft.id);
        if let Err(Fault::Unstorable(_)) = jsonb::printed_bytes(&alone) {
            return name.to_owned();
        }
    }
    String::new()
}
