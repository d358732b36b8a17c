//! The signed result of a native comparison.

use pairproof_canon::json::Number;
use pairproof_canon::{BareDigest, Digest, Error, Result, ensure};
use pairproof_stats::{self as stats, Bounds, Newcombe, PairedCounts, REPLICATES, Undefined};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::paired::{Derived, ScorerResult};
use super::{Binding, Metric, PairedRecords, Policy, policy::Rule};
use crate::{Sides, receipt::PolicyVerdict, rules::tolerate};

/// The versions of the report. A pack names its own, and that one is replayed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(super) enum Version {
    #[serde(rename = "invarlock/comparison-report-v1")]
    V1,
    #[serde(rename = "invarlock/comparison-report-v2")]
    V2,
    #[serde(rename = "invarlock/comparison-report-v3")]
    V3,
}

/// What follows from the paired records and the policy.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Report {
    baseline: Mean,
    /// The change, and its limit.
    pub comparison: Change,
    pub(super) comparison_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    derived_measurements: Option<Derived>,
    pub(super) format: Version,
    /// The metric's name, or the scorer's.
    pub metric: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    paired_binary: Option<PairedBinary>,
    pub(super) policy_digest: Digest,
    /// How many pairs there are.
    pub record_count: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    sample_qualification: Option<Qualification>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scorer_extension: Option<Binding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scorer_replay: Option<Sides<ScorerResult>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    side_accuracy: Option<SideAccuracy>,
    subject: Mean,
    /// The change's interval.
    pub uncertainty: Uncertainty,
    /// Whether the policy is met.
    pub verdict: PolicyVerdict,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Mean {
    mean_score: f64,
}

/// A ratio with a `maximum` for NLL; otherwise a difference in percentage points with a `minimum`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Change {
    kind: String,
    /// The highest ratio that passes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub maximum: Option<f64>,
    /// The lowest difference that passes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub minimum: Option<f64>,
    value: f64,
}

/// A 95% interval.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Uncertainty {
    interval_mass: f64,
    /// The lower end.
    pub lower: f64,
    method: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    replicates: Option<usize>,
    scope: String,
    /// The upper end.
    pub upper: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PairedBinary {
    baseline_fail_subject_pass: u32,
    baseline_pass_subject_fail: u32,
    both_fail: u32,
    both_pass: u32,
    discordant_pairs: u32,
    effect_size_confidence_interval: EffectInterval,
    effect_size_pp: f64,
    mcnemar_exact_two_sided_p_value: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct EffectInterval {
    confidence_level: f64,
    lower_pp: f64,
    method: String,
    upper_pp: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Qualification {
    interval_width: WidthCheck,
    passed: bool,
    record_count: CountCheck,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WidthCheck {
    maximum: Number,
    observed: f64,
    passed: bool,
    unit: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CountCheck {
    minimum: usize,
    observed: usize,
    passed: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SideAccuracy {
    baseline: AccuracyCheck,
    minimum: Number,
    passed: bool,
    subject: AccuracyCheck,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AccuracyCheck {
    observed: f64,
    passed: bool,
}

impl Report {
    pub(super) fn derive(
        paired: &PairedRecords,
        policy: &Policy,
        seed: BareDigest,
        comparison_id: String,
        format: Version,
    ) -> Result<Self> {
        let (rule, scores) = (&policy.rule, paired.scores());
        ensure!(
            format == Version::V3 || rule.minimum_side_accuracy.is_none(),
            "a report before version 3 cannot hold `minimum_side_accuracy`"
        );
        let means = Sides::try_new(|side| stats::mean(&scores[side])).map_err(Error::new)?;
        let (comparison, uncertainty, paired_binary) =
            estimate(paired, &scores, rule, seed, format).map_err(Error::new)?;
        let (count, width) = (scores.baseline.len(), uncertainty.upper - uncertainty.lower);
        let sample_qualification = rule.controls().map(|(minimum, maximum, unit)| {
            let (enough, narrow) = (count >= minimum, width <= maximum.to_f64());
            Qualification {
                interval_width: WidthCheck {
                    maximum: maximum.clone(),
                    observed: width,
                    passed: narrow,
                    unit: unit.to_owned(),
                },
                passed: enough && narrow,
                record_count: CountCheck { minimum, observed: count, passed: enough },
            }
        });
        let side_accuracy = rule.minimum_side_accuracy.clone().map(|minimum| {
            let Sides { baseline, subject } = means
                .map(|observed| AccuracyCheck { observed, passed: observed >= minimum.to_f64() });
            SideAccuracy { passed: baseline.passed && subject.passed, baseline, minimum, subject }
        });
        let mut report = Self {
            baseline: Mean { mean_score: means.baseline },
            comparison,
            comparison_id,
            derived_measurements: paired.derived_measurements.clone(),
            format,
            metric: paired.metric.clone(),
            paired_binary,
            policy_digest: policy.digest,
            record_count: count,
            sample_qualification,
            scorer_extension: paired.scorer_extension.clone(),
            scorer_replay: paired.scorer_replay.clone(),
            side_accuracy,
            subject: Mean { mean_score: means.subject },
            uncertainty,
            verdict: PolicyVerdict::Fail,
        };
        if report.losses().is_empty() && report.doubts().is_empty() {
            report.verdict = PolicyVerdict::Pass;
        }
        Ok(report)
    }

    /// The fewest records that the policy takes, and the interval's width over the widest it takes.
    pub fn controls(&self) -> Option<(usize, f64)> {
        let Qualification { interval_width, record_count, .. } =
            self.sample_qualification.as_ref()?;
        Some((record_count.minimum, interval_width.observed / interval_width.maximum.to_f64()))
    }

    /// The lowest mean that either side may have.
    pub fn minimum_side_accuracy(&self) -> Option<f64> {
        self.side_accuracy.as_ref().map(|check| check.minimum.to_f64())
    }

    /// The policy's limits on the scores that are broken, in words.
    pub fn losses(&self) -> Vec<&'static str> {
        let (Change { maximum, minimum, .. }, Uncertainty { lower, upper, .. }) =
            (&self.comparison, &self.uncertainty);
        failed([
            (
                minimum.is_some_and(|minimum| *lower < minimum),
                "the lower bound is below `delta_min_pp`",
            ),
            (
                maximum.is_some_and(|maximum| *upper > maximum),
                "the upper bound is above `ratio_max`",
            ),
            (
                self.side_accuracy.as_ref().is_some_and(|it| !it.passed),
                "a side is below `minimum_side_accuracy`",
            ),
        ])
    }

    /// The policy's limits on the sample that are broken, in words.
    pub fn doubts(&self) -> Vec<&'static str> {
        let sample = self.sample_qualification.as_ref();
        failed([
            (
                sample.is_some_and(|it| !it.record_count.passed),
                "there are fewer records than `minimum_record_count`",
            ),
            (
                sample.is_some_and(|it| !it.interval_width.passed),
                "the interval is wider than the policy allows",
            ),
        ])
    }

    /// Takes on the stored Newcombe bounds where only the C library's `pow` can explain the
    /// difference. Every check and the verdict stay as they were recomputed.
    pub(super) fn tolerate(&mut self, stored: &Self) {
        let Some(binary) = &mut self.paired_binary else { return };
        let (ours, interval) = (&mut self.uncertainty, &mut binary.effect_size_confidence_interval);
        tolerate(&mut ours.lower, stored.uncertainty.lower, 1.0);
        tolerate(&mut ours.upper, stored.uncertainty.upper, 1.0);
        (interval.lower_pp, interval.upper_pp) = (ours.lower, ours.upper);
        self.sample_qualification
            .iter_mut()
            .for_each(|it| it.interval_width.observed = ours.upper - ours.lower);
    }
}

fn failed<const N: usize>(checks: [(bool, &'static str); N]) -> Vec<&'static str> {
    checks.into_iter().filter_map(|(failed, why)| failed.then_some(why)).collect()
}

fn estimate(
    paired: &PairedRecords,
    Sides { baseline, subject }: &Sides<Vec<f64>>,
    rule: &Rule,
    seed: BareDigest,
    format: Version,
) -> Result<(Change, Uncertainty, Option<PairedBinary>), Undefined> {
    let limit = |limit: &Option<Number>| limit.as_ref().map(Number::to_f64);
    let change = |kind: &str, value| Change {
        kind: kind.to_owned(),
        maximum: limit(&rule.ratio_max),
        minimum: limit(&rule.delta_min_pp),
        value,
    };
    let interval = |Bounds { lower, upper }, method: &str, scope: &str, replicates| Uncertainty {
        interval_mass: 0.95,
        lower,
        method: method.to_owned(),
        replicates,
        scope: scope.to_owned(),
        upper,
    };
    let resampled = |bounds| {
        interval(
            bounds,
            "paired_percentile_bootstrap_sha256_v1",
            "authenticated_schedule",
            Some(REPLICATES),
        )
    };
    if paired.metric == Metric::Nll.name() {
        let bounds = stats::ratio_interval(baseline, subject, seed.0.bytes())?;
        return Ok((
            change("normalized_nll_ratio", stats::ratio(baseline, subject)?),
            resampled(bounds),
            None,
        ));
    }
    let delta = stats::delta_points(baseline, subject)?;
    if paired.scorer_extension.is_some() {
        let bounds = stats::delta_points_interval(baseline, subject, seed.0.bytes())?;
        return Ok((change("scorer_extension_delta_pp", delta), resampled(bounds), None));
    }
    let (version, method) = match format {
        Version::V1 => (Newcombe::V1, "newcombe_hybrid_score_paired_v1"),
        Version::V2 | Version::V3 => (Newcombe::V2, "newcombe_hybrid_score_paired_v2"),
    };
    let counts = PairedCounts::tally(baseline, subject);
    let bounds = counts.newcombe(version)?;
    let binary = PairedBinary {
        baseline_fail_subject_pass: counts.gained,
        baseline_pass_subject_fail: counts.lost,
        both_fail: counts.neither,
        both_pass: counts.both,
        discordant_pairs: counts.lost + counts.gained,
        effect_size_confidence_interval: EffectInterval {
            confidence_level: 0.95,
            lower_pp: bounds.lower,
            method: method.to_owned(),
            upper_pp: bounds.upper,
        },
        effect_size_pp: delta,
        mcnemar_exact_two_sided_p_value: counts.mcnemar(),
    };
    Ok((
        change("exact_match_delta_pp", delta),
        interval(bounds, method, "paired_binary_outcomes", None),
        Some(binary),
    ))
}
