//! An event on its way to a sink.

use std::borrow::Cow;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::SystemTime;

use outbox_declaration::header_names::set_aside;
use uuid::Uuid;

use crate::{EnvelopeFormat, Topics};

/// An event on its way to a sink.
#[derive(Clone, PartialEq, Eq)]
pub struct Message {
    id: Uuid,
    /// The parts that `Part` lists, in one allocation, since thousands are in flight.
    text: Box<str>,
    /// Where each part ends.
    ends: [usize; 5],
    headers: Vec<(String, Option<String>)>,
    created_at: Option<SystemTime>,
    /// Its place in the table that it was read from.
    pub(super) seq: i64,
    /// Where its row was on disk when it was read from the outbox: a `tid`, in binary.
    pub(super) row: [u8; 6],
    /// A `text` column may hold anything.
    pub(super) is_surely_json: bool,
}

#[derive(Clone, Copy)]
enum Part {
    Topic,
    Aggregate,
    Key,
    Type,
    Payload,
}

impl Message {
    /// Makes a message from an outbox row's columns, as a test of a sink needs to.
    #[must_use]
    pub fn new(id: Uuid, aggregate: &str, key: &str, event_type: &str, payload: &str) -> Self {
        let topic = Topics::default().name(aggregate);
        Self::from_parts(id, [&topic, aggregate, key, event_type, payload])
    }

    /// Takes the topic, aggregate, key, type and payload.
    pub(super) fn from_parts(id: Uuid, parts: [&str; 5]) -> Self {
        let mut ends = parts.map(str::len);
        for index in 1..ends.len() {
            ends[index] += ends[index - 1];
        }
        let text = parts.concat().into();
        Self {
            id,
            text,
            ends,
            headers: Vec::new(),
            created_at: None,
            seq: 0,
            row: [0; 6],
            is_surely_json: true,
        }
    }

    /// Adds a header. `None` is a declared header that this event does not have.
    #[must_use]
    pub fn with_header(mut self, name: impl Into<String>, value: Option<String>) -> Self {
        self.headers.push((name.into(), value));
        self
    }

    /// Sets the event's time.
    #[must_use]
    pub fn with_created_at(mut self, time: SystemTime) -> Self {
        self.created_at = Some(time);
        self
    }

    /// The `created_at` column, if the outbox has one. It is the same on every delivery.
    #[must_use]
    pub fn created_at(&self) -> Option<SystemTime> {
        self.created_at
    }

    /// The event's id, which is the same on every delivery.
    #[must_use]
    pub fn id(&self) -> Uuid {
        self.id
    }

    /// The id for a broker that drops repeats. Unlike the event's own, it changes when an operator
    /// resends or mends the event. It also changes once if the event is set aside for a retry.
    #[must_use]
    pub fn delivery_id(&self) -> String {
        // A build that hashes differently only lets a repeat through.
        let mut hasher = DefaultHasher::new();
        (self.seq, self.row, &self.text).hash(&mut hasher);
        format!("{}-{:016x}", self.id, hasher.finish())
    }

    /// Its topic: by default `outbox.event.<aggregate>`.
    #[must_use]
    pub fn topic(&self) -> &str {
        self.part(Part::Topic)
    }

    /// The `aggregatetype` column.
    #[must_use]
    pub fn aggregate(&self) -> &str {
        self.part(Part::Aggregate)
    }

    /// The `aggregateid` column.
    #[must_use]
    pub fn key(&self) -> &str {
        self.part(Part::Key)
    }

    /// The `type` column.
    #[must_use]
    pub fn event_type(&self) -> &str {
        self.part(Part::Type)
    }

    /// The payload as PostgreSQL prints it, which is what Debezium sends.
    #[must_use]
    pub fn payload(&self) -> &str {
        self.part(Part::Payload)
    }

    /// Every declared header, where `None` means absent, and then the event's others.
    ///
    /// A captured event may have a header of any name, even one that a sink sets itself.
    pub fn headers(&self) -> impl ExactSizeIterator<Item = (&str, Option<&str>)> {
        self.headers.iter().map(|(name, value)| (name.as_str(), value.as_deref()))
    }

    /// The headers as a broker carries them. One whose name the sink has `taken` is renamed, and a
    /// CloudEvent gets a content type, without which a receiver takes it for binary mode.
    #[allow(dead_code, reason = "each sink that calls it is behind a feature")]
    pub(crate) fn broker_headers(
        &self,
        taken: &'static [&str],
    ) -> impl Iterator<Item = (Cow<'_, str>, Option<&str>)> {
        let is_type = |name: &str| name.eq_ignore_ascii_case("content-type");
        let has_type = self.headers().any(|(name, value)| is_type(name) && value.is_some());
        let added = if has_type { None } else { EnvelopeFormat::cloud_event_type(self.payload()) };
        let own = self.headers().filter(move |(name, _)| added.is_none() || !is_type(name));
        own.chain(added.map(|value| ("content-type", Some(value)))).map(move |(name, value)| {
            let is_taken = taken.iter().any(|it| it.eq_ignore_ascii_case(name));
            (if is_taken { set_aside(name).into() } else { name.into() }, value)
        })
    }

    /// Roughly the memory that it takes.
    pub(super) fn size(&self) -> usize {
        let headers: usize = self.headers().map(|(_, value)| value.map_or(0, str::len)).sum();
        self.payload().len() + headers
    }

    fn part(&self, part: Part) -> &str {
        let index = part as usize;
        let start = if index == 0 { 0 } else { self.ends[index - 1] };
        &self.text[start..self.ends[index]]
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("Message"))
            .field("id", &self.id)
            .field("topic", &self.topic())
            .field("key", &self.key())
            .field("event_type", &self.event_type())
            .field("headers", &self.headers)
            .field("payload", &self.payload())
            .finish()
    }
}
