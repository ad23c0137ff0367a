//! Changing a refused sample until the code accepts it. A type may want more than its schema says,
//! as a validated email address does.

use anyhow::Result;
use outbox_schema::{Path, Segment, tree};
use serde_json::{Value, json};

use super::sampler::{Part, Sample};
use super::{Explorer, ProbeSite, scalars, telling};
use crate::jsonb;
use crate::refusal::{Cause, Refusal};

/// Inside `flatten` and tagged enums, serde does not say which value it refused.
const MAX_SUSPECTS: usize = 16;
const MAX_ALONE: usize = 100;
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

    /// The values to try once all of [`Self::alternatives`] have failed.
    pub fn further_alternatives(&self, sample: &Sample, part: &Part) -> Vec<Value> {
        let mut values = self.examples_around(sample, &part.path);
        let Some(mut clues) = self.clues(&part.path) else { return values };
        let is_shared = self.shared_clues.contains_key(&part.path.to_string());
        // Outside cross-reading, sentences are skipped: most are error messages.
        let is_sentence = |text: &str| text.contains(' ') && !text.contains(['%', '[', '{']);
        clues.retain(|clue| is_shared || !clue.as_str().is_some_and(is_sentence));
        let typical = self.sampler.value(&part.pointer, &part.path).unwrap_or_default();
        values.extend(telling::values(&typical, &clues));
        values.extend(clues.into_iter().filter(|clue| clue.is_array() || clue.is_object()));
        values
    }

    /// The values at `path` in the examples and defaults of all that holds it.
    pub fn examples_around(&self, sample: &Sample, path: &Path) -> Vec<Value> {
        let mut values = Vec::new();
        for outer in sample.parts.iter().filter(|outer| path.starts_with(&outer.path)) {
            let Some(node) = self.schema.pointer(&outer.pointer) else { continue };
            let within = &path.segments()[outer.path.segments().len()..];
            for example in tree::list(node, "examples").iter().chain(node.get("default")) {
                values.extend(
                    values_at(example, within).into_iter().filter(|it| !it.is_null()).cloned(),
                );
            }
        }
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

        for values_for in [Self::alternatives, Self::further_alternatives] {
            for suspect in suspects.iter().take(MAX_SUSPECTS) {
                let mut values = Vec::new();
                if suspect.path.get(&sample.payload).is_some_and(Value::is_string) {
                    values.extend(refusal.expected_variants().into_iter().map(Value::from));
                }
                values.extend(values_for(self, sample, suspect));
                for value in values {
                    let payload = sample.with_at(&suspect.path, value.clone());
                    let answer = self.ask(&payload, &sample.path)?;
                    if answer.refusal().is_none_or(|next| !next.is_within(refusal)) {
                        return Ok(self.keep_repair(suspect, value));
                    }
                }
            }
        }
        for suspect in suspects.iter().filter(|it| !refusal.is_at(&it.path)).take(MAX_ALONE) {
            if let Some(value) = self.repair_alone(sample, suspect, &suspects)? {
                return Ok(self.keep_repair(suspect, value));
            }
        }
        Ok(false)
    }

    /// Where serde names only the whole, no single change gets past two refused values. So this
    /// leaves the other suspects out: if serde then misses a field, it has taken this value.
    fn repair_alone(
        &mut self,
        sample: &Sample,
        part: &Part,
        suspects: &[&Part],
    ) -> Result<Option<Value>> {
        let mut left_out: Vec<&Path> = suspects.iter().map(|it| &it.path).collect();
        left_out.retain(|other| !part.path.starts_with(other));
        let refusal = |explorer: &mut Self, left_out: &[&Path], value: &Value| {
            let payload = without(sample.with_at(&part.path, value.clone()), left_out);
            let answer = explorer.ask_text(&jsonb::text(&payload, part.path.segments()))?;
            anyhow::Ok(answer.refusal().cloned())
        };
        // Some fields are missed before this value is even read. Those have to stay.
        while let Some(refused) = refusal(self, &left_out, &json!([[false]]))? {
            let Cause::MissingField(name) = refused.cause() else { break };
            let is_it =
                |path: &&Path| path.segments().last() == Some(&Segment::Property(name.into()));
            let Some(index) = left_out.iter().position(is_it) else { return Ok(None) };
            left_out.remove(index);
        }
        let current = part.path.get(&sample.payload).cloned().unwrap_or_default();
        let mut values = vec![current.clone()];
        values.extend(self.alternatives(sample, part));
        values.extend(self.further_alternatives(sample, part));
        for value in values {
            match refusal(self, &left_out, &value)?.as_ref().map(Refusal::cause) {
                None | Some(Cause::MissingField(_)) => {
                    return Ok(Some(value).filter(|it| *it != current));
                }
                Some(Cause::NoVariantMatched) => break,
                Some(_) => {}
            }
        }
        Ok(None)
    }

    /// Returns whether the samples change by it.
    pub fn keep_repair(&mut self, part: &Part, value: Value) -> bool {
        let place = (part.path.clone(), part.pointer.clone());
        self.sampler.repairs.insert(place, value.clone()) != Some(value)
    }
}

fn without(mut payload: Value, properties: &[&Path]) -> Value {
    for path in properties {
        if let Some(Segment::Property(name)) = path.segments().last()
            && let Some(Value::Object(object)) = payload.pointer_mut(&path.parent().pointer())
        {
            object.remove(name);
        }
    }
    payload
}

/// The values at `path` in a real message, for every item and entry on the way.
pub fn values_at<'v>(value: &'v Value, path: &[Segment]) -> Vec<&'v Value> {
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
