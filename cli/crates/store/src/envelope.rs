//! Where a contract's payload keeps its type, its version and its body (the event's own fields).
//!
//! This is the command's one description of an envelope. The library's is `EnvelopeFormat`, which
//! the export test sends in this shape.

mod layout;
mod schema;

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::layout::{FLATTENED, Layout, Member, Part, TYPE_AS_KEY};
pub(crate) use self::schema::property_at;
use crate::id::{Id, version_number};

/// The header that a bare payload is known by.
pub const TYPE_HEADER: &str = "eventType";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Envelope {
    pub style: Style,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    type_key: Option<String>,
    /// Without one, the type carries every version but the first: `Paid.v2`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    version_key: Option<String>,
    /// Without one, the body is at the top level.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    data_key: Option<String>,
    /// The `source` of a CloudEvent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    /// The members of a custom envelope, in place of the four fields above.
    #[serde(default, skip_serializing_if = "Layout::is_empty")]
    layout: Layout,
    /// A header that holds the type, as `eventType` does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub type_header: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Style {
    Flat,
    Nested,
    Bare,
    CloudEvents,
    Custom,
}

/// What a payload lacks if it is to be in an envelope.
#[derive(Debug)]
pub struct Missing {
    /// A JSON pointer.
    pub path: String,
    pub expected: &'static str,
}

impl Default for Envelope {
    fn default() -> Self {
        Self {
            style: Style::Flat,
            type_key: Some("type".to_owned()),
            version_key: Some("version".to_owned()),
            data_key: None,
            source: None,
            layout: Layout::new(),
            type_header: None,
        }
    }
}

impl Envelope {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// Whether contract files of format 1 can state it.
    pub(crate) fn fits_format_1(&self) -> bool {
        self.style != Style::Custom && self.type_header.is_none()
    }

    /// Everything else goes by these, whatever the style.
    fn members(&self) -> Vec<Member<'_>> {
        if self.style == Style::Custom {
            return layout::members(&self.layout, &[]);
        }
        let member = |key, part, is_required| Member { within: Vec::new(), key, part, is_required };
        let mut members = Vec::new();
        members.extend(self.type_key.as_deref().map(|key| member(key, Part::Type, true)));
        members.extend(self.version_key.as_deref().map(|key| member(key, Part::Version, true)));
        if self.style == Style::CloudEvents {
            members.extend([
                member("specversion", Part::Text("1.0".to_owned()), true),
                member("id", Part::Id, true),
                member("source", Part::Text(self.source.clone().unwrap_or_default()), true),
                member("subject", Part::Key, false),
                member("time", Part::Time, false),
                member("datacontenttype", Part::MediaType, false),
            ]);
        }
        members.push(member(self.data_key.as_deref().unwrap_or(FLATTENED), Part::Data, true));
        members
    }

    fn member(&self, part: &Part) -> Option<Member<'_>> {
        self.members().into_iter().find(|member| member.part == *part)
    }

    /// The keys that lead to the object which has the own fields of the event `id`.
    pub fn body_path(&self, id: &Id) -> Vec<String> {
        let Some(data) = self.member(&Part::Data) else { return Vec::new() };
        let last = match data.key {
            FLATTENED => None,
            TYPE_AS_KEY => Some(self.event_type(id)),
            key => Some(key.to_owned()),
        };
        data.within.into_iter().map(str::to_owned).chain(last).collect()
    }

    /// The envelope's keys that sit among the event's own fields.
    pub fn reserved_names(&self) -> Vec<&str> {
        let data = self.member(&Part::Data).filter(|data| data.key == FLATTENED);
        data.map(|data| self.keys_beside(&data)).unwrap_or_default()
    }

    fn keys_beside(&self, data: &Member<'_>) -> Vec<&str> {
        let paths =
            self.members().into_iter().filter(|it| it.part != Part::Data).map(|it| it.path());
        let inside = paths.filter(|path| path.starts_with(&data.within));
        let mut keys: Vec<_> = inside.map(|path| path[data.within.len()]).collect();
        keys.dedup();
        keys
    }

    /// The paths of the members that say which event a payload is.
    pub fn identifying_paths(&self) -> Vec<Vec<&str>> {
        let members = self.members().into_iter();
        members
            .filter(|it| matches!(it.part, Part::Type | Part::Version))
            .map(|it| it.path())
            .collect()
    }

    /// The paths of the members that hold the key.
    pub fn key_paths(&self) -> Vec<Vec<&str>> {
        self.members().into_iter().filter(|it| it.part == Part::Key).map(|it| it.path()).collect()
    }

    /// The path of the member that holds the event's id.
    pub fn id_path(&self) -> Option<Vec<&str>> {
        self.member(&Part::Id).map(|it| it.path())
    }

    /// Whether nothing in a payload says which event it is.
    pub fn needs_type_header(&self) -> bool {
        self.members().iter().all(|member| member.part != Part::Type && member.key != TYPE_AS_KEY)
    }

    /// What the type key and the type header hold.
    pub fn event_type(&self, id: &Id) -> String {
        if id.version == 1 || self.member(&Part::Version).is_some() {
            id.name.clone()
        } else {
            format!("{}.v{}", id.name, id.version)
        }
    }

    /// Each of the [`identifying_paths`](Self::identifying_paths), with its value for `id`.
    pub fn constants(&self, id: &Id) -> Vec<(Vec<&str>, Value)> {
        let members = self.members().into_iter();
        members.filter_map(|it| Some((it.path(), self.constant(&it.part, id)?))).collect()
    }

    fn constant(&self, part: &Part, id: &Id) -> Option<Value> {
        match part {
            Part::Type => Some(self.event_type(id).into()),
            Part::Version => Some(id.version.into()),
            _ => None,
        }
    }

    pub fn content_type(&self) -> &'static str {
        match self.style {
            Style::CloudEvents => "application/cloudevents+json",
            _ => "application/json",
        }
    }

    /// The event that a message is, if it is in this envelope.
    pub fn identify(&self, payload: &Value, type_header: Option<&str>) -> Result<Id, Missing> {
        let missing = |path: &[&str], expected| Missing { path: pointer(path), expected };
        let event_type = match (self.member(&Part::Type), self.member(&Part::Data)) {
            (Some(member), _) => value_at(payload, &member.path())
                .as_str()
                .ok_or_else(|| missing(&member.path(), "a string"))?,
            (None, Some(data)) if data.key == TYPE_AS_KEY => {
                let (object, named) = (value_at(payload, &data.within), self.keys_beside(&data));
                let keys = object.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
                let keys: Vec<_> = keys.filter(|key| !named.contains(key)).collect();
                let only = if let [only] = keys[..] { Some(only) } else { None };
                only.or(type_header.filter(|header| keys.contains(header)))
                    .ok_or_else(|| missing(&data.within, "an object with one key for the type"))?
            }
            _ => type_header.ok_or_else(|| missing(&[], "a header"))?,
        };
        let Some(member) = self.member(&Part::Version) else {
            return Ok(Id::from_event_type(event_type));
        };
        let version = version_number(value_at(payload, &member.path()));
        let version = version.ok_or_else(|| missing(&member.path(), "a version number"))?;
        Ok(Id { name: event_type.to_owned(), version })
    }

    /// The event that a schema describes, if its payload has a member for the type.
    pub(crate) fn identify_schema(&self, schema: &Value) -> Option<Result<Id, Missing>> {
        self.member(&Part::Type)?;
        let mut payload = json!({});
        for path in self.identifying_paths() {
            put(&mut payload, &path, property_at(schema, &path)["const"].clone());
        }
        Some(self.identify(&payload, None))
    }

    /// A pointer to the member that holds the type, or to the whole payload.
    pub(crate) fn type_pointer(&self) -> String {
        self.member(&Part::Type).map(|member| pointer(&member.path())).unwrap_or_default()
    }

    /// The same for the version.
    pub(crate) fn version_pointer(&self) -> String {
        let member = self.member(&Part::Version);
        member.map_or_else(|| self.type_pointer(), |member| pointer(&member.path()))
    }

    /// The own fields of the event `id`, if `payload` has an object where they belong.
    pub fn body(&self, id: &Id, payload: &Value) -> Option<Value> {
        let mut fields = value_at(payload, &self.body_path(id)).as_object()?.clone();
        let reserved = self.reserved_names();
        fields.retain(|name, _| !reserved.contains(&name.as_str()));
        Some(fields.into())
    }

    /// A payload of the event `id` around `body`, with samples for the other required members.
    pub fn wrap(&self, id: &Id, body: Value) -> Value {
        let mut payload = self.body_path(id).iter().rev().fold(body, |it, key| json!({key: it}));
        for member in self.members().iter().filter(|member| member.is_required) {
            let sample = || member.part.schema_and_sample().map(|it| it.1);
            if let Some(value) = self.constant(&member.part, id).or_else(sample) {
                put(&mut payload, &member.path(), value);
            }
        }
        payload
    }
}

/// The member at `path`, or null.
pub fn value_at<'a>(payload: &'a Value, path: &[impl AsRef<str>]) -> &'a Value {
    path.iter().fold(payload, |object, key| &object[key.as_ref()])
}

pub fn pointer(path: &[&str]) -> String {
    path.iter().map(|key| format!("/{}", outbox_schema::escape(key))).collect()
}

/// Makes the objects on the way. A value that is no object is left as it is.
fn put(object: &mut Value, path: &[&str], value: Value) {
    match (path, object) {
        ([], slot) => *slot = value,
        ([key, deeper @ ..], Value::Object(members)) => {
            put(members.entry(*key).or_insert_with(|| json!({})), deeper, value);
        }
        _ => {}
    }
}

/// Waiver fingerprints hash this text.
impl fmt::Display for Envelope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.style {
            Style::Bare => f.write_str("bare")?,
            Style::Custom => write!(f, "{}", json!(self.layout))?,
            style => {
                let keys = [&self.type_key, &self.version_key, &self.data_key];
                let keys: Vec<&str> = keys.into_iter().flatten().map(String::as_str).collect();
                write!(f, "{style} ({})", keys.join(", "))?;
            }
        }
        self.source.iter().try_for_each(|source| write!(f, " from {source}"))?;
        self.type_header.iter().try_for_each(|name| write!(f, " with the header {name}"))
    }
}
