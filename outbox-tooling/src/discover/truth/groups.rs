//! schemars makes every field of a flattened `Option<Struct>` optional. But if one that the struct
//! needs is absent, serde drops the whole struct and reports nothing.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::spot::Step;
use super::{Lesson, Probe, Spot};
use crate::discover::schema::tree;

impl Probe<'_> {
    /// `dropped` are the properties that were not written back when each was sent alone.
    pub(super) fn learn_groups(&mut self, spot: &Spot, dropped: &[&String]) -> Result<()> {
        if dropped.len() < 2 || !self.is_decisive(spot) {
            return Ok(());
        }
        let mut full = spot.sample.value().as_object().cloned().unwrap_or_default();
        for &name in dropped {
            let pointer = format!("{}/properties/{}", spot.pointer, tree::escape(name));
            let path = spot.sample.path.then(Step::Property(name.clone()));
            full.extend(self.sampler.value(&pointer, &path).map(|value| (name.clone(), value)));
        }
        let Some(whole) = self.kept(spot, &full)? else { return Ok(()) };
        let members: Vec<_> = dropped.iter().filter(|name| whole.contains_key(**name)).collect();

        let mut lost_without = BTreeMap::new();
        for &&name in &members {
            let mut rest = full.clone();
            rest.remove(name);
            let Some(kept) = self.kept(spot, &rest)? else { continue };
            let lost =
                members.iter().filter(|other| ***other != name && !kept.contains_key(***other));
            lost_without.insert(name, lost.map(|other| **other).collect::<Vec<_>>());
        }
        // The struct's optional fields are left out, so that adding one stays additive.
        let mut needs = Map::new();
        for (&name, lost) in &lost_without {
            let is_mutual =
                |other: &&String| lost_without.get(other).is_some_and(|back| back.contains(&name));
            let mut partners: Vec<_> = lost.iter().copied().filter(is_mutual).collect();
            partners.sort();
            if !partners.is_empty() {
                needs.insert(name.clone(), json!(partners));
            }
        }
        if !needs.is_empty() {
            self.learn(spot.pointer, Lesson::Keyword("dependentRequired", needs.into()));
        }
        Ok(())
    }

    /// The object that is written at the spot when `object` is read there.
    fn kept(
        &mut self,
        spot: &Spot,
        object: &Map<String, Value>,
    ) -> Result<Option<Map<String, Value>>> {
        let path = &spot.sample.path;
        let written = self.ask(&spot.sample.with(object.clone().into()), path)?.written();
        Ok(written.and_then(|payload| payload.pointer(&path.pointer())?.as_object().cloned()))
    }
}
