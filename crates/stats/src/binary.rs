//! Paired outcomes that are right or wrong.

use std::hint::black_box;

use num_bigint::BigUint;

use crate::{Bounds, Undefined, level::Z, sum::scale};

/// The two-by-two table of paired binary outcomes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PairedCounts {
    /// Both sides are right.
    pub both: u32,
    /// Only the baseline is right.
    pub lost: u32,
    /// Only the subject is right.
    pub gained: u32,
    /// Neither is right.
    pub neither: u32,
}

/// The versions of `newcombe_hybrid_score_paired`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Newcombe {
    /// Version 1, whose interval has no width if no pair is discordant, however few pairs there are.
    V1,
    /// Version 2, the current one.
    V2,
}

impl PairedCounts {
    /// Counts pairs of scores, where 1 is right.
    pub fn tally(baseline: &[f64], subject: &[f64]) -> Self {
        let mut counts = Self::default();
        for (baseline, subject) in baseline.iter().zip(subject) {
            match (*baseline == 1.0, *subject == 1.0) {
                (true, true) => counts.both += 1,
                (true, false) => counts.lost += 1,
                (false, true) => counts.gained += 1,
                (false, false) => counts.neither += 1,
            }
        }
        counts
    }

    /// The exact two-sided McNemar probability: an exact fraction, rounded once.
    pub fn mcnemar(self) -> f64 {
        let (discordant, fewer) =
            (u64::from(self.lost) + u64::from(self.gained), self.lost.min(self.gained));
        let (mut term, mut total) = (BigUint::from(1_u8), BigUint::from(1_u8));
        for taken in 1..=u64::from(fewer) {
            term = term * (discordant + 1 - taken) / taken;
            total += &term;
        }
        // The value is total / 2^(discordant - 1). Bits below 53 digits or below 2^-1074 are dropped.
        let dropped = total.bits().saturating_sub(53).max(discordant.saturating_sub(1075));
        let kept = u64::try_from(&total >> dropped).unwrap_or(u64::MAX);
        let half = dropped.checked_sub(1).filter(|half| total.bit(*half));
        let round_up =
            half.is_some_and(|half| kept % 2 == 1 || total.trailing_zeros() < Some(half));
        let exponent = i32::try_from(1 + dropped as i64 - discordant as i64).unwrap_or(0);
        scale((kept + u64::from(round_up)) as f64, exponent).min(1.0)
    }

    /// The exact one-sided McNemar probability of at least `lost` losses.
    pub fn mcnemar_worse(self) -> f64 {
        match (self.lost, self.gained) {
            (0, _) => 1.0,
            (lost, gained) if lost > gained => self.mcnemar() / 2.0,
            (lost, gained) => {
                1.0 - Self { lost: lost - 1, gained: gained + 1, ..self }.mcnemar() / 2.0
            }
        }
    }

    /// Newcombe's interval for subject minus baseline, in percentage points.
    pub fn newcombe(self, version: Newcombe) -> Result<Bounds, Undefined> {
        let [a, b, c, d] = [self.both, self.lost, self.gained, self.neither].map(f64::from);
        let n = a + b + c + d;
        if n == 0.0 {
            return Err(Undefined::Empty);
        }
        let (pb, baseline) = wilson(a + b, n);
        let (ps, subject) = wilson(a + c, n);

        let (covariance, spread) = match version {
            Newcombe::V1 if b + c == 0.0 => return Ok(Bounds { lower: 0.0, upper: 0.0 }),
            Newcombe::V1 => (a / n - ps * pb, (ps * (1.0 - ps) * pb * (1.0 - pb)).sqrt()),
            Newcombe::V2 => {
                let margins: u128 =
                    [a + b, c + d, a + c, b + d].map(|sum| sum as u128).iter().product();
                let cross = a * d - b * c;
                ((cross.abs() - n / 2.0).max(0.0).copysign(cross), (margins as f64).sqrt())
            }
        };
        let phi = if spread == 0.0 { 0.0 } else { (covariance / spread).clamp(-1.0, 1.0) };
        let arm = |x: f64, y: f64| (square(x) + square(y) - 2.0 * phi * x * y).max(0.0).sqrt();

        Ok(Bounds {
            lower: ((ps - pb) - arm(ps - subject.lower, baseline.upper - pb)).max(-1.0) * 100.0,
            upper: ((ps - pb) + arm(subject.upper - ps, pb - baseline.lower)).min(1.0) * 100.0,
        })
    }
}

/// The share of `n` trials that are `right`, and Wilson's 95% interval of it. `n` must be positive.
pub fn wilson(right: f64, n: f64) -> (f64, Bounds) {
    let p = right / n;
    let weight = 1.0 + Z * Z / n;
    let middle = (p + Z * Z / (2.0 * n)) / weight;
    let radius = Z * (p * (1.0 - p) / n + Z * Z / (4.0 * n * n)).sqrt() / weight;
    (p, Bounds { lower: (middle - radius).max(0.0), upper: (middle + radius).min(1.0) })
}

/// The C library's `pow(x, 2)`, which the format prescribes and which is not always `x * x`. The
/// exponent is hidden so that the compiler cannot turn the call into that product.
fn square(x: f64) -> f64 {
    x.powf(black_box(2.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mcnemar_is_exact_down_to_the_subnormals() {
        let of = |lost, gained| PairedCounts { lost, gained, ..PairedCounts::default() }.mcnemar();
        assert_eq!([of(0, 0), of(3, 3), of(0, 5), of(6, 1)], [1.0, 1.0, 0.0625, 0.125]);
        assert_eq!([of(1075, 0), of(1076, 0)], [5e-324, 0.0]);
    }

    #[test]
    fn one_side_of_mcnemar_is_a_binomial_tail() {
        let of =
            |lost, gained| PairedCounts { lost, gained, ..PairedCounts::default() }.mcnemar_worse();
        assert_eq!(
            [of(0, 4), of(1, 3), of(2, 2), of(3, 1), of(4, 0)].map(|it| it * 16.0),
            [16.0, 15.0, 11.0, 5.0, 1.0]
        );
    }
}
