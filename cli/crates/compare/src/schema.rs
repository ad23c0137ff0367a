//! A JSON Schema that has been read.

use std::fmt;

use serde_json::Value;

use crate::bundle::{Bundle, ReadFile};
use crate::limits::{MAX_BYTES, MAX_NESTING};
use crate::read::{self, Graph, RoundedLiterals};
use crate::validate::Validators;
use crate::{Error, Limit, Violation, Warning};

/// A self-contained JSON Schema of any draft from 4 to 2020-12.
pub struct Schema {
    json: Value,
    graph: Graph,
    rounded: RoundedLiterals,
    validators: Validators,
}

impl Schema {
    /// Reads a schema from its text, which may start with a byte order mark.
    ///
    /// Prefer this to [`Schema::new`] for files: only the text shows whether a number has more
    /// digits than a [`Value`] holds.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let mut schema = Self::read(parse_json(text)?)?;
        schema.rounded = RoundedLiterals::find(text, &schema.graph.floats);
        Ok(schema)
    }

    /// As [`Schema::parse`], and follows references to other files. `read_file` gives the text of
    /// one, by its relative path from this schema's folder.
    pub fn parse_with_files(text: &str, read_file: ReadFile) -> Result<Self, Error> {
        match Self::parse(text) {
            Err(Error::Unresolvable { .. }) => {}
            alone => return alone,
        }
        let (json, bundle) = Bundle::of(text, read_file)?;
        match Self::new(json) {
            Ok(schema) => Ok(Self {
                rounded: RoundedLiterals::find(&bundle.text, &schema.graph.floats),
                ..schema
            }),
            Err(Error::Unresolvable { reference, place, reason }) => Err(Error::Unresolvable {
                reason: bundle.failures.get(&reference).cloned().unwrap_or(reason),
                reference: bundle.with_paths(&reference),
                place,
            }),
            Err(error) => Err(error),
        }
    }

    /// Reads a schema from its JSON.
    pub fn new(json: Value) -> Result<Self, Error> {
        if nests_deeper_than(&json, MAX_NESTING) {
            return Err(Limit::Nesting.into());
        }
        Self::read(json)
    }

    fn read(json: Value) -> Result<Self, Error> {
        let graph = read::read(&json)?;
        Ok(Self { json, graph, rounded: Default::default(), validators: Default::default() })
    }

    /// The schema as it was given.
    pub fn json(&self) -> &Value {
        &self.json
    }

    /// The keywords that were ignored.
    pub fn warnings(&self) -> &[Warning] {
        &self.graph.warnings
    }

    /// A bounded set of valid payloads, the same on every run.
    ///
    /// The first is a plausible payload with every property. The rest cover the smallest payload,
    /// each variant, nulls, empty and filled collections, and the ends of integer ranges.
    pub fn samples(&self) -> Vec<Value> {
        let mut samples = crate::samples::of(&self.graph);
        samples.retain(|sample| self.accepts(sample));
        samples
    }

    /// Every way in which `payload` fails this schema, with formats asserted, integer formats
    /// included. The validator is built on first use.
    pub fn violations(&self, payload: &Value) -> Result<Vec<Violation>, Error> {
        self.validators.violations(self, payload)
    }

    /// Whether [`Self::violations`] would find none.
    pub fn accepts(&self, payload: &Value) -> bool {
        self.violations(payload).is_ok_and(|found| found.is_empty())
    }

    /// Whether `payload` fits this schema. `None` where validators would disagree.
    pub fn confirms(&self, payload: &Value) -> Option<bool> {
        self.validators.accepts(self, payload)
    }

    pub(crate) fn graph(&self) -> &Graph {
        &self.graph
    }

    pub(crate) fn rounded(&self) -> &RoundedLiterals {
        &self.rounded
    }

    pub(crate) fn validators(&self) -> &Validators {
        &self.validators
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Schema({})", self.json)
    }
}

pub(crate) fn parse_json(text: &str) -> Result<Value, Error> {
    if text.len() > MAX_BYTES {
        return Err(Limit::FileSize.into());
    }
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    serde_json::from_str(text).map_err(|error| {
        // serde_json's own limit equals ours, and only its message tells it from a typo.
        let too_deep = error.to_string().starts_with("recursion limit exceeded");
        if too_deep { Limit::Nesting.into() } else { Error::Json(error) }
    })
}

fn nests_deeper_than(value: &Value, levels: usize) -> bool {
    let too_deep = |inner| nests_deeper_than(inner, levels - 1);
    match value {
        Value::Array(items) => levels == 0 || items.iter().any(too_deep),
        Value::Object(members) => levels == 0 || members.values().any(too_deep),
        _ => false,
    }
}
