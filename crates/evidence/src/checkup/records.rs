//! A check-up's records, as its checks read them.

use pairproof_stats::Loss;

use super::figures::{CheckupFigures, GROUP, LONG_TEXT};
use crate::Sides;
use crate::assessment::{MetricScores, Scope, Study};
use crate::captured::{Pair, Pairing};
use crate::differences::ComparisonFacts;
use crate::differences::models::Models;

/// The records, known by their index as in a [`Study`].
pub(super) struct Records<'a> {
    pub(super) pairs: &'a [Pair<'a>],
    pub(super) figures: Vec<Sides<CheckupFigures>>,
    /// The policy's metric: a divergence for a copy, or else NLL.
    pub(super) metric: &'a MetricScores,
    pub(super) models: Option<Models<'a>>,
    /// Whether the subject is a server.
    pub(super) is_served: bool,
}

impl<'a> Records<'a> {
    pub(super) fn new(
        pairing: &'a Pairing<'a>,
        study: &'a Study,
        facts: &'a ComparisonFacts,
    ) -> Self {
        Self {
            pairs: &pairing.pairs,
            figures: pairing.pairs.iter().map(|pair| pair.map(CheckupFigures::of)).collect(),
            metric: &study.metrics[0],
            models: Models::of(facts),
            is_served: !facts.probes.is_empty(),
        }
    }

    /// Whether the subject was fed the baseline's tokens.
    pub(super) fn is_distance(&self) -> bool {
        self.metric.loss == Loss::Distance
    }

    /// The records whose kind of material passes a test.
    pub(super) fn of_group(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<usize> {
        (0..self.pairs.len()).filter(|at| self.group(*at).is_some_and(&is_wanted)).collect()
    }

    /// The passages and the chats.
    pub(super) fn short(&self) -> Vec<usize> {
        self.of_group(|group| group != LONG_TEXT)
    }

    pub(super) fn group(&self, at: usize) -> Option<&'a str> {
        self.pairs[at].baseline.metadata.get(GROUP).map(String::as_str)
    }

    /// A scope for all of these records, and then one for each kind of material if there are several.
    pub(super) fn by_group(&self, members: Vec<usize>) -> Vec<Scope> {
        let groups =
            std::collections::BTreeSet::from_iter(members.iter().filter_map(|at| self.group(*at)));
        let of_group = |group: &&str| {
            Scope::optional(
                group,
                members.iter().copied().filter(|at| self.group(*at) == Some(group)).collect(),
            )
        };
        let parts = Vec::from_iter(groups.iter().filter(|_| groups.len() > 1).map(of_group));
        [Scope::optional("overall", members)].into_iter().chain(parts).collect()
    }

    /// Scores for some of the records, and the indexes of those that have them.
    pub(super) fn scores(
        &self,
        score: impl Fn(usize) -> Option<Sides<f64>>,
    ) -> (Vec<Option<Sides<f64>>>, Vec<usize>) {
        let scores = Vec::from_iter((0..self.pairs.len()).map(score));
        let members = (0..scores.len()).filter(|at| scores[*at].is_some()).collect();
        (scores, members)
    }
}
