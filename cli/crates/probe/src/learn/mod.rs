//! What schemars leaves out of a schema, and the real code still knows.

mod conversions;
mod fields;
mod groups;
mod keys;

use std::cmp::Reverse;

use anyhow::Result;
use outbox_diagnostics::Diagnostic;
use serde_json::Value;

use crate::draft::Draft;
use crate::explore::{Explorer, ProbeSite};

/// One edit of one subschema.
enum SchemaCorrection {
    Keyword(&'static str, Value),
    Required(String),
    Property(String, Value),
    /// A map has exactly these keys.
    Keys(Vec<String>),
    /// A property is written whenever its flattened `Option` is, although it can be read without.
    WrittenWithGroup(String),
    /// A JSON type is read, and always written back as another.
    NeverWritten(String),
}

/// The edits, each with the pointer of its subschema.
#[derive(Default)]
pub struct Corrections(Vec<(String, SchemaCorrection)>);

pub fn at(
    explorer: &mut Explorer,
    site: &ProbeSite,
    corrections: &mut Corrections,
    faults: &mut Vec<Diagnostic>,
) -> Result<()> {
    keys::learn(explorer, site, corrections, faults)?;
    conversions::learn(explorer, site, corrections)?;
    fields::learn(explorer, site, corrections, faults)
}

impl Corrections {
    fn add(&mut self, pointer: &str, correction: SchemaCorrection) {
        self.0.push((pointer.to_owned(), correction));
    }

    pub fn apply_to(mut self, mut draft: Draft) -> Draft {
        // Inner ones first, since a correction can copy the subschema that they are in.
        self.0.sort_by_key(|(pointer, _)| Reverse(pointer.len()));
        for (pointer, correction) in self.0 {
            let Some(node) = draft.schema.pointer_mut(&pointer).filter(|node| node.is_object())
            else {
                continue;
            };
            match correction {
                SchemaCorrection::Keyword(keyword, value) => node[keyword] = value,
                SchemaCorrection::Required(name) => {
                    let known = node["required"].as_array().cloned().unwrap_or_default();
                    node["required"] = known.into_iter().chain([name.into()]).collect();
                }
                SchemaCorrection::Property(name, property) => {
                    let known = node["properties"].as_object().cloned().unwrap_or_default();
                    node["properties"] = known.into_iter().chain([(name, property)]).collect();
                }
                SchemaCorrection::Keys(names) => {
                    let value = std::mem::replace(&mut node["additionalProperties"], false.into());
                    let properties = names.into_iter().map(|name| (name, value.clone()));
                    node["properties"] = properties.collect();
                }
                SchemaCorrection::WrittenWithGroup(name) => {
                    draft.presence.entry(pointer).or_default().written_with_group.push(name);
                }
                SchemaCorrection::NeverWritten(name) => {
                    draft.presence.entry(pointer).or_default().never_written_as.push(name);
                }
            }
        }
        draft
    }
}
