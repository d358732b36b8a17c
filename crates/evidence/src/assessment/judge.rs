//! The rule that turns a study into verdicts.

use pairproof_stats::{
    self as stats, Bounds, FEWEST_TO_RESAMPLE, LEVEL, Loss, Observation, Outlook, Sample,
};
use rayon::prelude::*;

use super::plan::{self, Prospect};
use super::{AssessedRow, Assessment, Measured, Method, Reason, Scope, Signed, Study, Verdict};
use crate::Sides;

const VERSION: u32 = 1;

impl Assessment {
    /// Assesses a study.
    pub fn of(study: &Study) -> Self {
        let cells =
            study.scopes.iter().flat_map(|it| (0..study.metrics.len()).map(move |at| (it, at)));
        let cells: Vec<_> = cells.collect();
        let rows: Vec<Row<'_>> =
            cells.into_par_iter().map(|(scope, metric)| Row::new(study, scope, metric)).collect();
        let raw: Vec<f64> = rows.iter().filter_map(|row| Some(row.estimate.as_ref()?.p)).collect();
        let mut adjusted = stats::holm(&raw).into_iter();
        let bounded: Vec<bool> = study.metrics.iter().map(Measured::is_bounded).collect();
        let prospects: Vec<_> =
            rows.iter().map(|row| row.prospect(LEVEL / raw.len() as f64)).collect();
        let judge = |(at, row): (usize, &Row<'_>)| {
            let p_worse = row.estimate.as_ref().and_then(|_| adjusted.next());
            let mut judged = row.judge(&study.task, bounded[at % bounded.len()], p_worse);
            if judged.verdict == Verdict::Inconclusive {
                judged.records_needed = plan::records_needed(
                    &[Prospect { required: true, ..prospects[at] }],
                    judged.count,
                    judged.missing > 0,
                );
            }
            judged
        };
        let rows: Vec<AssessedRow> = rows.iter().enumerate().map(judge).collect();

        let counted =
            || rows.iter().filter(|row| row.required || row.verdict == Verdict::Regression);
        let at_best = study.signed_verdict.min(Verdict::Inconclusive);
        let verdict = counted().map(|row| row.verdict).fold(at_best, Verdict::max);
        let is_incomplete = rows.iter().any(|row| row.missing > 0);
        let records_needed = (verdict == Verdict::Inconclusive)
            .then(|| plan::records_needed(&prospects, study.clusters.len(), is_incomplete))
            .flatten();
        let mut assessment = Self {
            version: VERSION,
            verdict,
            signed_decision: study.signed_decision.clone(),
            disagreement: None,
            records_needed,
            rows,
        };
        assessment.disagreement = (verdict != study.signed_verdict).then(|| {
            let why = assessment.why_not(study.signed_verdict);
            format!(
                "The signed decision is `{}`, but the verdict is `{verdict}`: {why}.",
                study.signed_decision
            )
        });
        assessment
    }

    fn why_not(&self, signed: Verdict) -> &'static str {
        let Some(row) = self.deciding_row() else { return "its own rows do not bear it out" };
        match (signed, self.verdict) {
            (Verdict::Regression, _) if self.is_lost_among_rows(row) => {
                "the format makes no allowance for testing many rows at once"
            }
            (Verdict::Regression, _) => {
                "the format fails any interval that reaches past the margin, even when no loss past \
                 it has been shown"
            }
            (_, Verdict::Regression) if !row.required => {
                "the loss is in a slice that the policy does not name"
            }
            (Verdict::Inconclusive, _) if row.missing > 0 => {
                "the format gives up when a result is missing, and the complete pairs are enough"
            }
            (Verdict::Inconclusive, _) => {
                "the format gives up on a sample that the policy finds too small, and this one is enough"
            }
            (_, Verdict::Regression) => "the records do not bear it out",
            _ if row.units < row.count - row.missing => {
                "the format counts every record of a cluster as independent"
            }
            _ if row.reasons.first() == Some(&Reason::TooFewToResample) => {
                "the format trusts a bootstrap of however few records"
            }
            _ => {
                "the format's interval is too narrow here, and the calibrated one reaches past the margin"
            }
        }
    }
}

/// One metric on one scope, before the other rows are known.
struct Row<'a> {
    metric: &'a Measured,
    scope: &'a Scope,
    signed: Option<Signed>,
    complete: Vec<Observation>,
    means: Sides<Option<f64>>,
    estimate: Option<Estimate>,
}

struct Estimate {
    sample: Sample,
    interval: Bounds,
    p: f64,
}

impl<'a> Row<'a> {
    fn new(study: &'a Study, scope: &'a Scope, index: usize) -> Self {
        let metric = &study.metrics[index];
        let observe = |record: &usize| {
            let Sides { baseline, subject } = metric.scores[*record]?;
            Some(Observation { baseline, subject, cluster: study.clusters[*record] })
        };
        let complete: Vec<_> = scope.members.iter().filter_map(observe).collect();
        let (baseline, subject): (Vec<_>, Vec<_>) =
            complete.iter().map(|record| (record.baseline, record.subject)).unzip();
        let estimate = Sample::new(&complete, metric.loss).and_then(|sample| {
            Ok(Estimate { interval: sample.interval()?, p: sample.probability(), sample })
        });
        Self {
            metric,
            scope,
            signed: scope.signed.as_ref().map(|signed| signed[index]),
            complete,
            means: Sides { baseline, subject }.map(|scores| stats::mean(&scores).ok()),
            estimate: estimate.ok(),
        }
    }

    fn judge(&self, task: &str, bounded: bool, p_worse: Option<f64>) -> AssessedRow {
        let (metric, count) = (self.metric, self.scope.members.len());
        let reasons = self.reasons(p_worse);
        let verdict = reasons.first().map_or(Verdict::Pass, |reason| reason.verdict());
        let sample = self.estimate.as_ref().map(|estimate| &estimate.sample);
        let change = self.estimate.as_ref().map(|Estimate { interval, .. }| {
            let scale = self.means.baseline.filter(|_| metric.loss == Loss::RelativeRise);
            match (metric.loss, scale.unwrap_or(1.0)) {
                (Loss::Fall, _) => (0.0 - interval.upper, 0.0 - interval.lower),
                (_, scale) => (interval.lower * scale, interval.upper * scale),
            }
        });
        let losses = || self.complete.iter().map(|it| metric.loss.between(it.baseline, it.subject));
        AssessedRow {
            task: task.to_owned(),
            metric: metric.name.clone(),
            slice: self.scope.name.clone(),
            required: self.signed.is_some(),
            count,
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
            p_worse,
            unit: metric.unit.clone(),
            bounded,
            higher_is_better: metric.loss == Loss::Fall,
            recomputed: metric.recomputed,
            margin: metric.margin,
            relative_margin: metric.loss == Loss::RelativeRise,
            verdict,
            records_needed: None,
            reasons,
        }
    }

    fn reasons(&self, p_worse: Option<f64>) -> Vec<Reason> {
        let (metric, count, estimate) =
            (self.metric, self.scope.members.len(), self.estimate.as_ref());
        let is_past = |loss: f64| super::is_past(loss, metric.margin);
        let looks_worse = estimate.is_some_and(|it| is_past(it.sample.loss()));
        let is_shown = looks_worse && p_worse.is_some_and(|p| p <= LEVEL);
        // The policy's other limits are for the rows that it names.
        let is_named = self.signed.is_some();
        let under = |low: Option<f64>, high: Option<f64>| {
            is_named && low.zip(high).is_some_and(|(low, high)| low < high)
        };
        let is_small =
            |it: &Estimate| it.sample.is_resampled() && it.sample.units() < FEWEST_TO_RESAMPLE;
        let reasons = [
            (is_shown, Reason::ShownWorse),
            (under(self.means.subject, metric.minimum.subject), Reason::SubjectTooLow),
            (under(metric.maximum, self.means.subject), Reason::SubjectTooHigh),
            (under(self.means.baseline, metric.minimum.baseline), Reason::BaselineTooLow),
            (self.complete.len() < count, Reason::MissingPairs),
            (estimate.is_none(), Reason::NoEstimate),
            (looks_worse && !is_shown, Reason::NotShownWorse),
            (
                !looks_worse && estimate.is_some_and(|it| is_past(it.interval.upper)),
                Reason::NotRuledOut,
            ),
            (estimate.is_some_and(is_small), Reason::TooFewToResample),
            (is_named && count < metric.minimum_count, Reason::TooFewForPolicy),
            (self.relative_width() > 1.0, Reason::TooWideForPolicy),
        ];
        let reasons: Vec<_> =
            reasons.into_iter().filter_map(|(is, why)| is.then_some(why)).collect();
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

    /// `level` is what a row must be significant at, whatever the other rows show.
    fn prospect(&self, level: f64) -> Prospect<'_> {
        let (sample, count) =
            (self.estimate.as_ref().map(|it| &it.sample), self.scope.members.len() as f64);
        // A width shrinks with the root of the count, and varies by a few per cent.
        let narrow_enough = (1.05 * self.relative_width()).powi(2);
        let is_named = self.signed.is_some();
        Prospect {
            outlook: sample.map(|sample| Outlook::new(sample, self.metric.margin, level)),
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
