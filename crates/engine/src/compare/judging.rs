//! Which metrics the caller chose, and what they said of each.

use std::path::PathBuf;

use pairproof_canon::text::{listed, quoted};
use pairproof_canon::{Digest, Result, bail, ensure};
use pairproof_evidence::captured::{self, Case, Policy};

use crate::{Direction, margins::DEFAULT_MARGIN};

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
}

/// A flag's value for all metrics, and its values for single ones.
pub(super) struct PerMetric<T> {
    flag: &'static str,
    pub(super) for_all: Option<T>,
    by_name: Vec<(String, T)>,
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

impl<T: Copy> PerMetric<T> {
    pub(super) fn new(
        flag: &'static str,
        for_all: Option<T>,
        by_name: &[(String, T)],
    ) -> Result<Self> {
        for (at, (name, _)) in by_name.iter().enumerate() {
            let is_new = by_name[..at].iter().all(|(other, _)| !other.eq_ignore_ascii_case(name));
            ensure!(is_new, "`{flag}` names {} twice", quoted(name));
        }
        Ok(Self { flag, for_all, by_name: by_name.to_vec() })
    }

    pub(super) fn is_given(&self) -> bool {
        self.for_all.is_some() || !self.by_name.is_empty()
    }

    /// The value for a metric with these names, of which the first is its own.
    pub(super) fn of(&self, names: &[&str]) -> Option<T> {
        self.named(names).or(self.for_all)
    }

    /// The same, if it was given for that metric by name.
    pub(super) fn named(&self, names: &[&str]) -> Option<T> {
        let find = |name: &&str| self.by_name.iter().find(|(it, _)| it.eq_ignore_ascii_case(name));
        names.iter().find_map(find).map(|(_, value)| *value)
    }

    fn check_names(&self, known: &[String]) -> Result<()> {
        let is_known = |name: &str| known.iter().any(|it| it.eq_ignore_ascii_case(name));
        if let Some((name, _)) = self.by_name.iter().find(|(name, _)| !is_known(name)) {
            bail!("`{}` names {}, but the metrics are {}", self.flag, quoted(name), listed(known); hint: "check the name");
        }
        Ok(())
    }
}
