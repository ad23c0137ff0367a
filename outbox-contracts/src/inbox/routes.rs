//! Reads a message by what a build handles and ignores, without touching the database.

use std::panic::{AssertUnwindSafe, catch_unwind};

use outbox_declaration::topics::deployed_name;
use outbox_tables::{copies, storable};
use uuid::Uuid;

use super::Message;
use super::handler::{Prepare, panic_text};
use super::message::TYPE_HEADER;
use super::outcome::{Reason, Refusal};
use super::protocol::{Ignored, Numbered, Reading};
use crate::event::upcast::{find, read_back};
use crate::{DecodeError, Envelope, EventInfo, EventKind, Topics, Upcaster};

/// The width of the outbox's `aggregateid` and `type`.
const MAX_NAME_CHARS: usize = 255;

pub struct Routes<Job> {
    handlers: Vec<(&'static [EventInfo], Prepare<Job>)>,
    upcaster: Upcaster,
    /// The events that have a handler of their own.
    pub handled: Vec<EventInfo>,
    /// The events that reach a handler, as they are or converted.
    pub readable: Vec<EventInfo>,
    pub ignored: Vec<EventInfo>,
    pub ignore_other_types: bool,
    pub join_midstream: bool,
    pub topics: Topics,
}

impl<Job> Routes<Job> {
    pub fn new() -> Self {
        Self {
            handlers: Vec::new(),
            upcaster: Upcaster::new(),
            handled: Vec::new(),
            readable: Vec::new(),
            ignored: Vec::new(),
            ignore_other_types: false,
            join_midstream: false,
            topics: Topics::default(),
        }
    }

    pub fn add_handler(&mut self, events: &'static [EventInfo], prepare: Prepare<Job>) {
        self.handlers.push((events, prepare));
        self.handled.extend(events);
        self.list_readable();
    }

    pub fn add_upcast(&mut self, add: impl FnOnce(Upcaster) -> Upcaster) {
        self.upcaster = add(std::mem::take(&mut self.upcaster));
        self.list_readable();
    }

    fn list_readable(&mut self) {
        let converted = self.upcaster.sources();
        let converted = converted.filter(|source| self.upcaster.reaches(source, &self.handled));
        self.readable = self.handled.iter().copied().chain(converted.copied()).collect();
    }

    /// Where each type has a topic, an ignored event is read too if a sequence counts it.
    #[cfg(feature = "kafka")]
    pub fn topics_to_read(&self) -> std::collections::BTreeSet<String> {
        let counted = self.ignored.iter().filter(|info| self.is_counted(info));
        let topic =
            |it: &EventInfo| self.topic_of(it, &it.envelope.event_type(it.name, it.version));
        self.readable.iter().chain(counted).map(topic).collect()
    }

    /// What this build makes of `message`, and its handlers if it can be applied.
    pub fn read(&self, message: &Message) -> (Reading, Vec<Job>) {
        let key = message.key().filter(|key| !key.is_empty());
        let mut reading = Reading {
            id: message.id,
            aggregate: self.aggregate_of(message),
            key: key.map(|key| storable(&String::from_utf8_lossy(key), MAX_NAME_CHARS)),
            ..Reading::default()
        };
        // A `Deserialize` or a conversion is the user's code, and may panic.
        let jobs = catch_unwind(AssertUnwindSafe(|| self.route(message, &mut reading)));
        let jobs = jobs.unwrap_or_else(|panic| Err(undecodable(panic_text(&*panic))));
        let jobs = jobs.unwrap_or_else(|refusal| {
            reading.refusal = Some(refusal);
            Vec::new()
        });
        (reading, jobs)
    }

    fn route(&self, message: &Message, reading: &mut Reading) -> Result<Vec<Job>, Refusal> {
        let type_header = message.headers.get(TYPE_HEADER);
        let envelope = Envelope::identify(&message.payload, type_header, self.known());
        let envelope = envelope.map_err(undecodable)?;
        let (name, version) = (envelope.name(), envelope.version());
        reading.name = Some(storable(name, MAX_NAME_CHARS));
        reading.version = Some(version);

        if let Some(info) = find(&self.readable, name, version) {
            let located = self.locate(info, &envelope, reading);
            let jobs = self.jobs(message, &envelope)?;
            return located.map(|()| jobs);
        }
        // Another version, or another type, most likely has its key and its number in the same place.
        let ignored = find(&self.ignored, name, version);
        match ignored.or_else(|| self.known().find(|info| info.name == name)) {
            Some(info) => drop(self.locate(info, &envelope, reading)),
            None => self.locate_unknown(message, &envelope, reading),
        }
        let handled_versions = self.readable.iter().filter(|info| info.name == name);
        let reason = match handled_versions.map(|info| info.version).max() {
            Some(newest) if version > newest => Reason::NewerVersion,
            Some(_) => Reason::OlderVersion,
            None => Reason::UnknownType,
        };
        if reason != Reason::UnknownType {
            reading.ignored = ignored.map(|_| Ignored::Version);
        } else {
            // A number that is not on the deltas' counter means nothing without a handler.
            reading.numbered.take_if(|numbered| !numbered.counted);
            if self.ignored.iter().any(|info| info.name == name) {
                reading.ignored = Some(Ignored::Type);
                return Ok(Vec::new());
            }
            reading.ignored = self.ignore_other_types.then_some(Ignored::OtherTypes);
        }
        Err(Refusal::new(reason, format!("no handler for {name:?} version {version}")))
    }

    fn known(&self) -> impl Iterator<Item = &EventInfo> {
        self.readable.iter().chain(&self.ignored)
    }

    fn aggregate_of(&self, message: &Message) -> Option<&'static str> {
        let topic = message.topic()?;
        let is_on_topic = |it: &&EventInfo| it.topic.is_some() && self.topic_of(it, "") == topic;
        if let Some(EventInfo { aggregate, topic: Some(own), .. }) = self.known().find(is_on_topic)
        {
            return (!own.is_shared).then_some(aggregate);
        }
        let derived = self.known().filter(|info| info.topic.is_none());
        self.topics.aggregate_of(topic, derived.map(|info| info.aggregate))
    }

    /// The topic of an event of `info`'s aggregate. A generated type has it from its contract.
    fn topic_of(&self, info: &EventInfo, event_type: &str) -> String {
        match info.published_topic() {
            Some(topic) => deployed_name(&self.topics, topic),
            None => self.topics.of(info.aggregate, event_type),
        }
    }

    /// The handlers of the first version that has any, as the conversions are followed.
    fn jobs(&self, message: &Message, envelope: &Envelope<'_>) -> Result<Vec<Job>, Refusal> {
        let is_handled = |name: &str, version| find(&self.handled, name, version).is_some();
        let converted = self.upcaster.convert_until(envelope, is_handled).map_err(undecodable)?;
        let converted = converted.as_ref().map(read_back).transpose().map_err(undecodable)?;
        let envelope = converted.as_ref().unwrap_or(envelope);
        let (name, version) = (envelope.name(), envelope.version());
        // A handler may use the id as an idempotency key, so all copies must give it the same.
        let change_id = message.id.map_or(Uuid::nil(), |id| copies::all_ids(id)[0]);

        let handlers = self.handlers.iter().filter(|it| find(it.0, name, version).is_some());
        let jobs = handlers.map(|(_, prepare)| prepare(change_id, &message.headers, envelope));
        let jobs = jobs.collect::<Result<Vec<_>, DecodeError>>().map_err(undecodable)?;
        if jobs.is_empty() {
            let detail = format!("it was converted to {name:?} version {version}, with no handler");
            return Err(undecodable(detail));
        }
        Ok(jobs)
    }

    /// The readable deltas that have a sequence.
    fn counted_deltas(&self) -> impl Iterator<Item = &EventInfo> {
        let readable = self.readable.iter();
        readable.filter(|info| info.kind == EventKind::Delta && info.sequence_field.is_some())
    }

    /// Whether the event shares the counter of its aggregate's deltas. Every delta does. A
    /// snapshot does if its sequence field has the same name as theirs.
    fn is_counted(&self, info: &EventInfo) -> bool {
        self.counted_deltas().any(|delta| {
            delta.aggregate == info.aggregate
                && (info.kind == EventKind::Delta || info.sequence_field == delta.sequence_field)
        })
    }

    /// Finds the event's aggregate, key and number. The key is in the payload, unless a method
    /// computes it. It is then the message's.
    fn locate(
        &self,
        info: &EventInfo,
        envelope: &Envelope<'_>,
        reading: &mut Reading,
    ) -> Result<(), Refusal> {
        reading.aggregate = Some(info.aggregate);
        reading.key = envelope.key(info).or(reading.key.take());
        let Some(sequence_field) = info.sequence_field else { return Ok(()) };
        let unreadable =
            |field, what| undecodable(format!("`{field}` is missing or is not {what}"));
        reading.key.as_ref().ok_or_else(|| unreadable(info.key_field, "an aggregate's id"))?;
        reading.numbered = Some(Numbered {
            sequence: envelope
                .sequence(info)
                .ok_or_else(|| unreadable(sequence_field, "a signed 64-bit integer"))?,
            counted: self.is_counted(info),
            snapshot: info.kind == EventKind::Snapshot,
            superseded_by: self.superseding(info),
            join_midstream: self.join_midstream,
        });
        Ok(())
    }

    /// A snapshot holds the deltas before it on its counter, but no other snapshot type's state.
    fn superseding(&self, info: &EventInfo) -> Vec<&'static str> {
        if info.kind == EventKind::Snapshot {
            return vec![info.name];
        }
        let snapshots = self.readable.iter().filter(|other| {
            other.kind == EventKind::Snapshot
                && other.aggregate == info.aggregate
                && self.is_counted(other)
        });
        snapshots.map(|snapshot| snapshot.name).collect()
    }

    /// For a type that has no struct here. Its number is looked for where the deltas on its topic
    /// have theirs, and so is its key if the message has none.
    fn locate_unknown(&self, message: &Message, envelope: &Envelope<'_>, reading: &mut Reading) {
        let event_type = message.headers.get(TYPE_HEADER).unwrap_or(envelope.name());
        let is_on_topic =
            |info: &&EventInfo| message.topic() == Some(&self.topic_of(info, event_type));
        if reading.key.is_none() {
            let mut likely = self.known().filter(is_on_topic).chain(self.known());
            reading.key = likely.find_map(|info| envelope.key(info));
        }
        let number = self.counted_deltas().filter(is_on_topic).find_map(|it| envelope.sequence(it));
        reading.numbered = number.filter(|_| reading.key.is_some()).map(|sequence| Numbered {
            sequence,
            counted: true,
            join_midstream: self.join_midstream,
            ..Numbered::default()
        });
    }
}

fn undecodable(error: impl ToString) -> Refusal {
    Refusal::new(Reason::Undecodable, error)
}
