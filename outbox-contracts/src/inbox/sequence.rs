//! Whether it is an event's turn, given how far its aggregate has come.

use serde_json::value::RawValue;

use super::outcome::{Reason, Refusal};
use crate::Envelope;

/// The width of the outbox's `aggregateid`.
const MAX_KEY_CHARS: usize = 255;

/// Where an event stands among those of one aggregate.
#[derive(Clone, Debug)]
pub struct Place {
    pub aggregate: &'static str,
    pub aggregate_id: String,
    pub sequence: i64,
    pub role: Role,
    /// The snapshot types that can already hold this event's state.
    pub superseded_by: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Delta,
    /// `counted` when it draws its number from the same counter as the aggregate's deltas.
    Snapshot {
        name: &'static str,
        counted: bool,
    },
    /// An ignored event. It has no effect, but its number must not look like a gap.
    Filler,
}

/// One row of the positions table, as it concerns one event.
#[derive(Debug)]
pub struct Position {
    /// The counter has no gap up to here.
    pub reached: Option<i64>,
    /// Below `reached` after a snapshot or filler, which may share its number with a delta.
    pub last_delta: Option<i64>,
    /// The highest among the types in [`Place::superseded_by`].
    pub last_snapshot: Option<i64>,
}

pub enum Turn {
    Now,
    Stale,
    Refused(Refusal),
}

impl Place {
    /// Whether the event is part of the gapless count, and so may wait or be waited for.
    pub fn is_counted(&self) -> bool {
        !matches!(self.role, Role::Snapshot { counted: false, .. })
    }

    pub fn snapshot_name(&self) -> Option<&'static str> {
        match self.role {
            Role::Snapshot { name, .. } => Some(name),
            Role::Delta | Role::Filler => None,
        }
    }

    pub fn turn(&self, position: &Position, join_midstream: bool) -> Turn {
        let Self { aggregate, aggregate_id, sequence, role, .. } = self;
        let refuse = |reason, why: String| {
            let detail = format!("number {sequence} of {aggregate} {aggregate_id:?} {why}");
            Turn::Refused(Refusal::new(reason, detail))
        };
        match (role, position.last_delta) {
            (Role::Snapshot { .. }, _) if position.last_snapshot >= Some(*sequence) => {
                return Turn::Stale;
            }
            (Role::Snapshot { counted: false, .. }, _) => return Turn::Now,
            (Role::Snapshot { .. }, Some(last)) if last > *sequence => return Turn::Stale,
            (Role::Delta, Some(last)) if last >= *sequence => {
                return refuse(Reason::OutOfSequence, format!("came after number {last}"));
            }
            (Role::Delta, _) if position.last_snapshot > Some(*sequence) => {
                return refuse(Reason::OutOfSequence, "came after a later snapshot".to_owned());
            }
            _ => {}
        }
        let next = match position.reached {
            Some(reached) => reached.saturating_add(1),
            None if join_midstream => *sequence,
            None => 1,
        };
        if *sequence > next {
            return refuse(Reason::Waiting, format!("waits for number {next}"));
        }
        Turn::Now
    }
}

/// The aggregate's id in the field `name`, spelt as the producer spells the message's key.
pub fn aggregate_id(envelope: &Envelope<'_>, name: &str) -> Option<String> {
    // An integer key stays text, because it may not fit 64 bits.
    let integer = || {
        let text = envelope.field::<Box<RawValue>>(name)?.get().to_owned();
        text.starts_with(|first: char| first == '-' || first.is_ascii_digit()).then_some(text)
    };
    envelope.field(name).or_else(integer).filter(|id| is_aggregate_id(id))
}

pub fn is_aggregate_id(text: &str) -> bool {
    !text.contains('\0') && text.chars().count() <= MAX_KEY_CHARS
}
