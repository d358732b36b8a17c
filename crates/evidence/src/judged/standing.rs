//! How far a judge can be believed, by its controls, and what that does to a margin and an interval.

use std::collections::BTreeMap;

use pairproof_stats::Bounds;
use serde::Serialize;

use super::ballot::{Ballot, CONTROL};
use super::controls::{Control, ControlKind, control_count};
use super::metric::JudgedMetric;
use crate::Sides;
use crate::captured::{Pair, Record};

/// Unless the lower bound of its rate on the controls reaches this, a judge passes nothing.
pub const LEAST_RATE: f64 = 0.6;
/// The normal quantile of each end of a 95% interval.
const Z: f64 = 1.96;
/// The normal quantile of the chance that an equal subject passes on the records that are advised. It is
/// above that of 80%, since the judge's rate and the share of decided pairs are estimates too.
const Z_POWER: f64 = 1.15;
/// By how many standard errors the longer answers must win more often, before that counts as a liking.
const CLEAR_SLOPE: f64 = 3.0;
/// The fewest decided pairs on each side of equal length, for a line to show what holds there.
const FEWEST_AROUND_EQUAL: usize = 5;

/// How a judge did on its controls.
#[derive(Clone, Debug, Serialize)]
pub struct Standing {
    /// How many controls there were.
    pub controls: usize,
    /// The share that the judge got right, with a tie as a half. The controls that a bias helps with count as much
    /// as those that it hinders.
    pub rate: f64,
    /// The lower end of that rate's 95% interval.
    pub lower: f64,
    /// The rate on each kind of control.
    pub by_kind: BTreeMap<ControlKind, f64>,
    /// By how much the rate is higher where the right answer is the longer one.
    #[serde(skip)]
    liking_for_length: Bounds,
}

/// What a judge's faults do to one metric.
#[derive(Clone, Debug)]
pub struct Oversight {
    /// The metric.
    pub metric: JudgedMetric,
    /// How the judge did on its controls.
    pub standing: Standing,
    /// The policy's margin, before the judge's errors narrow it.
    pub stated_margin: f64,
    /// For each record, how much longer the subject's answer is, as a share of both: from -1 to 1.
    pub longer: Vec<f64>,
}

impl Standing {
    /// The standing of a judge with these scores on these controls.
    pub fn new(scored: &[(Control, f64)]) -> Self {
        let tally = |counts: &dyn Fn(&Control) -> bool| {
            let own = scored.iter().filter(|(control, _)| counts(control));
            let (count, sum) = own.fold((0.0, 0.0), |all, it| (all.0 + 1.0, all.1 + it.1));
            (if count > 0.0 { sum / count } else { 0.5 }, count)
        };
        let (easy, hard) = (tally(&|it| it.is_easy_for_bias), tally(&|it| !it.is_easy_for_bias));
        let rate = (easy.0 + hard.0) / 2.0;
        let (of_easy, of_hard) = (wilson(easy.0, easy.1), wilson(hard.0, hard.1));
        let gap = easy.0 - hard.0;
        let kinds = std::collections::BTreeSet::from_iter(scored.iter().map(|it| it.0.kind));
        Self {
            controls: scored.len(),
            rate,
            lower: wilson(rate, 4.0 / (1.0 / easy.1 + 1.0 / hard.1)).lower,
            by_kind: kinds.into_iter().map(|kind| (kind, tally(&|it| it.kind == kind).0)).collect(),
            // Newcombe's interval of a difference.
            liking_for_length: Bounds {
                lower: gap - libm::hypot(easy.0 - of_easy.lower, of_hard.upper - hard.0),
                upper: gap + libm::hypot(of_easy.upper - easy.0, hard.0 - of_hard.lower),
            },
        }
    }

    /// A kind of control that the judge gets wrong more often than right. A subject with that fault would gain by it.
    pub fn fooled_by(&self) -> Option<(ControlKind, f64)> {
        self.by_kind.iter().map(|(kind, rate)| (*kind, *rate)).find(|(_, rate)| *rate < 0.5)
    }

    /// Whether the judge has shown enough to pass a subject.
    pub fn can_see(&self) -> bool {
        self.lower >= LEAST_RATE && self.fooled_by().is_none()
    }

    /// The share of a loss that the judge shows at least. A judge that passes nothing counts as the worst that may.
    pub fn shrinkage(&self) -> f64 {
        shrinkage(self.lower)
    }
}

impl Oversight {
    /// The oversight of these pairs' judge.
    pub(crate) fn of(metric: JudgedMetric, stated_margin: f64, pairs: &[Pair<'_>]) -> Self {
        let ballots = pairs.iter().filter_map(|pair| Ballot::of(pair.baseline, CONTROL));
        let scored = Vec::from_iter(ballots.filter_map(|it| Some((it.control?, it.score()?))));
        let length =
            |it: &Record| it.output.as_str().map_or(0, |it| it.trim().chars().count()) as f64;
        let longer = |pair: &Pair<'_>| {
            let Sides { baseline, subject } = pair.map(length);
            (subject - baseline) / (subject + baseline).max(1.0)
        };
        Self {
            metric,
            standing: Standing::new(&scored),
            stated_margin,
            longer: pairs.iter().map(longer).collect(),
        }
    }

    /// The least and the most that the judge's liking for length may have added to the subject's lead. Each of
    /// `leads` is a record's index, and the subject's score minus the baseline's.
    pub fn gain_by_length(&self, leads: &[(usize, f64)]) -> Bounds {
        if self.metric != JudgedMetric::Preference || leads.is_empty() {
            return Bounds { lower: 0.0, upper: 0.0 };
        }
        let signs = leads.iter().map(|(at, _)| self.longer[*at]).filter(|it| *it != 0.0);
        let imbalance = signs.map(f64::signum).sum::<f64>() / leads.len() as f64;
        let Bounds { lower, upper } = self.standing.liking_for_length;
        let [one, other] = [lower * imbalance, upper * imbalance];
        // A judge may prefer length only where it is unsure, which the controls cannot show.
        let fitted = self.fit(leads).filter(|it| it.slope > CLEAR_SLOPE * it.error);
        let fitted = fitted.map_or(0.0, |it| it.slope * it.mean_longer);
        Bounds { lower: one.min(other).min(0.0), upper: one.max(other).max(fitted).max(0.0) }
    }

    /// The subject's win rate on a straight line through the pairs, where the answers are equally long. `None` if
    /// the decided pairs lie on one side of that, since the line would then only run through the ties.
    pub fn win_rate_at_equal_length(&self, leads: &[(usize, f64)]) -> Option<f64> {
        let decided = || leads.iter().filter(|it| it.1 != 0.0).map(|(at, _)| self.longer[*at]);
        let not_longer = decided().filter(|it| *it <= 0.0).count();
        let not_shorter = decided().filter(|it| *it >= 0.0).count();
        if not_longer.min(not_shorter) < FEWEST_AROUND_EQUAL {
            return None;
        }
        let line = self.fit(leads).filter(|it| it.mean_longer.abs() <= 2.0 * it.spread)?;
        Some(((1.0 + line.mean_lead - line.slope * line.mean_longer) / 2.0).clamp(0.0, 1.0))
    }

    /// The least-squares line of the subject's lead against its length.
    fn fit(&self, leads: &[(usize, f64)]) -> Option<Line> {
        let count = leads.len() as f64;
        let mean = |term: &dyn Fn(f64, f64) -> f64| {
            leads.iter().map(|(at, lead)| term(self.longer[*at], *lead)).sum::<f64>() / count
        };
        let (mean_longer, mean_lead) = (mean(&|x, _| x), mean(&|_, y| y));
        let variance = mean(&|x, _| (x - mean_longer) * (x - mean_longer));
        let slope = mean(&|x, y| (x - mean_longer) * (y - mean_lead)) / variance;
        let unexplained = mean(&|x, y| (y - mean_lead - slope * (x - mean_longer)).powi(2));
        let error = (unexplained / variance / (count - 2.0)).sqrt();
        (count > 2.0 && variance > 1e-12).then_some(Line {
            mean_longer,
            mean_lead,
            spread: variance.sqrt(),
            slope,
            error,
        })
    }
}

struct Line {
    mean_longer: f64,
    mean_lead: f64,
    /// The standard deviation of the lengths.
    spread: f64,
    slope: f64,
    /// The slope's standard error.
    error: f64,
}

/// About how many records let an equal subject pass, if the judge has this `rate` on the controls and decides this
/// share of the pairs. `None` if no number would.
pub fn records_for_an_equal(stated_margin: f64, rate: f64, decided: f64) -> Option<usize> {
    let is_enough = |records: &usize| {
        let (count, lower) = (*records as f64, wilson(rate, control_count(*records) as f64).lower);
        // An interval allows for a few losses that the sample has missed.
        let reach = (Z + Z_POWER) * (decided / count).sqrt();
        lower >= LEAST_RATE
            && reach.max(4.0 / count) + 2.0 / count <= stated_margin * shrinkage(lower)
    };
    let mut sizes =
        std::iter::successors(Some(30), |it: &usize| Some(it + 10_usize.pow(it.ilog10()) / 10));
    sizes.by_ref().take_while(|it| *it < 10_000_000).find(is_enough)
}

/// The share of the margin that is left to a judge that gets every control of this many records right.
pub(crate) fn best_shrinkage(records: usize) -> f64 {
    shrinkage(wilson(1.0, control_count(records) as f64).lower)
}

fn shrinkage(rate: f64) -> f64 {
    2.0 * rate.max(LEAST_RATE) - 1.0
}

/// Wilson's 95% interval of a rate. Without any trial, every rate is possible.
fn wilson(rate: f64, count: f64) -> Bounds {
    if count > 0.0 { pairproof_stats::wilson(rate * count, count).1 } else { Bounds::SHARE }
}
