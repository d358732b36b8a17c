//! The verdict that people are shown: a pure function of a pack's records and policy, which changes
//! no signed byte. `docs/verdicts.md` gives the method.
//!
//! Either family's pack becomes a [`Study`], and a study an [`Assessment`].

mod captured;
mod clusters;
mod explanation;
mod judge;
mod look;
mod native;
mod plan;
mod study;
mod verdict;

use serde::Serialize;

use crate::captured::ObstacleKind;
use crate::checkup::CheckupSummary;
use crate::differences::{Cause, CauseKind, Difference};
use crate::judged::Standing;
use crate::metrics::DistanceWords;

pub(crate) use self::captured::scope_count;
pub use self::captured::{MAX_MEMBERS, MAX_SLICE_COLUMNS, MAX_SLICE_VALUES};
pub use self::captured::{SLICE_PREFIX, fewest_to_pass};
pub(crate) use self::clusters::inseparable;
pub use self::clusters::{CLUSTER_KEY, clusters_of, units};
pub use self::explanation::Explanation;
pub(crate) use self::explanation::Trigger;
pub use self::look::Look;
pub use self::study::{Check, MetricScores, Scope, Signed, Study};

/// The version of the method. The version changes whenever the same pack could get another verdict.
pub const VERSION: u32 = 5;

/// What a comparison shows, from best to worst.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    serde::Deserialize,
    schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The subject is shown to be within the margin.
    Pass,
    /// The evidence shows neither a pass nor a regression.
    Inconclusive,
    /// The subject is shown to be worse, by an estimated loss past the margin, or breaks a limit.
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

/// A verdict, and the rows that it follows from.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Assessment {
    /// The version of the method.
    pub version: u32,
    /// The worst verdict among the required rows and any other rows that are regressions or suspect.
    pub verdict: Verdict,
    /// The format's own decision, in its own words.
    pub signed_decision: String,
    /// Why the verdict differs from the signed decision, if it does.
    pub disagreement: Option<String>,
    /// For an inconclusive verdict, about how many records in all would settle it, if any would.
    pub records_needed: Option<usize>,
    /// One row for each metric on each slice.
    pub rows: Vec<AssessedRow>,
    /// What differs between the sides although the scores do not show it.
    pub differences: Vec<Difference>,
    /// What is wrong with the subject, the likeliest cause first. A pass has none.
    pub causes: Vec<Cause>,
    /// For a check-up, what it tested and what it did not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkup: Option<CheckupSummary>,
    /// The possible causes, in the order in which they are named.
    #[serde(skip)]
    explanations: Vec<Explanation>,
    /// The verdict that the signed decision suggests.
    #[serde(skip)]
    signed_verdict: Verdict,
}

/// One metric on one slice. Means and bounds are in score units, over the complete pairs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AssessedRow {
    /// The data set's name, or `default`.
    pub task: String,
    /// If the task is a member of a group, and so need not pass by itself, the group's name.
    pub group: Option<String>,
    /// For a row of one of the check-up's checks, that check's kind, which is the row's `task` too.
    #[serde(skip)]
    pub check: Option<CauseKind>,
    /// The metric's name.
    pub metric: String,
    /// `overall` for all records, the name of a policy's slice, or `COLUMN=value`.
    pub slice: String,
    /// Whether the policy names this row, so that it must pass.
    pub required: bool,
    /// The number of pairs in the slice, apart from those in `cut_off`.
    pub count: usize,
    /// The number of pairs cut off and wrong on both sides. Such pairs show nothing, and are left out.
    pub cut_off: usize,
    /// How many of the `count` pairs lack a result.
    pub missing: usize,
    /// How many independent units the complete pairs form. Each cluster counts as one.
    pub units: usize,
    /// In how many pairs the subject is worse.
    pub lost: usize,
    /// In how many pairs the subject is better.
    pub gained: usize,
    /// For scores of 0 or 1, in how many pairs both sides are right.
    pub both_right: Option<usize>,
    /// The baseline's mean score.
    pub baseline_mean: Option<f64>,
    /// The subject's mean score.
    pub subject_mean: Option<f64>,
    /// The lower end of the calibrated interval of subject minus baseline: 95%, unless there is a `look`.
    pub lower: Option<f64>,
    /// The upper end of the calibrated interval of subject minus baseline.
    pub upper: Option<f64>,
    /// How the interval was computed.
    pub method: Option<Method>,
    /// The one-sided probability of so large a loss without a true change, Holm-adjusted.
    pub p_worse: Option<f64>,
    /// `p_worse` before the adjustment for other rows. Both values allow for any other looks.
    pub p_unadjusted: Option<f64>,
    /// The unit of the scores.
    pub unit: String,
    /// Whether every score of the metric is from 0 to 1.
    pub bounded: bool,
    /// Whether a higher score is better.
    pub higher_is_better: bool,
    /// Whether neither the results nor the user gave the direction. The verdict then holds either way.
    pub direction_assumed: bool,
    /// Whether a verifier recomputes the scores, or takes them as another tool's word.
    pub recomputed: bool,
    /// How much worse the subject may be.
    pub margin: f64,
    /// For a recorded loss, the per cent of the baseline's overall mean that `margin` stands for.
    pub margin_per_cent: Option<f64>,
    /// Whether `margin` is a share of the baseline's mean, as it is for NLL, and not in score units.
    pub relative_margin: bool,
    /// Whether the score is a distance from the baseline. The test of "worse" is then against the margin.
    #[serde(rename = "divergence", skip_serializing_if = "std::ops::Not::not")]
    pub is_distance: bool,
    /// How a report words the score, if it is a distance.
    #[serde(skip)]
    pub distance: Option<&'static DistanceWords>,
    /// This row's verdict.
    pub verdict: Verdict,
    /// Why the row did not pass, the most important reason first.
    pub reasons: Vec<Reason>,
    /// If the row is inconclusive, about how many records of its slice would settle it, if any would.
    pub records_needed: Option<usize>,
    /// If a fixed benchmark is too small to settle the row, the least margin that its records do settle.
    pub margin_needed: Option<f64>,
    /// If the run could stop early, the look that it ended with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub look: Option<Look>,
    /// If a judge gave the scores, how it did on its controls. `margin` is narrowed by that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judge: Option<Standing>,
    /// How much of the subject's lead may come from the judge's liking for length. The interval allows for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gain_by_length: Option<f64>,
}

/// How a calibrated interval is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Method {
    /// Tango's score interval, for units that are right or wrong.
    Tango,
    /// The paired bootstrap, for all other scores.
    Bootstrap,
}

/// Why a row did not pass. The first five make a regression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// One of the assessment's `differences` is a fault, and was not accepted.
    Fault,
    /// The estimated loss is past the margin, and the subject is shown to be worse.
    ShownWorse,
    /// The subject's mean is under the policy's minimum.
    SubjectTooLow,
    /// The subject's mean is over the policy's maximum.
    SubjectTooHigh,
    /// The baseline's mean is under a minimum that the policy sets for both sides.
    BaselineTooLow,
    /// Pairs are missing or errored.
    MissingPairs,
    /// There are no scores that an interval could be computed from.
    NoEstimate,
    /// The estimated loss is past the margin, but chance could explain it.
    NotShownWorse,
    /// The estimated loss is within the margin, but the interval is not.
    NotRuledOut,
    /// There are fewer than 30 units to resample.
    TooFewToResample,
    /// There are fewer records than the policy asks for.
    TooFewForPolicy,
    /// The signed interval is wider than the policy allows.
    TooWideForPolicy,
    /// The signed decision is not a pass, and no other reason explains why.
    SignedDecision,
    /// The baseline's scores are the worst that are possible, or those of guessing, so no loss could have shown.
    NothingToLose,
    /// A total that the evaluation tool reports, and that no row judges, fell by more than the margin.
    TotalFell,
    /// The sides were scored under other options, or by another grader.
    ScoredDifferently,
    /// The row need not pass, but its whole interval is past the margin.
    SuspectSlice,
    /// The subject gave empty answers, which the metric does not count against it.
    EmptyAnswers,
    /// The run could stop early, and its records are not those that its plan of looks calls for.
    OffPlan,
    /// Nobody said which way the metric is better, and the verdict depends on that.
    UnknownDirection,
    /// One of the assessment's `differences` was not accepted.
    Difference,
    /// The judge got too few of its controls right, so a loss need not have shown.
    BlindJudge,
    /// Another reading of some answers puts the loss on the other side of the margin.
    Misread,
}

impl Reason {
    /// Whether this reason keeps a row from passing, however many records there are.
    pub fn is_lasting(self) -> bool {
        matches!(
            self,
            Self::NothingToLose
                | Self::ScoredDifferently
                | Self::TotalFell
                | Self::EmptyAnswers
                | Self::OffPlan
                | Self::UnknownDirection
                | Self::Difference
                | Self::BlindJudge
                | Self::Misread
        )
    }
}

impl From<ObstacleKind> for Reason {
    fn from(kind: ObstacleKind) -> Self {
        match kind {
            ObstacleKind::TotalFell => Self::TotalFell,
            ObstacleKind::ScoredDifferently => Self::ScoredDifferently,
            ObstacleKind::EmptyAnswers => Self::EmptyAnswers,
        }
    }
}

impl Reason {
    fn verdict(self) -> Verdict {
        match self {
            Self::Fault
            | Self::ShownWorse
            | Self::SubjectTooLow
            | Self::SubjectTooHigh
            | Self::BaselineTooLow => Verdict::Regression,
            _ => Verdict::Inconclusive,
        }
    }
}

impl Assessment {
    /// Whether a row looks worse by its own interval, and only the number of rows makes that doubtful.
    pub fn is_lost_among_rows(&self, row: &AssessedRow) -> bool {
        row.reasons.contains(&Reason::NotShownWorse)
            && row.p_worse > row.p_unadjusted
            && row.loss_range().is_some_and(|(least, _)| least > 0.0)
    }

    /// The differences that keep the comparison from passing.
    pub fn blocking_differences(&self) -> impl Iterator<Item = &Difference> {
        self.differences.iter().filter(|difference| !difference.allowed)
    }

    /// The row that best explains the verdict.
    pub fn deciding_row(&self) -> Option<&AssessedRow> {
        let rows = || self.rows.iter().filter(|row| row.verdict == self.verdict);
        // In a check-up, a check says more than the row of all records.
        let of_checks = rows().find(|row| row.check.is_some() && row.counts());
        of_checks.or(rows().find(|row| row.required)).or_else(|| rows().find(|row| row.counts()))
    }
}

impl AssessedRow {
    /// Whether this row affects the overall verdict.
    pub fn counts(&self) -> bool {
        self.required
            || self.verdict == Verdict::Regression
            || self.reasons.contains(&Reason::SuspectSlice)
            || self.reasons.contains(&Reason::UnknownDirection)
    }

    /// What the row covers within its pack: the slice, or a group's member.
    pub fn scope(&self) -> &str {
        if self.group.is_some() { &self.task } else { &self.slice }
    }

    /// Converts a change in score units to a loss in the margin's units: positive if the subject is worse.
    pub fn as_loss(&self, change: f64) -> f64 {
        let base = self.baseline_mean.filter(|_| self.relative_margin).unwrap_or(1.0);
        if self.higher_is_better { -change / base } else { change / base }
    }

    /// Whether a loss is more than the margin allows.
    pub fn is_past_margin(&self, loss: f64) -> bool {
        is_past(loss, self.margin)
    }

    /// The estimated loss, in the margin's units.
    pub fn loss(&self) -> Option<f64> {
        Some(self.as_loss(self.subject_mean? - self.baseline_mean?))
    }

    /// The least and the greatest loss in the interval.
    pub fn loss_range(&self) -> Option<(f64, f64)> {
        let (one, other) = (self.as_loss(self.lower?), self.as_loss(self.upper?));
        Some((one.min(other), one.max(other)))
    }
}

/// Whether a loss exceeds the margin by more than rounding error.
fn is_past(loss: f64, margin: f64) -> bool {
    loss > margin + 1e-12 * margin.abs()
}
