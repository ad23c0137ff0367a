//! Counts the work and the recursion of one comparison.

use std::cell::Cell;

use crate::Limit;
use crate::limits::{MAX_NESTING, MAX_WORK};

/// Once a limit is passed, every step gives up at once with an arbitrary answer, and
/// [`Budget::check`] turns the whole result into an error.
#[derive(Default)]
pub(crate) struct Budget {
    work: Cell<u64>,
    depth: Cell<usize>,
    passed: Cell<Option<Limit>>,
}

impl Budget {
    /// Counts steps, and says whether to go on.
    pub fn spend(&self, steps: usize) -> bool {
        self.work.set(self.work.get().saturating_add(steps as u64));
        if self.work.get() > MAX_WORK {
            self.pass(Limit::Work);
        }
        self.passed.get().is_none()
    }

    /// Runs one level of a recursion through a schema, unless a limit has been passed. A level
    /// of nesting takes up to two of these: its node, and a combinator in it.
    pub fn nested<T>(&self, level: impl FnOnce() -> T) -> Option<T> {
        self.descend(1, level)
    }

    /// Runs one level of a recursion through a payload, unless a limit has been passed.
    pub fn nested_value<T>(&self, level: impl FnOnce() -> T) -> Option<T> {
        self.descend(2, level)
    }

    fn descend<T>(&self, halves: usize, level: impl FnOnce() -> T) -> Option<T> {
        if self.depth.get() > 2 * MAX_NESTING {
            self.pass(Limit::Nesting);
        }
        self.spend(1).then(|| {
            self.depth.update(|depth| depth + halves);
            let result = level();
            self.depth.update(|depth| depth - halves);
            result
        })
    }

    pub fn is_half_spent(&self) -> bool {
        self.work.get() > MAX_WORK / 2
    }

    pub fn check(&self) -> Result<(), Limit> {
        self.passed.get().map_or(Ok(()), Err)
    }

    fn pass(&self, limit: Limit) {
        self.passed.update(|first| first.or(Some(limit)));
    }
}
