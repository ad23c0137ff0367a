//! Between the payloads that the code is asked about and those on the wire.
//!
//! In the default envelope the two are the same, as release 1 of the library has it. In any other,
//! the code is asked about the body alone, and each result gets its envelope here.

use outbox_diagnostics::Diagnostic;
use outbox_schema::{Path, Segment, escape};
use outbox_store::contract::Id;
use outbox_store::envelope::Envelope;
use serde_json::Value;

use crate::code::Export;

#[derive(Clone)]
pub struct Framing {
    id: Id,
    envelope: Envelope,
}

impl Framing {
    pub(crate) fn of(export: &Export) -> Self {
        let id = Id { name: export.name.clone(), version: export.version };
        Self { id, envelope: export.envelope.clone() }
    }

    /// The envelope that questions leave out.
    fn left_out(&self) -> Option<&Envelope> {
        Some(&self.envelope).filter(|envelope| !envelope.is_default())
    }

    /// Whether the other event's code is asked about the same kind of payload.
    pub(crate) fn is_asked_like(&self, other: &Self) -> bool {
        self.left_out().is_some() == other.left_out().is_some()
    }

    /// The envelope's keys that every question holds.
    pub(crate) fn asked_keys(&self) -> Vec<&str> {
        if self.left_out().is_some() { Vec::new() } else { self.envelope.own_keys() }
    }

    /// The names that the event's own fields cannot have.
    pub(crate) fn reserved_names(&self) -> Vec<&str> {
        if self.envelope.data_key.is_some() { Vec::new() } else { self.envelope.own_keys() }
    }

    /// The schema of questions, given that of the body.
    pub(crate) fn question_schema(&self, body: Value) -> Value {
        if self.left_out().is_some() { body } else { self.envelope.wrap_schema(&self.id, body) }
    }

    /// A payload from the wire as a question. One that has no body stays whole, and is refused.
    pub(crate) fn question(&self, payload: &Value) -> Value {
        let body = self.left_out().and_then(|envelope| envelope.body(payload));
        body.unwrap_or_else(|| payload.clone())
    }

    /// As [`question`](Self::question), keeping long numbers as they are written where it can.
    pub(crate) fn question_text(&self, payload: &str) -> String {
        let body = self.left_out().and_then(|it| it.body(&serde_json::from_str(payload).ok()?));
        body.map_or_else(|| payload.to_owned(), |body| body.to_string())
    }

    pub(crate) fn wire_schema(&self, asked: Value) -> Value {
        match self.left_out() {
            Some(envelope) => envelope.wrap_schema(&self.id, asked),
            None => asked,
        }
    }

    pub(crate) fn wire_payload(&self, asked: Value) -> Value {
        match self.left_out() {
            Some(envelope) => envelope.wrap(&self.id, asked),
            None => asked,
        }
    }

    /// Where a subschema is in the published schema. Definitions stay where they are.
    pub(crate) fn wire_pointer(&self, pointer: String) -> String {
        match &self.envelope.data_key {
            Some(key) if !pointer.starts_with("/$defs/") => {
                format!("/properties/{}{pointer}", escape(key))
            }
            _ => pointer,
        }
    }

    pub(crate) fn wire_path(&self, path: &Path) -> Path {
        let data = self.envelope.data_key.clone().map(Segment::Property);
        data.into_iter().chain(path.segments().iter().cloned()).collect()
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
