//! The verdict that people are shown. It follows the signed decision, and changes no signed byte.

use pairproof_canon::json::Number;
use serde::Serialize;

use crate::captured::{AuthenticatedPack, Decision, Direction, HostContext, Kind, Metric, Row};

use crate::{native, receipt::PolicyVerdict};

/// What a comparison shows, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The subject is within the margin.
    Pass,
    /// The evidence does not settle it.
    Inconclusive,
    /// The subject is not within the margin.
    Regression,
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Pass => "pass",
            Self::Inconclusive => "inconclusive",
            Self::Regression => "regression",
        })
    }
}

/// A verdict, and the rows that it is the worst of.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Assessment {
    /// The worst row's.
    pub verdict: Verdict,
    /// For each slice, each metric.
    pub rows: Vec<AssessedRow>,
}

/// One metric on one slice. Means, bounds and the margin are in score units.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AssessedRow {
    /// The data set's name, or `default`.
    pub task: String,
    /// The metric's name.
    pub metric: String,
    /// The slice's name; `overall` for all records.
    pub slice: String,
    /// The pairs in the slice.
    pub count: usize,
    /// How many of them lack a result.
    pub missing: usize,
    /// The baseline's mean score.
    pub baseline_mean: Option<f64>,
    /// The subject's mean score.
    pub subject_mean: Option<f64>,
    /// The lower end of the 95% interval of subject minus baseline.
    pub lower: Option<f64>,
    /// Its upper end.
    pub upper: Option<f64>,
    /// The unit of the scores.
    pub unit: String,
    /// Whether a higher score is better.
    pub higher_is_better: bool,
    /// How much worse the subject may be.
    pub margin: f64,
    /// Whether `margin` is a share of the baseline's mean, as it is for NLL, and not in score units.
    pub relative_margin: bool,
    /// This row's verdict.
    pub verdict: Verdict,
    /// Why it did not pass.
    pub reasons: Vec<String>,
}

impl Assessment {
    /// Assesses native evidence.
    pub fn of_native(pack: &native::AuthenticatedPack) -> Self {
        let report = pack.report();
        let (means, change, relative) =
            (report.means(), &report.comparison, report.comparison.maximum.is_some());
        let in_score_units =
            |bound: f64| if relative { (bound - 1.0) * means.baseline } else { bound / 100.0 };
        let verdict = match report.verdict {
            PolicyVerdict::Pass => Verdict::Pass,
            PolicyVerdict::Fail if report.losses().is_empty() => Verdict::Inconclusive,
            PolicyVerdict::Fail => Verdict::Regression,
        };
        let row = AssessedRow {
            task: pack.schedule().dataset_name().unwrap_or("default").to_owned(),
            metric: if relative { "nll" } else { report.metric.trim_start_matches("invarlock.") }
                .to_owned(),
            slice: "overall".to_owned(),
            count: report.record_count,
            missing: 0,
            baseline_mean: Some(means.baseline),
            subject_mean: Some(means.subject),
            lower: Some(in_score_units(report.uncertainty.lower)),
            upper: Some(in_score_units(report.uncertainty.upper)),
            unit: if relative { "nats_per_utf8_byte" } else { "score" }.to_owned(),
            higher_is_better: !relative,
            margin: change
                .maximum
                .map_or(change.minimum.unwrap_or(0.0) / -100.0, |ratio| ratio - 1.0),
            relative_margin: relative,
            verdict,
            reasons: report
                .losses()
                .into_iter()
                .chain(report.doubts())
                .map(str::to_owned)
                .collect(),
        };
        Self { verdict, rows: vec![row] }
    }

    /// Assesses captured evidence.
    pub fn of_captured(pack: &AuthenticatedPack) -> Self {
        let task =
            HostContext::of(&pack.runs().baseline).map_or("default".to_owned(), |it| it.task);
        let rows = pack.comparison().rows.iter().map(|row| {
            AssessedRow::new(
                &task,
                row,
                pack.policy().metrics.iter().find(|it| it.name == row.name),
            )
        });
        Self { verdict: pack.comparison().decision.into(), rows: rows.collect() }
    }
}

impl AssessedRow {
    fn new(task: &str, row: &Row, metric: Option<&Metric>) -> Self {
        let relative = row.kind == Kind::Nll;
        let in_score_units = |bound: f64| match relative {
            true => row.baseline_mean.map(|mean| (bound - 1.0) * mean),
            false => Some(bound),
        };
        let limit = metric.and_then(|it| it.ratio_max.as_ref().or(it.maximum_regression.as_ref()));
        Self {
            task: task.to_owned(),
            metric: row.name.to_string(),
            slice: row.slice.to_string(),
            count: row.count,
            missing: row.missing_ids.len(),
            baseline_mean: row.baseline_mean,
            subject_mean: row.subject_mean,
            lower: row.interval.and_then(|interval| in_score_units(interval.lower)),
            upper: row.interval.and_then(|interval| in_score_units(interval.upper)),
            unit: row.unit.to_string(),
            higher_is_better: row.direction == Direction::Higher,
            margin: limit.map_or(0.0, Number::to_f64).min(f64::MAX) - f64::from(relative),
            relative_margin: relative,
            verdict: row.decision.into(),
            reasons: row.reasons.clone(),
        }
    }
}

impl From<Decision> for Verdict {
    fn from(decision: Decision) -> Self {
        match decision {
            Decision::Pass => Self::Pass,
            Decision::InsufficientEvidence => Self::Inconclusive,
            Decision::Regression => Self::Regression,
        }
    }
}
