//! Law: the schema describes the wire. Each message fits it, and the code reads the types that
//! it states.

use std::collections::BTreeSet;
use std::mem::discriminant;

use anyhow::Result;
use outbox_compare::{Schema, Violation};
use outbox_diagnostics::{Diagnostic, Rule};
use outbox_schema::{Path, Segment, tree};
use serde_json::{Value, json};

use super::limits;
use crate::explore::{Explorer, ProbeSite, RoundTrip, lists, subschemas};
use crate::fault::fault;
use crate::refusal::{Cause, Refusal};

/// No variant has this name, so serde answers with those that it knows.
const NO_VARIANT: &str = "\u{1}";

/// Validates messages against the published schema.
pub struct Validation<'a> {
    schema: &'a Schema,
    /// Violations that came from the sample or from a default, and not from the serializer.
    excused: BTreeSet<(Path, String)>,
}

impl<'a> Validation<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        Self { schema, excused: BTreeSet::new() }
    }

    /// Returns whether the message is free of faults.
    pub fn judge(&mut self, trip: &RoundTrip, faults: &mut Vec<Diagnostic>) -> Result<bool> {
        let (sent, Some(written)) = (&trip.sent, trip.answer.written()) else { return Ok(true) };
        let violations = self.schema.violations(&written)?;
        if violations.is_empty() {
            return Ok(true);
        }
        let (in_sample, mut fits) = (self.schema.violations(sent)?, true);
        for Violation { path: pointer, message } in violations {
            let path = pattern_of(&pointer);
            let (given, found) = (sent.pointer(&pointer), written.pointer(&pointer));
            let identity = (path.clone(), message.clone());
            if in_sample.iter().any(|own| own.path == pointer) {
                self.excused.insert(identity);
            } else if given.is_none() && self.is_default(found) {
                self.excused.insert(identity);
                let predicate = format!("has a default that is invalid ({message})");
                faults.push(limits::unenforced(&path, &predicate));
            } else if found == Some(&Value::Null) {
                faults.push(forbidden_null(&path));
                fits = false;
            } else if !self.excused.contains(&identity) {
                // A union's violation names the union, and not the field inside it.
                let inside =
                    given.zip(found).and_then(|(given, found)| retyped(given, found, &path));
                faults.push(mismatch(&inside.unwrap_or(path), &message));
                fits = false;
            }
        }
        Ok(fits)
    }

    fn is_default(&self, value: Option<&Value>) -> bool {
        tree::all(self.schema.json()).iter().any(|(_, node)| node.get("default") == value)
    }
}

/// A type that refuses its schema's `format`, and writes another, is not merely stricter.
pub fn keeps_its_format(explorer: &Explorer, site: &ProbeSite) -> Option<Diagnostic> {
    let format = site.node["format"].as_str()?;
    explorer.sampler.repairs.keys().find(|(path, _)| path == site.path())?;
    let written = site.path().get(&site.answer.written()?)?.clone();
    let violations = Schema::new(json!({"format": format})).ok()?.violations(&written).ok()?;
    Some(mismatch(site.path(), &violations.first()?.message))
}

/// Judges a refusal that says the code wants another JSON type, or a field, than the schema has.
pub fn reads_its_stated_type(
    explorer: &Explorer,
    site: &ProbeSite,
    path: &Path,
    refusal: &Refusal,
) -> Option<Diagnostic> {
    let parts = || site.sample.parts.iter().filter(|part| refusal.covers(&part.path));
    match refusal.cause() {
        // Refusing these only makes a type stricter.
        Cause::WrongType("null" | "unit value" | "floating point") => None,
        Cause::WrongType(found) => {
            // A schema of several types may just be wider than its code.
            let has_one_type = |node| {
                tree::types(explorer.schema, node).iter().filter(|it| **it != "null").count() == 1
            };
            let is_exact =
                parts().all(|it| explorer.schema.pointer(&it.pointer).is_some_and(has_one_type));
            let help = match (found, path.segments().last()) {
                ("map", _) => {
                    "an internally tagged variant must hold a struct or a map: name its field, or \
                     add `content = \"...\"` to the enum. Elsewhere, state the wire's type with \
                     `#[schemars(with = \"...\")]`"
                }
                (_, Some(Segment::Key(_))) => {
                    "a map's key must be a string, an integer or a plain variant; for its value, \
                     state the type that is on the wire with `#[schemars(with = \"...\")]`"
                }
                _ => "state the type that is on the wire, such as `#[schemars(with = \"String\")]`",
            };
            let predicate =
                format!("cannot be read as the type that its schema states ({})", refusal.reason);
            is_exact.then(|| fault(Rule::SchemaMismatch, path, predicate, help))
        }
        Cause::MissingField(name) => {
            let object = &parts().find(|part| refusal.is_at(&part.path))?.path;
            let mut nodes = subschemas(explorer.schema, object);
            nodes.extend(subschemas(&explorer.draft.read, object));
            let listings: Vec<_> = nodes.iter().filter_map(|node| node.get("properties")).collect();
            // A schema that lists no properties is vague on purpose, and the field may be its own.
            let is_vague = |path: &Path| path.get(&site.sample.payload) == Some(&json!({}));
            let is_unlisted = !listings.is_empty()
                && listings.iter().all(|properties| properties.get(name).is_none())
                && !parts().any(|part| part.path != *object && is_vague(&part.path));
            is_unlisted.then(|| {
                fault(
                    Rule::SchemaMismatch,
                    &object.then(Segment::Property(name.to_owned())),
                    "is needed to read the event, but is not in its schema",
                    "remove `#[schemars(skip)]`, or add the field to the schema that stands for \
                     this type",
                )
            })
        }
        _ => None,
    }
}

/// Samples come from the schema, so they never show a value that only the type has: a null behind
/// `#[schemars(with)]`, or a variant that schemars was not told of.
pub fn has_no_other_values(
    explorer: &mut Explorer,
    site: &ProbeSite,
) -> Result<Option<Diagnostic>> {
    let path = site.path();
    if path.is_root() || !explorer.is_decisive(site) {
        return Ok(None);
    }
    let types = tree::types(explorer.schema, site.node);
    if site.is_outermost() && !types.is_empty() && !types.contains(&"null") {
        // A `Value` that was given a schema keeps anything, and is the user's to fill rightly.
        let stranger = if types.contains(&"boolean") { json!([[false]]) } else { json!(false) };
        if rewritten(explorer, site, Value::Null)? == Some(Value::Null)
            && rewritten(explorer, site, stranger.clone())? != Some(stranger)
        {
            return Ok(Some(forbidden_null(path)));
        }
    }
    if !tree::listed(site.node).next().is_some_and(Value::is_string) {
        return Ok(None);
    }
    let answer = explorer.ask_aside(site, NO_VARIANT.into())?;
    let nodes = subschemas(explorer.schema, path);
    for name in answer.refusal().map(Refusal::expected_variants).unwrap_or_default() {
        // An alias comes back under the variant's own name.
        if !lists(&nodes, name)
            && let Some(Value::String(written)) = rewritten(explorer, site, name.into())?
            && !lists(&nodes, &written)
        {
            return Ok(Some(fault(
                Rule::SchemaMismatch,
                path,
                format!("can be written as {written:?}, which its schema does not list"),
                "add the variant to the schema, or keep it off the wire with \
                 `#[serde(skip_serializing)]`",
            )));
        }
    }
    Ok(None)
}

fn rewritten(explorer: &mut Explorer, site: &ProbeSite, value: Value) -> Result<Option<Value>> {
    let written = explorer.ask_aside(site, value)?.written();
    Ok(written.and_then(|payload| site.path().get(&payload).cloned()))
}

/// A validator's `/lines/0/sku` as `/lines/*/sku`.
fn pattern_of(pointer: &str) -> Path {
    let segment = |step: String| match step.parse::<usize>() {
        Ok(_) => Segment::AnyItem,
        Err(_) => Segment::Property(step),
    };
    tree::steps(pointer).into_iter().map(segment).collect()
}

/// The first place at which a value came out as another JSON type than it went in.
fn retyped(sent: &Value, written: &Value, path: &Path) -> Option<Path> {
    match (sent, written) {
        (Value::Object(sent), Value::Object(written)) => sent.iter().find_map(|(name, value)| {
            retyped(value, written.get(name)?, &path.then(Segment::Property(name.clone())))
        }),
        (Value::Array(sent), Value::Array(written)) => {
            retyped(sent.first()?, written.first()?, &path.then(Segment::AnyItem))
        }
        _ => (discriminant(sent) != discriminant(written)).then(|| path.clone()),
    }
}

fn mismatch(path: &Path, violation: &str) -> Diagnostic {
    fault(
        Rule::SchemaMismatch,
        path,
        format!("is written in a way that its schema rejects ({violation})"),
        "schemars ignores `serialize_with` and hand-written Serialize impls; state the type that \
         is written, such as `#[schemars(with = \"String\")]`",
    )
}

fn forbidden_null(path: &Path) -> Diagnostic {
    fault(
        Rule::SchemaMismatch,
        path,
        "can be written as null, which its schema forbids",
        "remove `#[schemars(required)]`, put the `Option` into `#[schemars(with = \"...\")]` too, \
         or make the field a plain value",
    )
}
