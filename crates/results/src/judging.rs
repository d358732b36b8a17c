//! The metrics that the caller chose, with their margins, directions and scales.

use std::path::PathBuf;

use pairproof_canon::{Digest, Result};
use pairproof_evidence::captured::{self, Case, Direction, Policy};
use pairproof_evidence::differences::CauseKind;
use pairproof_evidence::metrics::{Descriptor, USUAL_MARGIN, judge};

use crate::per_metric::PerMetric;

/// How a comparison is judged.
pub struct Judging {
    /// The chosen metrics. Empty if the caller chose none.
    pub metrics: Vec<String>,
    /// How much worse the subject may be.
    pub margin: PerMetric<f64>,
    /// Whether a higher or a lower score is better.
    pub direction: PerMetric<Direction>,
    /// The lowest and the highest score that are possible.
    pub scale: PerMetric<[f64; 2]>,
    /// The caller's own captured policy, which replaces `metrics`, `margin` and `direction`.
    pub policy: Option<PathBuf>,
    /// The columns whose every value is a slice.
    pub slice_by: Vec<String>,
    /// The column whose records count as one unit where they share a value.
    pub cluster_by: Option<String>,
    /// The most resampling draws to spend.
    pub draw_budget: u64,
    /// The differences between the sides that do not block a pass.
    pub allowed: Vec<CauseKind>,
    /// Whether a judge is named, so that the metric `judge` is its scores and no column.
    pub has_judge: bool,
}

impl Judging {
    /// Whether this metric is the one that the judge scores.
    pub(crate) fn is_judged(&self, name: &str) -> bool {
        self.has_judge && name == judge::NAME
    }

    /// Fails before the run, rather than after it, if the policy cannot be applied to these cases.
    pub fn check_cases(&self, policy: &Policy, cases: &[&Case], digest: Digest) -> Result<()> {
        let draws = captured::planned_draws(policy, cases.iter().map(|case| &case.metadata))?;
        captured::check_affordable(policy, draws, self.draw_budget)?;
        let pinned = policy.expected_case_set_digest.unwrap_or(digest);
        pinned.demand("the policy's case set is not the data's", digest)
    }

    /// Calls `build(true)`, which adds the groups that the columns suggest. If that fails and the caller's
    /// policy pins a case set, which may lack those groups, calls `build(false)`.
    pub fn with_found_groups<T>(&self, build: impl Fn(bool) -> Result<T>) -> Result<T> {
        build(true).or_else(|error| {
            let policy = self.policy.as_deref().map(Policy::load_unbound).transpose()?;
            match policy.and_then(|it| it.expected_case_set_digest) {
                Some(_) => build(false),
                None => Err(error),
            }
        })
    }

    /// The margin of a metric with these names, in points or per cent.
    pub fn margin_of(&self, names: &[&str]) -> f64 {
        let usual = names
            .iter()
            .find_map(|name| Descriptor::named(name))
            .filter(|it| it.scores_outputs() || self.is_judged(it.name));
        self.margin.of(names).unwrap_or(usual.map_or(USUAL_MARGIN, |it| it.usual_margin))
    }

    /// Fails if a flag names none of these metrics, since it would then be ignored.
    pub fn check_names(&self, known: &[String]) -> Result<()> {
        self.margin.check_names(known)?;
        self.direction.check_names(known)?;
        self.scale.check_names(known)
    }
}
