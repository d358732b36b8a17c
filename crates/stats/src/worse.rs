//! Tests of whether the subject is worse than the baseline at all.

use crate::normal;

/// Up to this many changes, every way to swap the sides is counted.
const COUNTED: usize = 16;

/// The probability of a total loss this large if each unit's sides could as well be swapped. For
/// losses of one size it is McNemar's test.
pub(crate) fn sign_flip(losses: impl Iterator<Item = f64>) -> f64 {
    let losses: Vec<f64> = losses.filter(|loss| *loss != 0.0).collect();
    let largest = losses.iter().fold(0.0, |largest: f64, loss| largest.max(loss.abs()));
    let total: f64 = losses.iter().map(|loss| loss / largest).sum();
    let sizes: Vec<f64> = losses.iter().map(|loss| loss.abs() / largest).collect();
    if sizes.len() > COUNTED {
        // Totals lie at least this far apart, so half a step is the continuity correction.
        let step = 2.0 * sizes.iter().copied().fold(1.0, f64::min);
        return saddlepoint(&sizes, total - step / 2.0);
    }
    let totals = sizes.iter().fold(vec![0.0], |totals: Vec<f64>, size| {
        totals.iter().flat_map(|total| [total + size, total - size]).collect()
    });
    totals.iter().filter(|other| **other >= total - 1e-9).count() as f64 / totals.len() as f64
}

/// The tail of a sum of these sizes with random signs, by Barndorff-Nielsen's formula. Unlike a
/// normal curve, it stays right far out, and when one size dwarfs the rest.
fn saddlepoint(sizes: &[f64], total: f64) -> f64 {
    if total < 0.0 {
        return 1.0 - saddlepoint(sizes, -total);
    }
    let slope_and_curvature = |tilt: f64| {
        sizes.iter().fold((0.0, 0.0), |(slope, curvature), size| {
            let pull = libm::tanh(tilt * size);
            (slope + size * pull, curvature + size * size * (1.0 - pull * pull))
        })
    };
    // The slope is concave, so Newton's steps rise to the root without overshooting it.
    let (mut tilt, mut curvature) = (0.0, 0.0);
    for _ in 0..100 {
        let slope;
        (slope, curvature) = slope_and_curvature(tilt);
        let step = (total - slope) / curvature;
        if !step.is_finite() || step <= 1e-9 * tilt {
            break;
        }
        tilt += step;
    }
    let log_cosh = |x: f64| x + libm::log1p(libm::exp(-2.0 * x)) - std::f64::consts::LN_2;
    let exponent = tilt * total - sizes.iter().map(|size| log_cosh(tilt * size)).sum::<f64>();
    let root = (2.0 * exponent).max(0.0).sqrt();
    if root < 0.05 {
        return normal::tail(root);
    }
    let approximation = normal::tail(root + libm::log(tilt * curvature.sqrt() / root) / root);
    // Chernoff's bound holds at any tilt, and no outcome is rarer than one pattern of signs.
    approximation.min(libm::exp(-exponent)).max(libm::exp2(-(sizes.len() as f64)))
}

/// Holm's adjustment: the chance that any true hypothesis gets a value under a level is at most
/// that level.
pub fn holm(probabilities: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..probabilities.len()).collect();
    order.sort_by(|left, right| probabilities[*left].total_cmp(&probabilities[*right]));
    let (mut adjusted, mut floor) = (vec![1.0; order.len()], 0.0_f64);
    for (rank, index) in order.iter().enumerate() {
        floor = floor.max(probabilities[*index] * (order.len() - rank) as f64).min(1.0);
        adjusted[*index] = floor;
    }
    adjusted
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::PairedCounts;

    #[test]
    fn losses_of_one_size_give_mcnemars_probability() {
        for (lost, gained) in
            [(0, 0), (5, 0), (9, 3), (2, 7), (16, 6), (30, 12), (45, 50), (600, 400)]
        {
            let losses = [vec![0.3; lost as usize], vec![-0.3; gained as usize], vec![0.0; 9]];
            let exact = PairedCounts { lost, gained, ..PairedCounts::default() }.mcnemar_worse();
            let ratio = sign_flip(losses.concat().into_iter()) / exact;
            assert!((0.97..1.12).contains(&ratio), "{lost}, {gained}: {ratio}");
        }
    }

    #[test]
    fn one_huge_loss_does_not_hide_many_small_ones() {
        assert!(sign_flip([0.05; 200].into_iter().chain([100.0])) < 1e-50);
        let balanced = [0.05, -0.05].repeat(100).into_iter().chain([100.0]);
        assert!(sign_flip(balanced) > 0.1);
    }

    #[test]
    fn holm_steps_down_and_keeps_the_order() {
        assert_eq!(holm(&[0.25, 0.03125, 0.5, 0.0390625]), [0.5, 0.125, 0.5, 0.125]);
    }
}
