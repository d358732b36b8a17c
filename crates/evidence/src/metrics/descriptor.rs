//! What is known of a metric.

use pairproof_canon::json::Value;
use pairproof_canon::{Result, bail, ensure};
use pairproof_stats::Loss;

use crate::Sides;
use crate::captured::{Record, Run};
use crate::derived::Ranking;
use crate::judged::JudgedMetric;

/// The margin of most metrics: in points, or in per cent of a loss.
pub const USUAL_MARGIN: f64 = 2.0;
/// A margin this large was probably meant as points: margins in a metric's own unit are far smaller.
const LIKELY_POINTS: f64 = 0.5;

/// One metric.
#[derive(Clone, Copy, Debug)]
pub struct Descriptor {
    /// What `--metric` calls the metric.
    pub name: &'static str,
    /// The format's name for the metric, if it differs from `name`.
    pub long_name: Option<&'static str>,
    /// The unit of the metric's scores.
    pub unit: &'static str,
    /// What counts as a loss, which also gives the metric's direction and range.
    pub loss: Loss,
    /// Whether every score is 0 or 1.
    pub is_binary: bool,
    /// What `--margin` counts in.
    pub margin_unit: MarginUnit,
    /// The default of `--margin`.
    pub usual_margin: f64,
    /// How a verifier derives the metric's scores.
    pub derivation: Derivation,
    /// How a report words the metric, if it is a distance from the baseline.
    pub distance: Option<&'static DistanceWords>,
}

/// What a margin counts in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarginUnit {
    /// Hundredths of a score that lies between 0 and 1.
    Points,
    /// Per cent of the baseline's mean.
    PerCent,
    /// The unit of the scores.
    Own,
}

/// What a score follows from.
#[derive(Clone, Copy, Debug)]
pub enum Derivation {
    /// The format's own likelihood of the expected text.
    Likelihood,
    /// The format's own scorer of this name.
    Scorer,
    /// A function of one accepted answer and the output. The best answer's score counts.
    Output(fn(&Value, &Value) -> Result<f64>),
    /// The likelihoods of a question's choices, ranked in this way.
    Choice(Ranking),
    /// Figures that a measure has put into the record's context.
    Figures(&'static Figures),
    /// A judge's replies, which the record's context holds.
    Judged(JudgedMetric),
}

/// How scores follow from figures in the records' contexts.
#[derive(Debug)]
pub struct Figures {
    /// The figures' name, under which a record's context holds them or lists them as unjudged.
    pub key: &'static str,
    /// The score of a record that the metric does not apply to. The format needs one, and an assessment
    /// leaves it out.
    pub unjudged: f64,
    /// One record's score.
    pub score: fn(&Record) -> Result<f64>,
    /// Fails if the sides' figures cannot both be true.
    pub check_runs: fn(&Sides<Run>) -> Result<()>,
}

/// The words for a distance from the baseline, which is a change and not a loss.
#[derive(Debug, PartialEq, Eq)]
pub struct DistanceWords {
    /// As in "the subject … by".
    pub verb: &'static str,
    /// As in "cannot rule out a …".
    pub noun: &'static str,
    /// What follows a number.
    pub unit: &'static str,
    /// What to do about a regression.
    pub advice: &'static str,
    /// The notes that every report on this distance includes.
    pub notes: &'static [&'static str],
}

impl Descriptor {
    /// A metric whose scores lie between 0 and 1, and are better when higher.
    pub const fn share(name: &'static str, derivation: Derivation) -> Self {
        Self {
            name,
            long_name: None,
            unit: "score",
            loss: Loss::Fall,
            is_binary: false,
            margin_unit: MarginUnit::Points,
            usual_margin: USUAL_MARGIN,
            derivation,
            distance: None,
        }
    }

    /// A metric that scores 1 for what is right, and 0 for all else.
    pub const fn right_or_wrong(name: &'static str, derivation: Derivation) -> Self {
        Self { is_binary: true, ..Self::share(name, derivation) }
    }

    /// Whether the metric needs only an output and its expected answer, so that a table can be scored by it.
    pub fn scores_outputs(&self) -> bool {
        matches!(self.derivation, Derivation::Scorer | Derivation::Output(_))
    }

    /// The metric's margin: `named` if given, else the one `for_all` of the `metrics`, else the usual one.
    pub fn margin(&self, named: Option<f64>, for_all: Option<f64>, metrics: usize) -> Result<f64> {
        match (named, for_all) {
            (None, Some(margin))
                if self.margin_unit == MarginUnit::Own
                    && (metrics > 1 || margin >= LIKELY_POINTS) =>
            {
                let (name, unit) = (self.name, self.distance.map_or(self.unit, |it| it.unit));
                bail!(
                    "the margin of `{name}` is in {unit}, and {margin} may be meant as points";
                    hint: "give each metric its own, as in `--margin {name}={}`", self.usual_margin
                )
            }
            _ => Ok(named.or(for_all).unwrap_or(self.usual_margin)),
        }
    }
}

/// The margin, unless it is negative or above `highest`.
pub fn check_margin(margin: f64, highest: f64) -> Result<f64> {
    let range =
        if highest == f64::MAX { "0 or more".to_owned() } else { format!("from 0 to {highest}") };
    ensure!((0.0..=highest).contains(&margin), "`--margin` must be {range}, not {margin}");
    Ok(margin)
}

/// Per cent as a share, through decimal text, so that 0.7 is 0.007 and not its neighbour.
pub fn share(per_cent: f64) -> f64 {
    format!("{per_cent:.12}e-2").parse().unwrap_or(f64::NAN)
}
