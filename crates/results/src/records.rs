//! From paired items to records: repeats become one score, and errors are dealt with as the caller chose.

use pairproof_abi::Completion;
use pairproof_canon::json::{Map, Value};
use pairproof_canon::{Context, Result, ensure};
use pairproof_evidence::captured::{Case, ImportContext, OnError, Record, imported, writing};
use pairproof_evidence::derived::{
    Derived, Extract, RAW_EXPECTED, RAW_OUTPUT, SAMPLES_CUT_OFF, with_expected_line_break,
};
use pairproof_evidence::{Side, Sides};
use pairproof_import::{Item, Reducer, Repeat, Results, Text};

use crate::metrics::{Metric, Metrics, Origin};
use crate::pairing::{self, Pair};
use crate::terms::Terms;

pub(crate) fn build(
    results: Sides<&Results>,
    pairs: &[Pair<'_>],
    metrics: &Metrics,
    terms: &Terms<'_>,
    contexts: &mut Sides<ImportContext>,
) -> Result<(Vec<Case>, Sides<Vec<Record>>)> {
    let (mut cases, mut records) = (Vec::new(), Sides::<Vec<Record>>::default());
    for pair in pairs {
        let place = |side: Side| format!("{}: {}", results[side].origin, pair[side].place);
        let (case, raw_expected) =
            case(*pair, metrics, terms).map_err(|it| it.within(place(Side::Baseline)))?;
        let scored = Sides::try_new(|side| {
            let scored = ScoredItem::new(results[side], pair[side], side, &case, metrics, terms);
            scored.map_err(|error| error.within(place(side)))
        })?;
        let mut is_dropped = false;
        for side in Side::BOTH.into_iter().filter(|side| scored[*side].has_errors()) {
            let context = &mut contexts.get_mut(side).failures;
            context.errored.push(&case.id);
            context.errored_alone += usize::from(!scored[side.other()].has_errors());
            context.first_error = context.first_error.take().or_else(|| scored[side].error());
            if terms.input.on_error == OnError::Drop && scored[side].scores.contains(&None) {
                context.dropped.push(&case.id);
                is_dropped = true;
            }
        }
        if !is_dropped {
            for side in Side::BOTH {
                let mut context = scored[side].context(metrics, side, &contexts[side]);
                raw_expected.iter().for_each(|raw| drop(context.insert(RAW_EXPECTED, raw.clone())));
                records.get_mut(side).push(scored[side].record(&case, metrics, context));
            }
            cases.push(case);
        }
    }
    ensure!(!cases.is_empty(), "no record has a result on both sides");
    Ok((cases, records))
}

/// What follows an output's reasoning, unless the expected text has reasoning too.
pub(crate) fn reply<'a>(output: &'a str, expected: Option<&str>) -> &'a str {
    let is_expected = expected.is_some_and(|expected| expected.contains(Completion::TAGS[1]));
    if is_expected { output } else { Extract::after_reasoning(output) }
}

/// A pair's case, and the original expected text if `--extract` changed it.
fn case(pair: Pair<'_>, metrics: &Metrics, terms: &Terms<'_>) -> Result<(Case, Option<Value>)> {
    let mut case = pairing::case(pair, &terms.groups)?;
    let accepted = &pair.baseline.accepted;
    if metrics.has_lists && !accepted.is_empty() {
        case.expected =
            Value::Array(accepted.iter().map(|answer| Value::from(&**answer)).collect());
    }
    let Some(rule) = &terms.input.extract else { return Ok((case, None)) };
    let answer = rule.expected(&case.expected)?;
    let raw =
        Some(std::mem::replace(&mut case.expected, answer)).filter(|raw| *raw != case.expected);
    Ok((case, raw))
}

/// One side's item, with its score on each metric.
struct ScoredItem<'a> {
    item: &'a Item,
    scores: Vec<Option<f64>>,
    /// How many repeats lack some score.
    errors: usize,
    /// The repeat that the record shows, and its answer.
    shown: Option<(&'a Repeat, Text)>,
}

impl<'a> ScoredItem<'a> {
    fn new(
        results: &Results,
        item: &'a Item,
        side: Side,
        case: &Case,
        metrics: &Metrics,
        terms: &Terms<'_>,
    ) -> Result<Self> {
        let answer = |repeat: &Repeat| {
            let output = repeat.output.as_ref()?;
            let own = || match &terms.input.extract {
                Some(rule) => rule.answer(output.as_str(), repeat.is_cut_off),
                None => with_expected_line_break(
                    reply(output.as_str(), case.expected.as_str()),
                    &case.expected,
                ),
            };
            Some(if metrics.has_scorer() { own().into() } else { output.clone() })
        };
        let score = |metric: &Metric, repeat: &Repeat| match &metric.origin {
            _ if repeat.error.is_some() => Ok(None),
            Origin::Columns(at) => Ok(repeat.score(at[side]).filter(|score| score.is_finite())),
            // This only says that there is an answer. No record gets it as its score.
            Origin::Judge => Ok(repeat.output.as_ref().map(|_| 0.5)),
            Origin::Scorer(scorer) => {
                let score = |answer: Text| scorer.score_output(&case.expected, &answer.to_value());
                answer(repeat).map(score).transpose().within(&metric.name)
            }
        };
        let by_repeat = |metric| item.repeats.iter().map(|repeat| score(metric, repeat)).collect();
        let all: Vec<Vec<Option<f64>>> =
            metrics.all.iter().map(by_repeat).collect::<Result<_>>()?;
        let lacks_some = |at: &usize| all.iter().any(|scores| scores[*at].is_none());

        // Repeats are reduced to one record, so that they cannot narrow an interval.
        let reduce = |(metric, scores): (&Metric, &Vec<Option<f64>>)| {
            let scores: Vec<f64> = match terms.input.on_error {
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

    fn record(&self, case: &Case, metrics: &Metrics, context: Map) -> Record {
        // The format's own scorers need no score in the record.
        let is_recorded = |metric: &Metric| match metric.origin {
            Origin::Scorer(Derived::AnyOf(_)) => metrics.is_derived || !metrics.is_replayable,
            Origin::Judge => false,
            _ => true,
        };
        let scores = metrics.all.iter().zip(&self.scores).filter(|(metric, _)| is_recorded(metric));
        let has_none = self.scores.iter().all(Option::is_none);
        Record {
            error: has_none.then(|| self.error().unwrap_or("no score".to_owned())),
            output: self.shown.as_ref().map_or(Value::Null, |(_, answer)| answer.to_value()),
            scores: scores
                .filter_map(|(metric, score)| Some((&*metric.name, (*score)?.into())))
                .collect(),
            ..writing::record(case, context)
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
        let raw = self.shown.as_ref().and_then(|(repeat, answer)| {
            repeat.output.as_ref().filter(|raw| *raw != answer || import.extract.is_some())
        });
        let is_cut_off = self.item.repeats.iter().any(|repeat| repeat.is_cut_off);
        // The shown answer may come from a different repeat than the one that was cut off.
        let is_shown_whole =
            is_cut_off && self.shown.as_ref().is_some_and(|(it, _)| !it.is_cut_off);
        let entries = [
            (SAMPLES_CUT_OFF, is_shown_whole.then(|| Value::Array(vec![Value::Bool(false)]))),
            (imported::REPEATS, count(self.item.repeats.len(), 2)),
            (imported::ERRORS, count(self.errors, 1)),
            (imported::WEIGHTS, (!weights.is_empty()).then_some(Value::Object(weights))),
            (imported::FURTHER_INPUT, self.item.further_input().map(Value::String)),
            (
                imported::QUESTION,
                self.item.question.map(|it| Value::String(format!("{:.16}", it.hex()))),
            ),
            (RAW_OUTPUT, raw.map(Text::to_value)),
            (Record::CUT_OFF, is_cut_off.then_some(Value::Bool(true))),
        ];
        entries.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }
}
