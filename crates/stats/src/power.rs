//! How many units it would take to settle a comparison.

use crate::normal::{self, Z, last_where};
use crate::tango::{self, CORRECTION};
use crate::{FEWEST_TO_RESAMPLE, Sample};

/// The quantile of luck that four samples in five do better than.
const UNLUCKY: f64 = 0.8416212335729143;
/// Beyond this many units, the answer is that no number would do.
const MOST: f64 = 1e9;

impl Sample {
    /// How many units like these settle the comparison four times in five: as a pass if the loss
    /// is under the margin, and otherwise as a regression, tested at `level`.
    pub fn units_needed(&self, margin: f64, level: f64) -> Option<f64> {
        let moments = Moments::of(self);
        let needed = if self.loss < margin {
            let fewest = if self.is_resampled() { FEWEST_TO_RESAMPLE as f64 } else { 1.0 };
            fewest_where(fewest, |count| self.upper_bound(&moments, count) <= margin)
        } else {
            let z = normal::quantile(level);
            fewest_where(1.0, |count| moments.shows_loss(count, margin, z))
        };
        needed.map(f64::ceil)
    }

    /// The upper end of the interval in an unlucky sample of this many units.
    fn upper_bound(&self, moments: &Moments, count: f64) -> f64 {
        let Moments { loss, variance, skew, unseen, .. } = *moments;
        let excess = UNLUCKY * (count * variance).sqrt();
        let shift = if variance > 0.0 { excess / variance } else { 0.0 };
        if let Some(counts) = self.binary {
            let rate = |part: u32| f64::from(part) / self.units() as f64;
            let lost = rate(counts.lost) * (count + shift * (1.0 - loss));
            let gained = rate(counts.gained) * (count - shift * (1.0 + loss));
            return tango::upper(lost.min(count), gained.max(0.0), count, CORRECTION);
        }
        // The Cornish-Fisher quantile of the bootstrap's weighted total.
        let squares = (count * variance + shift * skew).max(0.0) + unseen * unseen;
        let cubes = count * skew + unseen * unseen * unseen;
        let lean = if squares > 0.0 { (Z * Z - 1.0) / 3.0 * cubes / squares } else { 0.0 };
        loss + (excess + unseen + Z * squares.sqrt() + lean) / (count + 1.0)
    }
}

/// How units vary about the sample's loss, in the loss's own scale.
#[derive(Clone, Copy)]
struct Moments {
    loss: f64,
    variance: f64,
    /// The third central moment.
    skew: f64,
    unseen: f64,
    /// The smallest change that is not zero.
    step: f64,
}

impl Moments {
    fn of(sample: &Sample) -> Self {
        let (count, loss) = (sample.units.len() as f64, sample.loss);
        let base = sample.units.iter().map(|unit| unit.base).sum::<f64>() / count;
        let residuals = || sample.units.iter().map(|unit| (unit.loss - loss * unit.base) / base);
        let changes = sample.units.iter().map(|unit| unit.loss.abs() / base);
        let unseen = sample.unseen();
        Self {
            loss,
            variance: residuals().map(|it| it * it).sum::<f64>() / count,
            skew: residuals().map(|it| it * it * it).sum::<f64>() / count,
            unseen: (unseen.loss - loss * unseen.base) / base,
            step: changes.filter(|change| *change > 0.0).fold(f64::INFINITY, f64::min),
        }
    }

    /// Whether a sample of this many units that is kind to the subject still shows a regression.
    fn shows_loss(&self, count: f64, margin: f64, z: f64) -> bool {
        let Self { loss, variance, skew, step, .. } = *self;
        let shortfall = UNLUCKY * (count * variance).sqrt();
        let total = count * loss - shortfall;
        let per_loss = 2.0 * loss + if variance > 0.0 { skew / variance } else { 0.0 };
        let squares = count * (variance + loss * loss) - shortfall * per_loss;
        total > count * margin && total - step > z * squares.max(step * step).sqrt()
    }
}

fn fewest_where(fewest: f64, settles: impl Fn(f64) -> bool) -> Option<f64> {
    match settles(fewest) {
        true => Some(fewest),
        false => settles(MOST).then(|| last_where(fewest, MOST, |count| !settles(count))),
    }
}
