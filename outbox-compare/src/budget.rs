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

    /// Runs one level of a recursion, unless a limit has been passed.
    pub fn nested<T>(&self, level: impl FnOnce() -> T) -> Option<T> {
        // A level of a schema takes up to two here: its node, and a combinator in it.
        if self.depth.get() > 2 * MAX_NESTING {
            self.pass(Limit::Nesting);
        }
        self.spend(1).then(|| {
            self.depth.update(|depth| depth + 1);
            let result = level();
            self.depth.update(|depth| depth - 1);
            result
        })
    }

    pub fn check(&self) -> Result<(), Limit> {
        self.passed.get().map_or(Ok(()), Err)
    }

    fn pass(&self, limit: Limit) {
        self.passed.update(|first| first.or(Some(limit)));
    }
}
