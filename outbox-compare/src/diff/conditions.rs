//! Compares the `if`, `not` and dependencies of two shapes.

use super::{Both, Change, Match, SIDES, Slot, Walk, outline};
use crate::Rule;
use crate::kind::Kind;
use crate::terms::{Condition, Shape, Term};

impl<'a> Walk<'_, 'a> {
    pub(super) fn conditions(&mut self, matched: &Match<'a>) {
        let Both { mut old, mut new } = Both::each(|side| {
            let shared = &matched.shapes[side.other()].conditions;
            let own = matched.shapes[side].conditions.iter().copied();
            self.terms.budget.spend(own.len() * shared.len() / 64);
            own.filter(|it| it.then != Term::ANY && !shared.contains(it)).collect::<Vec<_>>()
        });
        new.retain(|it| !self.is_about_an_addition(matched, it));
        // Where only a consequence changed, the change has a place inside it.
        let has_consequence =
            |it: &Condition| it.then != Term::NEVER && !matched.shapes.old.kind.is_scalar();
        old.retain(|before| {
            let same_case = |it: &Condition| it.when == before.when && has_consequence(it);
            let found = new.iter().position(same_case).filter(|_| has_consequence(before));
            if let Some(at) = found {
                let then = Both { old: before.then, new: new.remove(at).then };
                self.consequences(matched, before.when, then);
            }
            found.is_none()
        });
        if new.is_empty() {
            for gone in old.extract_if(.., |it| has_consequence(it)) {
                self.consequences(matched, gone.when, Both { old: gone.then, new: Term::ANY });
            }
        } else if old.is_empty() {
            for added in new.extract_if(.., |it| has_consequence(it)) {
                self.consequences(matched, added.when, Both { old: Term::ANY, new: added.then });
            }
        }

        let unmatched = Both { old, new };
        let mut proofs = Vec::new();
        for side in SIDES {
            for condition in &unmatched[side.other()] {
                let mut shape = Shape::clone(&matched.shapes[side]);
                let violation = self.terms.without(condition.when, condition.then);
                shape.conditions.push(Condition { when: Term::ANY, then: violation });
                proofs.push(self.proof(matched, side, None, shape));
            }
        }
        let texts =
            unmatched.map(|it| outline::conditions(self.terms, matched.shapes.old.kind, it));
        let variant = matched.variant.clone();
        self.report(Change { proofs, variant, ..Change::new(Rule::ConditionChanged, texts) });
    }

    /// Whether a condition applies only beside a newly added property, which no old message has.
    fn is_about_an_addition(&self, matched: &Match<'a>, condition: &Condition) -> bool {
        let is_added = |name: &str| {
            matched.shapes.old.member(name).is_none()
                && matched.shapes.new.member(name).is_some_and(|it| it.declared)
                && self.was_free(matched, name)
        };
        matched.shapes.new.kind == Kind::Object
            && (self.terms.shapes(condition.when, Kind::Object).iter())
                .all(|case| case.members.iter().any(|it| it.required && is_added(&it.name)))
    }

    /// Compares two consequences on the values that both sides otherwise accept.
    fn consequences(&mut self, matched: &Match<'a>, when: Term, then: Both<Term>) {
        let Some(mut common) = self.terms.meet(&matched.shapes.old, &matched.shapes.new) else {
            return;
        };
        common.conditions.clear();
        let common = self.terms.shape(common);
        self.descend(matched, Slot::Itself, then.map(|&then| self.terms.all([common, when, then])));
    }
}
