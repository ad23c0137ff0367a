//! The code is asked about bodies alone, so no verdict depends on the envelope. Each result gets
//! its envelope here.

use std::collections::BTreeMap;

use outbox_diagnostics::Diagnostic;
use outbox_schema::{Path, Segment, escape};
use outbox_store::contract::Id;
use outbox_store::envelope::Envelope;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::code::Export;

#[derive(Clone)]
pub struct Framing {
    id: Id,
    envelope: Envelope,
}

impl Framing {
    pub(crate) fn of(export: &Export) -> Self {
        Self { id: export.id(), envelope: export.envelope.clone() }
    }

    /// The names that the event's own fields cannot have.
    pub(crate) fn reserved_names(&self) -> Vec<&str> {
        self.envelope.reserved_names()
    }

    pub(crate) fn body(&self, payload: &Value) -> Option<Value> {
        self.envelope.body(&self.id, payload)
    }

    /// The body of a captured payload, with its long numbers as they are written.
    pub(crate) fn body_of(&self, payload: &str) -> Result<String, String> {
        members_of(payload).ok_or("it is not a JSON object")?;
        for (path, expected) in self.envelope.constants(&self.id) {
            let found = text_at(payload, &path).and_then(|it| serde_json::from_str(it).ok());
            if found.as_ref() != Some(&expected) {
                return Err(format!("its `{}` is not {expected}", path.join(".")));
            }
        }
        let path = self.envelope.body_path(&self.id);
        let body = text_at(payload, &path).ok_or(format!("it has no `{}`", path.join(".")))?;
        let reserved = self.reserved_names();
        let Some(mut fields) = members_of(body).filter(|_| path.is_empty() || !reserved.is_empty())
        else {
            return Ok(body.to_owned());
        };
        fields.retain(|name, _| !reserved.contains(&name.as_str()));
        serde_json::to_string(&fields).map_err(|error| error.to_string())
    }

    pub(crate) fn wire_schema(&self, body: Value) -> Value {
        self.envelope.wrap_schema(&self.id, body)
    }

    pub(crate) fn wire_payload(&self, body: Value) -> Value {
        self.envelope.wrap(&self.id, body)
    }

    /// Where a subschema is in the published schema. Definitions stay where they are.
    pub(crate) fn wire_pointer(&self, pointer: String) -> String {
        if pointer.starts_with("/$defs/") {
            return pointer;
        }
        let keys = self.envelope.body_path(&self.id).into_iter();
        keys.map(|key| format!("/properties/{}", escape(&key))).chain([pointer]).collect()
    }

    pub(crate) fn wire_path(&self, path: &Path) -> Path {
        let data = self.envelope.body_path(&self.id).into_iter().map(Segment::Property);
        data.chain(path.segments().iter().cloned()).collect()
    }

    /// `text` with the first mention of `path` spelt as on the wire.
    pub(crate) fn wire_text(&self, text: &str, path: &Path) -> String {
        if path.is_root() {
            return text.to_owned();
        }
        text.replacen(&path.to_string(), &self.wire_path(path).to_string(), 1)
    }

    pub fn wire_fault(&self, fault: Diagnostic) -> Diagnostic {
        let message = self.wire_text(&fault.message, &fault.path);
        Diagnostic { message, path: self.wire_path(&fault.path), ..fault }
    }
}

fn members_of(json: &str) -> Option<BTreeMap<String, &RawValue>> {
    serde_json::from_str(json).ok()
}

/// The text of the member at `path`.
fn text_at<'a>(json: &'a str, path: &[impl AsRef<str>]) -> Option<&'a str> {
    path.iter().try_fold(json, |json, key| Some(members_of(json)?.remove(key.as_ref())?.get()))
}
