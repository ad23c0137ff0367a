//! Exact decimal numbers, so that `u64::MAX` and `0.1` mean what they say.

use std::fmt;
use std::hash::{Hash, Hasher};

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, One, ToPrimitive, Zero};
use num_integer::Integer;
use serde_json::Number;

/// Many `multipleOf` together could have a common multiple of any size. This is about 600 digits.
const MAX_LCM_BITS: u64 = 2048;

/// Made only from JSON's 64-bit numbers, so an exponent stays within a few hundred.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Decimal(BigDecimal);

impl Decimal {
    /// `digits` times ten to the `exponent`.
    pub fn new(digits: impl Into<BigInt>, exponent: i64) -> Self {
        Self(BigDecimal::new(digits.into(), -exponent))
    }

    /// A float counts as the shortest decimal that reads back as it, which is the literal that
    /// was written unless that had more digits than a float holds.
    pub fn of(number: &Number) -> Self {
        match number.as_i128() {
            Some(integer) => Self::new(integer, 0),
            None => Self(number.to_string().parse().unwrap_or_default()),
        }
    }

    /// Whether a JSON number literal, which may have any length and exponent, is this number.
    pub fn is_written_as(&self, literal: &str) -> bool {
        let parts = |number: &BigDecimal| number.normalized().into_bigint_and_scale();
        literal.len() < 1000 && literal.parse().is_ok_and(|it| parts(&it) == parts(&self.0))
    }

    /// The nearest JSON number, which `Decimal::of` may or may not read back unchanged.
    pub fn to_number(&self) -> Option<Number> {
        self.to_i128().and_then(Number::from_i128).or_else(|| Number::from_f64(self.to_f64()))
    }

    pub fn to_f64(&self) -> f64 {
        self.0.to_scientific_notation().parse().unwrap_or(f64::NAN)
    }

    pub fn is_integer(&self) -> bool {
        self.0.is_integer()
    }

    pub fn is_one(&self) -> bool {
        self.0.is_one()
    }

    /// The power of ten of the leading digit.
    pub fn magnitude(&self) -> i64 {
        self.0.order_of_magnitude()
    }

    /// The step is positive, here and in `floor_to` and `plus`.
    pub fn is_multiple_of(&self, step: &Self) -> bool {
        (&self.0 % &step.0).is_zero()
    }

    /// The greatest multiple of `step` that is not above this.
    pub fn floor_to(&self, step: &Self) -> Self {
        let (number, step, exponent) = self.aligned(step);
        Self::new(number.prev_multiple_of(&step), exponent)
    }

    pub fn plus(&self, times: i8, step: &Self) -> Self {
        Self(&self.0 + &step.0 * times)
    }

    /// The least common multiple of two positive numbers, unless it is too large to work with.
    pub fn lcm(&self, other: &Self) -> Option<Self> {
        let (left, right, exponent) = self.aligned(other);
        Some(left.lcm(&right))
            .filter(|it| it.bits() <= MAX_LCM_BITS)
            .map(|it| Self::new(it, exponent))
    }

    fn to_i128(&self) -> Option<i128> {
        self.0.to_i128().filter(|_| self.is_integer())
    }

    /// The digits of both at one exponent, and that exponent.
    fn aligned(&self, other: &Self) -> (BigInt, BigInt, i64) {
        let scale = self.0.fractional_digit_count().max(other.0.fractional_digit_count());
        let digits = |number: &Self| number.0.with_scale(scale).into_bigint_and_scale().0;
        (digits(self), digits(other), -scale)
    }
}

/// `BigDecimal` gives 1.5 and 15 one hash, and subschemas with one hash count as the same.
impl Hash for Decimal {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.to_i128() {
            Some(integer) => (true, integer).hash(state),
            None => (false, self.0.normalized().into_bigint_and_scale()).hash(state),
        }
    }
}

/// Waiver fingerprints hash this text.
impl fmt::Display for Decimal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.to_i128(), self.0.normalized().into_bigint_and_scale()) {
            (Some(integer), _) => write!(out, "{integer}"),
            (_, (digits, 0)) => write!(out, "{digits}"),
            (_, (_, 1..=20)) => write!(out, "{}", self.to_f64()),
            (_, (digits, scale)) => write!(out, "{digits}e{}", -scale),
        }
    }
}
