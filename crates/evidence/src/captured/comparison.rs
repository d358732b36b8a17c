//! The signed result: one row for each metric and scope, and the worst of their decisions.

use pairproof_canon::{Digest, Result, constant, ensure, json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::policy::Mean;
use super::{Direction, Kind, Name};
use crate::rules::{demand_replayed, tolerate};

constant!(pub(super) ComparisonFormat = "invarlock/multi-metric-comparison-v1");
constant!(pub(super) Ratio = "ratio");

/// What follows from two runs and a policy.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Comparison {
    pub(super) bindings: Bindings,
    /// The worst decision of any row.
    pub decision: Decision,
    pub(super) format: ComparisonFormat,
    /// What the comparison does not show, in the format's fixed words.
    pub limitations: Vec<String>,
    /// One row for each metric on each scope.
    #[serde(rename = "metrics")]
    pub rows: Vec<Row>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Bindings {
    pub(super) baseline: Digest,
    pub(super) policy: Digest,
    pub(super) subject: Digest,
}

/// The format's decision, from best to worst.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// The whole interval is within the policy's limits.
    Pass,
    /// Results are missing, too few, or too scattered.
    InsufficientEvidence,
    /// The interval reaches past a limit.
    Regression,
}

impl Decision {
    /// The worst decision among these rows, which is the comparison's decision.
    pub(crate) fn worst(rows: &[Row]) -> Self {
        rows.iter().map(|row| row.decision).max().unwrap_or(Self::InsufficientEvidence)
    }
}

impl std::fmt::Display for Decision {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Pass => "pass",
            Self::InsufficientEvidence => "insufficient_evidence",
            Self::Regression => "regression",
        })
    }
}

/// One metric on one scope. The statistics are null if pairs are missing or too few.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Row {
    pub(super) aggregation: Mean,
    /// The baseline's mean score.
    #[serde(deserialize_with = "json::nullable")]
    pub baseline_mean: Option<f64>,
    /// The pairs in scope, missing ones included.
    pub count: usize,
    /// This row's decision.
    pub decision: Decision,
    /// The subject's mean minus the baseline's.
    #[serde(deserialize_with = "json::nullable")]
    pub delta: Option<f64>,
    /// Which way is better.
    pub direction: Direction,
    /// The interval of `ratio` for NLL, and of `delta` otherwise.
    #[serde(deserialize_with = "json::nullable")]
    pub interval: Option<Interval>,
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    pub(super) interval_unit: Option<Ratio>,
    /// How the records were scored.
    pub kind: Kind,
    /// The pairs that lack a result.
    pub missing_ids: Vec<Name>,
    /// The metric's name.
    pub name: Name,
    /// The subject's mean over the baseline's. Only NLL rows have the key.
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    pub ratio: Option<Option<f64>>,
    /// Why the row did not pass, in the format's fixed words.
    pub reasons: Vec<String>,
    /// Whether a verifier can recompute the scores.
    pub scoring_assurance: Assurance,
    /// The scope's name.
    pub slice: Name,
    /// The subject's mean score.
    #[serde(deserialize_with = "json::nullable")]
    pub subject_mean: Option<f64>,
    /// The unit of the scores.
    pub unit: Name,
}

/// Whether a verifier recomputes a row's scores, or only their aggregation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Assurance {
    /// The verifier recomputes the scores from outputs or likelihoods.
    Recomputed,
    /// The scores come from another tool, and only their aggregation is recomputed.
    Recorded,
}

/// A 95% interval.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Interval {
    /// The lower end.
    pub lower: f64,
    pub(super) mass: f64,
    /// How the interval was computed.
    pub method: Method,
    pub(super) replicates: usize,
    /// The upper end.
    pub upper: f64,
}

/// How an interval is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Method {
    /// For scores that are right or wrong.
    #[serde(rename = "newcombe_hybrid_score_paired_v2")]
    Newcombe,
    /// A bootstrap of the mean difference.
    #[serde(rename = "paired_mean_shake256_percentile_v1")]
    MeanBootstrap,
    /// A bootstrap of the ratio of means.
    #[serde(rename = "paired_percentile_bootstrap_sha256_v1")]
    RatioBootstrap,
}

impl Comparison {
    /// The limits on counts and ranges that the types do not express.
    pub(super) fn check_shape(&self) -> Result<()> {
        super::check_count("rows", self.rows.len(), 0..=16 * 17)?;
        for row in &self.rows {
            super::check_count("pairs", row.count, 0..=super::MAX_RECORDS)?;
            ensure!(
                row.kind != Kind::Nll || (row.ratio.is_some() && row.interval_unit.is_some()),
                "an NLL row needs `ratio` and `interval_unit`"
            );
        }
        Ok(())
    }

    /// Fails unless `stored`, which was read from `bytes`, is this recomputed comparison.
    ///
    /// The two may differ only in the last digits of Newcombe bounds, which depend on the C library.
    /// Decisions and reasons are compared like everything else, so those digits can change no verdict.
    pub(super) fn demand(mut self, stored: &Self, bytes: &[u8]) -> Result<()> {
        for (ours, theirs) in self.rows.iter_mut().zip(&stored.rows) {
            if let (Some(ours), Some(theirs)) = (&mut ours.interval, &theirs.interval)
                && ours.method == Method::Newcombe
            {
                tolerate(&mut ours.lower, theirs.lower, 1.0);
                tolerate(&mut ours.upper, theirs.upper, 1.0);
            }
        }
        demand_replayed(&self, stored, bytes)
    }
}
