//! schemars makes every field of a flattened `Option<Struct>` optional. But if one that the struct
//! needs is absent, serde drops the whole struct and reports nothing.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::spot::Step;
use super::{Lesson, Probe, Spot};
use crate::schema::tree;

type Object = Map<String, Value>;

impl Probe<'_> {
    /// `dropped` are those of `optional` that were not written back when each was sent alone.
    pub(super) fn learn_groups(
        &mut self,
        spot: &Spot,
        optional: &[&String],
        dropped: &[&String],
    ) -> Result<()> {
        if dropped.is_empty() || !self.is_decisive(spot) {
            return Ok(());
        }
        let (full, whole) = self.fullest(spot, optional)?;
        let mut needs = BTreeMap::<_, BTreeSet<_>>::new();
        for &name in optional {
            let Some(kept) = self.kept(spot, &without(&full, name))? else { continue };
            for &other in dropped.iter().filter(|other| **other != name) {
                if whole.contains_key(other) && !kept.contains_key(other) {
                    needs.entry(other).or_default().insert(name);
                }
            }
        }
        if !needs.is_empty() {
            self.learn(spot.pointer, Lesson::Keyword("dependentRequired", json!(needs)));
        }
        Ok(())
    }

    /// An object with every optional property that does no harm, and what is written back of it.
    fn fullest(&mut self, spot: &Spot, optional: &[&String]) -> Result<(Object, Object)> {
        let mut full = spot.sample.value().as_object().cloned().unwrap_or_default();
        let mut whole = Object::new();
        for &name in optional {
            let pointer = format!("{}/properties/{}", spot.pointer, tree::escape(name));
            let path = spot.sample.path.then(Step::Property(name.clone()));
            let value = self.sampler.filled(&pointer, &path);
            let value = value.or_else(|| self.sampler.value(&pointer, &path));
            let mut more = full.clone();
            more.extend(value.map(|value| (name.clone(), value)));
            if let Some(kept) = self.kept(spot, &more)? {
                (full, whole) = (more, kept);
            }
        }
        // A value that its type refuses raises no error here, but takes its whole struct along.
        for &name in optional {
            let less = without(&full, name);
            if let Some(kept) = self.kept(spot, &less)?.filter(|kept| kept.len() > whole.len()) {
                (full, whole) = (less, kept);
            }
        }
        Ok((full, whole))
    }

    /// The object that is written at the spot when `object` is read there.
    fn kept(&mut self, spot: &Spot, object: &Object) -> Result<Option<Object>> {
        let path = &spot.sample.path;
        let written = self.ask(&spot.sample.with(object.clone().into()), path)?.written();
        Ok(written.and_then(|payload| payload.pointer(&path.pointer())?.as_object().cloned()))
    }
}

fn without(object: &Object, name: &str) -> Object {
    let mut rest = object.clone();
    rest.remove(name);
    rest
}
