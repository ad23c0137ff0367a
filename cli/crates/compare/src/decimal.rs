//! Exact decimal numbers, so that `u64::MAX` and `0.1` mean what they say.

use std::cmp::Ordering;
use std::fmt;

use serde_json::Number;

/// `digits` times ten to the `exponent`. `digits` never ends in zero, so equal numbers are equal
/// structs. Arithmetic answers `None` where a result needs more than 38 digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Decimal {
    digits: i128,
    exponent: i32,
}

impl Decimal {
    pub const ZERO: Self = Self { digits: 0, exponent: 0 };
    pub const ONE: Self = Self { digits: 1, exponent: 0 };

    pub fn new(mut digits: i128, mut exponent: i32) -> Self {
        if digits == 0 {
            return Self::ZERO;
        }
        while digits % 10 == 0 {
            digits /= 10;
            exponent = exponent.saturating_add(1);
        }
        Self { digits, exponent }
    }

    /// A float counts as the shortest decimal that reads back as it, which is the literal that
    /// was written unless that had more digits than a float holds.
    pub fn of(number: &Number) -> Self {
        match number.as_i128() {
            Some(integer) => Self::new(integer, 0),
            None => Self::parse(&number.to_string()).unwrap_or(Self::ZERO),
        }
    }

    /// Reads a JSON number literal.
    pub fn parse(literal: &str) -> Option<Self> {
        let (mantissa, exponent) = literal.split_once(['e', 'E']).unwrap_or((literal, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = format!("{whole}{fraction}");
        let significant = all.trim_end_matches('0');
        if matches!(significant, "" | "-") {
            return Some(Self::ZERO);
        }
        let zeros = i32::try_from(all.len() - significant.len()).ok()?;
        let shift = zeros.checked_sub(i32::try_from(fraction.len()).ok()?)?;
        let exponent = exponent.parse::<i32>().ok()?.checked_add(shift)?;
        (exponent.unsigned_abs() < 10_000).then_some(Self::new(significant.parse().ok()?, exponent))
    }

    /// The nearest JSON number, which `Decimal::of` may or may not read back unchanged.
    pub fn to_number(self) -> Option<Number> {
        let integer = self.scaled_to(0).and_then(Number::from_i128);
        integer.or_else(|| Number::from_f64(self.to_f64()))
    }

    pub fn to_f64(self) -> f64 {
        format!("{}e{}", self.digits, self.exponent).parse().unwrap_or(f64::NAN)
    }

    pub fn is_integer(self) -> bool {
        self.exponent >= 0
    }

    /// The power of ten of the leading digit.
    pub fn magnitude(self) -> i32 {
        self.exponent + self.digits.unsigned_abs().checked_ilog10().unwrap_or(0) as i32
    }

    pub fn is_multiple_of(self, step: Self) -> bool {
        if self.digits == 0 {
            return true;
        }
        // What is left of the step must divide the extra powers of ten.
        let mut rest = step.digits.unsigned_abs() / gcd(self.digits, step.digits);
        for _ in 0..(self.exponent - step.exponent).min(128) {
            rest /= gcd(rest as i128, 10);
        }
        self.exponent >= step.exponent && rest == 1
    }

    /// The least common multiple of two positive numbers.
    pub fn lcm(self, other: Self) -> Option<Self> {
        if self.is_multiple_of(other) || other.is_multiple_of(self) {
            return Some(self.max(other));
        }
        let (left, right, exponent) = self.aligned(other)?;
        Some(Self::new((left / gcd(left, right) as i128).checked_mul(right)?, exponent))
    }

    /// How many whole steps fit, rounded towards negative infinity. The step is positive.
    pub fn floor_div(self, step: Self) -> Option<i128> {
        if self.digits == 0 || self.magnitude() < step.magnitude() {
            return Some(-i128::from(self.digits < 0));
        }
        let (left, right, _) = self.aligned(step)?;
        left.checked_div_euclid(right)
    }

    pub fn times(self, factor: i128) -> Option<Self> {
        Some(Self::new(self.digits.checked_mul(factor)?, self.exponent))
    }

    fn scaled_to(self, exponent: i32) -> Option<i128> {
        let shift = u32::try_from(self.exponent - exponent).ok()?;
        self.digits.checked_mul(10_i128.checked_pow(shift)?)
    }

    fn aligned(self, other: Self) -> Option<(i128, i128, i32)> {
        let exponent = self.exponent.min(other.exponent);
        Some((self.scaled_to(exponent)?, other.scaled_to(exponent)?, exponent))
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        self.digits.signum().cmp(&other.digits.signum()).then_with(|| match self.aligned(*other) {
            Some((left, right, _)) => left.cmp(&right),
            // The one that overflowed is the further from zero.
            None if self.digits > 0 => self.exponent.cmp(&other.exponent),
            None => other.exponent.cmp(&self.exponent),
        })
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scaled_to(0) {
            Some(integer) => write!(out, "{integer}"),
            None if (-20..0).contains(&self.exponent) => write!(out, "{}", self.to_f64()),
            None => write!(out, "{}e{}", self.digits, self.exponent),
        }
    }
}

fn gcd(left: i128, right: i128) -> u128 {
    let (mut left, mut right) = (left.unsigned_abs(), right.unsigned_abs());
    while right != 0 {
        (left, right) = (right, left % right);
    }
    left
}
