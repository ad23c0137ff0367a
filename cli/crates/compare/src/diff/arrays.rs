//! Compares the items of two arrays.

use super::{MatchedShapes, Position, Walk};

impl<'a> Walk<'_, 'a> {
    pub(super) fn arrays(&mut self, matched: &MatchedShapes<'a>) {
        let (old, new) = (&matched.shapes.old, &matched.shapes.new);
        let rest = old.prefix.len().max(new.prefix.len());
        // A position that only one side can have is a change of length, which is reported as such.
        for at in (0..=rest).take_while(|&at| (at as u64) < old.size.max.min(new.size.max)) {
            let position = if at < rest { Position::Index(at) } else { Position::Items(at) };
            self.descend(matched, position, matched.shapes.map(|shape| shape.item(at)));
        }
    }
}
