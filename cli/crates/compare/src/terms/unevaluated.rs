//! `unevaluatedProperties` and `unevaluatedItems`, which depend on the branches that matched.

use std::rc::Rc;

use super::{Condition, Entry, Shape, Tags, Term, Terms};
use crate::kind::Kind;

/// The most combinations of branches that are spelt out.
const MAX_COMBINATIONS: usize = 512;

impl<'a> Terms<'a> {
    /// Holds whatever no keyword of a union's shapes has looked at to `rest`.
    pub(super) fn constrain_unevaluated(
        &self,
        shapes: Vec<Rc<Shape<'a>>>,
        rest: Term,
    ) -> Vec<Rc<Shape<'a>>> {
        let Some(kind) = shapes.first().map(|shape| shape.kind) else { return shapes };
        let exact = self.resolve_conditions(&shapes).and_then(|all| self.add_overlaps(all));
        // Before 2020-12, validators disagree on whether `contains` evaluates the items it matches.
        let is_disputed = |shape: &Rc<Shape>| {
            shape.counts.iter().any(|count| !shape.notes.contained.contains(&count.term))
        };
        if exact.as_ref().is_none_or(|all| all.iter().any(is_disputed)) {
            let is_object = kind == Kind::Object;
            let keyword = if is_object { "unevaluatedProperties" } else { "unevaluatedItems" };
            self.approximation.set(Some(keyword));
        }
        let mut shapes = exact.unwrap_or(shapes);
        for shape in shapes.iter_mut().map(Rc::make_mut) {
            if kind == Kind::Object {
                self.constrain_other_properties(shape, rest);
            } else {
                self.constrain_other_items(shape, rest);
            }
        }
        shapes
    }

    fn constrain_other_items(&self, shape: &mut Shape<'a>, rest: Term) {
        let evaluated = std::mem::replace(&mut shape.notes.evaluated_items, usize::MAX);
        if evaluated == usize::MAX {
            return;
        }
        let allowed = self.any(shape.notes.contained.iter().copied().chain([rest]));
        for term in shape.prefix.iter_mut().skip(evaluated) {
            *term = self.both(*term, allowed);
        }
        shape.items = self.both(shape.items, allowed);
    }

    fn constrain_other_properties(&self, shape: &mut Shape<'a>, rest: Term) {
        let evaluated = std::mem::replace(&mut shape.notes.evaluated_keys, vec![Term::ANY]);
        let key = self.not(self.any(evaluated));
        for member in shape.members.iter_mut().filter(|member| !member.declared) {
            if self.admits_text(key, &member.name) {
                member.term = self.both(member.term, rest);
            }
        }
        if key != Term::NEVER {
            shape.rules.push(Entry { key, value: rest });
        }
    }

    /// Splits each shape into the case where a condition applies and the case where it does not.
    fn resolve_conditions(&self, shapes: &[Rc<Shape<'a>>]) -> Option<Vec<Rc<Shape<'a>>>> {
        let mut waiting: Vec<_> = shapes.iter().rev().cloned().collect();
        let mut resolved = Vec::new();
        while let Some(mut shape) = waiting.pop() {
            let Some(at) = shape.conditions.iter().position(|it| it.then != Term::NEVER) else {
                resolved.push(shape);
                continue;
            };
            let Condition { when, then } = Rc::make_mut(&mut shape).conditions.remove(at);
            for case in [self.not(when), self.both(when, then)] {
                let cases = self.shapes(case, shape.kind);
                waiting.extend(cases.iter().filter_map(|it| self.meet(&shape, it)).map(Rc::new));
            }
            if waiting.len() + resolved.len() > shapes.len() + MAX_COMBINATIONS {
                return None;
            }
        }
        Some(resolved)
    }

    /// Adds a shape for each set of branches that a value can match at once.
    fn add_overlaps(&self, branches: Vec<Rc<Shape<'a>>>) -> Option<Vec<Rc<Shape<'a>>>> {
        let tags = Tags::of(self, &branches);
        // Each combination is listed with its last branch, and grows only by later ones.
        let mut all: Vec<_> = branches.iter().cloned().enumerate().collect();
        let mut next = 0;
        while let Some((last, shape)) = all.get(next).cloned() {
            for later in tags.overlapping(last).into_iter().filter(|&other| other > last) {
                all.extend(self.meet(&shape, &branches[later]).map(|it| (later, Rc::new(it))));
            }
            if all.len() > branches.len() + MAX_COMBINATIONS {
                return None;
            }
            next += 1;
        }
        Some(all.into_iter().map(|(_, shape)| shape).collect())
    }
}
