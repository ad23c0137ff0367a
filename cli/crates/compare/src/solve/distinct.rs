//! Finds values that differ from all those found so far, for sets and for the keys of maps.

use serde_json::Value;

use super::{Quality, Solver, Witness};
use crate::Map;
use crate::kind::Kind;
use crate::terms::{Scalar, Shape, Term, canonical};

/// The values that have been handed out, by their canonical spelling.
#[derive(Default)]
pub(super) struct Taken {
    spellings: Map<String, ()>,
    values: Vec<Value>,
}

impl Solver<'_, '_> {
    /// A value of the term that has not been taken, or `None` if there is no more.
    pub(super) fn take_distinct(&self, term: Term, taken: &mut Taken) -> Option<Witness> {
        let first = self.solve(term)?;
        if first.quality != Quality::Exact {
            return Some(Witness::clone(&first));
        }
        let is_free = |value: &Value| !taken.spellings.contains_key(&canonical(value));
        // Small edits are far cheaper than a search that avoids every earlier value.
        let edits = (0..).map_while(|at| edit(&first.value, taken.values.len(), &mut { at }));
        let mut candidates = [first.value.clone()].into_iter().chain(edits).take(8);
        let witness = match candidates.find(|it| is_free(it) && self.terms.admits(term, it)) {
            Some(value) => Witness { value, ..*first },
            None => {
                let rest = self.terms.without(term, self.one_of(&taken.values));
                Witness::clone(&*self.solve(rest)?)
            }
        };
        taken.spellings.insert(canonical(&witness.value), ());
        taken.values.push(witness.value.clone());
        Some(witness)
    }

    fn one_of(&self, values: &[Value]) -> Term {
        self.terms.budget.spend(values.len());
        self.terms.any(Kind::ALL.into_iter().flat_map(|kind| {
            let values = values.iter().filter(|value| Kind::of(value) == kind);
            if !kind.is_scalar() {
                return values.map(|value| self.terms.constant(value)).collect();
            }
            let values = Some(values.filter_map(Scalar::of).map(Scalar::into_owned).collect());
            vec![self.terms.shape(Shape { values, ..Shape::any(kind) })]
        }))
    }
}

/// `value` with `serial` worked into one string or number in it. There are two ways for each
/// string and one for each number, and `way` counts down those to pass over.
fn edit(value: &Value, serial: usize, way: &mut usize) -> Option<Value> {
    match value {
        Value::String(text) => {
            let digits = serial.to_string();
            let kept = text.chars().count().saturating_sub(digits.len());
            let start: String = match *way {
                0 => text.clone(),
                1 => text.chars().take(kept).collect(),
                _ => {
                    *way -= 2;
                    return None;
                }
            };
            Some(Value::from(start + &digits))
        }
        Value::Number(number) if *way == 0 => {
            number.as_i64()?.checked_add(serial as i64).map(Value::from)
        }
        Value::Number(_) => {
            *way -= 1;
            None
        }
        Value::Array(items) => items.iter().enumerate().find_map(|(at, item)| {
            let edited = edit(item, serial, way)?;
            let mut items = items.clone();
            items[at] = edited;
            Some(Value::Array(items))
        }),
        Value::Object(members) => members.iter().find_map(|(name, member)| {
            let edited = edit(member, serial, way)?;
            let mut members = members.clone();
            members.insert(name.clone(), edited);
            Some(Value::Object(members))
        }),
        _ => None,
    }
}
