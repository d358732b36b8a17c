//! From paired items to records: repeats are averaged, and errors are dealt with as the caller chose.

use pairproof_canon::json::Value;
use pairproof_canon::{Context, Result, ensure};
use pairproof_evidence::captured::{Case, ImportContext, OnError, Record};
use pairproof_import::{Item, Repeat, Results, Text};

use super::metrics::{Metric, Metrics, Origin};
use super::pairing::{self, Pair};
use crate::compare::groups::Groups;
use crate::{Side, Sides};

/// The keys of a record's context that say how many repeats it has, if several, and how many of
/// them have no result, if any.
pub(crate) const REPEATS: &str = "repeats";
const ERRORS: &str = "errors";

pub(super) fn build(
    results: Sides<&Results>,
    pairs: &[Pair<'_>],
    metrics: &Metrics,
    groups: &Groups,
    contexts: &mut Sides<ImportContext>,
) -> Result<(Vec<Case>, Sides<Vec<Record>>)> {
    let (mut cases, mut records, on_error) =
        (Vec::new(), Sides::<Vec<Record>>::default(), contexts.baseline.on_error);
    for pair in pairs {
        let place = |side: Side| format!("{}: {}", results[side].origin, pair[side].place);
        let case =
            pairing::case(*pair, groups).map_err(|error| error.within(place(Side::Baseline)))?;
        let scored = Sides::try_new(|side| {
            Scored::new(pair[side], side, &case, metrics).map_err(|error| error.within(place(side)))
        })?;
        let mut is_dropped = false;
        for side in Side::BOTH.into_iter().filter(|side| scored[*side].errors() > 0) {
            let context = contexts.get_mut(side);
            context.errored.push(&case.id);
            context.errored_alone += usize::from(scored[side.other()].errors() == 0);
            context.first_error = context.first_error.take().or_else(|| scored[side].error());
            if on_error == OnError::Drop && scored[side].means(on_error).contains(&None) {
                context.dropped.push(&case.id);
                is_dropped = true;
            }
        }
        if !is_dropped {
            Side::BOTH.into_iter().for_each(|side| {
                records.get_mut(side).push(scored[side].record(&case, metrics, on_error))
            });
            cases.push(case);
        }
    }
    ensure!(!cases.is_empty(), "no record has a result on both sides");
    Ok((cases, records))
}

/// One side's item, with each metric's score of each repeat.
struct Scored<'a> {
    item: &'a Item,
    scores: Vec<Vec<Option<f64>>>,
}

impl<'a> Scored<'a> {
    fn new(item: &'a Item, side: Side, case: &Case, metrics: &Metrics) -> Result<Self> {
        let score = |metric: &Metric, repeat: &Repeat| match &metric.origin {
            _ if repeat.error.is_some() => Ok(None),
            Origin::Columns(at) => Ok(repeat.score(at[side]).filter(|score| score.is_finite())),
            Origin::Scorer(scorer) => {
                let score = |output: &Text| {
                    scorer.score(&case.expected, &output.to_value()).within(&metric.name)
                };
                repeat.output.as_ref().map(score).transpose()
            }
        };
        let scores = metrics
            .all
            .iter()
            .map(|metric| item.repeats.iter().map(|repeat| score(metric, repeat)).collect());
        Ok(Self { item, scores: scores.collect::<Result<_>>()? })
    }

    /// How many repeats lack some score.
    fn errors(&self) -> usize {
        (0..self.item.repeats.len())
            .filter(|at| self.scores.iter().any(|scores| scores[*at].is_none()))
            .count()
    }

    fn error(&self) -> Option<String> {
        self.item.repeats.iter().find_map(|repeat| repeat.error.clone())
    }

    /// Repeats are one record, so that they cannot narrow an interval.
    fn means(&self, on_error: OnError) -> Vec<Option<f64>> {
        let mean = |scores: &Vec<Option<f64>>| {
            let mut scores: Vec<f64> = match on_error {
                OnError::Drop => scores.iter().flatten().copied().collect(),
                OnError::Zero => scores.iter().map(|score| score.unwrap_or(0.0)).collect(),
                _ => scores.iter().copied().collect::<Option<_>>()?,
            };
            scores.sort_by(f64::total_cmp);
            if scores.first() == scores.last() {
                return scores.first().copied();
            }
            // Rounding noise must not make the mean of 0.2 and 0.4 better than 0.3.
            format!("{:.12e}", scores.iter().sum::<f64>() / scores.len() as f64).parse().ok()
        };
        self.scores.iter().map(mean).collect()
    }

    fn record(&self, case: &Case, metrics: &Metrics, on_error: OnError) -> Record {
        let (means, repeats) = (self.means(on_error), &self.item.repeats);
        let counts = [(REPEATS, repeats.len(), 2), (ERRORS, self.errors(), 1)].into_iter();
        let counts = counts
            .filter(|(_, count, least)| count >= least)
            .map(|(key, count, _)| (key, Value::Number((count as u64).into())));
        let is_recorded =
            |metric: &Metric| matches!(metric.origin, Origin::Columns(_)) || !metrics.is_replayable;
        let scores = metrics.all.iter().zip(&means).filter(|(metric, _)| is_recorded(metric));
        let mut outputs = repeats
            .iter()
            .filter(|it| it.error.is_none())
            .chain(repeats)
            .filter_map(|it| it.output.as_ref());
        Record {
            context: Value::object(counts),
            error: means
                .iter()
                .all(Option::is_none)
                .then(|| self.error().unwrap_or("no score".to_owned())),
            expected: case.expected.clone(),
            id: case.id.clone(),
            input: case.input.clone(),
            likelihood: None,
            metadata: case.metadata.clone(),
            output: outputs.next().map_or(Value::Null, Text::to_value),
            scores: scores
                .filter_map(|(metric, mean)| Some((&*metric.name, (*mean)?.into())))
                .collect(),
        }
    }
}
