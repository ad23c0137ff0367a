//! Writing a payload in an envelope, and finding its parts again.

use std::borrow::Cow;

use super::{EnvelopeFormat, Style, split_version};
use crate::EventInfo;
use crate::event::envelope::fields::Fields;
use crate::event::envelope::layout::{self, FLATTENED, Filling, Member, Part, Place, TYPE_AS_KEY};

impl EnvelopeFormat {
    /// The keys that hold [`Part::Metadata`].
    pub(crate) fn metadata_keys(&self) -> impl Iterator<Item = &'static str> {
        layout::places(self.layout, Part::Metadata).into_iter().map(|place| place.key)
    }

    /// The metadata among a payload's `fields`, as keys and JSON texts.
    pub(crate) fn metadata(&self, fields: &Fields<'_>) -> Vec<(&'static str, String)> {
        let places = layout::places(self.layout, Part::Metadata).into_iter();
        places.filter_map(|place| Some((place.key, place.value(fields)?.to_string()))).collect()
    }

    /// The JSON text of the key among a payload's `fields`, if the envelope holds it.
    pub(crate) fn key<'a>(&self, fields: &Fields<'a>) -> Option<&'a str> {
        Some(layout::places(&self.members(), Part::Key).first()?.value(fields)?.get())
    }

    /// The whole payload.
    pub(crate) fn write(&self, filling: &Filling<'_>) -> String {
        let mut payload = String::with_capacity(filling.body.len() + filling.info.name.len() + 32);
        layout::write(&self.members(), filling, &mut payload);
        payload
    }

    /// The name and version that a message has if it is in this format, or why it is not.
    pub(crate) fn read(
        &self,
        fields: &Fields<'_>,
        type_header: Option<&str>,
    ) -> Result<(String, u32), String> {
        let members = self.members();
        let place_of = |part| layout::places(&members, part).into_iter().next();
        let event_type = match (place_of(Part::Type), place_of(Part::Data)) {
            (Some(place), _) => read_at(&place, fields, "a string")?,
            (None, Some(data)) if data.key == TYPE_AS_KEY => type_key(&data, fields, type_header)?,
            _ => type_header.ok_or("it has no envelope, and no `eventType` header")?.to_owned(),
        };
        let Some(place) = place_of(Part::Version) else {
            let (name, version) = split_version(&event_type);
            return Ok((name.to_owned(), version));
        };
        Ok((event_type, read_at(&place, fields, "a count")?))
    }

    /// The own fields of the event `info` among the payload's `fields`.
    pub(crate) fn body<'a>(&self, info: &EventInfo, fields: &Fields<'a>) -> Option<Fields<'a>> {
        let members = self.members();
        let place = layout::places(&members, Part::Data).pop()?;
        let body = match place.key {
            FLATTENED => return place.unnamed(fields),
            TYPE_AS_KEY => place.unnamed(fields)?.get(&self.event_type(info.name, info.version)),
            _ => place.value(fields),
        };
        Fields::parse(body?.get()).ok()
    }

    /// `path` within the body of `info`, in serde's notation, as a path within the payload.
    pub(crate) fn payload_path(&self, info: &EventInfo, path: &str) -> String {
        let (members, event_type) = (self.members(), self.event_type(info.name, info.version));
        let mut keys: Vec<&str> = Vec::new();
        for place in layout::places(&members, Part::Data) {
            keys.extend(place.within);
            keys.extend(match place.key {
                FLATTENED => None,
                TYPE_AS_KEY => Some(&*event_type),
                key => Some(key),
            });
        }
        if keys.is_empty() || path != "." {
            keys.push(path);
        }
        keys.join(".")
    }

    /// The media type of a stored payload that is a CloudEvent, whatever wrote it.
    #[cfg(feature = "relay")]
    #[allow(dead_code, reason = "each sink that calls it is behind a feature")]
    pub(crate) fn cloud_event_type(payload: &str) -> Option<&'static str> {
        let is_cloud_event = payload.contains("\"specversion\"")
            && Fields::parse(payload).is_ok_and(|fields| {
                ["specversion", "id", "source", "type"].iter().all(|key| fields.get(key).is_some())
            });
        is_cloud_event.then_some("application/cloudevents+json")
    }

    /// The name of a stored event whose Rust type is not at hand.
    pub(crate) fn name_of_row<'a>(event_type: &'a str, payload: &str) -> &'a str {
        let stated = Fields::parse(payload).ok().and_then(|it| Self::FLAT.read(&it, None).ok());
        let is_whole_name = stated.is_some_and(|(name, _)| name == event_type);
        if is_whole_name { event_type } else { split_version(event_type).0 }
    }

    /// All writing and reading goes by these.
    fn members(&self) -> Cow<'static, [Member]> {
        if self.style == Style::Custom {
            return self.layout.into();
        }
        let mut members = Vec::new();
        if self.is_cloud_events() {
            members.extend([
                ("specversion", Part::Text("1.0")),
                ("id", Part::Id),
                ("source", Part::Text(self.source.unwrap_or("/{aggregate}"))),
                ("subject", Part::Key),
                ("time", Part::Time),
                ("datacontenttype", Part::Text("application/json")),
            ]);
        }
        members.extend(self.type_key.map(|key| (key, Part::Type)));
        members.extend(self.version_key.map(|key| (key, Part::Version)));
        members.push((self.data_key.unwrap_or(FLATTENED), Part::Data));
        members.into()
    }
}

fn read_at<T: serde::de::DeserializeOwned>(
    place: &Place<'_>,
    fields: &Fields<'_>,
    expected: &str,
) -> Result<T, String> {
    let value = place.value(fields).and_then(|value| serde_json::from_str(value.get()).ok());
    value.ok_or_else(|| format!("`{}` is missing or is not {expected}", place.path()))
}

/// The type that is the key of the event's fields. Among several keys, the header decides.
fn type_key(data: &Place<'_>, fields: &Fields<'_>, header: Option<&str>) -> Result<String, String> {
    let unnamed = data.unnamed(fields);
    let keys: Vec<&str> = unnamed.iter().flat_map(Fields::iter).map(|field| field.0).collect();
    let only = if let [only] = keys[..] { Some(only) } else { None };
    let key = only.or(header.filter(|header| keys.contains(header))).map(str::to_owned);
    key.ok_or_else(|| format!("{} keys could name its type, and one must", keys.len()))
}
