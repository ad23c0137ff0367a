//! Samples come from the schema, so they never show a value that only the type has: a null behind
//! `#[schemars(with)]`, or a variant that schemars was not told of.

use anyhow::Result;
use serde_json::{Value, json};

use super::sampler::Sample;
use super::{Probe, Spot, scalars};
use crate::problem::{Fault, Rule};
use crate::schema::tree;
use crate::session::Answer;

/// No variant has this name, so serde answers with those that it knows.
const NO_VARIANT: &str = "\u{1}";

impl Probe<'_> {
    pub(super) fn try_null(&mut self, spot: &Spot) -> Result<()> {
        let path = &spot.sample.path;
        let outermost = spot.sample.parts.iter().find(|part| part.path == *path);
        if path.0.is_empty()
            || outermost.is_none_or(|part| part.pointer != spot.pointer)
            || !self.is_decisive(spot)
        {
            return Ok(());
        }
        let types = tree::types(self.schema, spot.node);
        if types.is_empty() || types.contains(&"null") {
            return Ok(());
        }
        // A `Value` that was given a schema keeps anything, and is the user's to fill rightly.
        let stranger = if types.contains(&"boolean") { json!([[false]]) } else { json!(false) };
        if self.rewritten(spot, Value::Null)? == Some(Value::Null)
            && self.rewritten(spot, stranger.clone())? != Some(stranger)
        {
            self.faults.push(forbidden_null(path.pattern()));
        }
        Ok(())
    }

    pub(super) fn try_unlisted_variants(&mut self, spot: &Spot) -> Result<()> {
        let is_listing = spot.node["const"].is_string() || spot.node["enum"][0].is_string();
        if !is_listing || !self.is_decisive(spot) {
            return Ok(());
        }
        let (path, refusal) = (&spot.sample.path, self.ask_aside(spot, NO_VARIANT.into())?);
        let reason = refusal.reason().unwrap_or_default();
        if !self.tried_variants.insert((path.clone(), reason.to_owned())) {
            return Ok(());
        }
        let nodes = path.subschemas(self.schema);
        for name in scalars::expected_names(reason) {
            // An alias comes back under the variant's own name.
            if !lists(&nodes, name)
                && let Some(Value::String(written)) = self.rewritten(spot, name.into())?
                && !lists(&nodes, &written)
            {
                self.faults.push(Fault::new(
                    Rule::WrongSchema,
                    path.pattern(),
                    format!("can be written as {written:?}, which its schema does not list"),
                    "add the variant to the schema, or keep it off the wire with \
                     `#[serde(skip_serializing)]`",
                ));
                break;
            }
        }
        Ok(())
    }

    /// A refused variant is a fault if schemars itself lists it for writing and not for reading.
    /// Otherwise the type may just be stricter than its schema.
    pub(super) fn unreadable_variant(
        &self,
        sample: &Sample,
        payload: &Value,
        reason: &str,
    ) -> Option<Fault> {
        let (name, _) = reason.strip_prefix("unknown variant `")?.split_once("`, ")?;
        let path = sample.parts.iter().map(|part| &part.path).find(|path| {
            let value = payload.pointer(&path.pointer());
            value.is_some_and(|value| value == name || value.get(name).is_some())
                && lists(&path.subschemas(self.schema), name)
                && !lists(&path.subschemas(&self.sampler.draft.read), name)
        })?;
        Some(Fault::new(
            Rule::Unreadable,
            path.pattern(),
            format!("has the variant {name:?}, which can be written but not read back"),
            "give the variant one name both ways or an `alias`, and remove any `skip_deserializing`",
        ))
    }

    /// What is written at the spot when `value` is read there.
    fn rewritten(&mut self, spot: &Spot, value: Value) -> Result<Option<Value>> {
        let written = self.ask_aside(spot, value)?.written();
        Ok(written.and_then(|payload| payload.pointer(&spot.sample.path.pointer()).cloned()))
    }

    /// The schema does not admit `value`, so the answer is not among those that are judged.
    fn ask_aside(&mut self, spot: &Spot, value: Value) -> Result<Answer> {
        self.session.ask(&spot.sample.path.lead(&spot.sample.with(value)))
    }
}

/// Whether a subschema has `name` as a value, or as the property of an externally tagged variant.
fn lists(nodes: &[&Value], name: &str) -> bool {
    nodes.iter().any(|node| {
        node["const"] == name
            || tree::list(node, "enum").iter().any(|value| value == name)
            || node["properties"].get(name).is_some()
    })
}

pub fn forbidden_null(path: String) -> Fault {
    Fault::new(
        Rule::WrongSchema,
        path,
        "can be written as null, which its schema forbids",
        "remove `#[schemars(required)]`, put the `Option` into `#[schemars(with = \"...\")]` too, \
         or make the field a plain value",
    )
}
