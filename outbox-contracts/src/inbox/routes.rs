//! Decides what a message asks for, without touching the database.

use uuid::Uuid;

use super::Message;
use super::handler::{Job, Prepare};
use super::outcome::{Reason, Refusal};
use super::sequence::{Place, Role, aggregate_id, is_aggregate_id};
use crate::{Envelope, EventInfo, EventKind};

#[derive(Default)]
pub struct Routes {
    pub handled: Vec<(EventInfo, Prepare)>,
    pub ignored: Vec<EventInfo>,
    pub ignore_other_types: bool,
}

pub struct Plan {
    pub event_id: Uuid,
    /// Empty for an ignored event.
    pub jobs: Vec<Job>,
    pub place: Option<Place>,
}

impl Routes {
    pub fn handled_events(&self) -> impl Iterator<Item = &EventInfo> {
        self.handled.iter().map(|route| &route.0)
    }

    pub fn plan(&self, message: &Message) -> Result<Plan, Refusal> {
        let event_id = message.id.ok_or_else(|| {
            Refusal::new(Reason::MissingId, "the header `id` is missing or is not a UUID")
        })?;
        let undecodable = |error| Refusal::new(Reason::Undecodable, error);
        let envelope = Envelope::parse(&message.payload).map_err(undecodable)?;
        let is_this =
            |info: &EventInfo| (info.name, info.version) == (envelope.name(), envelope.version());

        if let Some(info) = self.handled_events().find(|info| is_this(info)) {
            let routes = self.handled.iter().filter(|route| is_this(&route.0));
            let jobs = routes.map(|(_, prepare)| prepare(event_id, &envelope));
            let jobs = jobs.collect::<Result<_, _>>().map_err(undecodable)?;
            return Ok(Plan { event_id, jobs, place: self.place(info, &envelope)? });
        }
        let place = match self.ignored.iter().find(|info| is_this(info)) {
            Some(info) => self.filler(info, &envelope)?,
            None => {
                self.check_unwanted(&envelope)?;
                self.unknown_filler(message, &envelope)
            }
        };
        Ok(Plan { event_id, jobs: Vec::new(), place })
    }

    /// Refuses an event that has no handler, unless the consumer has said that it needs none.
    fn check_unwanted(&self, envelope: &Envelope<'_>) -> Result<(), Refusal> {
        let (name, version) = (envelope.name(), envelope.version());
        let versions = self.handled_events().filter(|info| info.name == name);
        let reason = match versions.map(|info| info.version).max() {
            Some(newest) if version > newest => Reason::NewerVersion,
            Some(_) => Reason::OlderVersion,
            None if self.ignore_other_types => return Ok(()),
            None if self.ignored.iter().any(|info| info.name == name) => return Ok(()),
            None => Reason::UnknownType,
        };
        Err(Refusal::new(reason, format!("no handler for {name:?} version {version}")))
    }

    /// The handled deltas that have a sequence, and the field that holds it.
    fn counters(&self) -> impl Iterator<Item = (&EventInfo, &'static str)> {
        let deltas = self.handled_events().filter(|info| info.kind == EventKind::Delta);
        deltas.filter_map(|info| Some((info, info.sequence_field?)))
    }

    /// An aggregate's deltas share one counter. A snapshot may have a counter of its own, and
    /// shows that it has not by naming its field as they do.
    fn is_counted(&self, info: &EventInfo) -> bool {
        self.counters().any(|(delta, field)| {
            delta.aggregate == info.aggregate
                && (info.kind == EventKind::Delta || info.sequence_field == Some(field))
        })
    }

    fn place(&self, info: &EventInfo, envelope: &Envelope<'_>) -> Result<Option<Place>, Refusal> {
        let Some(sequence_field) = info.sequence_field else { return Ok(None) };
        let unreadable = |field, what| {
            Refusal::new(Reason::Undecodable, format!("`{field}` is missing or is not {what}"))
        };
        Ok(Some(Place {
            aggregate: info.aggregate,
            aggregate_id: aggregate_id(envelope, info.key_field)
                .ok_or_else(|| unreadable(info.key_field, "an aggregate's id"))?,
            sequence: envelope
                .field(sequence_field)
                .ok_or_else(|| unreadable(sequence_field, "a signed 64-bit integer"))?,
            role: match info.kind {
                EventKind::Delta => Role::Delta,
                EventKind::Snapshot => {
                    Role::Snapshot { name: info.name, counted: self.is_counted(info) }
                }
            },
            superseded_by: self.superseding(info),
        }))
    }

    /// A snapshot holds the deltas before it on its counter, but no other snapshot type's state.
    fn superseding(&self, info: &EventInfo) -> Vec<&'static str> {
        if info.kind == EventKind::Snapshot {
            return vec![info.name];
        }
        let snapshots = self.handled_events().filter(|other| {
            other.kind == EventKind::Snapshot
                && other.aggregate == info.aggregate
                && self.is_counted(other)
        });
        snapshots.map(|snapshot| snapshot.name).collect()
    }

    fn filler(&self, info: &EventInfo, envelope: &Envelope<'_>) -> Result<Option<Place>, Refusal> {
        // Another version of a handled type is a copy, and the handled one must take the place.
        let is_copy = self.handled_events().any(|handled| handled.name == info.name);
        if is_copy || !self.is_counted(info) {
            return Ok(None);
        }
        Ok(self.place(info, envelope)?.map(|place| Place { role: Role::Filler, ..place }))
    }

    /// With no struct to go by, the topic names the aggregate and the field's name the counter.
    fn unknown_filler(&self, message: &Message, envelope: &Envelope<'_>) -> Option<Place> {
        let topic = message.topic()?;
        let key = message.key().and_then(|key| str::from_utf8(key).ok());
        let key = key.filter(|key| is_aggregate_id(key));
        self.counters().filter(|(delta, _)| delta.topic() == topic).find_map(|(delta, field)| {
            Some(Place {
                aggregate: delta.aggregate,
                aggregate_id: aggregate_id(envelope, delta.key_field)
                    .or_else(|| key.map(str::to_owned))?,
                sequence: envelope.field(field)?,
                role: Role::Filler,
                superseded_by: Vec::new(),
            })
        })
    }
}
