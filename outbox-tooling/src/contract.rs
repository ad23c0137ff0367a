//! One version of one event, as it is published.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub struct Contract {
    pub name: String,
    pub version: u32,
    pub meta: Meta,
    /// The JSON Schema of the whole payload, without `x-outbox` and `$id`.
    pub schema: Value,
}

/// The `x-outbox` block of a contract file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Meta {
    pub aggregate: String,
    /// The key's wire name.
    pub key: String,
    pub topic: String,
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sequence: Option<String>,
    /// The major is the event's version.
    pub semver: semver::Version,
    /// The deprecation note, which may be empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deprecated: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retired: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Delta,
    Snapshot,
}
