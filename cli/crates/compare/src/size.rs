//! How many characters, items or properties a value may have.

/// An inclusive range, in which `u64::MAX` stands for no limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Size {
    pub min: u64,
    pub max: u64,
}

impl Size {
    pub const ANY: Self = Self { min: 0, max: u64::MAX };

    pub fn exactly(size: u64) -> Self {
        Self { min: size, max: size }
    }

    pub fn at_least(min: u64) -> Self {
        Self { min, ..Self::ANY }
    }

    pub fn at_most(max: u64) -> Self {
        Self { max, ..Self::ANY }
    }

    pub fn and(self, other: Self) -> Self {
        Self { min: self.min.max(other.min), max: self.max.min(other.max) }
    }

    pub fn has(self, size: usize) -> bool {
        (self.min..=self.max).contains(&(size as u64))
    }

    pub fn is_empty(self) -> bool {
        self.min > self.max
    }

    /// The ranges below and above this one.
    pub fn outside(self) -> impl Iterator<Item = Self> {
        let below = self.min.checked_sub(1).map(Self::at_most);
        below.into_iter().chain(self.max.checked_add(1).map(Self::at_least))
    }
}
