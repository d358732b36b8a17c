//! What an assessment needs to know of a pack, whichever family it is of.

use pairproof_stats::{Bounds, Loss};

use super::{Explanation, Look, Reason, VERSION, Verdict};
use crate::Sides;
use crate::checkup::CheckupSummary;
use crate::differences::{CauseKind, Difference};
use crate::judged::{JudgedMetric, Misreading, Oversight};
use crate::metrics::DistanceWords;

/// Paired scores, and what the policy asks of them. Records are known by their index.
#[derive(Clone, Debug)]
pub struct Study {
    /// The data set's name.
    pub task: String,
    /// For each record, a number that it shares with the rest of its cluster.
    pub clusters: Vec<usize>,
    /// What was measured.
    pub metrics: Vec<MetricScores>,
    /// All records, then each slice.
    pub scopes: Vec<Scope>,
    /// The format's decision on the whole pack, in its own word.
    pub signed_decision: String,
    /// The verdict that `signed_decision` suggests.
    pub signed_verdict: Verdict,
    /// The columns that have too many values to slice by, or come after too many others.
    pub unsliced: Vec<String>,
    /// What keeps the comparison from passing, whatever its scores are.
    pub obstacles: Vec<Reason>,
    /// What differs between the sides although the scores do not show it.
    pub differences: Vec<Difference>,
    /// The version of the method. An earlier version is used only to replay a stored run's looks.
    pub version: u32,
    /// If the records come from a fixed benchmark, how many it has in all.
    pub available: Option<usize>,
    /// If the run could stop early, the look at which these records are assessed.
    pub look: Option<Look>,
    /// For a check-up, its measured checks. Their rows follow those of the `scopes`.
    pub checks: Vec<Check>,
    /// For a check-up, what it tested and what it did not.
    pub checkup: Option<CheckupSummary>,
    /// What could explain a verdict that is no pass, the likeliest first.
    pub explanations: Vec<Explanation>,
}

/// One of the check-up's measured checks: a metric of its own, on some of the records.
#[derive(Clone, Debug)]
pub struct Check {
    /// What the check is about.
    pub kind: CauseKind,
    /// What it measures.
    pub metric: MetricScores,
    /// All of the check's records, and then its slices.
    pub scopes: Vec<Scope>,
}

/// One metric's scores and limits.
#[derive(Clone, Debug)]
pub struct MetricScores {
    /// The metric's name.
    pub name: String,
    /// The unit of the scores.
    pub unit: String,
    /// How a report words the scores, if they are distances from the baseline.
    pub distance: Option<&'static DistanceWords>,
    /// Whether a verifier recomputes the scores.
    pub recomputed: bool,
    /// What counts as a loss.
    pub loss: Loss,
    /// The greatest loss that may pass.
    pub margin: f64,
    /// The margin in per cent of the baseline's mean, if it was given so and then fixed in score units.
    pub margin_per_cent: Option<f64>,
    /// The lowest mean that each side may have.
    pub minimum: Sides<Option<f64>>,
    /// The highest mean that the subject may have.
    pub maximum: Option<f64>,
    /// The fewest records that count as evidence.
    pub minimum_count: usize,
    /// Each record's scores, unless a side's result is missing.
    pub scores: Vec<Option<Sides<f64>>>,
    /// How much each record counts in a mean, unless all count the same.
    pub weights: Option<Vec<f64>>,
    /// The range that scores can take, if somebody has stated it.
    pub scale: Option<Bounds>,
    /// For questions with choices, the mean score of guessing.
    pub chance: Option<f64>,
    /// Whether nobody said which way is better.
    pub is_direction_assumed: bool,
    /// The records that were cut off and wrong on both sides, in order.
    pub cut_off: Vec<usize>,
    /// The records that the metric does not apply to, in order.
    pub unjudged: Vec<usize>,
    /// Which metric this is, if a judge or the rule for refusals gave the scores.
    pub judged: Option<JudgedMetric>,
    /// The records whose scores may not say what their answers do, in order.
    pub misreadings: Vec<Misreading>,
    /// If a judge gave the scores, how far it can be believed.
    pub oversight: Option<Oversight>,
}

/// The records that a row covers.
#[derive(Clone, Debug)]
pub struct Scope {
    /// The scope's name.
    pub name: String,
    /// The indexes of the scope's records.
    pub members: Vec<usize>,
    /// If the policy names the scope, the signed result for each metric.
    pub signed: Option<Vec<Signed>>,
    /// Whether the scope is a task of its own, or a subgroup, within the study's group.
    pub is_task: bool,
}

/// What the format decided about one row.
#[derive(Clone, Copy, Debug, Default)]
pub struct Signed {
    /// Whether the row passed.
    pub passed: bool,
    /// The signed interval's width over the widest that the policy allows, if the row has an interval.
    pub relative_width: Option<f64>,
}

impl Study {
    /// A study of independent records, with no slices and one metric that got this signed decision.
    pub fn new(task: &str, metric: MetricScores, signed: Signed, signed_verdict: Verdict) -> Self {
        let all = 0..metric.scores.len();
        let overall = Scope {
            name: "overall".to_owned(),
            members: all.clone().collect(),
            signed: Some(vec![signed]),
            is_task: false,
        };
        Self {
            task: task.to_owned(),
            clusters: all.collect(),
            metrics: vec![metric],
            scopes: vec![overall],
            signed_decision: signed_verdict.to_string(),
            signed_verdict,
            unsliced: Vec::new(),
            obstacles: Vec::new(),
            differences: Vec::new(),
            version: VERSION,
            available: None,
            look: None,
            checks: Vec::new(),
            checkup: None,
            explanations: Vec::new(),
        }
    }

    /// The study as versions 3 and 4 of the method see it: every judged pair counts, and as it was read.
    pub(crate) fn into_version_4(mut self) -> Self {
        for metric in self.metrics.iter_mut().filter(|it| it.judged.is_some()) {
            metric.unjudged.clear();
            metric.misreadings.clear();
        }
        Self { version: 4, ..self }
    }

    /// The study as version 2 of the method sees it: without differences, and counting cut-off pairs.
    pub(crate) fn into_version_2(mut self) -> Self {
        self.metrics.iter_mut().for_each(|metric| metric.cut_off.clear());
        Self { differences: Vec::new(), version: 2, ..self }
    }

    /// The study as if the format had passed every row.
    pub fn with_signed_pass(mut self) -> Self {
        let signed = self.scopes.iter_mut().flat_map(|scope| &mut scope.signed).flatten();
        signed.for_each(|row| row.passed = true);
        Self { signed_verdict: Verdict::Pass, ..self }
    }
}

impl Scope {
    /// A scope that need not pass.
    pub(crate) fn optional(name: &str, members: Vec<usize>) -> Self {
        Self { name: name.to_owned(), members, signed: None, is_task: false }
    }
}

impl MetricScores {
    /// A metric in the unit `score` that has a margin and no other limit.
    pub fn new(name: &str, loss: Loss, margin: f64, scores: Vec<Option<Sides<f64>>>) -> Self {
        Self {
            name: name.to_owned(),
            unit: "score".to_owned(),
            distance: None,
            recomputed: true,
            loss,
            margin,
            margin_per_cent: None,
            minimum: Sides::default(),
            maximum: None,
            minimum_count: 1,
            scores,
            weights: None,
            scale: None,
            chance: None,
            is_direction_assumed: false,
            cut_off: Vec::new(),
            unjudged: Vec::new(),
            judged: None,
            misreadings: Vec::new(),
            oversight: None,
        }
    }

    /// These scores as a judge's. Its errors shrink a loss, so the margin shrinks with them.
    pub fn under(self, oversight: Oversight) -> Self {
        // It is kept to a hundredth of a point.
        let narrowed =
            (oversight.stated_margin * oversight.standing.shrinkage() * 1e4).round() / 1e4;
        let margin = self.margin.min(narrowed);
        Self { margin, oversight: Some(oversight), ..self }
    }

    /// The policy's margin, before a judge's errors narrow it.
    pub fn stated_margin(&self) -> f64 {
        self.oversight.as_ref().map_or(self.margin, |it| it.stated_margin)
    }

    /// Each of these records that has scores, with the subject's score minus the baseline's.
    pub fn leads(&self, records: impl Iterator<Item = usize>) -> Vec<(usize, f64)> {
        records
            .filter_map(|at| Some((at, self.scores[at].map(|it| it.subject - it.baseline)?)))
            .collect()
    }

    /// The least and the most that another reading adds to the mean loss on these records. Both bounds allow
    /// for the scores being right as they are.
    pub fn misread_loss(&self, records: impl Iterator<Item = usize>) -> Bounds {
        let (mut count, mut lower, mut upper) = (0.0_f64, 0.0_f64, 0.0_f64);
        for record in records.filter(|at| self.scores[*at].is_some()) {
            count += 1.0;
            if let Ok(at) = self.misreadings.binary_search_by_key(&record, |it| it.record) {
                lower += self.misreadings[at].added_loss.lower;
                upper += self.misreadings[at].added_loss.upper;
            }
        }
        Bounds { lower: lower.min(0.0) / count.max(1.0), upper: upper.max(0.0) / count.max(1.0) }
    }

    /// Whether the scores need only each answer's opening, so that an answer is not meant to finish.
    pub fn reads_openings(&self) -> bool {
        self.judged == Some(JudgedMetric::Refusal)
    }

    /// Whether the scores are win rates, so that one side's is the other's loss.
    pub fn is_preference(&self) -> bool {
        self.oversight.as_ref().is_some_and(|it| it.metric == JudgedMetric::Preference)
    }

    /// The range of the scores: the stated scale, widened to hold every score. Without a scale it is 0
    /// to 1 if that holds every score, and otherwise the smallest range that holds the scores and 0.
    pub fn range(&self) -> Bounds {
        let scores = self.scores.iter().flatten().flat_map(|pair| [pair.baseline, pair.subject]);
        let least = self.scale.unwrap_or(Bounds { lower: 0.0, upper: 0.0 });
        let range = scores.fold(least, |range, score| Bounds {
            lower: range.lower.min(score),
            upper: range.upper.max(score),
        });
        let is_share = self.scale.is_none() && range.lower == 0.0 && range.upper <= 1.0;
        if is_share { Bounds::SHARE } else { range }
    }

    /// The worst score that is possible under this kind of loss, if that is known.
    pub(super) fn worst_score(&self, loss: Loss, range: Bounds) -> Option<f64> {
        match loss {
            _ if self.is_preference() => None,
            Loss::Fall => (self.scale.is_some() || range.lower == 0.0).then_some(range.lower),
            Loss::Rise => {
                let is_share = range == Bounds::SHARE && self.unit == "score";
                (self.scale.is_some() || is_share).then_some(range.upper)
            }
            Loss::Disagreement => Some(0.0),
            Loss::RelativeRise | Loss::Distance => None,
        }
    }

    /// How much worse the subject is on one record, in score units.
    pub fn loss_on(&self, record: usize) -> Option<f64> {
        self.scores[record].map(|pair| self.loss.between(pair.baseline, pair.subject))
    }
}
