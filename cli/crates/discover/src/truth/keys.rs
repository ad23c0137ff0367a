//! schemars forgets the width, format or set of a map's keys. The real type still knows them.

use anyhow::Result;
use serde_json::{Value, json};

use super::sampler::entry_pointers;
use super::scalars::{self, FORMATS, SIGNED_KEY, UNSIGNED_KEY};
use super::spot::Step;
use super::{Lesson, Probe, Spot};
use crate::session::Answer;

/// A key type that takes one of these has no standard format.
const WORDS: [&str; 4] = ["key", "a", "1", "KEY"];

impl Probe<'_> {
    pub(super) fn learn_keys(&mut self, spot: &Spot) -> Result<()> {
        if entry_pointers(spot.node, spot.pointer).len() != 1 {
            return Ok(());
        }
        let has_pattern = |pattern| spot.node["patternProperties"].get(pattern).is_some();
        let lesson = if has_pattern(UNSIGNED_KEY) || has_pattern(SIGNED_KEY) {
            self.integer_keys(spot, has_pattern(SIGNED_KEY))?
        } else if spot.node.get("patternProperties").is_none() {
            self.string_keys(spot)?
        } else {
            None
        };
        // A flattened map shares its object with names that are not keys.
        let shared_by = ["properties", "propertyNames", "allOf", "anyOf", "oneOf", "$ref"];
        let is_shared = shared_by.iter().any(|keyword| spot.node.get(keyword).is_some());
        if let Some(lesson) = lesson.filter(|_| !is_shared) {
            self.learn(spot.pointer, lesson);
        }
        Ok(())
    }

    /// The widths differ in their longest key, which any validator can check.
    fn integer_keys(&mut self, spot: &Spot, is_signed: bool) -> Result<Option<Lesson>> {
        for bits in [8, 16, 32, 64] {
            let (longest, beyond) = match is_signed {
                true => (-(1_i128 << (bits - 1)), -(1_i128 << (bits - 1)) - 1),
                false => ((1 << bits) - 1, 1 << bits),
            };
            if !self.takes_key(spot, &beyond.to_string())? {
                let is_width = self.takes_key(spot, &longest.to_string())?;
                let names = json!({"maxLength": longest.to_string().len()});
                return Ok(is_width.then_some(Lesson::Keyword("propertyNames", names)));
            }
        }
        Ok(None)
    }

    fn string_keys(&mut self, spot: &Spot) -> Result<Option<Lesson>> {
        if self.takes_key(spot, WORDS[0])? {
            return Ok(None);
        }
        let refusal = self.ask_with_key(spot, WORDS[0], None)?;
        let reason = refusal.reason().unwrap_or_default();
        let variants = scalars::expected_names(reason);
        if let Some(first) = variants.first() {
            self.sampler.keys.insert(spot.pointer.to_owned(), (*first).to_owned());
            // serde lists aliases too, which are never written.
            let mut names = Vec::new();
            for variant in variants {
                names.push(self.written_key(spot, variant)?);
            }
            return Ok(Some(Lesson::Keys(names)));
        }

        let mut accepted = Vec::new();
        for key in scalars::others(&"".into(), "").iter().filter_map(Value::as_str).chain(WORDS) {
            if self.takes_key(spot, key)? {
                accepted.push(key.to_owned());
            }
        }
        let Some(first) = accepted.first() else { return Ok(None) };
        self.sampler.keys.insert(spot.pointer.to_owned(), first.clone());
        let is_accepted = |key: &str| accepted.iter().any(|each| each == key);
        let formats: Vec<_> = FORMATS.iter().filter(|format| is_accepted(format.1)).collect();
        let (format, key, near_miss) = match formats[..] {
            [only] | [only, ("ip", ..)] => only,
            [("ipv4", ..), ("ipv6", ..), either] => either,
            _ => return Ok(None),
        };
        let is_format = !WORDS.into_iter().any(is_accepted)
            && !self.takes_key(spot, near_miss)?
            && self.written_key(spot, key)? == *key;
        Ok(is_format.then(|| Lesson::Keyword("propertyNames", json!({"format": format}))))
    }

    /// Holds even where the rest of the payload is refused: a key was taken if the answer is the
    /// same as without it, or depends on its value.
    fn takes_key(&mut self, spot: &Spot, key: &str) -> Result<bool> {
        let answer = self.ask_with_key(spot, key, None)?;
        Ok(answer.is_accepted()
            || answer == spot.answer
            || answer != self.ask_with_key(spot, key, Some(json!([[false]])))?)
    }

    fn written_key(&mut self, spot: &Spot, key: &str) -> Result<String> {
        let written = self.ask_with_key(spot, key, None)?.written();
        let map = written.as_ref().and_then(|payload| payload.pointer(&spot.sample.path.pointer()));
        let sole = map.and_then(Value::as_object).filter(|map| map.len() == 1);
        Ok(sole.and_then(|map| map.keys().next()).map_or(key, String::as_str).to_owned())
    }

    fn ask_with_key(&mut self, spot: &Spot, key: &str, value: Option<Value>) -> Result<Answer> {
        let path = spot.sample.path.then(Step::Key(key.to_owned()));
        let entry = entry_pointers(spot.node, spot.pointer).pop().unwrap_or_default();
        let value = value.or_else(|| self.sampler.value(&entry, &path)).unwrap_or_default();
        let mut map = spot.sample.value().as_object().cloned().unwrap_or_default();
        // A default or an example has entries of its own.
        map.retain(|_, _| spot.node.get("properties").is_some());
        map.insert(key.to_owned(), value);
        self.ask(&spot.sample.with(map.into()), &path)
    }
}
