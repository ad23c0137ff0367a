//! Reaching each part of a schema with a payload that the real code accepts.

mod repair;
mod routes;
mod sampler;
pub mod scalars;
pub mod telling;

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use outbox_schema::{Path, Place, Segment, tree};
pub use repair::values_at;
pub use routes::routes;
pub use sampler::{Sample, Sampler, entry_pointers};
use serde_json::{Map, Value};

use crate::code::{Answer, EventCode};
use crate::draft::Draft;
use crate::hints::{Clues, SourceHints};
use crate::jsonb;
use crate::refusal::Refusal;

/// Asks one event's code, and remembers the answers.
pub struct Explorer<'a> {
    pub draft: &'a Draft,
    pub schema: &'a Value,
    pub sampler: Sampler<'a>,
    pub hints: &'a dyn SourceHints,
    pub captured: &'a [Value],
    /// What the examinations of both builds found, when they cross-read.
    pub shared_clues: Clues,
    /// The payloads that fit the schema and were accepted, in the order of asking.
    pub round_trips: Vec<RoundTrip>,
    code: &'a mut dyn EventCode,
    answers: HashMap<String, Answer>,
    /// The texts of `round_trips`.
    recorded: BTreeSet<String>,
    /// The refusals that no other value got past.
    given_up: BTreeSet<Refusal>,
    /// The pointers of the sites whose sample was accepted.
    accepted: BTreeSet<String>,
}

/// A subschema, and a payload that reaches it.
pub struct ProbeSite<'a> {
    pub pointer: String,
    pub node: &'a Value,
    pub sample: Sample,
    pub answer: Answer,
    /// Whether the payload of the site before it was accepted. A refusal is then about this site.
    pub has_accepted_parent: bool,
    /// Whether this is the first site that `answer`'s refusal stopped.
    pub is_new_refusal: bool,
}

/// A payload that was accepted.
#[derive(Clone)]
pub struct RoundTrip {
    pub sent: Value,
    /// The place that it was built to reach.
    pub path: Path,
    pub answer: Answer,
}

impl ProbeSite<'_> {
    pub fn path(&self) -> &Path {
        &self.sample.path
    }

    /// The path and the schema's pointer of one of this object's properties.
    pub fn property(&self, name: &str) -> (Path, String) {
        let pointer = format!("{}/properties/{}", self.pointer, tree::escape(name));
        (self.path().then(Segment::Property(name.to_owned())), pointer)
    }

    /// Whether no other subschema, such as a `$ref` or a union, leads here at the same path.
    pub fn is_outermost(&self) -> bool {
        let outermost = self.sample.parts.iter().find(|part| part.path == *self.path());
        outermost.is_some_and(|part| part.pointer == self.pointer)
    }

    /// The sample's value here, if this site describes an object.
    pub fn object(&self) -> Option<&Map<String, Value>> {
        self.sample.value().as_object().filter(|_| tree::own_types(self.node).contains(&"object"))
    }
}

impl<'a> Explorer<'a> {
    pub fn new(
        draft: &'a Draft,
        code: &'a mut dyn EventCode,
        hints: &'a dyn SourceHints,
        captured: &'a [Value],
    ) -> Self {
        Self {
            draft,
            schema: &draft.schema,
            sampler: Sampler::new(draft),
            hints,
            captured,
            shared_clues: Clues::new(),
            round_trips: Vec::new(),
            code,
            answers: HashMap::new(),
            recorded: BTreeSet::new(),
            given_up: BTreeSet::new(),
            accepted: BTreeSet::new(),
        }
    }

    pub fn questions(&self) -> usize {
        self.answers.len()
    }

    /// `None` if the field is plain, in the other build too.
    pub fn clues(&self, path: &Path) -> Option<Vec<Value>> {
        self.shared_clues.get(&path.to_string()).cloned().or_else(|| self.hints.clues(path))
    }

    /// Asks the code anew, to see whether its answer is always the same.
    pub fn ask_again(&mut self, text: &str) -> Result<Answer> {
        self.code.rewrite(text)
    }

    /// Asks about a payload that was built from the schema to try the value at `path`.
    pub fn ask(&mut self, payload: &Value, path: &Path) -> Result<Answer> {
        let answer = self.ask_once(payload, path)?;
        if answer.is_accepted() {
            return Ok(answer);
        }
        // serde stops at the first fault. With `path` first, the answer is about that value even
        // if some other field is refused.
        let text = jsonb::text(payload, path.segments());
        self.ask_and_record(text, payload, path)
    }

    /// Asks about the payload only as `jsonb` would deliver it.
    pub fn ask_once(&mut self, payload: &Value, path: &Path) -> Result<Answer> {
        self.ask_and_record(jsonb::text(payload, &[]), payload, path)
    }

    /// Asks about each site's first value, then each site's second, so that `limit` starves none.
    /// The answers are wanted only as round trips.
    pub fn ask_in_turns(
        &mut self,
        values: Vec<(&ProbeSite, Vec<Value>)>,
        limit: usize,
    ) -> Result<()> {
        let mut ranked = Vec::new();
        for (site, values) in values {
            ranked.extend(values.into_iter().enumerate().map(|(rank, it)| (rank, site, it)));
        }
        ranked.sort_by_key(|(rank, ..)| *rank);
        let ranked = ranked.into_iter().take(limit);
        let payloads: Vec<_> =
            ranked.map(|(_, site, it)| (site.sample.with(it), site.path())).collect();
        let texts: Vec<_> = payloads.iter().map(|(payload, _)| jsonb::text(payload, &[])).collect();
        self.ask_ahead(texts.iter())?;
        for (text, (payload, path)) in texts.into_iter().zip(&payloads) {
            self.ask_and_record(text, payload, path)?;
        }
        Ok(())
    }

    fn ask_and_record(&mut self, text: String, payload: &Value, path: &Path) -> Result<Answer> {
        let answer = self.ask_text(&text)?;
        if answer.is_accepted() && self.recorded.insert(text) {
            let (sent, path) = (payload.clone(), path.clone());
            self.round_trips.push(RoundTrip { sent, path, answer: answer.clone() });
        }
        Ok(answer)
    }

    /// Asks about a value that the schema does not allow at the site. No law judges the answer.
    pub fn ask_aside(&mut self, site: &ProbeSite, value: Value) -> Result<Answer> {
        self.ask_text(&jsonb::text(&site.sample.with(value), &[]))
    }

    /// Asks about exactly this text.
    pub fn ask_text(&mut self, text: &str) -> Result<Answer> {
        if let Some(answer) = self.answers.get(text) {
            return Ok(answer.clone());
        }
        let answer = self.code.rewrite(text)?;
        self.answers.insert(text.to_owned(), answer.clone());
        Ok(answer)
    }

    /// Fetches the answers to `texts` together, which is quicker than waiting for each in turn.
    pub fn ask_ahead<'t>(&mut self, texts: impl Iterator<Item = &'t String>) -> Result<()> {
        let new = texts.filter(|text| !self.answers.contains_key(*text));
        let new: Vec<&str> = new.map(String::as_str).collect();
        let answers = self.code.rewrite_all(&new)?;
        self.answers.extend(new.into_iter().map(str::to_owned).zip(answers));
        Ok(())
    }

    /// Asks about the site's sample with one property set to `value`, or left out.
    pub fn ask_with_property(
        &mut self,
        site: &ProbeSite,
        name: &str,
        value: Option<Value>,
    ) -> Result<Answer> {
        let mut object = site.object().cloned().unwrap_or_default();
        object.remove(name);
        object.extend(value.map(|value| (name.to_owned(), value)));
        self.ask(&site.sample.with(object.into()), &site.property(name).0)
    }

    /// The object that is written at the site when `object` is read there.
    pub fn rewrite_object(
        &mut self,
        site: &ProbeSite,
        object: &Map<String, Value>,
    ) -> Result<Option<Map<String, Value>>> {
        let written = self.ask(&site.sample.with(object.clone().into()), site.path())?.written();
        Ok(written.and_then(|payload| site.path().get(&payload)?.as_object().cloned()))
    }

    /// The site's object with each of `names` that does no harm, and what is written back of it.
    pub fn fullest_object(
        &mut self,
        site: &ProbeSite,
        names: &[&String],
    ) -> Result<[Map<String, Value>; 2]> {
        let (mut full, mut written) = (site.object().cloned().unwrap_or_default(), Map::new());
        for &name in names {
            let (path, pointer) = site.property(name);
            let value = self.sampler.filled(&pointer, &path);
            let value = value.or_else(|| self.sampler.value(&pointer, &path));
            let mut more = full.clone();
            more.extend(value.map(|value| (name.clone(), value)));
            if let Some(kept) = self.rewrite_object(site, &more)? {
                (full, written) = (more, kept);
            }
        }
        // In a flattened `Option`, a refused value raises no error but takes its struct along.
        for &name in names {
            let mut less = full.clone();
            less.remove(name);
            if let Some(kept) = self.rewrite_object(site, &less)?
                && kept.len() > written.len()
            {
                (full, written) = (less, kept);
            }
        }
        Ok([full, written])
    }

    /// Whether the answer to another value at the site is about that site's type. In an untagged
    /// enum, another variant may take the value.
    pub fn is_decisive(&self, site: &ProbeSite) -> bool {
        site.answer.is_accepted() && self.outermost_untagged(site).is_none()
    }

    /// The path of the first untagged enum on the way to the site.
    pub fn outermost_untagged<'s>(&self, site: &'s ProbeSite) -> Option<&'s Path> {
        let mut on_the_way = site.sample.parts.iter().filter(|part| part.is_on_the_way);
        let part =
            on_the_way.find(|it| self.schema.pointer(&it.pointer).is_some_and(is_untagged))?;
        Some(&part.path)
    }

    /// The subschemas that gave the sample its value at `path`.
    pub fn nodes_at(&self, sample: &Sample, path: &Path) -> Vec<&'a Value> {
        let parts = sample.parts.iter().filter(|part| part.path == *path);
        parts.filter_map(|part| self.schema.pointer(&part.pointer)).collect()
    }
}

/// Every subschema of `schema` that can describe the value at `path`, in any variant.
pub fn subschemas<'a>(schema: &'a Value, path: &Path) -> Vec<&'a Value> {
    let place = Place::root(schema).follow(path.segments());
    place.map(|place| place.parts().to_vec()).unwrap_or_default()
}

/// Whether a subschema has `name` as a value, or as the property of an externally tagged variant.
pub fn lists(nodes: &[&Value], name: &str) -> bool {
    nodes.iter().any(|node| {
        tree::listed(node).any(|value| value == name) || node["properties"].get(name).is_some()
    })
}

/// The name of the variant that `value` is, if it is a plain or an externally tagged one.
pub fn variant_name(value: &Value) -> Option<&str> {
    let wrapper = value.as_object().filter(|members| members.len() == 1);
    value.as_str().or_else(|| Some(wrapper?.keys().next()?))
}

/// An `Option` is an `anyOf` too, but has only one branch that is not null.
pub fn is_untagged(node: &Value) -> bool {
    tree::list(node, "anyOf").iter().filter(|branch| branch["type"] != "null").count() > 1
}
