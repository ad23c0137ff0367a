//! The schema must be true: payloads built from it go through the real types, and what comes
//! out must fit it. What the types reveal beyond their schema is learnt and published.
//!
//! A type that only refuses more than its schema does is never at fault.

mod fields;
mod groups;
mod keys;
mod limits;
mod output;
mod refusal;
mod sampler;
mod scalars;
mod spot;
mod stability;
mod wider;

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use sampler::{Sample, Sampler};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use spot::Path;

use super::problem::{self, Fault, Rule};
use super::schema::{Draft, tree};
use super::session::{Answer, Session};
use super::source::Definition;

/// The most payloads that one event is asked about.
const MAX_QUESTIONS: usize = 20_000;
const MAX_LISTED_VALUES: usize = 300;
/// How many routes may have no sample, such as one through an enum with no variants.
const MAX_OVERSIZED: usize = 32;

/// An event's schema as it is published, and what is wrong with it.
#[derive(Serialize, Deserialize)]
pub struct Examined {
    pub schema: Value,
    pub faults: Vec<Fault>,
}

/// Probes the session's current event. `again` is its draft from another process, if that differs.
pub fn examine(
    mut draft: Draft,
    again: Option<&Value>,
    session: &mut Session,
    definition: Option<Definition>,
) -> Result<Examined> {
    let faults = stability::settle(&mut draft, again, definition);
    let mut probe = Probe {
        schema: &draft.schema,
        sampler: Sampler::new(&draft),
        session,
        definition,
        answers: HashMap::new(),
        trips: Vec::new(),
        given_up: BTreeSet::new(),
        tried_variants: BTreeSet::new(),
        lessons: Vec::new(),
        faults,
    };
    probe.visit_all()?;

    let Probe { mut lessons, trips, mut faults, .. } = probe;
    // Inner ones first, since a lesson can copy the subschema that they are in.
    lessons.sort_by_key(|lesson| std::cmp::Reverse(lesson.0.len()));
    for (pointer, lesson) in lessons {
        if let Some(node) = draft.schema.pointer_mut(&pointer).filter(|node| node.is_object()) {
            lesson.apply(node);
        }
    }
    let schema = draft.publish();
    output::judge(&schema, &trips, session, &mut faults)?;
    Ok(Examined { schema, faults: problem::without_echoes(faults) })
}

struct Probe<'a> {
    schema: &'a Value,
    sampler: Sampler<'a>,
    session: &'a mut Session,
    definition: Option<Definition<'a>>,
    answers: HashMap<String, Answer>,
    /// The payloads that were accepted.
    trips: Vec<output::Trip>,
    /// The refusals that no other value got past.
    given_up: BTreeSet<(String, String)>,
    /// The enums that were searched for unlisted variants, by place and by the names they know.
    tried_variants: BTreeSet<(Path, String)>,
    /// By the pointer of the subschema that each corrects.
    lessons: Vec<(String, Lesson)>,
    faults: Vec<Fault>,
}

/// A subschema, and a payload that reaches it.
struct Spot<'a> {
    pointer: &'a str,
    node: &'a Value,
    sample: Sample,
    answer: Answer,
}

enum Lesson {
    Keyword(&'static str, Value),
    Required(String),
    Property(String, Value),
    /// A map has exactly these keys.
    Keys(Vec<String>),
}

impl Lesson {
    fn apply(self, node: &mut Value) {
        match self {
            Self::Keyword(keyword, value) => node[keyword] = value,
            Self::Required(name) => {
                let known = node["required"].as_array().cloned().unwrap_or_default();
                node["required"] = known.into_iter().chain([name.into()]).collect();
            }
            Self::Property(name, property) => {
                let known = node["properties"].as_object().cloned().unwrap_or_default();
                node["properties"] = known.into_iter().chain([(name, property)]).collect();
            }
            Self::Keys(names) => {
                let value = std::mem::replace(&mut node["additionalProperties"], false.into());
                node["properties"] = names.into_iter().map(|name| (name, value.clone())).collect();
            }
        }
    }
}

impl Probe<'_> {
    fn visit_all(&mut self) -> Result<()> {
        let mut oversized = 0;
        for route in spot::routes(self.schema) {
            let predicate = if self.answers.len() > MAX_QUESTIONS {
                format!("is checked only up to the limit of {MAX_QUESTIONS} samples")
            } else if let Some((sample, answer)) = self.accepted_sample(&route)? {
                self.visit(route.last().map_or("", String::as_str), sample, answer)?;
                continue;
            } else if route.is_empty() || oversized == MAX_OVERSIZED {
                "is not fully checked against its types, because no small payload fits it"
                    .to_owned()
            } else {
                oversized += 1;
                continue;
            };
            let help = "split the event, or make its large parts optional";
            self.faults.push(Fault::new(Rule::Unverified, "", predicate, help));
            break;
        }
        Ok(())
    }

    fn visit(&mut self, pointer: &str, sample: Sample, answer: Answer) -> Result<()> {
        let Some(node) = self.schema.pointer(pointer) else { return Ok(()) };
        let spot = Spot { pointer, node, sample, answer };
        self.learn_keys(&spot)?;
        self.learn_fields(&spot)?;
        self.try_limits(&spot)?;
        for value in node["enum"].as_array().into_iter().flatten().take(MAX_LISTED_VALUES) {
            let payload = spot.sample.with(value.clone());
            if let Some(reason) = self.ask(&payload, &spot.sample.path)?.reason() {
                self.faults.extend(self.unreadable_variant(&spot.sample, &payload, reason));
            }
        }
        self.try_null(&spot)?;
        self.try_unlisted_variants(&spot)
    }

    /// Whether the answer to another value at the spot is about that spot's type. In an untagged
    /// enum, another variant may take the value.
    fn is_decisive(&self, spot: &Spot) -> bool {
        let on_the_way = spot.sample.parts.iter().filter(|part| part.is_on_the_way);
        let mut nodes = on_the_way.filter_map(|part| self.schema.pointer(&part.pointer));
        let is_untagged = |node| {
            tree::list(node, "anyOf").iter().filter(|branch| branch["type"] != "null").count() > 1
        };
        spot.answer.is_accepted() && !nodes.any(is_untagged)
    }

    /// Asks about `payload`, with the value at `path` first.
    fn ask(&mut self, payload: &Value, path: &Path) -> Result<Answer> {
        // The order matters only to which refusal comes first.
        let (plain, text) = (payload.to_string(), path.lead(payload));
        let accepted = self.answers.get(&plain).filter(|answer| answer.is_accepted());
        if let Some(answer) = accepted.or(self.answers.get(&text)) {
            return Ok(answer.clone());
        }
        let answer = self.session.ask(&text)?;
        if answer.is_accepted() {
            let (sent, answer) = (payload.clone(), answer.clone());
            self.trips.push(output::Trip { sent, path: path.pattern(), answer });
        }
        self.answers.insert(if answer.is_accepted() { plain } else { text }, answer.clone());
        Ok(answer)
    }

    /// The subschemas that describe the sample's value at `path`.
    fn nodes_at<'s>(
        &'s self,
        sample: &'s Sample,
        path: &'s Path,
    ) -> impl Iterator<Item = &'s Value> {
        let parts = sample.parts.iter().filter(move |part| part.path == *path);
        parts.filter_map(|part| self.schema.pointer(&part.pointer))
    }

    fn learn(&mut self, pointer: &str, lesson: Lesson) {
        self.lessons.push((pointer.to_owned(), lesson));
    }
}
