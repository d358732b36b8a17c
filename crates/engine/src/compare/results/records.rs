//! From paired items to records: repeats become one score, and errors are dealt with as the caller chose.

use pairproof_canon::json::{Map, Value};
use pairproof_canon::{Context, Result, ensure};
use pairproof_evidence::captured::{Case, ImportContext, OnError, Record, imported};
use pairproof_import::{Item, Reducer, Repeat, Results, Text};

use super::metrics::{Metric, Metrics, Origin};
use super::pairing::{self, Pair};
use super::{answer, asked::Asked};
use crate::{Side, Sides, captured_request};

pub(super) fn build(
    results: Sides<&Results>,
    pairs: &[Pair<'_>],
    metrics: &Metrics,
    asked: &Asked<'_>,
    contexts: &mut Sides<ImportContext>,
) -> Result<(Vec<Case>, Sides<Vec<Record>>)> {
    let (mut cases, mut records) = (Vec::new(), Sides::<Vec<Record>>::default());
    for pair in pairs {
        let place = |side: Side| format!("{}: {}", results[side].origin, pair[side].place);
        let case =
            pairing::case(*pair, &asked.groups).map_err(|it| it.within(place(Side::Baseline)))?;
        let scored = Sides::try_new(|side| {
            let scored = Scored::new(results[side], pair[side], side, &case, metrics, asked);
            scored.map_err(|error| error.within(place(side)))
        })?;
        let mut is_dropped = false;
        for side in Side::BOTH.into_iter().filter(|side| scored[*side].has_errors()) {
            let context = contexts.get_mut(side);
            context.errored.push(&case.id);
            context.errored_alone += usize::from(!scored[side.other()].has_errors());
            context.first_error = context.first_error.take().or_else(|| scored[side].error());
            if asked.input.on_error == OnError::Drop && scored[side].scores.contains(&None) {
                context.dropped.push(&case.id);
                is_dropped = true;
            }
        }
        if !is_dropped {
            for side in Side::BOTH {
                records.get_mut(side).push(scored[side].record(
                    &case,
                    metrics,
                    side,
                    &contexts[side],
                ));
            }
            cases.push(case);
        }
    }
    ensure!(!cases.is_empty(), "no record has a result on both sides");
    Ok((cases, records))
}

/// One side's item, with its score on each metric.
struct Scored<'a> {
    item: &'a Item,
    scores: Vec<Option<f64>>,
    /// How many repeats lack some score.
    errors: usize,
    /// The repeat that the record shows, and its answer.
    shown: Option<(&'a Repeat, Text)>,
}

impl<'a> Scored<'a> {
    fn new(
        results: &Results,
        item: &'a Item,
        side: Side,
        case: &Case,
        metrics: &Metrics,
        asked: &Asked<'_>,
    ) -> Result<Self> {
        let answer = |repeat: &Repeat| {
            let output = repeat.output.as_ref()?;
            let own = || {
                answer::of(output.as_str(), case.expected.as_str(), asked.input.extract.as_ref())
            };
            Some(if metrics.has_scorer() { own().into() } else { output.clone() })
        };
        let score = |metric: &Metric, repeat: &Repeat| match &metric.origin {
            _ if repeat.error.is_some() => Ok(None),
            Origin::Columns(at) => Ok(repeat.score(at[side]).filter(|score| score.is_finite())),
            Origin::Scorer(scorer) => {
                let score = |answer: Text| scorer.score(&case.expected, &answer.to_value());
                answer(repeat).map(score).transpose().within(&metric.name)
            }
        };
        let by_repeat = |metric| item.repeats.iter().map(|repeat| score(metric, repeat)).collect();
        let all: Vec<Vec<Option<f64>>> =
            metrics.all.iter().map(by_repeat).collect::<Result<_>>()?;
        let lacks_some = |at: &usize| all.iter().any(|scores| scores[*at].is_none());

        // Repeats are one record, so that they cannot narrow an interval.
        let reduce = |(metric, scores): (&Metric, &Vec<Option<f64>>)| {
            let scores: Vec<f64> = match asked.input.on_error {
                OnError::Drop => scores.iter().flatten().copied().collect(),
                OnError::Zero => scores.iter().map(|score| score.unwrap_or(0.0)).collect(),
                _ => scores.iter().copied().collect::<Option<_>>()?,
            };
            let reducer =
                metric.columns().map_or(Reducer::Mean, |at| results.columns[at[side]].reducer);
            reducer.reduce(&scores)
        };
        let sound = item.repeats.iter().filter(|repeat| repeat.error.is_none());
        Ok(Self {
            item,
            scores: metrics.all.iter().zip(&all).map(reduce).collect(),
            errors: (0..item.repeats.len()).filter(lacks_some).count(),
            shown: sound.chain(&item.repeats).find_map(|repeat| Some((repeat, answer(repeat)?))),
        })
    }

    fn has_errors(&self) -> bool {
        self.errors > 0 || self.scores.contains(&None)
    }

    fn error(&self) -> Option<String> {
        self.item.repeats.iter().find_map(|repeat| repeat.error.clone())
    }

    fn record(&self, case: &Case, metrics: &Metrics, side: Side, import: &ImportContext) -> Record {
        let is_recorded = |metric: &Metric| metric.columns().is_some() || !metrics.is_replayable;
        let scores = metrics.all.iter().zip(&self.scores).filter(|(metric, _)| is_recorded(metric));
        let has_none = self.scores.iter().all(Option::is_none);
        Record {
            error: has_none.then(|| self.error().unwrap_or("no score".to_owned())),
            output: self.shown.as_ref().map_or(Value::Null, |(_, answer)| answer.to_value()),
            scores: scores
                .filter_map(|(metric, score)| Some((&*metric.name, (*score)?.into())))
                .collect(),
            ..captured_request::record(case, self.context(metrics, side, import))
        }
    }

    fn context(&self, metrics: &Metrics, side: Side, import: &ImportContext) -> Map {
        let count = |count: usize, least: usize| {
            (count >= least).then(|| Value::Number((count as u64).into()))
        };
        let weight = |metric: &'_ Metric| {
            import.metrics.get(&metric.name).filter(|reading| reading.is_weighted)?;
            Some((
                metric.name.clone(),
                Value::Number(self.item.weight(metric.columns()?[side]).into()),
            ))
        };
        let weights: Map = metrics.all.iter().filter_map(weight).collect();
        let raw = self
            .shown
            .as_ref()
            .and_then(|(repeat, answer)| repeat.output.as_ref().filter(|raw| *raw != answer));
        let is_cut_off = self.item.repeats.iter().any(|repeat| repeat.is_cut_off);
        let entries = [
            (imported::REPEATS, count(self.item.repeats.len(), 2)),
            (imported::ERRORS, count(self.errors, 1)),
            (imported::WEIGHTS, (!weights.is_empty()).then_some(Value::Object(weights))),
            (imported::FURTHER_INPUT, self.item.further_input().map(Value::String)),
            (
                imported::QUESTION,
                self.item.question.map(|it| Value::String(format!("{:.16}", it.hex()))),
            ),
            (imported::RAW_OUTPUT, raw.map(Text::to_value)),
            (Record::CUT_OFF, is_cut_off.then_some(Value::Bool(true))),
        ];
        entries.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }
}
