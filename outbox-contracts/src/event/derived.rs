//! What the derive's output calls. Keeping the logic here keeps that output small.

use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::event::const_text;
use crate::event::envelope::Variant;
use crate::{
    AnyEvent, DecodeError, EncodeError, EncodedEvent, Envelope, EnvelopeFormat, EventInfo,
    EventKind, OutboxEvent,
};

/// The supertraits of [`OutboxEvent`] under one name.
pub trait Payload: Serialize + DeserializeOwned + JsonSchema {}

impl<T: Serialize + DeserializeOwned + JsonSchema> Payload for T {}

/// Builds the non-exhaustive [`EventInfo`], with the default envelope.
pub const fn event_info(
    name: &'static str,
    aggregate: &'static str,
    version: u32,
    key_field: &'static str,
    kind: EventKind,
    sequence_field: Option<&'static str>,
    deprecated: Option<&'static str>,
) -> EventInfo {
    let envelope = EnvelopeFormat::FLAT;
    EventInfo {
        name,
        aggregate,
        version,
        key_field,
        kind,
        sequence_field,
        deprecated,
        envelope,
        declaration: None,
        topic: None,
    }
}

/// Gives an event the text of its crate's declaration.
pub const fn with_declaration(info: EventInfo, text: &'static str) -> EventInfo {
    EventInfo { declaration: Some(text), ..info }
}

/// Gives an event with these `fields` another envelope. The macro cannot see into a constant,
/// so the rules on envelopes are checked here, while the compiler evaluates it.
pub const fn with_envelope(
    info: EventInfo,
    envelope: EnvelopeFormat,
    mut fields: &[&str],
) -> EventInfo {
    assert!(envelope.has_distinct_keys(), "two keys of the envelope have one name; rename one");
    assert!(
        !envelope.reads_a_version_in(info.name),
        "this envelope adds `.v2` and later versions to the type itself; \
         take that ending off `name`, and set `version` to its number"
    );
    assert!(
        !envelope.reserves_type(info.name),
        "the event has the name of one of the envelope's keys; rename either"
    );
    while let [field, rest @ ..] = fields {
        assert!(
            !envelope.reserves(field),
            "a field has the name of one of the envelope's keys; rename either, or nest the event"
        );
        fields = rest;
    }
    EventInfo { envelope, ..info }
}

/// The event of a variant that has no fields and no braces.
pub const fn as_unit_variant(info: EventInfo) -> EventInfo {
    assert!(
        !info.envelope.has_type_as_key(),
        "serde writes a unit variant as a string, and a payload is an object; \
         give the variant braces, `Ping {{}}`, to send `{{\"Ping\": {{}}}}`"
    );
    info
}

/// The event of a struct that is wrapped by an enum which names an envelope.
pub const fn in_envelope(info: EventInfo, envelope: EnvelopeFormat) -> EventInfo {
    assert!(
        info.envelope.equals(&envelope),
        "a wrapped event keeps its own envelope, which is not the enum's; give both the same"
    );
    info
}

/// Refuses an enum in which a message could be decoded as either of two variants.
pub const fn assert_distinct(mut unchecked: &[EventInfo]) {
    while let [event, later @ ..] = unchecked {
        let mut others = later;
        while let [other, rest @ ..] = others {
            assert!(
                event.version != other.version
                    || !const_text::are_same(Some(event.name), Some(other.name)),
                "two variants are the same event; give one another `name` or `version`"
            );
            others = rest;
        }
        unchecked = later;
    }
}

/// `Derives::<T>::EVENT` says whether `T` is an event: the compiler prefers the inherent
/// constant where its bound holds, and otherwise takes that of [`NoEvent`].
pub struct Derives<T>(PhantomData<T>);

impl<T: OutboxEvent> Derives<T> {
    /// `T` is an event.
    pub const EVENT: bool = true;
}

/// See [`Derives`].
pub trait NoEvent {
    /// `T` is no event.
    const EVENT: bool = false;
}

impl<T> NoEvent for Derives<T> {}

/// An enum with variants that are events of their own.
pub trait Variants: AnyEvent + Payload {
    /// One for each of `EVENTS`. It is `None` for a variant that wraps an event struct.
    const VARIANTS: &'static [Option<Variant>];
}

/// Encodes the variant at `index` of `EVENTS`.
pub fn encode_variant<E: Variants>(
    event: &E,
    index: usize,
    key: Option<String>,
) -> Result<EncodedEvent, EncodeError> {
    EncodedEvent::new(event, &E::EVENTS[index], E::VARIANTS[index].as_ref(), key)
}

/// What encoding gives for a variant that is no event.
pub fn refuse_skipped(variant: &'static str) -> Result<EncodedEvent, EncodeError> {
    let reason = "the variant is marked `skip` or `other`, so it is no event".to_owned();
    Err(EncodeError::Serialize { event: variant, reason })
}

/// The index in `EVENTS` of the event in `envelope`.
pub fn event_index<E: AnyEvent>(
    envelope: &Envelope<'_>,
    enum_name: &'static str,
) -> Result<usize, DecodeError> {
    envelope.position(enum_name, E::EVENTS)
}

/// Decodes the variant at `index` of `EVENTS`.
pub fn decode_variant<E: Variants>(
    envelope: &Envelope<'_>,
    index: usize,
) -> Result<E, DecodeError> {
    match &E::VARIANTS[index] {
        Some(variant) => envelope.read_variant(&E::EVENTS[index], variant),
        None => envelope.read_struct(&E::EVENTS[index]),
    }
}
