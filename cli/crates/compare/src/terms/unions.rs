//! Tells the branches of a union apart, so that wide unions cost linear time.

use std::borrow::Cow;
use std::rc::Rc;

use super::{Scalar, Scalars, Shape, Term, Terms};
use crate::Map;
use crate::kind::Kind;

/// An index of shapes by their tags. Shapes with tags but none in common are disjoint.
///
/// A scalar's tags are its values. An object's are the values of one required property, or the
/// name of its only property: serde's internal, adjacent and external tagging.
pub(crate) struct Tags<'a> {
    /// The property that holds the tag, if one does.
    pub property: Option<Cow<'a, str>>,
    tags: Vec<Option<Scalars<'a>>>,
    tagged: Map<Scalar<'a>, Vec<usize>>,
    untagged: Vec<usize>,
}

impl<'a> Tags<'a> {
    pub fn of(terms: &Terms<'a>, shapes: &[Rc<Shape<'a>>]) -> Self {
        let property = best_tag(terms, shapes);
        let tags_of = |shape: &Rc<Shape<'a>>| match (&property, &shape.members[..]) {
            (Some(name), _) => terms.required_values(shape, name),
            (None, [only]) if only.required && shape.is_closed() => {
                Some([Scalar::String(only.name.clone())].into_iter().collect())
            }
            (None, _) => shape.values.clone(),
        };
        let tags: Vec<_> = shapes.iter().map(tags_of).collect();
        let (mut tagged, mut untagged) = (Map::<_, Vec<_>>::default(), Vec::new());
        for (at, tags) in tags.iter().enumerate() {
            match tags {
                Some(tags) => {
                    terms.budget.spend(tags.len());
                    tags.iter().for_each(|tag| tagged.entry(tag.clone()).or_default().push(at));
                }
                None => untagged.push(at),
            }
        }
        Self { property, tags, tagged, untagged }
    }

    pub fn get(&self, at: usize) -> Option<&Scalars<'a>> {
        self.tags[at].as_ref()
    }

    /// The other shapes that may share a value with this one, in order.
    pub fn overlapping(&self, at: usize) -> Vec<usize> {
        let mut others: Vec<_> = match &self.tags[at] {
            Some(tags) => {
                let same = tags.iter().filter_map(|tag| self.tagged.get(tag)).flatten();
                same.chain(&self.untagged).copied().collect()
            }
            None => (0..self.tags.len()).collect(),
        };
        others.retain(|&other| other != at);
        others.sort_unstable();
        others.dedup();
        others
    }
}

/// The property whose fixed values tell the most shapes apart.
fn best_tag<'a>(terms: &Terms<'a>, shapes: &[Rc<Shape<'a>>]) -> Option<Cow<'a, str>> {
    let mut value_sets: Map<&Cow<'a, str>, Map<Scalars<'a>, ()>> = Map::default();
    for member in shapes.iter().flat_map(|shape| &shape.members).filter(|it| it.required) {
        if let Some(values) = terms.listed_values(member.term) {
            value_sets.entry(&member.name).or_default().insert(values, ());
        }
    }
    // A constant is a likelier tag than an enum that happens to differ between the shapes.
    let rank = |sets: &Map<Scalars, ()>| {
        (sets.keys().filter(|values| values.len() == 1).count(), sets.len())
    };
    let useful = value_sets.iter().filter(|(_, sets)| sets.len() > 1);
    let best = useful.max_by_key(|&(name, sets)| (rank(sets), std::cmp::Reverse(name)));
    best.map(|(&name, _)| name.clone())
}

impl<'a> Terms<'a> {
    /// The values of a term, if it lists them all and they are scalars.
    pub fn listed_values(&self, term: Term) -> Option<Scalars<'a>> {
        let kinds = self.kinds(term);
        if kinds.has(Kind::Object) || kinds.has(Kind::Array) {
            return None;
        }
        let mut lists = Vec::new();
        for kind in kinds.iter() {
            for shape in self.shapes(term, kind).iter() {
                lists.push(shape.values.clone()?);
            }
        }
        match &lists[..] {
            [only] => Some(only.clone()),
            _ => Some(lists.iter().flat_map(|list| list.iter().cloned()).collect()),
        }
    }

    /// The values of a property, if it is required and they are listed.
    pub fn required_values(&self, shape: &Shape<'a>, name: &str) -> Option<Scalars<'a>> {
        self.listed_values(shape.member(name).filter(|member| member.required)?.term)
    }

    /// The shapes of `oneOf`: each excludes the other branches that it might overlap.
    pub(super) fn exactly_one(&self, branches: &[Term], kind: Kind) -> Vec<Rc<Shape<'a>>> {
        let (mut shapes, mut branch_of) = (Vec::new(), Vec::new());
        for (branch, &term) in branches.iter().enumerate() {
            shapes.extend_from_slice(&self.shapes(term, kind));
            branch_of.resize(shapes.len(), branch);
        }
        let tags = Tags::of(self, &shapes);
        for (at, shape) in shapes.iter_mut().enumerate() {
            let mut overlapping_branches: Vec<_> =
                tags.overlapping(at).iter().map(|&it| branch_of[it]).collect();
            if !self.budget.spend(overlapping_branches.len()) {
                break;
            }
            overlapping_branches.dedup();
            for other in overlapping_branches.into_iter().filter(|&other| other != branch_of[at]) {
                Rc::make_mut(shape).exclude(branches[other]);
            }
        }
        shapes
    }

    /// Replaces the shapes that list their values by one that lists those they really admit.
    pub(super) fn merge_listed(&self, mut shapes: Vec<Rc<Shape<'a>>>) -> Vec<Rc<Shape<'a>>> {
        let listed: Vec<_> = shapes.extract_if(.., |shape| shape.values.is_some()).collect();
        let Some(first) = listed.first() else { return shapes };
        let mut merged = Shape::any(first.kind);
        let mut values = Vec::new();
        for shape in &listed {
            let all = shape.values.iter().flat_map(|values| values.iter());
            values.extend(all.filter(|value| self.has_scalar(shape, value)).cloned());
            merged.notes.labels.extend(&shape.notes.labels);
            merged.notes.known.extend(&shape.notes.known);
            merged.notes.examples.extend(&shape.notes.examples);
        }
        if !values.is_empty() {
            merged.values = Some(values.into_iter().collect());
            shapes.insert(0, Rc::new(merged));
        }
        shapes
    }
}
