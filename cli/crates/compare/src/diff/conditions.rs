//! Compares the `if`, `not` and dependencies of two shapes.

use super::{Both, Claim, MatchedShapes, Position, SIDES, Walk, sketch};
use crate::kind::Kind;
use crate::terms::{Condition, Shape, Term};
use crate::{Rule, Side};

impl<'a> Walk<'_, 'a> {
    pub(super) fn conditions(&mut self, matched: &MatchedShapes<'a>) {
        let Both { mut old, mut new } = Both::each(|side| {
            let shared = &matched.shapes[side.other()].conditions;
            let own = matched.shapes[side].conditions.iter().copied();
            self.terms.budget.spend(own.len() * shared.len() / 64);
            own.filter(|it| it.then != Term::ANY && !shared.contains(it)).collect::<Vec<_>>()
        });
        old.retain(|it| !self.is_triggered_by(it, |name| self.is_removed(matched, name)));
        new.retain(|it| !self.is_triggered_by(it, |name| self.is_added(matched, name)));
        // Where only a consequence changed, the change has a place inside it.
        let has_consequence =
            |it: &Condition| it.then != Term::NEVER && !matched.shapes.old.kind.is_scalar();
        for before in std::mem::take(&mut old) {
            let same_case = |it: &Condition| it.when == before.when && has_consequence(it);
            match new.iter().position(same_case).filter(|_| has_consequence(&before)) {
                Some(at) => {
                    let then = Both { old: before.then, new: new.remove(at).then };
                    self.consequences(matched, before.when, then);
                }
                None => old.push(before),
            }
        }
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
        let texts = unmatched.map(|it| sketch::conditions(self.terms, matched.shapes.old.kind, it));
        let variant = matched.variant.clone();
        self.report(Claim { proofs, variant, ..Claim::new(Rule::ConditionChanged, texts) });
    }

    /// Whether a condition applies only to objects that hold one of the chosen properties.
    pub(super) fn is_triggered_by(
        &self,
        condition: &Condition,
        is_chosen: impl Fn(&str) -> bool,
    ) -> bool {
        let cases = self.terms.shapes(condition.when, Kind::Object);
        !cases.is_empty()
            && (cases.iter())
                .all(|case| case.members.iter().any(|it| it.required && is_chosen(&it.name)))
    }

    /// No old message has such a property.
    fn is_added(&self, matched: &MatchedShapes<'a>, name: &str) -> bool {
        matched.shapes.old.member(name).is_none()
            && matched.shapes.new.member(name).is_some_and(|it| it.declared)
            && self.was_free(matched, name)
    }

    /// No new message has such a property, and its removal is a finding of its own.
    fn is_removed(&self, matched: &MatchedShapes<'a>, name: &str) -> bool {
        matched.shapes.new.member(name).is_none()
            && matched.shapes.old.member(name).is_some_and(|it| it.declared)
            && self.terms.property(&matched.shapes.new, name) == Term::ANY
            && self.is_unknown_to(matched, Side::New, name)
    }

    /// Compares two consequences on the values that both sides otherwise accept.
    fn consequences(&mut self, matched: &MatchedShapes<'a>, when: Term, then: Both<Term>) {
        let Some(mut common) = self.terms.meet(&matched.shapes.old, &matched.shapes.new) else {
            return;
        };
        common.conditions.clear();
        let common = self.terms.shape(common);
        self.descend(
            matched,
            Position::Itself,
            then.map(|&then| self.terms.all([common, when, then])),
        );
    }
}
