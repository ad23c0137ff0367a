//! What an object's fields do when they are absent, and which are written unannounced.

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::spot::Step;
use super::{Lesson, Probe, Spot, refusal, scalars, wider};
use crate::problem::{Fault, Rule};
use crate::schema::{ENVELOPE, tree};
use crate::session::Answer;

impl Probe<'_> {
    pub(super) fn learn_fields(&mut self, spot: &Spot) -> Result<()> {
        let Value::Object(sent) = spot.sample.value() else { return Ok(()) };
        if !tree::own_types(spot.node).contains(&"object") {
            return Ok(());
        }
        let presence = self.sampler.draft.presence.get(spot.pointer);
        let always_written = presence.map_or(&[][..], |presence| &presence.always_written);
        let needed = presence.map_or(&[][..], |presence| &presence.needed_to_read);
        for name in always_written {
            self.try_without_written(spot, sent, name)?;
        }
        for name in needed.iter().filter(|name| !always_written.contains(name)) {
            if !self.ask_with_field(spot, sent, name, None)?.is_accepted() {
                let path = spot.sample.path.then(Step::Property(name.clone()));
                self.faults.push(omitted_but_required(path.pattern()));
            }
        }
        if spot.answer.is_accepted() {
            let (mut optional, mut dropped) = (Vec::new(), Vec::new());
            for (name, property) in spot.node["properties"].as_object().into_iter().flatten() {
                let is_envelope = spot.pointer.is_empty() && ENVELOPE.contains(&name.as_str());
                if !is_envelope && !always_written.contains(name) && !needed.contains(name) {
                    optional.push(name);
                    if !self.learn_omitted_value(spot, sent, name, property)? {
                        dropped.push(name);
                    }
                }
            }
            self.learn_groups(spot, &optional, &dropped)?;
            self.find_undeclared(spot, sent);
        }
        Ok(())
    }

    fn try_without_written(
        &mut self,
        spot: &Spot,
        sent: &Map<String, Value>,
        name: &str,
    ) -> Result<()> {
        let answer = self.ask_with_field(spot, sent, name, None)?;
        let path = spot.sample.path.then(Step::Property(name.to_owned()));
        let reason = answer.reason().unwrap_or_default();
        // Any other refusal may be a rule that spans fields, which holds only for this sample.
        let is_needed = match refusal::missing_field(reason) {
            Some(missing) => spot.answer.is_accepted() || missing == name && answer != spot.answer,
            None => {
                spot.answer.is_accepted() && reason.starts_with("data did not match any variant")
            }
        };
        // An `Option` with `deserialize_with` and no `default` is such a field.
        if is_needed {
            self.learn(spot.pointer, Lesson::Required(name.to_owned()));
        }
        let types = tree::types(self.schema, &spot.node["properties"][name]);
        let written = answer.written();
        if written.as_ref().and_then(|payload| payload.pointer(&path.pointer()))
            == Some(&Value::Null)
            && !types.is_empty()
            && !types.contains(&"null")
        {
            self.faults.push(wider::forbidden_null(path.pattern()));
        }
        Ok(())
    }

    /// Under `skip_serializing_if` the schema loses the default. It is the one value that goes in
    /// and does not come out. Returns whether any value came out.
    fn learn_omitted_value(
        &mut self,
        spot: &Spot,
        sent: &Map<String, Value>,
        name: &str,
        property: &Value,
    ) -> Result<bool> {
        let path = spot.sample.path.then(Step::Property(name.to_owned()));
        let pointer = format!("{}/properties/{}", spot.pointer, tree::escape(name));
        let guesses = self.guesses(spot, name);
        let mut tries = scalars::usual_defaults(self.schema, property);
        tries.extend(guesses.iter().flatten().cloned());
        tries.extend(self.sampler.value(&pointer, &path));
        tries.extend(self.sampler.filled(&pointer, &path));

        let (mut omitted, mut keeps_some) = (Vec::<Value>::new(), false);
        for value in tries {
            let written = self.ask_with_field(spot, sent, name, Some(value.clone()))?.written();
            let Some(written) = written else { continue };
            if written.pointer(&path.pointer()).is_some() {
                keeps_some = true;
            } else if !holds(&omitted, &value) {
                omitted.push(value);
            }
        }
        // With nothing kept, the field may have been dropped for another reason, such as an
        // earlier untagged variant. An empty collection has no other reason to be the default.
        let is_empty = |value: &Value| *value == json!([]) || *value == json!({});
        let is_certain = keeps_some || guesses.is_some() && omitted.iter().all(is_empty);
        // Where the sources do not show the field, as in a macro's body, only an `Option` is
        // known to have no default.
        let is_unseen = self.definition.is_none_or(|each| !each.shows_field(&path.pattern()));
        let may_have_default =
            guesses.is_some() || is_unseen && !tree::types(self.schema, property).contains(&"null");
        match (property.get("default"), &omitted[..]) {
            _ if !is_certain => {}
            (Some(default), [value, ..]) if !holds(&omitted, default) => {
                self.faults.push(Fault::new(
                    Rule::Lossy,
                    path.pattern(),
                    format!("is left out when it is {value}, and is then read as {default}"),
                    "make `skip_serializing_if` skip the default and no other value",
                ))
            }
            (Some(_), _) => {}
            (None, _) if omitted.contains(&Value::Null) => {}
            (None, [value]) => self.learn(&pointer, Lesson::Keyword("default", value.clone())),
            (None, _) if may_have_default => self.faults.push(Fault::new(
                Rule::UnknownDefault,
                path.pattern(),
                "has a default that is never written, so a change to it would go unnoticed",
                "state it with `#[schemars(extend(\"default\" = ...))]`",
            )),
            (None, _) => {}
        }
        Ok(keeps_some)
    }

    fn find_undeclared(&mut self, spot: &Spot, sent: &Map<String, Value>) {
        let (written, here) = (spot.answer.written().unwrap_or_default(), &spot.sample.path);
        let written = written.pointer(&here.pointer()).and_then(Value::as_object);
        let declares = |node: &Value, name: &str| node["properties"].get(name).is_some();
        for (name, value) in
            written.into_iter().flatten().filter(|(name, _)| !sent.contains_key(*name))
        {
            if self.nodes_at(&spot.sample, here).any(|node| declares(node, name)) {
                continue;
            }
            let is_tag = |definition: super::Definition| definition.has_tag(&here.pattern(), name);
            if value.is_string() && self.definition.is_some_and(is_tag) {
                let tag = json!({"type": "string", "const": value});
                self.learn(spot.pointer, Lesson::Property(name.clone(), tag));
            } else if !tree::all(self.schema).iter().any(|(_, node)| declares(node, name)) {
                self.faults.push(Fault::new(
                    Rule::Undeclared,
                    here.then(Step::Property(name.clone())).pattern(),
                    "is written but is not in the schema, so a change to it would go unnoticed",
                    "remove `#[schemars(skip)]`, or keep it off the wire with `#[serde(skip)]`",
                ));
            }
        }
    }

    fn guesses(&self, spot: &Spot, name: &str) -> Option<Vec<Value>> {
        let path = spot.sample.path.then(Step::Property(name.to_owned()));
        Some(self.definition?.default_of(&path.pattern())?.values)
    }

    fn ask_with_field(
        &mut self,
        spot: &Spot,
        sent: &Map<String, Value>,
        name: &str,
        value: Option<Value>,
    ) -> Result<Answer> {
        let mut object = sent.clone();
        object.remove(name);
        object.extend(value.map(|value| (name.to_owned(), value)));
        self.ask(
            &spot.sample.with(object.into()),
            &spot.sample.path.then(Step::Property(name.to_owned())),
        )
    }
}

/// Takes `0` and `0.0` for one value.
fn holds(values: &[Value], value: &Value) -> bool {
    values.iter().any(|each| each == value || each.is_number() && each.as_f64() == value.as_f64())
}

pub fn omitted_but_required(path: String) -> Fault {
    Fault::new(
        Rule::Unreadable,
        path,
        "can be left out when the event is written, but is needed to read it",
        "add `#[serde(default)]`, or always write the field",
    )
}
