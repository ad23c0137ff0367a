//! Finds an array with given items, length, counts and uniqueness.

use serde_json::Value;

use super::distinct::Taken;
use super::{Quality, Solver, Witness, best};
use crate::limits::MAX_EXAMPLE_ITEMS;
use crate::size::Size;
use crate::terms::{Count, Shape, Term};

/// The greatest `minContains` whose items are placed one by one.
const MAX_PLACED: u64 = 32;

impl<'a> Solver<'_, 'a> {
    pub(super) fn array(&self, shape: &Shape<'a>) -> Option<Witness> {
        if shape.counts.iter().any(|count| count.size.is_empty()) {
            return None;
        }
        let mut shape = shape.clone();
        let counts = shape.counts.clone();
        for count in counts.iter().filter(|count| count.size.max == 0) {
            shape.prefix.resize(shape.prefix.len().max(count.from), shape.items);
            for term in shape.prefix.iter_mut().skip(count.from).chain([&mut shape.items]) {
                *term = self.terms.without(*term, count.term);
            }
        }
        // A count that cannot be met alone would otherwise be retried for each way of the others.
        let is_hopeless = |count: &Count| {
            let mut positions = count.from..=shape.prefix.len().max(count.from);
            count.size.min > 0
                && !positions
                    .any(|at| self.is_inhabited(self.terms.both(shape.item(at), count.term)))
        };
        if counts.iter().any(is_hopeless) {
            return None;
        }
        self.place(&shape, &counts, 0, 0)
    }

    /// Tries each position from `start` on for the next item that the first count asks for.
    fn place(
        &self,
        shape: &Shape<'a>,
        counts: &[Count],
        placed: u64,
        start: usize,
    ) -> Option<Witness> {
        let Some((count, later)) = counts.split_first() else {
            return if shape.unique == Some(false) { self.repeat(shape) } else { self.fill(shape) };
        };
        if placed >= count.size.min.min(MAX_PLACED) {
            return self.place(shape, later, 0, 0);
        }
        let start = start.max(count.from);
        best((start..=shape.prefix.len().max(start)).filter_map(|at| {
            let shape = self.with_item(shape, at, count.term)?;
            self.terms.budget.nested(|| self.place(&shape, counts, placed + 1, at + 1))?
        }))
    }

    fn with_item(&self, shape: &Shape<'a>, at: usize, term: Term) -> Option<Shape<'a>> {
        let mut shape = self.terms.budget.spend(shape.weight()).then(|| shape.clone())?;
        self.terms.require_item(&mut shape, at, term);
        (!shape.size.is_empty() && self.is_inhabited(shape.prefix[at])).then_some(shape)
    }

    /// Tries each pair of positions for two equal items.
    fn repeat(&self, shape: &Shape<'a>) -> Option<Witness> {
        let pairs = (1..shape.prefix.len() + 2).flat_map(|at| (0..at).map(move |it| (it, at)));
        best(pairs.take_while(|_| self.terms.budget.spend(1)).filter_map(|(first, second)| {
            let item = self.solve(self.terms.both(shape.item(first), shape.item(second)))?;
            let is_exact = item.quality == Quality::Exact;
            let twin = if is_exact { self.terms.constant(&item.value) } else { Term::ANY };
            let shape = self.with_item(&self.with_item(shape, first, twin)?, second, twin)?;
            let mut array = self.fill(&shape)?;
            array.doubt(item.quality);
            Some(array)
        }))
    }

    /// Picks a value for each position that must exist.
    fn fill(&self, shape: &Shape<'a>) -> Option<Witness> {
        let mut array = Witness::new(Value::Null, Quality::Exact);
        let length = shape.size.min.min(MAX_EXAMPLE_ITEMS.max(shape.prefix.len() as u64 + 1));
        if length < shape.size.min {
            array.doubt(Quality::Unshowable);
        }
        let mut items = Vec::new();
        let mut taken = Taken::default();
        for at in 0..length as usize {
            let term = self.avoiding_limited_counts(shape, shape.item(at));
            let mut item = &*self.solve(term)?;
            let distinct;
            if shape.unique == Some(true) {
                distinct = self.take_distinct(term, &mut taken);
                // Running out proves nothing if earlier items had other choices.
                let had_choices = || (0..=at).any(|earlier| shape.item(earlier) != term);
                match &distinct {
                    Some(distinct) => item = distinct,
                    None if had_choices() => array.doubt(Quality::Doubtful("uniqueItems")),
                    None => return None,
                }
            }
            items.push(self.include(&mut array, item)?);
        }
        for count in
            shape.counts.iter().filter(|it| it.size.max > 0 && it.size != Size::at_least(1))
        {
            let counted = items.iter().skip(count.from);
            let number = counted.filter(|item| self.terms.admits(count.term, item)).count();
            if !count.size.has(number) || array.quality != Quality::Exact {
                array.doubt(Quality::Doubtful("contains"));
            }
        }
        Some(Witness { value: Value::Array(items), ..array })
    }

    /// Narrows an item, where it can, so that it adds to no count that has a maximum.
    fn avoiding_limited_counts(&self, shape: &Shape<'a>, term: Term) -> Term {
        let limited = shape.counts.iter().filter(|it| (1..u64::MAX).contains(&it.size.max));
        limited.fold(term, |term, count| {
            let narrowed = self.terms.without(term, count.term);
            if self.is_inhabited(narrowed) { narrowed } else { term }
        })
    }
}
