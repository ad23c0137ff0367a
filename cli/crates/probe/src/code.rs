//! What an event's compiled code says. The other side is the library's `export` module.

use std::path::PathBuf;

use anyhow::Result;
use outbox_store::contract::{Id, Kind};
use outbox_store::envelope::Envelope;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::refusal::Refusal;

/// One event's real `Deserialize` and `Serialize`.
pub trait EventCode {
    /// Reads a body, and writes the value again. An error means that the code is gone.
    fn rewrite(&mut self, payload: &str) -> Result<Answer>;

    /// The answer to each of `payloads`. Code in another process can take them without a pause.
    fn rewrite_all(&mut self, payloads: &[&str]) -> Result<Vec<Answer>> {
        payloads.iter().map(|payload| self.rewrite(payload)).collect()
    }
}

/// An event as its test reports it.
#[derive(Debug, PartialEq, Deserialize)]
pub struct Export {
    pub origin: Origin,
    pub name: String,
    pub aggregate: String,
    pub topic: String,
    pub version: u32,
    pub key: String,
    pub kind: Kind,
    pub sequence: Option<String>,
    pub deprecated: Option<String>,
    pub envelope: Envelope,
    pub written: RawSchema,
    pub read: RawSchema,
}

impl Export {
    pub fn id(&self) -> Id {
        Id { name: self.name.clone(), version: self.version }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub ident: String,
    pub module: String,
    pub file: PathBuf,
    pub line: usize,
    /// The variant's name on the wire, if `ident` is an enum of events.
    pub variant: Option<String>,
}

#[derive(Debug, PartialEq, Hash, Deserialize)]
pub struct RawSchema {
    /// Null for a variant that schemars leaves out.
    pub root: Value,
    pub definitions: Map<String, Value>,
}

/// What the code made of a payload.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    Rejected(Refusal),
    /// It was read, and `Serialize` then failed.
    Unwritable {
        reason: String,
    },
    Written {
        body: String,
        /// `None` if enqueue would refuse the key.
        key: Option<String>,
        /// Each value that an `OpenEnum` or an `OpenUnion` kept without knowing it.
        #[serde(default)]
        unknown: Vec<String>,
    },
}

impl Answer {
    pub(crate) fn is_accepted(&self) -> bool {
        self.refusal().is_none()
    }

    pub(crate) fn refusal(&self) -> Option<&Refusal> {
        let Self::Rejected(refusal) = self else { return None };
        Some(refusal)
    }

    /// The message as it was written, with any repeated names and long numbers.
    pub(crate) fn text(&self) -> Option<&str> {
        let Self::Written { body, .. } = self else { return None };
        Some(body)
    }

    pub(crate) fn unknown(&self) -> &[String] {
        let Self::Written { unknown, .. } = self else { return &[] };
        unknown
    }

    pub(crate) fn written(&self) -> Option<Value> {
        serde_json::from_str(self.text()?).ok()
    }
}
