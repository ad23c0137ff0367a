//! Writes a schema with its keywords in reading order: what it is, then its shape, then its parts.

use outbox_schema::tree::{self, Holds};
use serde::{Serialize, Serializer};
use serde_json::Value;

/// Keywords that are not listed come at the `*`, in alphabetical order.
const KEYWORDS: &str = "$schema $id title description deprecated x-outbox $ref type const enum \
    format pattern minLength maxLength minimum exclusiveMinimum maximum exclusiveMaximum default * \
    prefixItems items minItems maxItems uniqueItems properties patternProperties required \
    additionalProperties unevaluatedProperties allOf anyOf oneOf not if then else examples $defs";
const META: &str = "format aggregate topic key kind sequence semver deprecated retired *";
const PROPERTIES: &str = "type version *";

pub fn render(document: &Value) -> String {
    let text = serde_json::to_string_pretty(&Ordered(document, Role::Schema));
    text.expect("a JSON value has only string keys, so it always serializes") + "\n"
}

/// What an object's keys are. A property may well be called `description` or `properties`.
#[derive(Clone, Copy)]
enum Role {
    Schema,
    SchemasByName,
    Meta,
    Data,
}

impl Role {
    fn of_member(self, key: &str) -> Self {
        match (self, key) {
            (Self::Schema, _) if tree::holds(key) == Some(Holds::ByName) => Self::SchemasByName,
            (Self::Schema, "x-outbox") => Self::Meta,
            (Self::Schema, "const" | "enum" | "default" | "examples") => Self::Data,
            (Self::Schema | Self::SchemasByName, _) => Self::Schema,
            (Self::Meta | Self::Data, _) => Self::Data,
        }
    }

    fn rank(self, key: &str) -> Option<usize> {
        let order = match self {
            Self::Schema => KEYWORDS,
            Self::SchemasByName => PROPERTIES,
            Self::Meta => META,
            Self::Data => "*",
        };
        let position = |key: &str| order.split(' ').position(|listed| listed == key);
        position(key).or_else(|| position("*"))
    }
}

struct Ordered<'a>(&'a Value, Role);

impl Serialize for Ordered<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(value, role) = *self;
        match value {
            Value::Array(items) => {
                serializer.collect_seq(items.iter().map(|item| Self(item, role)))
            }
            Value::Object(members) => {
                let mut members: Vec<_> = members.iter().collect();
                members.sort_by_cached_key(|(key, _)| (role.rank(key), *key));
                let members = members.into_iter();
                serializer.collect_map(members.map(|(key, v)| (key, Self(v, role.of_member(key)))))
            }
            scalar => scalar.serialize(serializer),
        }
    }
}
