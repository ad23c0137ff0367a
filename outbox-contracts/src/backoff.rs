//! Exponential backoff with jitter.
//!
//! The count of failures is often stored in a table and read by another process. So the delay is
//! a function of that count, where retry crates offer an iterator that lives in one task.

use std::time::Duration;

/// Keeps the sum of now and any delay within what a clock can hold.
const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);

#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    pub min: Duration,
    pub max: Duration,
}

impl Backoff {
    /// The wait after `failures` in a row. Jitter takes up to half off [`Self::longest_delay`], so
    /// that things which failed together do not try again together.
    #[cfg(feature = "relay")]
    pub fn delay(self, failures: u32) -> Duration {
        self.longest_delay(failures).mul_f64(0.5 + fastrand::f64() / 2.0)
    }

    /// `min` after the first failure, doubled after each further one, and at most `max`.
    pub fn longest_delay(self, failures: u32) -> Duration {
        let doubled = self.min.saturating_mul(2_u32.saturating_pow(failures.saturating_sub(1)));
        doubled.min(self.max).min(YEAR)
    }
}

#[cfg(all(test, feature = "relay"))]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_limit_and_vary() {
        fastrand::seed(1);
        let backoff = Backoff { min: Duration::from_secs(2), max: Duration::from_secs(60) };
        for (failures, span) in [(1, 2.0), (2, 4.0), (5, 32.0), (6, 60.0), (u32::MAX, 60.0)] {
            let delays = [(); 20].map(|()| backoff.delay(failures).as_secs_f64());
            assert!(delays.iter().all(|delay| (span / 2.0..=span).contains(delay)), "{delays:?}");
            assert!(delays.iter().any(|delay| (delay - delays[0]).abs() > span / 10.0));
        }
    }
}
