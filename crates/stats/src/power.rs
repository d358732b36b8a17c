//! How likely more units like a sample's are to settle a comparison.

use crate::normal::{self, bisect};
use crate::tango::{self, CORRECTION};
use crate::{FEWEST_TO_RESAMPLE, Sample};

/// How often a suggested number of records should settle a comparison.
const POWER: f64 = 0.8;
/// The largest count that is tried. If it falls short, no count is suggested.
const MOST: f64 = 1e9;

/// The least count, from `fewest` on, at which the chance of settling reaches 80%.
pub fn enough(fewest: f64, chance: impl Fn(f64) -> f64) -> Option<f64> {
    let is_short = |count: f64| chance(count) < POWER;
    match is_short(fewest) {
        true => (!is_short(MOST))
            .then(|| (bisect(44, fewest, MOST, is_short) - 1e-4).ceil().max(fewest)),
        false => Some(fewest),
    }
}

/// What larger samples would show, if this one's rates were the true ones.
#[derive(Clone, Copy, Debug)]
pub struct Outlook<'a> {
    sample: &'a Sample,
    moments: Moments,
    margin: f64,
    /// The quantile that the test of "worse" must pass.
    z: f64,
}

impl<'a> Outlook<'a> {
    /// The outlook of a sample. `level` is the level of the test of "worse".
    pub fn new(sample: &'a Sample, margin: f64, level: f64) -> Self {
        Self { sample, moments: Moments::of(sample), margin, z: normal::quantile(level) }
    }

    /// Whether larger samples would settle as a pass, rather than as a regression.
    pub fn is_pass(&self) -> bool {
        self.sample.loss < self.margin
    }

    /// The chance that `units` units settle the comparison in the way that [`Self::is_pass`] predicts.
    pub fn chance(&self, units: f64) -> f64 {
        if self.is_pass() && self.sample.is_resampled() && units < FEWEST_TO_RESAMPLE as f64 {
            return 0.0;
        }
        // `luck` is how many standard errors the sample strays in the unhelpful direction.
        let settles = |luck: f64| match self.is_pass() {
            true => self.passes(units, luck),
            false if self.sample.is_distance => {
                self.moments.is_wholly_past(units, luck, self.margin, self.z)
            }
            false => self.moments.shows_loss(units, luck, self.margin, self.z),
        };
        if settles(-2.0) { normal::tail(-bisect(20, -2.0, 8.0, settles)) } else { 0.0 }
    }

    /// Whether the interval ends within the margin in a sample of this many units.
    fn passes(&self, count: f64, luck: f64) -> bool {
        let Moments { loss, variance, skew, unseen, .. } = self.moments;
        let level = self.sample.level;
        let excess = luck * (count * variance).sqrt();
        let shift = if variance > 0.0 { excess / variance } else { 0.0 };
        if let Some(counts) = self.sample.binary {
            let rate = |part: u32| f64::from(part) / self.sample.units() as f64;
            let lost = rate(counts.lost) * (count + shift * (1.0 - loss));
            let gained = rate(counts.gained) * (count - shift * (1.0 + loss));
            let [lost, gained] = [lost, gained].map(|part| part.clamp(0.0, count));
            return self.margin >= 1.0
                || !tango::is_within(lost, gained, count, CORRECTION, level, self.margin);
        }
        // The Cornish-Fisher quantile of the bootstrap's weighted total.
        let squares = (count * variance + shift * skew).max(0.0) + unseen * unseen;
        let cubes = count * skew + unseen * unseen * unseen;
        let lean =
            if squares > 0.0 { (level.z * level.z - 1.0) / 3.0 * cubes / squares } else { 0.0 };
        loss + (excess + unseen + level.z * squares.sqrt() + lean) / (count + 1.0) <= self.margin
    }
}

/// How units vary about the sample's loss, in the loss's own scale.
#[derive(Clone, Copy, Debug)]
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

    /// Whether a distance's interval begins past the margin in a sample of this many units.
    fn is_wholly_past(&self, count: f64, luck: f64, margin: f64, z: f64) -> bool {
        let spread = (count * self.variance).sqrt();
        count * self.loss - luck * spread - z * spread.hypot(self.loss) > (count + 1.0) * margin
    }

    /// Whether a sample of this many units shows a regression.
    fn shows_loss(&self, count: f64, luck: f64, margin: f64, z: f64) -> bool {
        let Self { loss, variance, skew, step, .. } = *self;
        let shortfall = luck * (count * variance).sqrt();
        let total = count * loss - shortfall;
        let per_loss = 2.0 * loss + if variance > 0.0 { skew / variance } else { 0.0 };
        let squares = count * (variance + loss * loss) - shortfall * per_loss;
        total > count * margin && total - step > z * squares.max(step * step).sqrt()
    }
}
