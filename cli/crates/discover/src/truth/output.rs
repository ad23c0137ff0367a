//! Judges what the real types wrote.

use std::collections::BTreeSet;
use std::mem::discriminant;

use anyhow::Result;
use outbox_compare::{Schema, Violation};
use serde_json::Value;

use super::{fields, limits, refusal, spot};
use crate::problem::{Fault, Rule, Severity};
use crate::schema::tree;
use crate::session::{Answer, Session};

/// A payload that was accepted.
pub struct Trip {
    pub sent: Value,
    /// The place that it was built to reach.
    pub path: String,
    pub answer: Answer,
}

pub fn judge(
    schema: &Value,
    trips: &[Trip],
    session: &mut Session,
    faults: &mut Vec<Fault>,
) -> Result<()> {
    let usable = Schema::new(schema.clone())
        .and_then(|schema| schema.violations(&Value::Null).map(|_| schema));
    let schema = match usable {
        Ok(schema) => schema,
        Err(error) => {
            let help = "correct the `#[schemars(...)]` attribute or hand-written JsonSchema impl";
            let message = format!("has a schema that validators cannot use: {error}");
            faults.push(Fault::new(Rule::InvalidSchema, "", message, help));
            return Ok(());
        }
    };
    let mut judge =
        Judge { schema: &schema, faults, excused: BTreeSet::new(), reported: BTreeSet::new() };
    for trip in trips {
        judge.trip(trip)?;
    }
    // The probes reach each definition by one way. These take others, and the ends of ranges.
    for sent in schema.samples() {
        if judge.faults.iter().any(|fault| fault.rule.severity() > Severity::Warning) {
            break;
        }
        match session.ask(&sent.to_string())? {
            Answer::Rejected { path, reason } => {
                let path = generalised(&spot::reported_pointer(&path));
                judge.faults.extend(refusal::buffering_fault(&path, &reason));
            }
            answer => judge.trip(&Trip { sent, path: String::new(), answer })?,
        }
    }
    Ok(())
}

struct Judge<'a> {
    schema: &'a Schema,
    faults: &'a mut Vec<Fault>,
    /// Violations that came from the sample or from a default, and not from the serializer.
    excused: BTreeSet<(String, String)>,
    /// One fault shows in many payloads.
    reported: BTreeSet<String>,
}

impl Judge<'_> {
    fn trip(&mut self, trip: &Trip) -> Result<()> {
        let is_true = match trip.answer.written() {
            Some(written) => self.fits_schema(&trip.sent, &written)?,
            None => true,
        };
        match &trip.answer {
            Answer::Unwritable { reason } if self.reported.insert(reason.clone()) => {
                self.faults.push(Fault::new(
                    Rule::Unwritable,
                    &trip.path,
                    format!("has a value that cannot be written ({reason})"),
                    "change the type so that serde_json can write each of its values",
                ));
            }
            Answer::Written { reread: Some(refused), .. } if is_true => self.reread(refused),
            _ => {}
        }
        Ok(())
    }

    fn fits_schema(&mut self, sent: &Value, written: &Value) -> Result<bool> {
        let violations = self.schema.violations(written)?;
        if violations.is_empty() {
            return Ok(true);
        }
        let (in_sample, mut fits) = (self.schema.violations(sent)?, true);
        for Violation { path, message } in violations {
            let place = generalised(&path);
            let identity = (place.clone(), message.clone());
            if in_sample.iter().any(|own| own.path == path) {
                self.excused.insert(identity);
            } else if sent.pointer(&path).is_none() && self.is_default(written, &path) {
                self.excused.insert(identity);
                let predicate = format!("has a default that is invalid ({message})");
                self.faults.push(limits::unenforced(place, predicate));
            } else if !self.excused.contains(&identity) {
                // A union's violation names the union, and not the field inside it.
                let sides = sent.pointer(&path).zip(written.pointer(&path));
                let inside = sides.and_then(|(sent, written)| retyped(sent, written));
                self.faults.push(mismatch(place + &inside.unwrap_or_default(), &message));
                fits = false;
            }
        }
        Ok(fits)
    }

    fn is_default(&self, written: &Value, path: &str) -> bool {
        let value = written.pointer(path);
        tree::all(self.schema.json()).iter().any(|(_, node)| node.get("default") == value)
    }

    fn reread(&mut self, refused: &Answer) {
        let Answer::Rejected { path, reason } = refused else { return };
        let path = generalised(&spot::reported_pointer(path));
        if let Some(name) = refusal::missing_field(reason) {
            let end = format!("/{}", tree::escape(name));
            let is_known =
                |fault: &Fault| fault.rule == Rule::Unreadable && fault.path.ends_with(&end);
            if !self.faults.iter().any(is_known) {
                self.faults.push(fields::omitted_but_required(path + &end));
            }
        } else if self.reported.insert(path.clone()) {
            let help = if reason.contains("twice") || reason.starts_with("duplicate field") {
                "two flattened values write the same name; rename one, or do not flatten it"
            } else {
                "make Deserialize accept what Serialize writes; `with` sets both"
            };
            let message = format!("is written in a way that it cannot read back ({reason})");
            self.faults.push(Fault::new(Rule::Unreadable, path, message, help));
        }
    }
}

/// `/lines/0/sku` as `/lines/*/sku`.
fn generalised(pointer: &str) -> String {
    let steps =
        pointer.split('/').map(|step| if step.parse::<usize>().is_ok() { "*" } else { step });
    steps.collect::<Vec<_>>().join("/")
}

pub fn mismatch(path: String, violation: &str) -> Fault {
    Fault::new(
        Rule::WrongSchema,
        path,
        format!("is written in a way that its schema rejects ({violation})"),
        "schemars ignores `serialize_with` and hand-written Serialize impls; state the type that \
         is written, such as `#[schemars(with = \"String\")]`",
    )
}

/// The first place at which a value came out as another JSON type than it went in.
fn retyped(sent: &Value, written: &Value) -> Option<String> {
    match (sent, written) {
        (Value::Object(sent), Value::Object(written)) => sent.iter().find_map(|(name, value)| {
            Some(format!("/{}{}", tree::escape(name), retyped(value, written.get(name)?)?))
        }),
        (Value::Array(sent), Value::Array(written)) => {
            Some(format!("/*{}", retyped(sent.first()?, written.first()?)?))
        }
        _ => (discriminant(sent) != discriminant(written)).then(String::new),
    }
}
