//! The paths from the whole payload to each pair that has a change.

use crate::Side;
use crate::budget::Budget;
use crate::diff::{Changes, Edge, Slot};
use crate::limits::MAX_PATHS;
use crate::terms::{Condition, Count, Entry, Shape, Size, Term, Terms};

/// Paths through the graph of pairs, the shortest first. None visits a pair twice.
pub(super) struct Trails<'c, 'a> {
    trails: Vec<Trail<'c, 'a>>,
    /// Whether some were left out, because of recursion or of their number.
    pub partial: bool,
    /// For each pair, whether paths to it were left out because of their number.
    pub capped: Vec<bool>,
}

struct Trail<'c, 'a> {
    pair: usize,
    /// The trail that this one extends, and by which edge.
    from: Option<(usize, &'c Edge<'a>)>,
}

impl<'c, 'a> Trails<'c, 'a> {
    pub fn through(changes: &'c Changes<'a>, budget: &Budget) -> Self {
        let leads_to_change = leads_to_change(changes);
        let trails = vec![Trail { pair: 0, from: None }];
        let mut all = Self { trails, partial: false, capped: vec![false; changes.pairs.len()] };
        let mut visits = vec![0; changes.pairs.len()];
        let mut at = 0;
        while at < all.trails.len() {
            let edges = changes.pairs[all.trails[at].pair].edges.iter();
            for edge in edges.filter(|edge| leads_to_change[edge.to]) {
                let returns = |step: &Edge| !budget.spend(1) || step.to == edge.to;
                let is_new = visits[edge.to] == 0 && edge.to != 0;
                if !is_new && (edge.to == 0 || all.capped[edge.to] || all.edges(at).any(returns)) {
                    all.partial = true;
                } else if visits[edge.to] >= MAX_PATHS {
                    (all.partial, all.capped[edge.to]) = (true, true);
                } else {
                    visits[edge.to] += 1;
                    all.trails.push(Trail { pair: edge.to, from: Some((at, edge)) });
                }
            }
            at += 1;
        }
        let mut waiting: Vec<_> = (0..all.capped.len()).filter(|&at| all.capped[at]).collect();
        while let Some(at) = waiting.pop() {
            let inner = changes.pairs[at].edges.iter().map(|edge| edge.to).filter(|&to| to != 0);
            waiting.extend(inner.filter(|&to| !std::mem::replace(&mut all.capped[to], true)));
        }
        all
    }

    /// Each trail, with the pair that it ends at.
    pub fn ends(&self) -> impl Iterator<Item = (usize, usize)> {
        self.trails.iter().map(|trail| trail.pair).enumerate()
    }

    /// A trail's edges, the innermost first.
    pub fn edges(&self, trail: usize) -> impl Iterator<Item = &'c Edge<'a>> {
        let steps = std::iter::successors(self.trails[trail].from, |step| self.trails[step.0].from);
        steps.map(|(_, edge)| edge)
    }
}

fn leads_to_change(changes: &Changes) -> Vec<bool> {
    let mut parents = vec![Vec::new(); changes.pairs.len()];
    for (at, pair) in changes.pairs.iter().enumerate() {
        pair.edges.iter().for_each(|edge| parents[edge.to].push(at));
    }
    let mut leads: Vec<_> = changes.pairs.iter().map(|pair| !pair.changes.is_empty()).collect();
    let mut waiting: Vec<_> = (0..leads.len()).filter(|&at| leads[at]).collect();
    while let Some(at) = waiting.pop() {
        waiting.extend(parents[at].iter().filter(|&&it| !std::mem::replace(&mut leads[it], true)));
    }
    leads
}

/// One side's outer values that hold a value of `inner` in the edge's slot.
pub(super) fn enclose<'a>(
    terms: &Terms<'a>,
    edge: &Edge<'a>,
    side: Side,
    inner: Term,
) -> Shape<'a> {
    let mut shape = Shape::clone(&edge.shapes[side]);
    match edge.slot {
        Slot::Member(ref name) => terms.require(&mut shape, name.clone(), inner),
        Slot::Entry(key) => shape.needs.push(Entry { key, value: inner }),
        Slot::Index(at) => terms.require_item(&mut shape, at, inner),
        Slot::Items(from) => shape.add_count(Count { from, term: inner, size: Size::at_least(1) }),
        Slot::Itself => shape.conditions.push(Condition { when: Term::ANY, then: inner }),
    }
    shape
}
