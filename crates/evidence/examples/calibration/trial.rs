//! One simulated comparison: made-up scores, put through the real signed rule and assessment.

use pairproof_evidence::Sides;
use pairproof_evidence::assessment::{
    Assessment, Look, MetricScores, Scope, Signed, Study, Verdict,
};
use pairproof_stats::{self as stats, Loss, Newcombe, PairedCounts};
use rand::{Rng, SeedableRng, rngs::StdRng};
use rand_distr::{Exp1, StandardNormal};
use rayon::prelude::*;

/// How many words of two answers are compared.
pub(crate) const WORDS: i32 = 48;

/// Where records come from. In each, the subject's true loss is the given one.
#[derive(Clone, Copy)]
pub(crate) enum Population {
    /// Right or wrong, with these rates of losses and gains.
    Flips { lost: f64, gained: f64 },
    /// NLL that rises by this share on average, each record by a draw of this shape.
    Nll(f64, Shape),
    /// NLL that moves by about 5% either way, and not at all on average.
    NllNoise,
    /// Divergences with this mean, each record by a draw of this shape.
    Divergence(f64, Shape),
    /// Two servers' divergences from the baseline's other answer: the baseline's mean, and the subject's excess.
    Excess { own: f64, excess: f64, shape: Shape },
    /// Two servers' agreement with that answer, up to the first of 48 words that differs: the chance of that at
    /// each word for the baseline, and for the subject.
    Partings(Sides<f64>),
    /// Scores from 0 to 1 that are mostly unchanged: a loss, the size of one, and the rate of gains.
    Sparse { loss: f64, size: Size, gain_rate: f64 },
    /// Ratings of 4 or 5, of which a few fall to 1: a loss, and the share that waver between the two.
    Ratings { loss: f64, wavering: f64 },
    /// Similarities near 0.88 that all move, of which a few fall to 0, with this loss.
    Dense { loss: f64 },
}

/// How a record's rise is spread around its mean.
#[derive(Clone, Copy)]
pub(crate) enum Shape {
    Normal,
    Exponential,
    Lognormal,
    /// One record in twenty takes most of it.
    Spikes,
}

/// How far a sparse score moves.
#[derive(Clone, Copy)]
pub(crate) enum Size {
    Uniform,
    Fixed(f64),
    /// Nearly all, while every other score wavers.
    Noisy,
    /// Mostly a tenth, and one time in ten nearly all.
    Mixed,
}

impl Population {
    pub(crate) fn draw(self, rng: &mut StdRng) -> Sides<f64> {
        let (luck, normal): (f64, f64) = (rng.random(), rng.sample(StandardNormal));
        match self {
            Self::Flips { lost, gained } => Sides {
                baseline: f64::from(luck < 0.5),
                subject: f64::from((lost..0.5 + gained).contains(&luck)),
            },
            Self::Divergence(mean, shape) => {
                let times = match shape {
                    Shape::Normal => (1.0 + normal / 5.0).max(0.0),
                    Shape::Exponential => rng.sample(Exp1),
                    Shape::Lognormal => (normal - 0.5).exp(),
                    Shape::Spikes => {
                        (normal / 5.0 - 0.02).exp() * if luck < 0.05 { 10.5 } else { 0.5 }
                    }
                };
                Sides { baseline: 0.0, subject: mean * times }
            }
            Self::Excess { own, excess, shape } => {
                let mut draw = |mean| Self::Divergence(mean, shape).draw(rng).subject;
                Sides { baseline: draw(own), subject: draw(own + excess) }
            }
            Self::Partings(chances) => chances.map(|chance| {
                let parting = (0..WORDS).find(|_| rng.random_bool(chance));
                parting.map_or(1.0, |same| f64::from(same) / f64::from(same + 1))
            }),
            Self::Nll(rise, shape) => {
                let noise: f64 = rng.sample(StandardNormal);
                let times = match shape {
                    Shape::Normal => 1.0 + 4.0 * noise,
                    Shape::Exponential => rng.sample(Exp1),
                    Shape::Lognormal => (noise - 0.5).exp(),
                    Shape::Spikes => noise / 2.0 + if luck < 0.05 { 20.0 } else { 0.0 },
                };
                let baseline = (normal / 2.0).exp();
                Sides { baseline, subject: baseline * (1.0 + rise * times) }
            }
            Self::Dense { loss } => {
                let other: f64 = rng.sample(StandardNormal);
                let [baseline, subject] = [normal, other].map(|noise| 0.88 + noise / 100.0);
                Sides { baseline, subject: if luck < loss / 0.88 { 0.0 } else { subject } }
            }
            Self::NllNoise => {
                let baseline = luck + 0.5;
                Sides { baseline, subject: baseline * (1.0 + normal / 20.0) }
            }
            Self::Ratings { loss, wavering } => {
                let baseline = 4.0 + f64::from(normal > 0.0);
                let subject = if rng.random_bool(wavering) { 9.0 - baseline } else { baseline };
                Sides { baseline, subject: if luck < loss / 3.5 { 1.0 } else { subject } }
            }
            Self::Sparse { loss, size, gain_rate } => {
                let noise = if matches!(size, Size::Noisy) { normal / 1000.0 } else { 0.0 };
                let (mean, size) = match size {
                    Size::Noisy => (0.95, 0.95),
                    Size::Uniform => (0.5, rng.random()),
                    Size::Fixed(size) => (size, size),
                    Size::Mixed => (0.185, if rng.random_bool(0.1) { 0.95 } else { 0.1 }),
                };
                match luck - gain_rate {
                    ..0.0 => Sides { baseline: 1.0 - size, subject: 1.0 },
                    rest if rest < gain_rate + loss / mean => {
                        Sides { baseline: 1.0, subject: 1.0 - size }
                    }
                    _ => Sides { baseline: 0.6, subject: 0.6 + noise },
                }
            }
        }
    }

    fn loss(self) -> Loss {
        match self {
            Self::Nll(..) | Self::NllNoise => Loss::RelativeRise,
            Self::Divergence(..) | Self::Excess { .. } => Loss::Distance,
            Self::Partings(_) => Loss::Disagreement,
            _ => Loss::Fall,
        }
    }
}

/// How simulated scores are compared.
#[derive(Clone, Copy)]
pub(crate) struct Trial {
    pub(crate) population: Population,
    pub(crate) margin: f64,
    /// How many equal slices the policy names.
    pub(crate) slices: usize,
    /// Whether signed bootstraps are computed, or taken for passes.
    pub(crate) resample: bool,
}

impl Trial {
    pub(crate) fn assess(self, scores: &[Sides<f64>]) -> Assessment {
        Assessment::of(&self.study(scores))
    }

    /// The assessment that a run with `--stop-early` ends with.
    pub(crate) fn assess_in_looks(self, scores: &[Sides<f64>]) -> Option<Assessment> {
        let sizes = Look::sizes(scores.len());
        sizes.iter().zip(1..).find_map(|(size, number)| {
            let mut look = Look::new(number, sizes.len(), scores.len());
            (look.all_scopes, look.all_rows) = (1 + self.slices, 1 + self.slices);
            let study = Study { look: Some(look), ..self.study(&scores[..*size]) };
            Some(Assessment::of(&study)).filter(|it| it.ends_run(&study))
        })
    }

    fn study(self, scores: &[Sides<f64>]) -> Study {
        let all = 0..scores.len();
        let scope = |members: Vec<usize>| {
            let sides =
                Sides::<Vec<f64>>::new(|side| members.iter().map(|at| scores[*at][side]).collect());
            let signed = Signed { passed: self.signed_pass(&sides), relative_width: None };
            Scope { name: String::new(), members, signed: Some(vec![signed]), is_task: false }
        };
        let slices =
            (0..self.slices).map(|slice| all.clone().skip(slice).step_by(self.slices).collect());
        let scopes: Vec<_> = [all.clone().collect()].into_iter().chain(slices).map(scope).collect();
        let passed = scopes.iter().flat_map(|it| it.signed.iter().flatten()).all(|it| it.passed);
        let signed_verdict = if passed { Verdict::Pass } else { Verdict::Regression };
        let scores = scores.iter().copied().map(Some).collect();
        let metric = MetricScores::new("", self.population.loss(), self.margin, scores);
        Study { scopes, ..Study::new("", metric, Signed::default(), signed_verdict) }
    }

    /// The assessments of many seeded runs.
    pub(crate) fn repeat(
        self,
        runs: u64,
        draw: impl Fn(&mut StdRng) -> Vec<Sides<f64>> + Sync,
    ) -> Vec<Assessment> {
        let run = |seed| self.assess(&draw(&mut StdRng::seed_from_u64(seed)));
        (0..runs).into_par_iter().map(run).collect()
    }

    pub(crate) fn signed_pass(self, Sides { baseline, subject }: &Sides<Vec<f64>>) -> bool {
        let worst = match self.population {
            Population::Flips { .. } => PairedCounts::tally(baseline, subject)
                .newcombe(Newcombe::V2)
                .map(|it| -it.lower / 100.0),
            _ if !self.resample => return true,
            Population::Nll(..) | Population::NllNoise => {
                stats::ratio_interval(baseline, subject, &[0; 32]).map(|it| it.upper - 1.0)
            }
            Population::Divergence(..) | Population::Excess { .. } => {
                stats::mean_difference_interval(baseline, subject, "seed").map(|it| it.upper)
            }
            Population::Partings(_)
            | Population::Sparse { .. }
            | Population::Ratings { .. }
            | Population::Dense { .. } => {
                stats::mean_difference_interval(baseline, subject, "seed").map(|it| -it.lower)
            }
        };
        worst.is_ok_and(|worst| worst <= self.margin)
    }
}
