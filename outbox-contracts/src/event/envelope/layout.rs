//! The one description of any envelope: a tree of JSON members, each of which holds a [`Part`].

use std::time::SystemTime;

use serde_json::Value;
use serde_json::value::RawValue;
use uuid::Uuid;

use super::fields::Fields;
use crate::EventInfo;
use crate::event::const_text;

/// The key of a body whose fields sit beside the other members.
pub const FLATTENED: &str = "...";
/// The key of a body that sits under the event's type.
pub const TYPE_AS_KEY: &str = "{type}";

pub type Member = (&'static str, Part);

/// What a member of an envelope holds. See [`EnvelopeFormat::new`](crate::EnvelopeFormat::new).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// The event's own fields, as an object. Under the key `"..."` they sit beside the other
    /// members instead, and the key `"{type}"` stands for the event's type.
    Data,
    /// The event's type.
    Type,
    /// The event's version, as a number.
    Version,
    /// The event's id, a UUID.
    Id,
    /// The event's key, as a string.
    Key,
    /// The event's aggregate.
    Aggregate,
    /// When the event was encoded, in RFC 3339.
    Time,
    /// The same in whole seconds since 1970.
    UnixSeconds,
    /// The same in milliseconds since 1970.
    UnixMillis,
    /// Any JSON, which [`with_metadata`](crate::EncodedEvent::with_metadata) gives by this key.
    Metadata,
    /// A string that never changes. `{aggregate}` in it stands for the aggregate.
    Text(&'static str),
    /// An object with these members.
    Object(&'static [(&'static str, Part)]),
}

/// What goes into the members of one payload.
pub struct Filling<'a> {
    pub info: &'a EventInfo,
    pub key: &'a str,
    /// A JSON object.
    pub body: &'a str,
    pub id: Uuid,
    pub time: SystemTime,
    /// Keys and JSON texts. One that is absent is written as null.
    pub metadata: &'a [(&'static str, String)],
}

/// Adds an object with these members to `out`.
pub fn write(members: &[Member], filling: &Filling<'_>, out: &mut String) {
    let Filling { info, body, time, .. } = *filling;
    let event_type = || info.envelope.event_type(info.name, info.version);
    let elapsed = || time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    out.push('{');
    let start = out.len();
    for &(key, part) in members {
        let comma = if out.len() > start { "," } else { "" };
        if key == FLATTENED {
            let fields = body.trim().strip_prefix('{').and_then(|it| it.strip_suffix('}'));
            if let Some(fields) = fields.map(str::trim).filter(|it| !it.is_empty()) {
                out.extend([comma, fields]);
            }
            continue;
        }
        out.push_str(comma);
        push_text(out, &if key == TYPE_AS_KEY { event_type() } else { key.into() });
        out.push(':');
        match part {
            Part::Data => out.push_str(body),
            Part::Type => push_text(out, &event_type()),
            Part::Version => out.push_str(&info.version.to_string()),
            Part::Id => push_text(out, &filling.id.to_string()),
            Part::Key => push_text(out, filling.key),
            Part::Aggregate => push_text(out, info.aggregate),
            Part::Time => push_text(out, &rfc3339(time)),
            Part::UnixSeconds => out.push_str(&elapsed().as_secs().to_string()),
            Part::UnixMillis => out.push_str(&elapsed().as_millis().to_string()),
            Part::Metadata => {
                let given = filling.metadata.iter().find(|it| it.0 == key);
                out.push_str(given.map_or("null", |it| &it.1));
            }
            Part::Text(text) => push_text(out, &text.replace("{aggregate}", info.aggregate)),
            Part::Object(inner) => write(inner, filling, out),
        }
    }
    out.push('}');
}

/// The `time` of a CloudEvent.
pub fn time_now() -> String {
    rfc3339(SystemTime::now())
}

/// humantime cannot write a moment before 1970.
fn rfc3339(time: SystemTime) -> String {
    humantime::format_rfc3339_millis(time.max(SystemTime::UNIX_EPOCH)).to_string()
}

fn push_text(out: &mut String, text: &str) {
    if text.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        out.extend(["\"", text, "\""]);
    } else {
        out.push_str(&Value::from(text).to_string());
    }
}

/// Where a member is.
pub struct Place<'m> {
    /// The keys of the objects around it, from the outside in.
    pub within: Vec<&'static str>,
    pub key: &'static str,
    /// The members of its object, itself included.
    neighbours: &'m [Member],
}

/// Each place that holds `wanted`.
pub fn places(members: &[Member], wanted: Part) -> Vec<Place<'_>> {
    let mut found = Vec::new();
    for &(key, part) in members {
        if let Part::Object(inner) = part {
            found.extend(places(inner, wanted).into_iter().map(|mut place| {
                place.within.insert(0, key);
                place
            }));
        } else if part == wanted {
            found.push(Place { within: Vec::new(), key, neighbours: members });
        }
    }
    found
}

impl Place<'_> {
    /// What a payload with these `fields` has here.
    pub fn value<'a>(&self, fields: &Fields<'a>) -> Option<&'a RawValue> {
        if self.within.is_empty() {
            fields.get(self.key)
        } else {
            self.object(fields)?.get(self.key)
        }
    }

    /// The members of this place's object that the envelope does not name.
    pub fn unnamed<'a>(&self, fields: &Fields<'a>) -> Option<Fields<'a>> {
        let is_named = |name: &str| is_plain_key(name) && is_key(self.neighbours, name);
        if self.within.is_empty() {
            return Some(fields.without(is_named));
        }
        Some(self.object(fields)?.without(is_named))
    }

    /// In serde's notation.
    pub fn path(&self) -> String {
        [&self.within[..], &[self.key]].concat().join(".")
    }

    fn object<'a>(&self, fields: &Fields<'a>) -> Option<Fields<'a>> {
        let mut object = fields.clone();
        for key in &self.within {
            object = Fields::parse(object.get(key)?.get()).ok()?;
            if object.repeated_name().is_some() {
                return None;
            }
        }
        Some(object)
    }
}

/// The members as a contract states them.
#[cfg(feature = "export")]
pub fn describe(members: &[Member], aggregate: &str) -> Value {
    let describe = |part| match part {
        Part::Data => "{data}".into(),
        Part::Type => "{type}".into(),
        Part::Version => "{version}".into(),
        Part::Id => "{id}".into(),
        Part::Key => "{key}".into(),
        Part::Aggregate => aggregate.into(),
        Part::Time => "{time}".into(),
        Part::UnixSeconds => "{unix-seconds}".into(),
        Part::UnixMillis => "{unix-millis}".into(),
        Part::Metadata => "{metadata}".into(),
        Part::Text(text) => text.replace("{aggregate}", aggregate).into(),
        Part::Object(inner) => describe(inner, aggregate),
    };
    Value::Object(members.iter().map(|&(key, part)| (key.to_owned(), describe(part))).collect())
}

// The rest runs at compile time too.

/// Panics if these members cannot be written, or published without being misread.
pub const fn check(mut members: &[Member]) {
    while let [(key, part), later @ ..] = members {
        assert!(!is_key(later, key), "two keys of the envelope have one name; rename one");
        assert!(
            is_plain_key(key) || matches!(part, Part::Data),
            "the keys `...` and `{{type}}` can only hold `Part::Data`"
        );
        match part {
            Part::Object(inner) => check(inner),
            Part::Text(text) => assert!(
                !matches!(text.as_bytes(), [b'{', .., b'}']),
                "a `Part::Text` in braces would be taken for a placeholder; use the `Part` itself"
            ),
            _ => {}
        }
        members = later;
    }
}

/// How many members, at any depth, are of the kind of `wanted`.
pub const fn count(mut members: &[Member], wanted: Part) -> usize {
    let mut found = 0;
    while let [(_, part), later @ ..] = members {
        found += match part {
            Part::Object(inner) => count(inner, wanted),
            _ => (part.kind() == wanted.kind()) as usize,
        };
        members = later;
    }
    found
}

/// The key of the first top-level member of the kind of `wanted`.
pub const fn key_of(mut members: &[Member], wanted: Part) -> Option<&'static str> {
    while let [(key, part), later @ ..] = members {
        if part.kind() == wanted.kind() {
            return Some(key);
        }
        members = later;
    }
    None
}

/// Whether some object has both a member called `key` and one called `other`.
pub const fn are_neighbours(members: &[Member], key: &str, other: &str) -> bool {
    let mut unseen = members;
    while let [(_, part), later @ ..] = unseen {
        if matches!(part, Part::Object(inner) if are_neighbours(inner, key, other)) {
            return true;
        }
        unseen = later;
    }
    is_key(members, key) && is_key(members, other)
}

pub const fn are_same(mut a: &[Member], mut b: &[Member]) -> bool {
    while let ([(key_a, part_a), later_a @ ..], [(key_b, part_b), later_b @ ..]) = (a, b) {
        let holds_the_same = match (part_a, part_b) {
            (Part::Object(a), Part::Object(b)) => are_same(a, b),
            (Part::Text(a), Part::Text(b)) => const_text::are_same(Some(a), Some(b)),
            _ => part_a.kind() == part_b.kind(),
        };
        if !holds_the_same || !const_text::are_same(Some(key_a), Some(key_b)) {
            return false;
        }
        (a, b) = (later_a, later_b);
    }
    a.is_empty() && b.is_empty()
}

pub const fn is_key(mut members: &[Member], name: &str) -> bool {
    while let [(key, _), later @ ..] = members {
        if const_text::are_same(Some(key), Some(name)) {
            return true;
        }
        members = later;
    }
    false
}

const fn is_plain_key(key: &str) -> bool {
    !const_text::is_among(key, &[FLATTENED, TYPE_AS_KEY])
}

impl Part {
    /// Stands in for `mem::discriminant`, whose results a constant cannot compare.
    const fn kind(self) -> u8 {
        match self {
            Self::Data => 0,
            Self::Type => 1,
            Self::Version => 2,
            Self::Id => 3,
            Self::Key => 4,
            Self::Aggregate => 5,
            Self::Time => 6,
            Self::UnixSeconds => 7,
            Self::UnixMillis => 8,
            Self::Metadata => 9,
            Self::Text(_) => 10,
            Self::Object(_) => 11,
        }
    }
}
