//! Paired scores as independent units, and what they show about the subject's loss.

use crate::tango::{CORRECTION, tango};
use crate::unit::Unit;
use crate::{Bounds, Level, PairedCounts, Undefined, finite, reweight, sum, worse};

/// Resampling fewer units than this says too little to pass on.
pub const FEWEST_TO_RESAMPLE: usize = 30;

/// A change under this share of the range counts partly as none, so noise cannot hide that few changed.
const NOISE: f64 = 0.005;

/// What counts as a loss.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// A lower score.
    Fall,
    /// A higher score.
    Rise,
    /// A higher score, as a share of the baseline's mean.
    RelativeRise,
    /// A distance from the baseline. It has no upper limit, and the baseline's own is usually 0.
    Distance,
    /// A lower share of agreement with the baseline. Like a distance, it is tested against the margin.
    Disagreement,
}

impl Loss {
    /// Whether a higher score is better.
    pub fn is_fall(self) -> bool {
        matches!(self, Self::Fall | Self::Disagreement)
    }

    /// How much worse the subject's score is, in score units.
    pub fn between(self, baseline: f64, subject: f64) -> f64 {
        if self.is_fall() { baseline - subject } else { subject - baseline }
    }
}

/// One record's scores.
#[derive(Clone, Copy, Debug)]
pub struct Observation {
    /// The baseline's score.
    pub baseline: f64,
    /// The subject's score.
    pub subject: f64,
    /// Records with the same number are one unit.
    pub cluster: usize,
    /// How much the record counts in a mean, relative to the other records.
    pub weight: f64,
}

/// Paired scores, grouped into independent units.
#[derive(Clone, Debug)]
pub struct Sample {
    /// The units, sorted so that neither ids nor order can move an interval.
    pub(crate) units: Vec<Unit>,
    pub(crate) loss: f64,
    /// The records' table, if every score is 0 or 1.
    flips: Option<PairedCounts>,
    /// The units' table, if each is as right or wrong as one record.
    pub(crate) binary: Option<PairedCounts>,
    /// How far a score can move. A relative loss has no such limit.
    range: Option<f64>,
    /// Whether `range` only spans the scores that were seen, and is no limit on others.
    is_open_ended: bool,
    pub(crate) is_distance: bool,
    /// The level of the sample's interval.
    pub(crate) level: Level,
    /// The least loss that an unseen unit is assumed to have, per unit of its `base`.
    feared: f64,
}

impl Sample {
    /// Groups the records. Each keeps its weight, whatever the size of its cluster. `range` holds
    /// every score that is possible; a relative loss has none, and ignores it.
    pub fn new(records: &[Observation], loss: Loss, range: Bounds) -> Result<Self, Undefined> {
        let is_relative = loss == Loss::RelativeRise;
        let scores = || records.iter().flat_map(|record| [record.baseline, record.subject]);
        let is_distance = matches!(loss, Loss::Distance | Loss::Disagreement);
        let has_range = loss.is_fall() || loss == Loss::Rise;
        let is_bounded = has_range && !is_distance && range == Bounds::SHARE;
        let is_even = records.windows(2).all(|two| two[0].weight == two[1].weight);
        let is_binary = is_bounded && is_even && scores().all(|score| score.fract() == 0.0);

        let mut sorted = records.to_vec();
        sorted.sort_by_key(|record| record.cluster);
        let clusters = || sorted.chunk_by(|one, other| one.cluster == other.cluster);
        let unit = |members: &[Observation]| {
            members.iter().fold(Unit::default(), |unit, record| {
                let weight = if is_even { 1.0 } else { record.weight };
                Unit {
                    loss: unit.loss + weight * loss.between(record.baseline, record.subject),
                    base: unit.base + weight * if is_relative { record.baseline } else { 1.0 },
                }
            })
        };
        let mut units: Vec<Unit> = clusters().map(unit).collect();
        units.sort_by(|a, b| a.loss.total_cmp(&b.loss).then(a.base.total_cmp(&b.base)));
        let total = |part: fn(&Unit) -> f64| sum(&units.iter().map(part).collect::<Vec<_>>());
        let (lost, base) = (total(|unit| unit.loss)?, total(|unit| unit.base)?);
        if base <= 0.0 {
            return Err(if units.is_empty() { Undefined::Empty } else { Undefined::ZeroBaseline });
        }

        let is_like_one_record = |members: &[Observation]| {
            let scores = |record: &Observation| (record.baseline, record.subject);
            members.len() * units.len() == records.len()
                && members.iter().all(|record| scores(record) == scores(&members[0]))
        };
        let binary = (is_binary && clusters().all(is_like_one_record))
            .then(|| tally(clusters().map(|members| &members[0]), loss));
        let flips = is_binary.then(|| tally(records.iter(), loss));
        let range = has_range.then_some(range.upper - range.lower);
        let loss = finite(lost / base)? + 0.0;
        let level = Level::USUAL;
        Ok(Self {
            loss,
            units,
            flips,
            binary,
            range,
            is_open_ended: false,
            is_distance,
            level,
            feared: 0.0,
        })
    }

    /// Marks the scores as having no worst value, like losses and costs.
    pub fn open_ended(self) -> Self {
        Self { is_open_ended: true, ..self }
    }

    /// Sets the level of the sample's interval.
    pub fn at_level(self, level: Level) -> Self {
        Self { level, ..self }
    }

    /// Makes the interval allow for an unseen unit with the loss `feared`.
    pub fn fearing(self, feared: f64) -> Self {
        Self { feared, ..self }
    }

    /// The estimated loss. A gain is negative.
    pub fn loss(&self) -> f64 {
        self.loss
    }

    /// How many independent units there are.
    pub fn units(&self) -> usize {
        self.units.len()
    }

    /// The records' table, if every score is 0 or 1.
    pub fn flips(&self) -> Option<PairedCounts> {
        self.flips
    }

    /// Whether the interval comes from the bootstrap, and not from Tango's score.
    pub fn is_resampled(&self) -> bool {
        self.binary.is_none()
    }

    /// The calibrated interval of the loss.
    pub fn interval(&self) -> Result<Bounds, Undefined> {
        if let Some(counts) = self.binary {
            return Ok(tango_of(counts, self.level));
        }
        let mut bounds = self.replicates().interval(self.level);
        // Clusters can only take information away.
        if let Some(unclustered) = self.flips.map(|it| tango_of(it, self.level)) {
            bounds.lower = bounds.lower.min(unclustered.lower);
            bounds.upper = bounds.upper.max(unclustered.upper);
        }
        // No score moves by more than its range, and a relative loss cannot fall below zero.
        let (least, most) = self.range.map_or((-1.0, f64::INFINITY), |range| (-range, range));
        Ok(Bounds {
            lower: finite(bounds.lower)?.max(least).min(self.loss) + 0.0,
            upper: finite(bounds.upper)?.min(most).max(self.loss) + 0.0,
        })
    }

    fn replicates(&self) -> reweight::Replicates {
        let unseen = self.unseen();
        // A distance has a gain only where the baseline has some distance from itself.
        let largest_gain = self.units.first().map_or(0.0, |unit| (-unit.loss).max(0.0));
        let gain = if self.is_distance { largest_gain } else { unseen.loss };
        let worst = Unit { loss: unseen.loss.max(self.feared * unseen.base), ..unseen };
        reweight::Replicates::new(&self.units, worst, gain)
    }

    /// The one-sided probability of so large a loss, if the subject were no different. Any changed
    /// subject has some distance, so a distance is tested against `margin` instead of 0.
    pub fn probability(&self, margin: f64) -> f64 {
        match self.binary {
            None if self.is_distance => self.replicates().share_within(margin),
            Some(counts) => counts.mcnemar_worse(),
            None => worse::sign_flip(self.units.iter().map(|unit| unit.loss)),
        }
    }

    /// The change that the sample may have missed. For bounded scores it is the whole range (Gaffke's bound).
    /// For others it is the largest change seen, and nears the scores' span if few scores change.
    pub(crate) fn unseen(&self) -> Unit {
        let count = self.units.len() as f64;
        let base = self.units.iter().map(|unit| unit.base).sum::<f64>() / count;
        let largest = self.units.iter().map(|unit| unit.loss.abs()).fold(0.0, f64::max);
        let Some(range) = self.range else { return Unit { loss: largest, base } };
        // A record is likelier to lie in a large cluster than in a small one.
        let size = self.units.iter().map(|unit| unit.base * unit.base).sum::<f64>() / base / count;
        let stillness =
            |unit: &Unit| (1.0 - unit.loss.abs() / (unit.base * range * NOISE)).max(0.0);
        let unchanged: f64 = self.units.iter().map(stillness).sum();
        let reach = if self.is_open_ended { unchanged / count } else { 1.0 };
        Unit { loss: largest.max(size * range * reach), base: size }
    }
}

fn tally<'a>(records: impl Iterator<Item = &'a Observation>, loss: Loss) -> PairedCounts {
    let right = |score: f64| if loss == Loss::Fall { score } else { 1.0 - score };
    let (baseline, subject): (Vec<_>, Vec<_>) =
        records.map(|record| (right(record.baseline), right(record.subject))).unzip();
    PairedCounts::tally(&baseline, &subject)
}

fn tango_of(PairedCounts { both, lost, gained, neither }: PairedCounts, level: Level) -> Bounds {
    tango(lost.into(), gained.into(), (both + lost + gained + neither).into(), CORRECTION, level)
}
