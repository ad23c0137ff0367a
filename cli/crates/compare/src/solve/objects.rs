//! Finds an object with given members, rules, needs and size.

use std::borrow::Cow;

use serde_json::Value;

use super::distinct::Taken;
use super::{Quality, Solver, Witness, best};
use crate::limits::MAX_EXAMPLE_ITEMS;
use crate::terms::{Entry, Shape, Term};

impl<'a> Solver<'_, 'a> {
    pub(super) fn object(&self, shape: &Shape<'a>) -> Option<Witness> {
        // A need that cannot be met alone would otherwise be retried for each way of the others.
        if shape.needs.len() > 1 {
            for need in shape.needs.chunks(1) {
                self.meet_needs(shape, need)?;
            }
        }
        self.meet_needs(shape, &shape.needs)
    }

    /// Splits `keys` into the non-empty sets on which every rule applies either wholly or not at
    /// all. Each set comes with the keys of the rules that apply.
    pub fn regions(&self, keys: Term, rules: &[Entry]) -> Vec<(Term, Vec<Term>)> {
        let mut regions = vec![(keys, vec![Term::ANY])];
        for (at, rule) in rules.iter().enumerate() {
            if rule.key == Term::ANY || rules[..at].iter().any(|it| it.key == rule.key) {
                continue;
            }
            let halves = regions.into_iter().flat_map(|(region, applying)| {
                let inside =
                    (self.terms.both(region, rule.key), [&applying[..], &[rule.key]].concat());
                [inside, (self.terms.without(region, rule.key), applying)]
            });
            regions = halves.filter(|(region, _)| self.is_inhabited(*region)).collect();
        }
        regions
    }

    /// What a shape asks of the values in a region.
    pub fn value_in_region(&self, shape: &Shape<'a>, applying: &[Term]) -> Term {
        let rules = shape.rules.iter().filter(|rule| applying.contains(&rule.key));
        self.terms.all(rules.map(|rule| rule.value))
    }

    /// The keys among `keys` that are not members, grouped by what their values must be.
    pub fn other_entries(&self, shape: &Shape<'a>, keys: Term) -> Vec<Entry> {
        if shape.is_closed() {
            return Vec::new();
        }
        let keys = self.terms.both(keys, self.terms.names_other_than(shape.members.iter()));
        let regions = self.regions(keys, &shape.rules).into_iter();
        regions.map(|(key, it)| Entry { key, value: self.value_in_region(shape, &it) }).collect()
    }

    /// Tries a new property for the first need, then each member.
    fn meet_needs(&self, shape: &Shape<'a>, needs: &[Entry]) -> Option<Witness> {
        let Some((need, later)) = needs.split_first() else { return self.build_object(shape) };
        let terms = self.terms;
        let fits = |term| self.is_inhabited(terms.both(term, need.value));
        let go_on = |name: Cow<'a, str>| {
            let mut shape = terms.budget.spend(shape.weight()).then(|| shape.clone())?;
            terms.require(&mut shape, name, need.value);
            terms.budget.nested(|| self.meet_needs(&shape, later))?
        };
        let members = shape.members.iter().filter(|it| terms.admits_text(need.key, &it.name));
        let by_members = members.filter(|it| fits(it.term)).filter_map(|it| go_on(it.name.clone()));
        let others = self.other_entries(shape, need.key).into_iter();
        let by_new_keys = others.filter(|entry| fits(entry.value)).filter_map(|entry| {
            let key = self.solve(entry.key)?;
            let required = shape.members.iter().filter(|member| member.required).count();
            if required as u64 >= shape.size.max {
                return None;
            }
            if key.quality != Quality::Exact {
                let mut rest = self.meet_needs(shape, later)?;
                rest.doubt(if later.is_empty() { key.quality } else { DOUBTFUL_KEYS });
                return Some(rest);
            }
            go_on(Cow::Owned(key.value.as_str()?.to_owned())).or_else(|| {
                // Only one name was tried, and a later need might have had a use for another.
                let shares = |other: &Entry| {
                    self.is_inhabited(terms.without(entry.key, other.key))
                        && self.is_inhabited(terms.both(entry.key, other.key))
                };
                let mut rest =
                    self.meet_needs(shape, later).filter(|_| later.iter().any(shares))?;
                rest.doubt(DOUBTFUL_KEYS);
                Some(rest)
            })
        });
        best(by_new_keys.chain(by_members))
    }

    /// Gives values to the required members, then to more properties until there are enough.
    fn build_object(&self, shape: &Shape<'a>) -> Option<Witness> {
        // Even a small map takes the memory of many scalars.
        let mut object = Witness { weight: 16, ..Witness::new(Value::Null, Quality::Exact) };
        let mut members = serde_json::Map::new();
        for member in shape.members.iter().filter(|member| member.required) {
            let value = self.include(&mut object, &*self.solve(member.term)?)?;
            members.insert(member.name.to_string(), value);
        }
        if members.len() as u64 > shape.size.max {
            return None;
        }
        let wanted = shape.size.min.min(MAX_EXAMPLE_ITEMS.max(shape.members.len() as u64 + 1));
        let mut missing = (wanted as usize).saturating_sub(members.len());
        let optional = shape.members.iter().filter(|member| !member.required);
        for (member, value) in
            optional.filter_map(|it| Some((it, self.solve(it.term)?))).take(missing)
        {
            members.insert(member.name.to_string(), self.include(&mut object, &value)?);
            missing -= 1;
        }
        for entry in if missing > 0 { self.other_entries(shape, Term::ANY) } else { Vec::new() } {
            let Some(value) = self.solve(entry.value) else { continue };
            let mut taken = Taken::default();
            while missing > 0
                && let Some(key) = self.take_distinct(entry.key, &mut taken)
            {
                let name = self.include(&mut object, &key)?.as_str()?.to_owned();
                members.insert(name, self.include(&mut object, &value)?);
                missing -= 1;
            }
        }
        if wanted < shape.size.min {
            object.doubt(Quality::Unshowable);
        }
        (missing == 0).then_some(Witness { value: Value::Object(members), ..object })
    }
}

const DOUBTFUL_KEYS: Quality = Quality::Doubtful("patternProperties");
