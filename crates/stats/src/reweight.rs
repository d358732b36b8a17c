//! The calibrated bootstrap: units get random weights, and one more stands for those not seen.
//!
//! A plain bootstrap knows only the losses in its sample, so it is too sure whenever large ones are
//! rare. Dirichlet weights with one worst case added are Gaffke's bound, which for right-or-wrong
//! scores is Clopper and Pearson's.

use std::sync::LazyLock;

use rayon::prelude::*;

use crate::unit::Unit;
use crate::{Bounds, Level};

const REPLICATES: usize = 4096;

/// Evenly spaced quantiles of the exponential distribution. Normalized, such weights are Dirichlet.
static WEIGHTS: LazyLock<[f64; REPLICATES]> =
    LazyLock::new(|| std::array::from_fn(|at| -libm::log((at as f64 + 0.5) / REPLICATES as f64)));

/// The total loss over the total base, under each set of weights.
pub(crate) struct Replicates {
    lower: Vec<f64>,
    upper: Vec<f64>,
}

impl Replicates {
    /// `unseen` is added for the upper end, and a unit of its size with this `gain` for the lower.
    pub(crate) fn new(units: &[Unit], unseen: Unit, gain: f64) -> Self {
        let weights = &*WEIGHTS;
        let replicate = |index: usize| {
            let ((loss, base), weight) =
                (weighted_totals(units, weights, index as u64), weights[index]);
            let base = base + weight * unseen.base;
            ((loss - weight * gain) / base, (loss + weight * unseen.loss) / base)
        };
        let batch = (1 << 18) / units.len().max(1) + 1;
        let (lower, upper) =
            (0..REPLICATES).into_par_iter().with_min_len(batch).map(replicate).unzip();
        Self { lower, upper }
    }

    pub(crate) fn interval(mut self, level: Level) -> Bounds {
        let beyond = ((REPLICATES as f64 * level.chance) as usize).saturating_sub(1);
        Bounds {
            lower: *self.lower.select_nth_unstable_by(beyond, f64::total_cmp).1,
            upper: *self.upper.select_nth_unstable_by(REPLICATES - 1 - beyond, f64::total_cmp).1,
        }
    }

    /// The p-value of a loss within the margin: at most the level exactly if the whole interval is past it.
    pub(crate) fn share_within(&self, margin: f64) -> f64 {
        let within = self.lower.iter().filter(|loss| **loss <= margin).count();
        if within == 0 { 0.0 } else { ((within + 1) as f64 / REPLICATES as f64).min(1.0) }
    }
}

fn weighted_totals(units: &[Unit], weights: &[f64; REPLICATES], replicate: u64) -> (f64, f64) {
    let (mut losses, mut bases) = ([0.0; 4], [0.0; 4]);
    let mut add = |counter: usize, four: &[Unit]| {
        let bits = splitmix(replicate << 32 | counter as u64);
        for (lane, unit) in four.iter().enumerate() {
            let weight = weights[(bits >> (16 * lane)) as usize % REPLICATES];
            losses[lane] += weight * unit.loss;
            bases[lane] += weight * unit.base;
        }
    };
    let (whole, rest) = units.as_chunks::<4>();
    whole.iter().enumerate().for_each(|(counter, four)| add(counter, four));
    add(whole.len(), rest);
    (losses.iter().sum(), bases.iter().sum())
}

/// SplitMix64's output at a position. It is written out, since no update may change a verdict.
fn splitmix(position: u64) -> u64 {
    let bits = position.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The exact upper limits for 0, 1 and 5 events in 100 trials.
    #[test]
    fn losses_of_one_get_clopper_and_pearsons_bound() {
        for (lost, exact) in [(0, 0.0362), (1, 0.0545), (5, 0.1128)] {
            let unit = |at| Unit { loss: f64::from(at < lost), base: 1.0 };
            let units: Vec<_> = (0..100).map(unit).collect();
            let upper = Replicates::new(&units, Unit { loss: 1.0, base: 1.0 }, 1.0)
                .interval(Level::USUAL)
                .upper;
            assert!((upper / exact - 1.0).abs() < 0.04, "{lost}: {upper}");
        }
    }
}
