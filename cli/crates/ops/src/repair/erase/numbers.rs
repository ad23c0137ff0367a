//! The sequence numbers of erased events that may never arrive. A consumer skips only those that it
//! is told of, and waits for any other.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use outbox_store::contract::{Contract, Kind};
use outbox_store::envelope::value_at;
use serde_json::Value;

use super::report::Erased;

pub struct Numbers {
    pub known: BTreeSet<i64>,
    /// How many events may have had a number that cannot be read.
    pub unknown: i64,
}

/// What a row's payload says of its place in the key's sequence.
enum Number {
    Known(i64),
    Unknown,
    /// No consumer waits for it.
    NotCounted,
}

impl Numbers {
    /// Takes rows of the producer's tables.
    pub fn add(&mut self, rows: &[Erased], aggregate: &str, contracts: &[Contract]) {
        let own: Vec<_> = contracts.iter().filter(|it| it.meta.aggregate == aggregate).collect();
        let deltas = own.iter().filter(|it| it.meta.kind == Kind::Delta);
        let counters: Vec<_> = deltas.filter_map(|it| it.meta.sequence.as_ref()).collect();
        if counters.is_empty() && !own.is_empty() {
            return;
        }
        let mut highest = None;
        for row in rows {
            match number_of(row, &own, &counters) {
                Number::Known(number) => {
                    highest = highest.max(Some(number));
                    self.known.extend(row.may_never_arrive().then_some(number));
                }
                Number::Unknown if row.may_never_arrive() => self.unknown += 1,
                _ => {}
            }
        }
        // A consumer spares what lies above the last number. That must not be a delivered event,
        // as when an earlier one is being resent.
        if !self.known.is_empty() {
            self.known.extend(highest);
        }
    }
}

fn number_of(row: &Erased, contracts: &[&Contract], counters: &[&String]) -> Number {
    let payload = row.payload.as_deref().and_then(|it| serde_json::from_str(it).ok());
    let payload: Value = payload.unwrap_or_default();
    let describes_it = |it: &&&Contract| {
        it.meta.envelope.identify(&payload, row.name.as_deref()).is_ok_and(|id| id == it.id())
    };
    let Some(contract) = contracts.iter().find(describes_it) else { return Number::Unknown };
    // A snapshot may count in a field of its own, in which gaps hold nothing up.
    let Some(field) = contract.meta.sequence.as_ref().filter(|it| counters.contains(it)) else {
        return Number::NotCounted;
    };
    let path = contract.meta.envelope.names_to(&contract.id(), &contract.schema, field);
    value_at(&payload, &path).as_i64().map_or(Number::Unknown, Number::Known)
}

/// As `--numbers` takes them.
impl Display for Numbers {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.known.iter().map(i64::to_string).collect::<Vec<_>>().join(","))
    }
}
