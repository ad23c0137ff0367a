//! What to make of a sample that the real type refuses.

use anyhow::Result;
use outbox_compare::Schema;
use serde_json::{Value, json};

use super::sampler::{Part, Sample};
use super::spot::{self, Path, Step};
use super::{Probe, output, scalars};
use crate::problem::{Fault, Rule};
use crate::schema::tree;
use crate::session::Answer;

/// Inside `flatten` and tagged enums, serde does not say which value it refused.
const MAX_SUSPECTS: usize = 16;
const MAX_REPAIRS: usize = 200;

impl Probe<'_> {
    /// A payload on `route`, changed until the types accept it or nothing more helps.
    pub(super) fn accepted_sample(&mut self, route: &[String]) -> Result<Option<(Sample, Answer)>> {
        for repairs in 0.. {
            let Some(sample) = self.sampler.sample(route) else { break };
            let answer = self.ask(&sample.payload, &sample.path)?;
            if let Answer::Rejected { path, reason } = &answer
                && !self.given_up.contains(&(path.clone(), reason.clone()))
            {
                if repairs < MAX_REPAIRS
                    && (self.add_missing(&sample, path, reason)
                        || self.repair(&sample, path, reason)?)
                {
                    continue;
                }
                self.given_up.insert((path.clone(), reason.clone()));
                let fault = match self.unlisted_field(&sample, path, reason) {
                    Some(fault) if !self.is_missing_further_in(&sample, path, reason)? => fault,
                    _ => self.explain(&sample, path, reason),
                };
                self.faults.push(fault);
            }
            return Ok(Some((sample, answer)));
        }
        Ok(None)
    }

    /// Puts a field into the samples that is needed although the schema says it is not.
    fn add_missing(&mut self, sample: &Sample, reported: &str, reason: &str) -> bool {
        let Some(name) = missing_field(reason) else { return false };
        let lacks_it = |part: &&Part| {
            let object = sample.payload.pointer(&part.path.pointer());
            let node = self.schema.pointer(&part.pointer);
            part.path.is_within(reported)
                && object.is_some_and(|object| object.get(name).is_none())
                && node.is_some_and(|node| node["properties"].get(name).is_some())
        };
        let holder = sample.parts.iter().find(lacks_it);
        holder
            .is_some_and(|part| self.sampler.needed.insert((part.pointer.clone(), name.to_owned())))
    }

    /// Looks for one value whose change gets the sample past the refusal.
    fn repair(&mut self, sample: &Sample, reported: &str, reason: &str) -> Result<bool> {
        let schema = self.schema;
        let can_vary = |part: &&Part| {
            let value = sample.payload.pointer(&part.path.pointer());
            let node = schema.pointer(&part.pointer);
            !part.is_on_the_way
                && part.path.is_within(reported)
                && value.is_some_and(|value| !value.is_object())
                && node.is_some_and(|node| node.get("const").is_none())
        };
        let mut suspects: Vec<_> = sample.parts.iter().filter(can_vary).collect();
        suspects.dedup_by_key(|part| &part.path);
        suspects.sort_by_key(|part| part.path != sample.path);

        let refused_at = spot::reported_pointer(reported);
        for suspect in suspects.into_iter().take(MAX_SUSPECTS) {
            for value in self.alternatives(sample, suspect, reason) {
                let mut payload = sample.payload.clone();
                if let Some(slot) = payload.pointer_mut(&suspect.path.pointer()) {
                    slot.clone_from(&value);
                }
                let answer = self.ask(&payload, &sample.path)?;
                if let Answer::Rejected { path, .. } = &answer
                    && spot::is_within(&spot::reported_pointer(path), &refused_at)
                {
                    continue;
                }
                self.faults.extend(self.foreign_format(sample, &suspect.path, &answer));
                self.sampler.repairs.insert((suspect.path.clone(), suspect.pointer.clone()), value);
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn alternatives(&self, sample: &Sample, suspect: &Part, reason: &str) -> Vec<Value> {
        let Part { path, pointer, .. } = suspect;
        let refused = sample.payload.pointer(&path.pointer()).unwrap_or(&Value::Null);
        let examples = self.nodes_at(sample, path).flat_map(|node| tree::list(node, "examples"));
        let mut tries: Vec<_> = examples.cloned().collect();
        let filled = self.sampler.value(pointer, path).filter(|_| refused.is_null());
        tries.extend(filled.clone());
        tries.extend(scalars::others(filled.as_ref().unwrap_or(refused), reason));
        if let Some(definition) =
            self.definition.filter(|_| filled.as_ref().unwrap_or(refused).is_string())
        {
            tries.extend(scalars::prefixed(&definition.words_of(&path.pattern())));
        }
        tries.extend(refused.is_array().then(|| self.filled_list(sample, path)).flatten());
        tries.retain(|value| value != refused);
        tries
    }

    /// A type that refuses its schema's `format`, and writes another, is not merely stricter.
    fn foreign_format(&self, sample: &Sample, path: &Path, answer: &Answer) -> Option<Fault> {
        let format = self.nodes_at(sample, path).find_map(|node| node["format"].as_str())?;
        let written = answer.written()?.pointer(&path.pointer())?.clone();
        let violations = Schema::new(json!({"format": format})).ok()?.violations(&written).ok()?;
        Some(output::mismatch(path.pattern(), &violations.first()?.message))
    }

    fn filled_list(&self, sample: &Sample, path: &Path) -> Option<Value> {
        let list = sample.parts.iter().rfind(|part| part.path == *path)?;
        self.sampler.filled(&list.pointer, path)
    }

    fn explain(&self, sample: &Sample, reported: &str, reason: &str) -> Fault {
        let within: Vec<_> =
            sample.parts.iter().filter(|part| part.path.is_within(reported)).collect();
        let mut path = within.first().map(|part| &part.path).unwrap_or(&sample.path);
        // Shorter routes come first, so a new refusal is about this one's last step.
        if sample.path.is_within(reported) {
            path = &sample.path;
        }
        let path = path.pattern();
        let known = buffering_fault(&path, reason)
            .or_else(|| self.unreadable_variant(sample, &sample.payload, reason));
        if let Some(fault) = known {
            return fault;
        }
        let is_narrower = ["null", "unit value", "floating point"];
        let found = reason.strip_prefix("invalid type: ");
        if found.is_some_and(|found| !is_narrower.iter().any(|each| found.starts_with(each)))
            && !within.iter().any(|part| self.admits_several_types(&part.pointer))
        {
            let help = if reason.starts_with("invalid type: map") {
                "an internally tagged variant must hold a struct or a map: name its field, or add \
                 `content = \"...\"` to the enum. Elsewhere, state the wire's type with \
                 `#[schemars(with = \"...\")]`"
            } else {
                "state the type that is on the wire, such as `#[schemars(with = \"String\")]`"
            };
            let message = format!("cannot be read as the type that its schema states ({reason})");
            return Fault::new(Rule::WrongSchema, path, message, help);
        }
        Fault::new(
            Rule::Unverified,
            path,
            format!("is not checked against its schema, because no sample was accepted ({reason})"),
            "give the field a value that it accepts, with `#[schemars(example = ...)]`",
        )
    }

    /// Whether the field is missing from an empty object inside the one that serde named.
    fn is_missing_further_in(
        &mut self,
        sample: &Sample,
        reported: &str,
        reason: &str,
    ) -> Result<bool> {
        let Some(name) = missing_field(reason) else { return Ok(false) };
        let holder = spot::reported_pointer(reported);
        let mut payload = sample.payload.clone();
        for part in sample.parts.iter().filter(|part| part.path.is_within(reported)) {
            let pointer = part.path.pointer();
            if let Some(inner) = payload.pointer_mut(&pointer)
                && pointer != holder
                && *inner == json!({})
            {
                *inner = json!({name: null});
            }
        }
        Ok(payload != sample.payload && self.ask(&payload, &sample.path)?.reason() != Some(reason))
    }

    /// A struct that needs a field of which neither of its schemas knows. A schema that lists no
    /// properties is vague on purpose.
    fn unlisted_field(&self, sample: &Sample, reported: &str, reason: &str) -> Option<Fault> {
        let name = missing_field(reason)?;
        let holder = spot::reported_pointer(reported);
        let path = &sample.parts.iter().find(|part| part.path.pointer() == holder)?.path;
        let nodes = [self.schema, &self.sampler.draft.read].map(|schema| path.subschemas(schema));
        let listings: Vec<_> =
            nodes.iter().flatten().filter_map(|node| node.get("properties")).collect();
        (!listings.is_empty() && listings.iter().all(|each| each.get(name).is_none())).then(|| {
            Fault::new(
                Rule::WrongSchema,
                path.then(Step::Property(name.to_owned())).pattern(),
                "is needed to read the event, but is not in its schema",
                "remove `#[schemars(skip)]`, or add the field to the schema that stands for this type",
            )
        })
    }

    /// Such a schema may just be wider than its type.
    fn admits_several_types(&self, pointer: &str) -> bool {
        let Some(node) = self.schema.pointer(pointer) else { return true };
        tree::types(self.schema, node).into_iter().filter(|each| *each != "null").count() != 1
    }
}

/// serde buffers the values under `flatten` and in enums that are tagged inside or not at all,
/// and two kinds of value do not survive that.
pub fn buffering_fault(path: &str, reason: &str) -> Option<Fault> {
    let is_integer_key = reason.strip_prefix("invalid type: string \"").is_some_and(|rest| {
        rest.split_once("\", expected ").is_some_and(|(key, expected)| {
            let bits = expected.strip_prefix(['u', 'i']);
            key.parse::<i128>().is_ok() && bits.is_some_and(|bits| bits.parse::<u8>().is_ok())
        })
    });
    let (what, way_out) = if is_integer_key {
        ("a map with integer keys", "use string keys")
    } else if reason.ends_with("128 is not supported") {
        ("a 128-bit integer", "write it as a string")
    } else {
        return None;
    };
    Some(Fault::new(
        Rule::Unreadable,
        path.strip_suffix("/*").filter(|_| is_integer_key).unwrap_or(path),
        format!("holds {what}, which can be written but not read back ({reason})"),
        format!("{way_out}, or move it out of `flatten` and internally tagged enums"),
    ))
}

/// The name in serde's "missing field `name`".
pub fn missing_field(reason: &str) -> Option<&str> {
    reason.strip_prefix("missing field `")?.strip_suffix('`')
}
