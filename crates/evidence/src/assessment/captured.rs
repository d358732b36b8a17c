//! Captured evidence as a study: its metadata gives the clusters and the further slices.

use std::collections::{BTreeMap, BTreeSet};

use pairproof_canon::json::{Number, Value};
use pairproof_canon::{Context, Result};
use pairproof_stats::{
    Bounds, FEWEST_TO_RESAMPLE, LEVEL, Loss, Observation, Outlook, Sample, enough,
};

use super::{MetricScores, Scope, Signed, Study, VERSION, Verdict, clusters};
use crate::captured::{
    DataContext, Decision, Direction, HostContext, ImportContext, Kind, Metric, Pairing, Policy,
    Record, Row, ScoreSource, Tags, imported,
};
use crate::derived::{ChoiceScores, Derived};
use crate::differences::{ComparisonFacts, Difference};
use crate::judged::{Judge, JudgedMetric, Misreading, Oversight, best_shrinkage, is_empty};
use crate::metrics::Descriptor;
use crate::{Side, Sides, checkup};

/// The prefix of the metadata keys to slice by. Each value under such a key is a slice.
pub const SLICE_PREFIX: &str = "slice:";
/// The most columns that are sliced by.
pub const MAX_SLICE_COLUMNS: usize = 8;
/// The most values that a sliced column may have.
pub const MAX_SLICE_VALUES: usize = 100;
/// The most tasks that a group may pool.
pub const MAX_MEMBERS: usize = 1000;

impl Study {
    /// Scores the records in the order of their pairing. `rows` is what the format decides about them.
    pub fn of_captured(policy: &Policy, pairing: &Pairing<'_>, rows: &[Row]) -> Result<Self> {
        let (run, decision) = (&pairing.runs().baseline, Decision::worst(rows));
        let import = ImportContext::of(run).unwrap_or_default();
        let records: Vec<&Record> = pairing.pairs.iter().map(|pair| pair.baseline).collect();
        let measured = |metric: &Metric| -> Result<_> {
            let (loss, margin) = margin(metric);
            let measure = metric.score_source()?;
            let scores = pairing.scores(&measure).within(metric)?;
            let key =
                if let ScoreSource::Recorded { key, .. } = measure { key } else { &metric.name };
            let reading = import.metrics.get(key).cloned().unwrap_or_default();
            let limit = |limit: &Option<Number>| limit.as_ref().map(Number::to_f64);
            let derived = Derived::of(metric);
            let judged = JudgedMetric::of(metric);
            let shows_nothing = |at: &usize| {
                let pair = pairing.pairs[*at];
                if judged == Some(JudgedMetric::Preference) {
                    return Side::BOTH.iter().all(|side| pair[*side].is_cut_off_unanswered());
                }
                // A refusal shows in an answer's opening.
                let is_wrong =
                    loss == Loss::Fall && judged.is_none() && scores[*at] == Some(Sides::default());
                is_wrong && pair.baseline.is_cut_off() && pair.subject.is_cut_off()
            };
            let is_unjudged = |at: &usize| {
                let both = Side::BOTH.map(|side| pairing.pairs[*at][side]);
                match &derived {
                    Some(Derived::Figures(figures)) => {
                        both.iter().all(|it| it.is_unjudged(figures.key))
                    }
                    // As ties, pairs without any answer would thin out the losses among the others.
                    Some(Derived::Judged(JudgedMetric::Preference)) => {
                        both.into_iter().all(is_empty)
                            && scores[*at].is_some()
                            && !shows_nothing(at)
                    }
                    _ => false,
                }
            };
            let own = MetricScores {
                unjudged: (0..scores.len()).filter(is_unjudged).collect(),
                cut_off: (0..scores.len()).filter(shows_nothing).collect(),
                judged,
                misreadings: judged
                    .map_or_else(Vec::new, |it| Misreading::find(it, &pairing.pairs, &scores)),
                chance: matches!(derived, Some(Derived::Choice(_))).then(|| chance(&records)),
                unit: metric.unit.to_string(),
                distance: Descriptor::of(metric).and_then(|it| it.distance),
                recomputed: metric.kind != Kind::Recorded || derived.is_some(),
                minimum: Sides { baseline: None, subject: limit(&metric.subject_minimum) },
                maximum: limit(&metric.subject_maximum),
                minimum_count: metric.minimum_count.to_f64() as usize,
                weights: reading.is_weighted.then(|| weights(&records, key)),
                scale: reading.scale.map(|[lower, upper]| Bounds { lower, upper }),
                margin_per_cent: reading.margin_per_cent,
                is_direction_assumed: reading.is_direction_assumed,
                ..MetricScores::new(&metric.name, loss, margin, scores)
            };
            Ok(match judged.filter(|_| Judge::of(run).is_some()) {
                Some(judged) => own.under(Oversight::of(judged, margin, &pairing.pairs)),
                None => own,
            })
        };
        let signed = |scope: &str, metric: &Metric| {
            let row = rows.iter().find(|row| *row.slice == *scope && row.name == metric.name);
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
            is_task: false,
        });
        let (slices, unsliced) = slices(records.iter().map(|record| &record.metadata));
        let task = HostContext::of(run).map(|host| host.task).or(import.task.clone());
        let mut study = Self {
            differences: Vec::new(),
            version: VERSION,
            task: task.unwrap_or("default".to_owned()),
            clusters: clusters::of_records(&records),
            metrics: policy.metrics.iter().map(measured).collect::<Result<_>>()?,
            scopes: named.chain(member_tasks(&records, &import)).chain(slices).collect(),
            signed_decision: decision.to_string(),
            signed_verdict: match decision {
                Decision::Pass => Verdict::Pass,
                Decision::InsufficientEvidence => Verdict::Inconclusive,
                Decision::Regression => Verdict::Regression,
            },
            unsliced,
            obstacles: import.obstacles.iter().map(|obstacle| obstacle.kind.into()).collect(),
            available: import.available.or_else(|| DataContext::of(run)?.available),
            look: None,
            checks: Vec::new(),
            checkup: None,
            explanations: Vec::new(),
        };
        let facts = ComparisonFacts::of(run);
        study.differences = Difference::between_runs(pairing, &facts, &study);
        checkup::add_to(&mut study, pairing, &facts);
        study.explanations = checkup::causes::explanations(&study, &pairing.pairs, &facts);
        Ok(study)
    }
}

/// How many scopes the study of a run on the host has, if its records have this metadata.
pub(crate) fn scope_count<'a>(policy: &Policy, metadata: impl Iterator<Item = &'a Tags>) -> usize {
    1 + policy.slices.len() + slices(metadata).0.len()
}

/// About how many units this metric needs to pass when no score changes. `None` at a margin of 0, or
/// for scores of an unknown range. If a judge scores the metric, it is taken to get every control right.
pub fn fewest_to_pass(metric: &Metric, has_judge: bool) -> Result<Option<usize>> {
    let score = match metric.score_source()? {
        ScoreSource::Scored(scorer) if !scorer.is_binary() => 0.5,
        ScoreSource::Scored(_) | ScoreSource::Nll(_) => 1.0,
        ScoreSource::Recorded { .. } => match Descriptor::of(metric) {
            Some(it) if it.loss == Loss::Distance => return Ok(Some(FEWEST_TO_RESAMPLE)),
            Some(it) if it.loss == Loss::Rise => return Ok(Some(FEWEST_TO_RESAMPLE)),
            Some(it) if it.is_binary || it.loss == Loss::Disagreement => 1.0,
            Some(_) => 0.5,
            None => return Ok(None),
        },
    };
    let (loss, margin) = margin(metric);
    let unchanged = Observation { baseline: score, subject: score, cluster: 0, weight: 1.0 };
    let is_narrowed = has_judge && JudgedMetric::of(metric).is_some();
    let needed = Sample::new(&[unchanged], loss, Bounds::SHARE).ok().and_then(|sample| {
        enough(1.0, |units| {
            let left = if is_narrowed { best_shrinkage(units as usize) } else { 1.0 };
            Outlook::new(&sample, left * margin, LEVEL).chance(units)
        })
    });
    Ok(needed.map(|needed| needed as usize))
}

fn margin(metric: &Metric) -> (Loss, f64) {
    let value = |limit: &Number| limit.to_f64().min(f64::MAX);
    match (&metric.ratio_max, metric.direction) {
        (Some(ratio), _) => (Loss::RelativeRise, value(ratio) - 1.0),
        (None, direction) => (
            match (Descriptor::of(metric).map(|it| it.loss), direction) {
                (Some(loss @ (Loss::Distance | Loss::Disagreement)), _) => loss,
                (_, Direction::Higher) => Loss::Fall,
                (_, Direction::Lower) => Loss::Rise,
            },
            metric.maximum_regression.as_ref().map_or(0.0, value),
        ),
    }
}

/// The share of these questions that guessing gets right.
fn chance(records: &[&Record]) -> f64 {
    let answered = records.iter().filter_map(|record| ChoiceScores::of(record).ok());
    answered.map(|it| 1.0 / it.texts.len() as f64).sum::<f64>() / records.len() as f64
}

/// A record's weight is 1, unless its context states another that is positive.
fn weights(records: &[&Record], metric: &str) -> Vec<f64> {
    let stated = |record: &Record| match record.context.get(imported::WEIGHTS)?.get(metric)? {
        Value::Number(weight) => Some(weight.to_f64()).filter(|it| it.is_normal() && *it > 0.0),
        _ => None,
    };
    records.iter().map(|record| stated(record).unwrap_or(1.0)).collect()
}

/// A group's subgroups, then its member tasks.
fn member_tasks(records: &[&Record], import: &ImportContext) -> Vec<Scope> {
    let mut members: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (index, record) in records.iter().enumerate() {
        if let Some(task) = record.metadata.get(imported::MEMBER_KEY) {
            members.entry(task).or_default().push(index);
        }
    }
    let subgroups = import.subgroups.iter().take(MAX_SLICE_VALUES).map(|(name, tasks)| {
        let tasks: BTreeSet<&String> = tasks.iter().collect();
        let mut records: Vec<usize> =
            tasks.iter().filter_map(|task| members.get(task.as_str())).flatten().copied().collect();
        records.sort_unstable();
        (name, records)
    });
    let tasks = members.iter().take(MAX_MEMBERS).map(|(name, records)| (*name, records.clone()));
    let scope = |(name, members): (&str, _)| Scope {
        name: name.to_owned(),
        members,
        signed: None,
        is_task: true,
    };
    subgroups.filter(|(_, records)| !records.is_empty()).chain(tasks).map(scope).collect()
}

/// The slices that the metadata asks for, and the columns that are past the limits.
fn slices<'a>(metadata: impl Iterator<Item = &'a Tags>) -> (Vec<Scope>, Vec<String>) {
    let mut columns: BTreeMap<&str, BTreeMap<&str, Vec<usize>>> = BTreeMap::new();
    let mut count = 0;
    for (index, tags) in metadata.enumerate() {
        count += 1;
        for (key, value) in tags.iter() {
            if let Some(column) = key.strip_prefix(SLICE_PREFIX) {
                columns.entry(column).or_default().entry(value).or_default().push(index);
            }
        }
    }
    let (mut scopes, mut unsliced, mut taken) = (Vec::new(), Vec::new(), 0);
    for (column, mut values) in columns {
        if values.len() > MAX_SLICE_VALUES || taken == MAX_SLICE_COLUMNS {
            unsliced.push(column.to_owned());
            continue;
        }
        taken += 1;
        // Records without a value get a slice too, since they can regress like any others.
        let valued: BTreeSet<usize> = values.values().flatten().copied().collect();
        for index in (0..count).filter(|index| !valued.contains(index)) {
            values.entry("(blank)").or_default().push(index);
        }
        let scope = |(value, members)| Scope::optional(&format!("{column}={value}"), members);
        scopes.extend(values.into_iter().map(scope));
    }
    (scopes, unsliced)
}
