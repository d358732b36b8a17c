//! Which metrics the caller chose, and what they said of each.

use std::path::PathBuf;

use pairproof_canon::{Digest, Result};
use pairproof_evidence::captured::{self, Case, Policy};

use crate::per_metric::PerMetric;
use crate::{DifferenceKind, Direction, margins::DEFAULT_MARGIN};

pub(super) struct Judging {
    /// Empty if the caller chose none.
    pub(super) metrics: Vec<String>,
    pub(super) margin: PerMetric<f64>,
    pub(super) direction: PerMetric<Direction>,
    pub(super) scale: PerMetric<[f64; 2]>,
    /// The caller's own captured policy, in place of the first three.
    pub(super) policy: Option<PathBuf>,
    pub(super) slice_by: Vec<String>,
    pub(super) cluster_by: Option<String>,
    pub(super) draw_budget: u64,
    /// The differences between the sides that do not block a pass.
    pub(super) allowed: Vec<DifferenceKind>,
}

impl Judging {
    /// Says now, rather than after the run, that the policy could not be applied to these cases.
    pub(super) fn check_cases(
        &self,
        policy: &Policy,
        cases: &[&Case],
        digest: Digest,
    ) -> Result<()> {
        let draws = captured::planned_draws(policy, cases.iter().map(|case| &case.metadata))?;
        captured::check_affordable(policy, draws, self.draw_budget)?;
        let pinned = policy.expected_case_set_digest.unwrap_or(digest);
        pinned.demand("the policy's case set is not the data's", digest)
    }

    /// Builds the cases with the groups that their columns suggest. The caller's policy may have pinned
    /// them without those, and then they are built again so.
    pub(super) fn with_found_groups<T>(&self, build: impl Fn(bool) -> Result<T>) -> Result<T> {
        build(true).or_else(|error| {
            let policy = self.policy.as_deref().map(Policy::load_unbound).transpose()?;
            match policy.and_then(|it| it.expected_case_set_digest) {
                Some(_) => build(false),
                None => Err(error),
            }
        })
    }

    /// The margin of a metric whose margin has a default.
    pub(super) fn margin_of(&self, metric: &str) -> f64 {
        self.margin.of(&[metric]).unwrap_or(DEFAULT_MARGIN)
    }

    /// Fails if a flag names none of these metrics, since it would then be ignored.
    pub(super) fn check_names(&self, known: &[String]) -> Result<()> {
        self.margin.check_names(known)?;
        self.direction.check_names(known)?;
        self.scale.check_names(known)
    }
}
