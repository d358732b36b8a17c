//! Computing a comparison from two runs and a policy.

use pairproof_canon::json::Number;
use pairproof_canon::{Context, Digest, Error, Result, ensure};
use pairproof_stats::{self as stats, Bounds, PairedCounts, REPLICATES, Undefined};

use super::comparison::{Assurance, Bindings, Ratio};
use super::pairing::Scope;
use super::{
    Comparison, Decision, Direction, Interval, Kind, Method, Metric, Pairing, Policy, Row, Run,
    ScoreSource,
};
use crate::Sides;

/// The resampling work that the format allows by default: one resampled metric on 50,000 records.
pub const DEFAULT_DRAW_BUDGET: u64 = 102_400_000;
/// The resampling work of the largest pack without slices: 16 metrics on 50,000 records.
pub const FULL_DRAW_BUDGET: u64 = 16 * DEFAULT_DRAW_BUDGET;

// The limitations and reasons in this file are signed bytes of the format.
const LIMITATIONS: [&str; 4] = [
    "Recorded scores retain source judgments; only their aggregation is recomputed.",
    "Intervals describe the paired schedule under the stated method; representativeness requires an external sampling design.",
    "Metric and slice intervals are marginal, not a simultaneous family-wide confidence guarantee.",
    "A policy pass does not establish truthful model execution, general quality, safety or compliance.",
];
const HOSTED_LIMITATION: &str = "Hosted identity digests authenticate declared service descriptors and observation windows; they do not identify underlying weights or establish hidden configuration or later service behavior.";
const NLL_LIMITATION: &str = "Normalized NLL replays captured reference-continuation likelihood facts; their model execution, tokenizer and configuration claims are source assertions, not independently established runtime facts.";
const MISSING_LIKELIHOOD: &str = "missing reference-continuation likelihood facts or errored results; supply typed likelihood for every pair";

/// How many resampling draws the policy takes on records with this metadata.
pub fn planned_draws<'a>(
    policy: &Policy,
    metadata: impl Iterator<Item = &'a super::Tags>,
) -> Result<u64> {
    let scopes_of = |tags| 1 + policy.slices.iter().filter(|slice| slice.holds(tags)).count();
    let scope_sizes: usize = metadata.map(scopes_of).sum();
    let mut resampled = 0;
    for metric in &policy.metrics {
        resampled += usize::from(method(&metric.score_source()?) != Method::Newcombe);
    }
    Ok((REPLICATES * resampled) as u64 * scope_sizes as u64)
}

/// Fails if this build lacks the policy's Unicode tables, or the draws exceed the caller's budget.
pub fn check_affordable(policy: &Policy, draws: u64, budget: u64) -> Result<()> {
    for metric in &policy.metrics {
        if let ScoreSource::Scored(scorer) = metric.score_source()? {
            scorer.check_available().within(metric)?;
        }
    }
    ensure!(
        draws <= budget, "the policy takes {draws} resampling draws, but the budget is {budget}";
        hint: "pass `--max-bootstrap-draws {draws}` to allow the work"
    );
    Ok(())
}

pub(super) fn compare(
    runs: &Sides<Run>,
    policy: &Policy,
    bindings: Bindings,
) -> Result<Comparison> {
    let pairing = Pairing::new(runs)?;
    crate::derived::replay(runs, policy)?;
    let rows = decide_rows(&pairing, policy)?;
    let hosted =
        runs.baseline.service_identity.is_some() || runs.subject.service_identity.is_some();
    let has_nll = policy.metrics.iter().any(|metric| metric.kind == Kind::Nll);
    let limitations = (LIMITATIONS.into_iter())
        .chain(hosted.then_some(HOSTED_LIMITATION))
        .chain(has_nll.then_some(NLL_LIMITATION));
    Ok(Comparison {
        bindings,
        decision: Decision::worst(&rows),
        format: Default::default(),
        limitations: limitations.map(str::to_owned).collect(),
        rows,
    })
}

/// What the format decides about each metric on each scope.
pub(crate) fn decide_rows(pairing: &Pairing<'_>, policy: &Policy) -> Result<Vec<Row>> {
    let mut scored = Vec::new();
    for metric in &policy.metrics {
        let measure = metric.score_source()?;
        scored.push((metric, method(&measure), pairing.scores(&measure).within(metric)?));
    }
    let mut rows = Vec::new();
    for scope in pairing.scopes(policy)? {
        let seed = pairing.seed(&scope)?;
        for (metric, method, scores) in &scored {
            let row = ScopeScores { pairing, scope: &scope, seed, metric, method: *method };
            let row = row.decide(scores).map_err(Error::new);
            rows.push(row.within(format_args!("{metric} on `{}`", scope.name))?);
        }
    }
    Ok(rows)
}

fn method(measure: &ScoreSource<'_>) -> Method {
    match measure {
        ScoreSource::Scored(scorer) if scorer.is_binary() => Method::Newcombe,
        ScoreSource::Scored(_) | ScoreSource::Recorded { .. } => Method::MeanBootstrap,
        ScoreSource::Nll(_) => Method::RatioBootstrap,
    }
}

/// One metric on one scope.
struct ScopeScores<'a> {
    pairing: &'a Pairing<'a>,
    scope: &'a Scope,
    seed: Digest,
    metric: &'a Metric,
    method: Method,
}

impl ScopeScores<'_> {
    fn decide(&self, scores: &[Option<Sides<f64>>]) -> Result<Row, Undefined> {
        let (metric, members) = (self.metric, &self.scope.members);
        let is_nll = metric.kind == Kind::Nll;
        let missing = members.iter().filter(|index| scores[**index].is_none());
        let mut row = Row {
            aggregation: Default::default(),
            baseline_mean: None,
            count: members.len(),
            decision: Decision::InsufficientEvidence,
            delta: None,
            direction: metric.direction,
            interval: None,
            interval_unit: is_nll.then_some(Ratio::Tag),
            kind: metric.kind,
            missing_ids: missing
                .map(|index| self.pairing.pairs[*index].baseline.id.clone())
                .collect(),
            name: metric.name.clone(),
            ratio: is_nll.then_some(None),
            reasons: Vec::new(),
            scoring_assurance: match metric.kind {
                Kind::Recorded => Assurance::Recorded,
                _ => Assurance::Recomputed,
            },
            slice: self.scope.name.clone(),
            subject_mean: None,
            unit: metric.unit.clone(),
        };
        if !row.missing_ids.is_empty() {
            row.reasons
                .push(if is_nll { MISSING_LIKELIHOOD } else { "missing results" }.to_owned());
            return Ok(row);
        }
        if (members.len() as f64) < metric.minimum_count.to_f64() {
            row.reasons.push("minimum record count not met".to_owned());
            return Ok(row);
        }

        let Sides { baseline, subject } = Sides::<Vec<f64>>::new(|side| {
            members.iter().filter_map(|index| scores[*index]).map(|pair| pair[side]).collect()
        });
        let means = Sides { baseline: stats::mean(&baseline)?, subject: stats::mean(&subject)? };
        let interval = self.interval(&baseline, &subject)?;
        (row.baseline_mean, row.subject_mean) = (Some(means.baseline), Some(means.subject));
        row.delta = Some(stats::finite(means.subject - means.baseline)?);
        row.ratio = is_nll.then(|| stats::ratio(&baseline, &subject).map(Some)).transpose()?;
        row.interval = Some(interval);
        let (decision, reasons) = judge(metric, &interval, means.subject);
        (row.decision, row.reasons) = (decision, reasons.into_iter().map(str::to_owned).collect());
        Ok(row)
    }

    fn interval(&self, baseline: &[f64], subject: &[f64]) -> Result<Interval, Undefined> {
        let (Bounds { lower, upper }, replicates) = match self.method {
            Method::Newcombe => {
                let points =
                    PairedCounts::tally(baseline, subject).newcombe(stats::Newcombe::V2)?;
                (Bounds { lower: points.lower / 100.0, upper: points.upper / 100.0 }, 0)
            }
            Method::MeanBootstrap => {
                let seed = self.seed.to_string();
                (stats::mean_difference_interval(baseline, subject, &seed)?, REPLICATES)
            }
            Method::RatioBootstrap => {
                (stats::ratio_interval(baseline, subject, self.seed.bytes())?, REPLICATES)
            }
        };
        Ok(Interval { lower, mass: 0.95, method: self.method, replicates, upper })
    }
}

fn judge(metric: &Metric, interval: &Interval, subject_mean: f64) -> (Decision, Vec<&'static str>) {
    let above = |value: f64, limit: Option<&Number>| {
        limit.is_some_and(|limit| Number::from(value).compare(limit).is_gt())
    };
    let margin = metric.maximum_regression.as_ref();
    let (higher, Interval { lower, upper, .. }) =
        (metric.direction == Direction::Higher, *interval);
    let too_low = metric.subject_minimum.as_ref();
    let too_low = too_low.is_some_and(|limit| Number::from(subject_mean).compare(limit).is_lt());
    let out_of_bounds = too_low || above(subject_mean, metric.subject_maximum.as_ref());
    let broken = [
        (higher && above(-lower, margin), "lower interval bound exceeds allowed regression"),
        (!higher && above(upper, margin), "upper interval bound exceeds allowed regression"),
        (above(upper, metric.ratio_max.as_ref()), "upper ratio interval bound exceeds ratio_max"),
        (out_of_bounds, "subject mean fails absolute bounds"),
    ];
    let reasons: Vec<_> = broken.into_iter().filter_map(|(is, why)| is.then_some(why)).collect();
    if !reasons.is_empty() {
        (Decision::Regression, reasons)
    } else if above(upper - lower, Some(&metric.maximum_interval_width)) {
        (Decision::InsufficientEvidence, vec!["interval is too wide"])
    } else {
        (Decision::Pass, reasons)
    }
}
