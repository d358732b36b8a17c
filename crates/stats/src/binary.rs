//! Paired outcomes that are right or wrong.

use std::hint::black_box;

use crate::{Bounds, Undefined};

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

    /// `newcombe_hybrid_score_paired_v2` for subject minus baseline, in percentage points.
    pub fn newcombe(self) -> Result<Bounds, Undefined> {
        let [a, b, c, d] = [self.both, self.lost, self.gained, self.neither].map(f64::from);
        let n = a + b + c + d;
        if n == 0.0 {
            return Err(Undefined::Empty);
        }
        let (pb, baseline) = wilson(a + b, n);
        let (ps, subject) = wilson(a + c, n);

        let margins: u128 = [a + b, c + d, a + c, b + d].map(|sum| sum as u128).iter().product();
        let cross = a * d - b * c;
        let shrunk = (cross.abs() - n / 2.0).max(0.0).copysign(cross);
        let phi = if margins == 0 { 0.0 } else { shrunk / (margins as f64).sqrt() };
        let phi = phi.clamp(-1.0, 1.0);
        let arm = |x: f64, y: f64| (square(x) + square(y) - 2.0 * phi * x * y).max(0.0).sqrt();

        Ok(Bounds {
            lower: ((ps - pb) - arm(ps - subject.lower, baseline.upper - pb)).max(-1.0) * 100.0,
            upper: ((ps - pb) + arm(subject.upper - ps, pb - baseline.lower)).min(1.0) * 100.0,
        })
    }
}

fn wilson(right: f64, n: f64) -> (f64, Bounds) {
    const Z: f64 = 1.959963984540054;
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

    /// Newcombe (1998), Table III, method 10, where the correlation is not negative.
    #[test]
    fn published_intervals() {
        for ([both, gained, lost, neither], lower, upper) in
            [([20, 12, 2, 16], 5.62, 32.92), ([54, 0, 0, 0], -6.64, 6.64)]
        {
            let bounds = PairedCounts { both, lost, gained, neither }.newcombe().unwrap();
            assert!((bounds.lower - lower).abs() < 0.005, "{bounds:?}");
            assert!((bounds.upper - upper).abs() < 0.005, "{bounds:?}");
        }
    }
}
