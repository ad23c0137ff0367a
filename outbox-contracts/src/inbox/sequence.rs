//! Whether it is an event's turn, given how far its aggregate has come.

use super::outcome::{Reason, Refusal};

/// The width of the outbox's `aggregateid`.
const MAX_KEY_CHARS: usize = 255;

/// One entity, such as the order `A-17`.
#[derive(Clone, Debug)]
pub struct Aggregate {
    pub name: &'static str,
    pub id: String,
}

/// An event's number among those of its aggregate, and what the number means.
#[derive(Clone, Debug)]
pub struct Sequenced {
    pub aggregate: Aggregate,
    pub number: i64,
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
    /// It has no effect, but still advances the sequence. If event 4 is ignored, event 5 does not
    /// wait for it.
    Ignored,
}

/// One row of the positions table, as it concerns one event.
#[derive(Debug)]
pub struct Position {
    /// The counter has no gap up to here.
    pub reached: Option<i64>,
    /// The number of the last delta that was applied. It is below `reached` after a snapshot or
    /// an ignored event, and a delta with their number can still be applied.
    pub last_delta: Option<i64>,
    /// The highest among the types in [`Sequenced::superseded_by`].
    pub last_snapshot: Option<i64>,
}

pub enum OrderDecision {
    Apply,
    Stale,
    Refuse(Refusal),
}

impl Aggregate {
    /// `None` if the positions table could not hold the id.
    pub fn new(name: &'static str, id: String) -> Option<Self> {
        (!id.contains('\0') && id.chars().count() <= MAX_KEY_CHARS).then_some(Self { name, id })
    }
}

impl Sequenced {
    /// Whether the event is part of the gapless count, and so may wait or be waited for.
    pub fn is_counted(&self) -> bool {
        !matches!(self.role, Role::Snapshot { counted: false, .. })
    }

    pub fn snapshot_name(&self) -> Option<&'static str> {
        match self.role {
            Role::Snapshot { name, .. } => Some(name),
            Role::Delta | Role::Ignored => None,
        }
    }

    pub fn decide(&self, position: &Position, join_midstream: bool) -> OrderDecision {
        let Self { aggregate: Aggregate { name, id }, number, role, .. } = self;
        let refuse = |reason, why: String| {
            let detail = format!("number {number} of {name} {id:?} {why}");
            OrderDecision::Refuse(Refusal::new(reason, detail))
        };
        match (role, position.last_delta) {
            (Role::Snapshot { .. }, _) if position.last_snapshot >= Some(*number) => {
                return OrderDecision::Stale;
            }
            (Role::Snapshot { counted: false, .. }, _) => return OrderDecision::Apply,
            (Role::Snapshot { .. }, Some(last)) if last > *number => return OrderDecision::Stale,
            (Role::Delta, Some(last)) if last >= *number => {
                return refuse(Reason::OutOfSequence, format!("came after number {last}"));
            }
            (Role::Delta, _) if position.last_snapshot > Some(*number) => {
                return refuse(Reason::OutOfSequence, "came after a later snapshot".to_owned());
            }
            _ => {}
        }
        let next = match position.reached {
            Some(reached) => reached.saturating_add(1),
            None if join_midstream => *number,
            None => 1,
        };
        if *number > next {
            return refuse(Reason::Waiting, format!("waits for number {next}"));
        }
        OrderDecision::Apply
    }
}
