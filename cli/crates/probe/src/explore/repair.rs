//! Changing a refused sample until the code accepts it. A type may want more than its schema says,
//! as a validated email address does.

use anyhow::Result;
use outbox_schema::{Segment, tree};
use serde_json::Value;

use super::sampler::{Part, Sample};
use super::{Explorer, ProbeSite, scalars};
use crate::refusal::{Cause, Refusal};

/// Inside `flatten` and tagged enums, serde does not say which value it refused.
const MAX_SUSPECTS: usize = 16;
const MAX_REPAIRS: usize = 200;
const MAX_CAPTURED_VALUES: usize = 8;

impl<'a> Explorer<'a> {
    /// The site at the end of `route`, with a sample that is accepted if any change can make it
    /// so. `None` if no small payload goes that way.
    pub fn reach(&mut self, route: &[String]) -> Result<Option<ProbeSite<'a>>> {
        let pointer = route.last().cloned().unwrap_or_default();
        let parent = route.len().checked_sub(2).map_or("", |index| &route[index]);
        let has_accepted_parent = route.is_empty() || self.accepted.contains(parent);
        for repairs in 0.. {
            let Some((node, sample)) =
                self.schema.pointer(&pointer).zip(self.sampler.sample(route))
            else {
                break;
            };
            let answer = self.ask(&sample.payload, &sample.path)?;
            let mut is_new_refusal = false;
            match answer.refusal() {
                Some(refusal) if has_accepted_parent || !self.given_up.contains(refusal) => {
                    if repairs < MAX_REPAIRS
                        && (self.add_missing(&sample, refusal) || self.repair(&sample, refusal)?)
                    {
                        continue;
                    }
                    self.given_up.insert(refusal.clone());
                    is_new_refusal = true;
                }
                Some(_) => {}
                None => drop(self.accepted.insert(pointer.clone())),
            }
            let site =
                ProbeSite { pointer, node, sample, answer, has_accepted_parent, is_new_refusal };
            return Ok(Some(site));
        }
        Ok(None)
    }

    /// Other values for one part of a sample, the likeliest first.
    pub fn alternatives(&self, sample: &Sample, part: &Part) -> Vec<Value> {
        let Part { path, pointer, .. } = part;
        let current = path.get(&sample.payload).unwrap_or(&Value::Null);
        let mut values = Vec::new();
        for node in self.nodes_at(sample, path) {
            values.extend(tree::list(node, "examples").iter().cloned());
        }
        let captured = self.captured.iter().flat_map(|it| values_at(it, path.segments()));
        values.extend(captured.filter(|it| !it.is_null()).take(MAX_CAPTURED_VALUES).cloned());

        let filled = self.sampler.value(pointer, path).filter(|_| current.is_null());
        values.extend(filled.clone());
        let typical = filled.as_ref().unwrap_or(current);
        values.extend(scalars::others(typical));
        if typical.is_string() {
            values.extend(scalars::prefixed(&self.hints.words(path)));
        }
        if current.is_array() {
            let list = sample.parts.iter().rfind(|other| other.path == *path);
            values.extend(list.and_then(|list| self.sampler.filled(&list.pointer, path)));
        }
        values.retain(|value| value != current);
        values
    }

    /// Puts a field into the samples that is needed although the schema says it is not.
    fn add_missing(&mut self, sample: &Sample, refusal: &Refusal) -> bool {
        let Cause::MissingField(name) = refusal.cause() else { return false };
        let lacks_it = |part: &&Part| {
            let object = part.path.get(&sample.payload);
            let node = self.schema.pointer(&part.pointer);
            refusal.covers(&part.path)
                && object.is_some_and(|object| object.get(name).is_none())
                && node.is_some_and(|node| node["properties"].get(name).is_some())
        };
        let Some(holder) = sample.parts.iter().find(lacks_it) else { return false };
        self.sampler.needed.insert((holder.pointer.clone(), name.to_owned()))
    }

    /// Looks for one value whose change gets the sample past the refusal.
    fn repair(&mut self, sample: &Sample, refusal: &Refusal) -> Result<bool> {
        let can_vary = |part: &&Part| {
            let value = part.path.get(&sample.payload);
            let node = self.schema.pointer(&part.pointer);
            !part.is_on_the_way
                && refusal.covers(&part.path)
                && value.is_some_and(|value| !value.is_object())
                && node.is_some_and(|node| node.get("const").is_none())
        };
        let mut suspects: Vec<_> = sample.parts.iter().filter(can_vary).collect();
        suspects.dedup_by_key(|part| &part.path);
        suspects.sort_by_key(|part| part.path != sample.path);

        for suspect in suspects.into_iter().take(MAX_SUSPECTS) {
            let mut values = Vec::new();
            if suspect.path.get(&sample.payload).is_some_and(Value::is_string) {
                values.extend(refusal.expected_variants().into_iter().map(Value::from));
            }
            values.extend(self.alternatives(sample, suspect));
            for value in values {
                let payload = sample.with_at(&suspect.path, value.clone());
                let answer = self.ask(&payload, &sample.path)?;
                if answer.refusal().is_none_or(|next| !next.is_within(refusal)) {
                    let place = (suspect.path.clone(), suspect.pointer.clone());
                    self.sampler.repairs.insert(place, value);
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

/// The values at `path` in a real message, for every item and entry on the way.
fn values_at<'v>(value: &'v Value, path: &[Segment]) -> Vec<&'v Value> {
    let Some((step, rest)) = path.split_first() else { return vec![value] };
    let inner: Vec<&Value> = match (step, value) {
        (Segment::Property(name), _) => Vec::from_iter(value.get(name)),
        (Segment::Index(index), _) => Vec::from_iter(value.get(index)),
        (_, Value::Array(items)) => items.iter().collect(),
        (_, Value::Object(entries)) => entries.values().collect(),
        _ => Vec::new(),
    };
    inner.into_iter().flat_map(|inner| values_at(inner, rest)).collect()
}
