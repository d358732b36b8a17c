//! Captured evidence as a study: its metadata gives the clusters and the further slices.

use std::collections::{BTreeMap, HashMap};

use pairproof_canon::json::Number;
use pairproof_canon::{Context, Result};
use pairproof_stats::{LEVEL, Loss, Observation, Outlook, Sample, enough};

use super::{Measured, Scope, Signed, Study, Verdict};
use crate::Sides;
use crate::captured::{AuthenticatedPack, Decision, Direction, HostContext, ImportContext, Kind};
use crate::captured::{Measure, Metric, Pairing, Tags};

/// Records that share this key of their metadata are one unit.
pub const CLUSTER_KEY: &str = "cluster";
/// Each value under a key that starts like this is a slice.
pub const SLICE_PREFIX: &str = "slice:";
/// The most columns that are sliced by.
pub const MAX_SLICE_COLUMNS: usize = 8;
/// The most values that such a column may have.
pub const MAX_SLICE_VALUES: usize = 100;

impl Study {
    /// Scores a pack's records, in the order of their pairing.
    pub fn of_captured(pack: &AuthenticatedPack, pairing: &Pairing<'_>) -> Result<Self> {
        let (policy, comparison) = (pack.policy(), pack.comparison());
        let measured = |metric: &Metric| -> Result<_> {
            let (loss, margin) = margin(metric);
            let scores = pairing.scores(&metric.measure()?).within(metric)?;
            let limit = |limit: &Option<Number>| limit.as_ref().map(Number::to_f64);
            Ok(Measured {
                unit: metric.unit.to_string(),
                recomputed: metric.kind != Kind::Recorded,
                minimum: Sides { baseline: None, subject: limit(&metric.subject_minimum) },
                maximum: limit(&metric.subject_maximum),
                minimum_count: metric.minimum_count.to_f64() as usize,
                ..Measured::new(&metric.name, loss, margin, scores)
            })
        };
        let signed = |scope: &str, metric: &Metric| {
            let mut rows = comparison.rows.iter();
            let row = rows.find(|row| *row.slice == *scope && row.name == metric.name);
            row.map_or_else(Signed::default, |row| Signed {
                passed: row.decision == Decision::Pass,
                relative_width: (row.interval)
                    .map(|it| (it.upper - it.lower) / metric.maximum_interval_width.to_f64()),
            })
        };
        let named = pairing.scopes(policy)?.into_iter().map(|scope| Scope {
            signed: Some(policy.metrics.iter().map(|metric| signed(&scope.name, metric)).collect()),
            name: scope.name.to_string(),
            members: scope.members,
        });
        let metadata = || pairing.pairs.iter().map(|pair| &pair.baseline.metadata);
        let (slices, unsliced) = slices(metadata());
        let run = &pack.runs().baseline;
        let task = HostContext::of(run).map(|it| it.task).or_else(|| ImportContext::of(run)?.task);
        Ok(Self {
            task: task.unwrap_or("default".to_owned()),
            clusters: clusters(metadata()),
            metrics: policy.metrics.iter().map(measured).collect::<Result<_>>()?,
            scopes: named.chain(slices).collect(),
            signed_decision: comparison.decision.to_string(),
            signed_verdict: match comparison.decision {
                Decision::Pass => Verdict::Pass,
                Decision::InsufficientEvidence => Verdict::Inconclusive,
                Decision::Regression => Verdict::Regression,
            },
            unsliced,
        })
    }
}

/// About how many units this metric needs to pass when no score changes. At a margin of 0, or for
/// scores of an unknown range, there is no such number.
pub fn fewest_to_pass(metric: &Metric) -> Result<Option<usize>> {
    let score = match metric.measure()? {
        Measure::Scored(scorer) if !scorer.is_binary() => 0.5,
        Measure::Scored(_) | Measure::Nll(_) => 1.0,
        Measure::Recorded { .. } => return Ok(None),
    };
    let (loss, margin) = margin(metric);
    let unchanged =
        Sample::new(&[Observation { baseline: score, subject: score, cluster: 0 }], loss);
    let needed = unchanged.ok().and_then(|sample| {
        let outlook = Outlook::new(&sample, margin, LEVEL);
        enough(1.0, |units| outlook.chance(units))
    });
    Ok(needed.map(|needed| needed as usize))
}

/// How many independent units records with this metadata form.
pub fn units<'a>(metadata: impl Iterator<Item = &'a Tags>) -> usize {
    clusters(metadata).into_iter().enumerate().filter(|(index, first)| index == first).count()
}

fn margin(metric: &Metric) -> (Loss, f64) {
    let value = |limit: &Number| limit.to_f64().min(f64::MAX);
    match (&metric.ratio_max, metric.direction) {
        (Some(ratio), _) => (Loss::RelativeRise, value(ratio) - 1.0),
        (None, direction) => (
            if direction == Direction::Higher { Loss::Fall } else { Loss::Rise },
            metric.maximum_regression.as_ref().map_or(0.0, value),
        ),
    }
}

/// For each record, the index of the first of its cluster.
fn clusters<'a>(metadata: impl Iterator<Item = &'a Tags>) -> Vec<usize> {
    let mut firsts = HashMap::new();
    let cluster = |(index, tags): (usize, &'a Tags)| {
        tags.get(CLUSTER_KEY).map_or(index, |name| *firsts.entry(name).or_insert(index))
    };
    metadata.enumerate().map(cluster).collect()
}

/// The slices that the metadata asks for, and the columns that are past the limits.
fn slices<'a>(metadata: impl Iterator<Item = &'a Tags>) -> (Vec<Scope>, Vec<String>) {
    let mut columns: BTreeMap<&str, BTreeMap<&str, Vec<usize>>> = BTreeMap::new();
    for (index, tags) in metadata.enumerate() {
        for (key, value) in tags.iter() {
            if let Some(column) = key.strip_prefix(SLICE_PREFIX) {
                columns.entry(column).or_default().entry(value).or_default().push(index);
            }
        }
    }
    let (mut scopes, mut unsliced, mut taken) = (Vec::new(), Vec::new(), 0);
    for (column, values) in columns {
        if values.len() > MAX_SLICE_VALUES || taken == MAX_SLICE_COLUMNS {
            unsliced.push(column.to_owned());
            continue;
        }
        taken += 1;
        scopes.extend(values.into_iter().map(|(value, members)| Scope {
            name: format!("{column}={value}"),
            members,
            signed: None,
        }));
    }
    (scopes, unsliced)
}
