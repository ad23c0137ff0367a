//! The envelopes: where a payload keeps its type, its version and its body.

mod payload;

use std::borrow::Cow;

use super::layout::{self, FLATTENED, Member, Part, TYPE_AS_KEY};
use crate::event::const_text;

/// The attributes that the specification defines.
const CLOUD_EVENTS_KEYS: [&str; 9] = [
    "specversion",
    "id",
    "source",
    "type",
    "subject",
    "time",
    "datacontenttype",
    "dataschema",
    "data",
];

/// How a payload says which event it is.
///
/// | Format | Payload |
/// |---|---|
/// | [`FLAT`](Self::FLAT) | `{"type": "Paid", "version": 1, "id": 7}` |
/// | [`NESTED`](Self::NESTED) | `{"type": "Paid", "version": 1, "data": {"id": 7}}` |
/// | [`BARE`](Self::BARE) | `{"id": 7}`, known by the header `eventType` |
/// | [`EXTERNAL`](Self::EXTERNAL) | `{"Paid": {"id": 7}}` |
/// | [`CLOUD_EVENTS`](Self::CLOUD_EVENTS) | `{"specversion": "1.0", "type": "Paid", …, "data": {"id": 7}}` |
/// | [`new`](Self::new) | Any other |
///
/// Where the envelope has no version key, the type carries the version: it is `Paid` for
/// version 1, and `Paid.v2` for version 2.
///
/// Declare your service's envelope once, as a constant:
///
/// ```
/// use outbox_contracts::{EnvelopeFormat, OutboxEvent};
///
/// const WIRE: EnvelopeFormat =
///     EnvelopeFormat::NESTED.type_key("event").without_version().data_key("payload");
///
/// #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, OutboxEvent)]
/// #[outbox(aggregate = "order", version = 1, envelope = WIRE)]
/// struct Paid {
///     #[outbox(key)]
///     id: u64,
/// }
///
/// assert_eq!(Paid { id: 7 }.encode()?.payload(), r#"{"event":"Paid","payload":{"id":7}}"#);
/// # Ok::<(), outbox_contracts::EncodeError>(())
/// ```
///
/// The methods that rename keys panic on a key that the format does not have. In a constant,
/// that is a compile error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EnvelopeFormat {
    style: Style,
    /// The members of a custom envelope. The others have theirs in the four fields below, where a
    /// constant can rename them.
    layout: &'static [Member],
    type_key: Option<&'static str>,
    version_key: Option<&'static str>,
    /// `None` if the body is at the top level.
    data_key: Option<&'static str>,
    source: Option<&'static str>,
    type_header: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Style {
    Flat,
    Nested,
    Bare,
    CloudEvents,
    Custom,
}

impl EnvelopeFormat {
    /// `type` and `version` beside the event's own fields. This is the default.
    pub const FLAT: Self = Self {
        style: Style::Flat,
        type_key: Some("type"),
        version_key: Some("version"),
        ..Self::BARE
    };
    /// `type` and `version`, with the event's own fields under `data`.
    pub const NESTED: Self = Self { style: Style::Nested, data_key: Some("data"), ..Self::FLAT };
    /// The event's own fields alone.
    pub const BARE: Self = Self {
        style: Style::Bare,
        layout: &[],
        type_key: None,
        version_key: None,
        data_key: None,
        source: None,
        type_header: None,
    };
    /// The event's own fields under its type, as serde writes an enum that has no `tag`.
    pub const EXTERNAL: Self = Self::new(&[(TYPE_AS_KEY, Part::Data)]);
    /// A CloudEvent in structured mode. Its `id` is the event's id and its `subject` the key.
    pub const CLOUD_EVENTS: Self =
        Self { style: Style::CloudEvents, version_key: None, ..Self::NESTED };

    /// An envelope with these members. With no type among them, the header `eventType` names the
    /// event.
    ///
    /// ```
    /// use outbox_contracts::{EnvelopeFormat, Part};
    ///
    /// // {"id": "019c…", "kind": "Paid", "payload": {"data": {…}, "metadata": …}}
    /// const WIRE: EnvelopeFormat = EnvelopeFormat::new(&[
    ///     ("id", Part::Id),
    ///     ("kind", Part::Type),
    ///     ("payload", Part::Object(&[("data", Part::Data), ("metadata", Part::Metadata)])),
    /// ]);
    /// ```
    ///
    /// # Panics
    ///
    /// Panics unless there is exactly one [`Part::Data`], and each object's keys differ.
    #[must_use]
    pub const fn new(members: &'static [(&'static str, Part)]) -> Self {
        layout::check(members);
        assert!(
            layout::count(members, Part::Data) == 1,
            "an envelope has exactly one `Part::Data`"
        );
        // One wire must have one contract, so a layout that has a name becomes that envelope.
        let type_key = layout::key_of(members, Part::Type);
        let version_key = layout::key_of(members, Part::Version);
        let data_key = layout::key_of(members, Part::Data);
        let is_plain = members.len() == 2 + version_key.is_some() as usize
            && type_key.is_some()
            && data_key.is_some()
            && !layout::is_key(members, TYPE_AS_KEY);
        match (is_plain, layout::is_key(members, FLATTENED)) {
            (true, true) => Self { type_key, version_key, ..Self::FLAT },
            (true, false) => Self { type_key, version_key, data_key, ..Self::NESTED },
            (false, true) if members.len() == 1 => Self::BARE,
            (false, _) => Self { style: Style::Custom, layout: members, ..Self::BARE },
        }
    }

    /// Also sends the type in this header, for consumers that do not look at `eventType`.
    #[must_use]
    pub const fn type_header(self, name: &'static str) -> Self {
        Self { type_header: Some(name), ..self }
    }

    /// Renames `type`, in a flat or nested envelope.
    #[must_use]
    pub const fn type_key(self, key: &'static str) -> Self {
        let can_rename = matches!(self.style, Style::Flat | Style::Nested);
        assert!(can_rename, "only a flat or nested envelope can rename `type`");
        Self { type_key: Some(key), ..self }
    }

    /// Renames `version`. In a CloudEvent, it adds an extension attribute of this name.
    #[must_use]
    pub const fn version_key(self, key: &'static str) -> Self {
        assert!(!matches!(self.style, Style::Bare), "a bare envelope has no version key");
        assert!(!matches!(self.style, Style::Custom), "list `Part::Version` among the members");
        if matches!(self.style, Style::CloudEvents) {
            assert!(
                const_text::is_lower_alphanumeric(key)
                    && !const_text::is_among(key, &CLOUD_EVENTS_KEYS),
                "the version key of a CloudEvent must be a new name of lower-case letters and digits"
            );
        }
        Self { version_key: Some(key), ..self }
    }

    /// Leaves `version` out. From version 2 on, the type then carries it.
    #[must_use]
    pub const fn without_version(self) -> Self {
        assert!(layout::count(self.layout, Part::Version) == 0, "take `Part::Version` out instead");
        Self { version_key: None, ..self }
    }

    /// Renames `data`, in a nested envelope.
    #[must_use]
    pub const fn data_key(self, key: &'static str) -> Self {
        assert!(matches!(self.style, Style::Nested), "only a nested envelope can rename `data`");
        Self { data_key: Some(key), ..self }
    }

    /// Sets the `source` of a CloudEvent, a URI reference. It is `/<aggregate>` by default.
    #[must_use]
    pub const fn source(self, source: &'static str) -> Self {
        assert!(matches!(self.style, Style::CloudEvents), "only a CloudEvent has a source");
        assert!(
            const_text::is_uri_reference(source),
            "the source of a CloudEvent must be a URI reference, such as \"/shop/orders\""
        );
        Self { source: Some(source), ..self }
    }

    /// Whether the payload is a CloudEvent, whose media type is `application/cloudevents+json`.
    pub(crate) fn is_cloud_events(&self) -> bool {
        self.style == Style::CloudEvents
    }

    /// What the `type` column, the type header and the type key hold.
    pub(crate) fn event_type<'a>(&self, name: &'a str, version: u32) -> Cow<'a, str> {
        if self.states_version() || version == 1 {
            name.into()
        } else {
            format!("{name}.v{version}").into()
        }
    }

    /// This envelope as a contract states it.
    #[cfg(feature = "export")]
    pub(crate) fn description(&self, aggregate: &str) -> serde_json::Value {
        let source = || self.source.map_or_else(|| format!("/{aggregate}"), str::to_owned);
        let mut description = serde_json::json!({
            "style": format!("{:?}", self.style).to_lowercase(),
            "type-key": self.type_key,
            "version-key": self.version_key,
            "data-key": self.data_key,
            "source": self.is_cloud_events().then(source),
        });
        // These two belong to format 2 of contracts, so they appear only where they are used.
        if self.style == Style::Custom {
            description["layout"] = layout::describe(self.layout, aggregate);
        }
        if let Some(name) = self.type_header {
            description["type-header"] = name.into();
        }
        description
    }

    pub(crate) const fn states_version(&self) -> bool {
        self.version_key.is_some() || layout::count(self.layout, Part::Version) > 0
    }

    /// Whether a payload holds anything that can be given after the event is encoded.
    pub(super) fn has_late_parts(&self) -> bool {
        let holds = |part| layout::count(self.layout, part) > 0;
        self.is_cloud_events() || [Part::Id, Part::Key, Part::Metadata].into_iter().any(holds)
    }

    /// The header that gets the type besides `eventType`.
    pub(super) fn own_type_header(&self) -> Option<&'static str> {
        self.type_header
    }

    /// Whether a field of the event would clash with a key of the envelope if it had this name.
    pub(crate) const fn reserves(&self, name: &str) -> bool {
        layout::are_neighbours(self.layout, FLATTENED, name)
            || (self.data_key.is_none()
                && (const_text::are_same(self.type_key, Some(name))
                    || const_text::are_same(self.version_key, Some(name))))
    }

    /// Whether an event of this name would have its fields under one of the envelope's own keys.
    pub(crate) const fn reserves_type(&self, name: &str) -> bool {
        layout::are_neighbours(self.layout, TYPE_AS_KEY, name)
    }

    /// Whether the event's type is the key of its fields.
    pub(crate) const fn has_type_as_key(&self) -> bool {
        self.reserves_type(TYPE_AS_KEY)
    }

    pub(crate) const fn has_distinct_keys(&self) -> bool {
        let Self { type_key, version_key, data_key, .. } = *self;
        type_key.is_none()
            || !(const_text::are_same(type_key, version_key)
                || const_text::are_same(type_key, data_key)
                || (data_key.is_some() && const_text::are_same(data_key, version_key)))
    }

    /// Whether `name` ends like `Paid.v2`, which this envelope reads as a version of `Paid`.
    pub(crate) const fn reads_a_version_in(&self, name: &str) -> bool {
        !self.states_version() && split_version(name).1 > 1
    }

    pub(crate) const fn equals(&self, other: &Self) -> bool {
        self.style as u8 == other.style as u8
            && const_text::are_same(self.type_key, other.type_key)
            && const_text::are_same(self.version_key, other.version_key)
            && const_text::are_same(self.data_key, other.data_key)
            && const_text::are_same(self.source, other.source)
            && const_text::are_same(self.type_header, other.type_header)
            && layout::are_same(self.layout, other.layout)
    }
}

/// `Paid.v2` is version 2 of `Paid`. Text with no such ending is the name of a version 1.
const fn split_version(event_type: &str) -> (&str, u32) {
    let mut before = event_type.as_bytes();
    while let [rest @ .., b'0'..=b'9'] = before {
        before = rest;
    }
    let digits = event_type.split_at(before.len()).1;
    match (before, digits.as_bytes(), u32::from_str_radix(digits, 10)) {
        ([name @ .., b'.', b'v'], [b'1'..=b'9', ..], Ok(version @ 2..)) => {
            (event_type.split_at(name.len()).0, version)
        }
        _ => (event_type, 1),
    }
}
