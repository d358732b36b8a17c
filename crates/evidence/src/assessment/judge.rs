//! What each row of a study shows by itself.

use pairproof_stats::{
    self as stats, Bounds, FEWEST_TO_RESAMPLE, LEVEL, Level, Loss, Observation, Outlook, Sample,
};
use rayon::prelude::*;

use super::look::Look;
use super::plan::{self, Prospect};
use super::{
    AssessedRow, Assessment, Check, Method, MetricScores, Reason, Scope, Signed, Study, Verdict,
};
use crate::Sides;
use crate::differences::CauseKind;
use crate::judged::records_for_an_equal;

/// Both sides count as having the worst score if they lie within the margin of it, and within this
/// share of the range.
const FLOOR: f64 = 0.05;

impl Assessment {
    /// Assesses a study.
    pub fn of(study: &Study) -> Self {
        let ranges: Vec<Bounds> = study.metrics.iter().map(MetricScores::range).collect();
        let mut cells = Vec::new();
        for scope in &study.scopes {
            let metrics = study.metrics.iter().zip(&ranges).enumerate();
            cells.extend(metrics.map(|(index, (metric, range))| Cell {
                scope,
                metric,
                index,
                range: *range,
                check: None,
            }));
        }
        // A slice has no row for a metric that applies to none of its records.
        cells.retain(|Cell { scope, metric, .. }| {
            let is_unjudged = |at| metric.unjudged.binary_search(at).is_ok();
            scope.signed.is_some()
                || scope.members.is_empty()
                || !scope.members.iter().all(is_unjudged)
        });
        for Check { kind, metric, scopes } in &study.checks {
            let (range, check) = (metric.range(), Some(*kind));
            cells.extend(scopes.iter().map(|scope| Cell { scope, metric, index: 0, range, check }));
        }
        let rows: Vec<Row<'_>> = cells.into_par_iter().map(|cell| Row::new(study, cell)).collect();
        let mut assessment = Self {
            version: study.version,
            differences: study.differences.clone(),
            causes: Vec::new(),
            checkup: study.checkup.clone(),
            explanations: study.explanations.clone(),
            verdict: Verdict::Inconclusive,
            signed_decision: study.signed_decision.clone(),
            disagreement: None,
            records_needed: None,
            rows: rows.iter().map(|row| row.judge(study)).collect(),
            signed_verdict: study.signed_verdict,
        };
        Self::adjust([&mut assessment]);

        let tests = rows.iter().filter(|row| row.estimate.is_some()).count();
        let level = study.look.map_or(LEVEL, |look| look.level) / tests as f64;
        let prospects: Vec<_> = rows.iter().map(|row| row.prospect(level)).collect();
        plan::advise(&mut assessment, &prospects, study);
        assessment
    }
}

/// One metric on one scope.
struct Cell<'a> {
    scope: &'a Scope,
    metric: &'a MetricScores,
    /// The metric's place among the scope's signed results.
    index: usize,
    range: Bounds,
    check: Option<CauseKind>,
}

/// A cell's figures, before the other rows are known.
struct Row<'a> {
    check: Option<CauseKind>,
    metric: &'a MetricScores,
    scope: &'a Scope,
    signed: Option<Signed>,
    range: Bounds,
    /// The scope's records that count for this metric.
    count: usize,
    cut_off: usize,
    complete: Vec<Observation>,
    means: Sides<Option<f64>>,
    estimate: Option<Estimate>,
    /// For win rates, the most of the subject's lead that may come from its answers' length.
    gain_by_length: Option<f64>,
    /// What another reading of the answers may add to the loss.
    misread_loss: Bounds,
}

struct Estimate {
    sample: Sample,
    interval: Bounds,
    p: f64,
}

impl Estimate {
    /// Allows for a loss that is off by an amount within `error`. A loss that this could explain is not shown.
    fn doubted(self, error: Bounds) -> Self {
        let Bounds { lower, upper } = self.interval;
        let interval = Bounds {
            lower: (lower + error.lower).max(-1.0),
            upper: (upper + error.upper).min(1.0),
        };
        let is_explained = error.lower < 0.0 && interval.lower <= 0.0;
        Self { interval, p: if is_explained { 1.0 } else { self.p }, ..self }
    }
}

impl<'a> Row<'a> {
    fn new(study: &'a Study, Cell { scope, metric, index, range, check }: Cell<'a>) -> Self {
        let observe = |record: &usize| {
            let Sides { baseline, subject } = metric.scores[*record]?;
            let weight = metric.weights.as_ref().map_or(1.0, |weights| weights[*record]);
            Some(Observation { baseline, subject, cluster: study.clusters[*record], weight })
        };
        let judged =
            || scope.members.iter().filter(|at| metric.unjudged.binary_search(at).is_err());
        let members = || judged().filter(|at| metric.cut_off.binary_search(at).is_err());
        let complete: Vec<_> = members().filter_map(observe).collect();
        let mean = |score: fn(&Observation) -> f64| {
            let weighted: Vec<_> = complete.iter().map(|it| it.weight * score(it)).collect();
            let weights: Vec<_> = complete.iter().map(|it| it.weight).collect();
            Some(stats::mean(&weighted).ok()? / stats::mean(&weights).ok()?)
        };
        let means = Sides { baseline: mean(|it| it.baseline), subject: mean(|it| it.subject) };
        let by_length = metric
            .oversight
            .as_ref()
            .map(|it| it.gain_by_length(&metric.leads(members().copied())));
        let misread_loss = metric.misread_loss(members().copied());
        let is_guessed = metric.oversight.as_ref().is_some_and(|it| it.standing.rate <= 0.5);
        let estimate = Sample::new(&complete, metric.loss, range).and_then(|sample| {
            // A margin is in per cent for a loss or a cost, which has no worst value.
            let has_range = metric.margin_per_cent.is_none() && study.version > 2;
            let sample = if has_range { sample } else { sample.open_ended() };
            let sample = match study.look {
                Some(look) => look.apply(sample, metric, range),
                None => sample,
            };
            let estimate = Estimate {
                interval: sample.interval()?,
                p: if is_guessed { 1.0 } else { sample.probability(metric.margin) },
                sample,
            };
            let errors = by_length.into_iter().chain(metric.judged.map(|_| misread_loss));
            let sum = |one: Bounds, other: Bounds| Bounds {
                lower: one.lower + other.lower,
                upper: one.upper + other.upper,
            };
            Ok(match errors.reduce(sum) {
                Some(error) => estimate.doubted(error),
                None => estimate,
            })
        });
        Self {
            check,
            metric,
            scope,
            signed: scope.signed.as_ref().map(|signed| signed[index]),
            range,
            count: members().count(),
            cut_off: judged().count() - members().count(),
            complete,
            means,
            estimate: estimate.ok(),
            gain_by_length: by_length.filter(|_| metric.is_preference()).map(|it| it.upper),
            misread_loss,
        }
    }

    /// Builds the assessed row, except for the fields that depend on other rows.
    fn judge(&self, study: &Study) -> AssessedRow {
        let Self { metric, count, .. } = *self;
        let sample = self.estimate.as_ref().map(|estimate| &estimate.sample);
        let change = self.estimate.as_ref().map(|estimate| self.change(estimate.interval));
        let (task, group, slice) = match self.scope.is_task {
            true => (&*self.scope.name, Some(study.task.clone()), "overall"),
            false => (&*study.task, None, &*self.scope.name),
        };
        let losses = || self.complete.iter().map(|it| metric.loss.between(it.baseline, it.subject));
        let p = self.estimate.as_ref().map(|estimate| estimate.p);
        AssessedRow {
            task: self.check.map_or_else(|| task.to_owned(), |kind| kind.to_string()),
            check: self.check,
            group,
            metric: metric.name.clone(),
            slice: slice.to_owned(),
            required: self.signed.is_some(),
            count,
            cut_off: self.cut_off,
            missing: count - self.complete.len(),
            units: sample.map_or(self.complete.len(), Sample::units),
            lost: losses().filter(|loss| *loss > 0.0).count(),
            gained: losses().filter(|loss| *loss < 0.0).count(),
            both_right: sample.and_then(Sample::flips).map(|flips| flips.both as usize),
            baseline_mean: self.means.baseline,
            subject_mean: self.means.subject,
            lower: change.map(|(lower, _)| lower),
            upper: change.map(|(_, upper)| upper),
            method: sample
                .map(|it| if it.is_resampled() { Method::Bootstrap } else { Method::Tango }),
            p_worse: None,
            p_unadjusted: p.map(|p| study.look.map_or(p, |look| look.adjust(p))),
            unit: metric.unit.clone(),
            bounded: self.is_share(),
            higher_is_better: metric.loss.is_fall(),
            direction_assumed: metric.is_direction_assumed,
            recomputed: metric.recomputed,
            margin: metric.margin,
            margin_per_cent: metric.margin_per_cent,
            relative_margin: metric.loss == Loss::RelativeRise,
            is_distance: metric.loss == Loss::Distance,
            distance: metric.distance,
            verdict: Verdict::Inconclusive,
            records_needed: None,
            margin_needed: None,
            look: study.look,
            judge: metric.oversight.as_ref().map(|it| it.standing.clone()),
            gain_by_length: self.gain_by_length,
            reasons: self.reasons(study),
        }
    }

    fn is_share(&self) -> bool {
        matches!(self.metric.loss, Loss::Fall | Loss::Disagreement | Loss::Rise)
            && self.range == Bounds::SHARE
    }

    /// Converts an interval of the loss to an interval of subject minus baseline, in score units.
    fn change(&self, Bounds { lower, upper }: Bounds) -> (f64, f64) {
        let baseline = self.means.baseline.unwrap_or(1.0);
        match self.metric.loss {
            Loss::Fall | Loss::Disagreement => (0.0 - upper, 0.0 - lower),
            Loss::Distance => (lower, upper),
            Loss::RelativeRise => (lower * baseline, upper * baseline),
            Loss::Rise if self.is_share() && self.metric.unit == "score" => (lower, upper),
            // A loss or a cost cannot fall below the lower end of its range.
            Loss::Rise => (lower.max(self.range.lower - baseline), upper),
        }
    }

    /// Whether the baseline is at the worst score, or both sides so near it that no loss past the
    /// margin was possible. Among choices, a model that has lost everything still guesses, and may
    /// be lucky by two standard errors.
    fn has_nothing_to_lose(&self, loss: Loss) -> bool {
        let Some(worst) = self.metric.worst_score(loss, self.range) else { return false };
        let near = self.metric.margin.min(FLOOR * (self.range.upper - self.range.lower));
        let luck =
            |chance: f64| 2.0 * (chance * (1.0 - chance) / self.complete.len() as f64).sqrt();
        let near = near.max(self.metric.chance.map_or(0.0, luck));
        let is_whole = self.complete.len() == self.count;
        self.means.both().filter(|_| is_whole).is_some_and(|means| {
            let room =
                means.map(|mean| self.metric.chance.map_or((mean - worst).abs(), |it| mean - it));
            self.complete.iter().all(|record| record.baseline == worst)
                || room.baseline.max(room.subject) <= near
        })
    }

    /// Whether the row's result would change if the metric's direction were reversed.
    fn depends_on_direction(&self) -> bool {
        let Some(Estimate { sample, interval, .. }) = &self.estimate else { return false };
        let is_past = |loss: f64| super::is_past(loss, self.metric.margin);
        let has_moved =
            is_past(sample.loss().abs()) && (interval.lower > 0.0 || interval.upper < 0.0);
        let passes = |loss: Loss, worst: f64| !is_past(worst) && !self.has_nothing_to_lose(loss);
        let turned = if self.metric.loss.is_fall() { Loss::Rise } else { Loss::Fall };
        let passes_one_way =
            passes(self.metric.loss, interval.upper) != passes(turned, -interval.lower);
        has_moved || (self.signed.is_some() && passes_one_way)
    }

    fn reasons(&self, study: &Study) -> Vec<Reason> {
        let Self { metric, count, .. } = *self;
        let estimate = self.estimate.as_ref();
        let is_past = |loss: f64| super::is_past(loss, metric.margin);
        let Bounds { lower: least, upper: most } = self.misread_loss;
        let is_misread = estimate
            .map(|it| it.sample.loss())
            .is_some_and(|loss| is_past(loss + least) != is_past(loss + most));
        let looks_worse = !metric.is_direction_assumed
            && !is_misread
            && estimate.is_some_and(|it| is_past(it.sample.loss()));
        let is_undecided = metric.is_direction_assumed && self.depends_on_direction();
        // The policy's limits other than the margin apply only to the rows that the policy names.
        let is_named = self.signed.is_some();
        // A difference between the sides says nothing of any one check.
        let is_whole = is_named && self.check.is_none();
        let under = |low: Option<f64>, high: Option<f64>| {
            is_named && low.zip(high).is_some_and(|(low, high)| low < high)
        };
        let is_small =
            |it: &Estimate| it.sample.is_resampled() && it.sample.units() < FEWEST_TO_RESAMPLE;
        let reasons = [
            (under(self.means.subject, metric.minimum.subject), Reason::SubjectTooLow),
            (under(metric.maximum, self.means.subject), Reason::SubjectTooHigh),
            (under(self.means.baseline, metric.minimum.baseline), Reason::BaselineTooLow),
            (self.complete.len() < count, Reason::MissingPairs),
            (estimate.is_none(), Reason::NoEstimate),
            (is_undecided, Reason::UnknownDirection),
            (
                metric.oversight.as_ref().is_some_and(|it| !it.standing.can_see()),
                Reason::BlindJudge,
            ),
            (is_misread, Reason::Misread),
            (self.has_nothing_to_lose(metric.loss), Reason::NothingToLose),
            (is_whole && study.differences.iter().any(|it| it.is_regression()), Reason::Fault),
            (
                is_whole && study.differences.iter().any(|it| !it.allowed && !it.fault),
                Reason::Difference,
            ),
            (looks_worse, Reason::NotShownWorse),
            (
                !looks_worse && estimate.is_some_and(|it| is_past(it.interval.upper)),
                Reason::NotRuledOut,
            ),
            (estimate.is_some_and(is_small), Reason::TooFewToResample),
            (is_named && count < metric.minimum_count, Reason::TooFewForPolicy),
            (self.relative_width() > 1.0, Reason::TooWideForPolicy),
        ];
        let obstacles =
            [Reason::ScoredDifferently, Reason::TotalFell, Reason::EmptyAnswers, Reason::OffPlan]
                .map(|reason| (is_named && study.obstacles.contains(&reason), reason));
        let reasons: Vec<_> = reasons
            .into_iter()
            .chain(obstacles)
            .filter_map(|(is, why)| is.then_some(why))
            .collect();
        match self.signed {
            Some(Signed { passed: false, .. }) if reasons.is_empty() => {
                vec![Reason::SignedDecision]
            }
            _ => reasons,
        }
    }

    fn relative_width(&self) -> f64 {
        self.signed.and_then(|signed| signed.relative_width).unwrap_or(0.0)
    }

    /// A win rate on few pairs is mostly luck, so advice for it never counts on a lead.
    fn records_for_an_equal(&self) -> Option<usize> {
        let oversight = self.metric.oversight.as_ref().filter(|_| self.metric.is_preference())?;
        let decided = self.complete.iter().filter(|it| it.baseline != it.subject).count();
        let decided = decided as f64 / self.complete.len() as f64;
        let units =
            records_for_an_equal(oversight.stated_margin, oversight.standing.rate, decided)?;
        Some(units * self.complete.len() / self.estimate.as_ref()?.sample.units())
    }

    /// `level` is what a row must be significant at, whatever the other rows show.
    fn prospect(&self, level: f64) -> Prospect<'_> {
        let (sample, count) = (self.estimate.as_ref().map(|it| &it.sample), self.count as f64);
        // A width shrinks with the root of the count, and varies by a few per cent.
        let narrow_enough = (1.05 * self.relative_width()).powi(2);
        let is_named = self.signed.is_some();
        let margin =
            self.metric.margin - self.gain_by_length.unwrap_or(0.0) - self.misread_loss.upper;
        Prospect {
            outlook: sample.map(|sample| Outlook::new(sample, margin, level)),
            fewest: self.records_for_an_equal().filter(|_| is_named).unwrap_or(0),
            units: sample
                .map_or(0.0, |sample| sample.units() as f64 * count / self.complete.len() as f64),
            least_growth: if is_named {
                narrow_enough.max(self.metric.minimum_count as f64 / count)
            } else {
                0.0
            },
            required: is_named,
        }
    }
}

/// A few dozen records can all miss a rare, large loss. So before the last look, an unseen record is assumed
/// to lose this many margins, if scores have no range. Calibration sets this value and `UNSEEN_RISE`.
pub(super) const UNSEEN_DISTANCE: f64 = 6.0;

pub(super) const UNSEEN_RISE: f64 = 15.0;

/// The least unseen rise that is assumed, since a tighter margin makes a rise no less likely.
pub(super) const LEAST_UNSEEN_RISE: f64 = 0.3;

impl Look {
    /// A metric's sample as this look judges it. `range` is the range of the metric's scores.
    pub(super) fn apply(&self, sample: Sample, metric: &MetricScores, range: Bounds) -> Sample {
        let feared = match metric.loss {
            _ if !self.is_interim() => 0.0,
            Loss::Distance => UNSEEN_DISTANCE * metric.margin,
            Loss::RelativeRise => (UNSEEN_RISE * metric.margin).max(LEAST_UNSEEN_RISE),
            Loss::Fall | Loss::Rise | Loss::Disagreement => range.upper - range.lower,
        };
        sample.at_level(Level::new(self.level)).fearing(feared)
    }
}
