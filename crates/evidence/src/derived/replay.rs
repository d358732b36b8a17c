//! Deriving a pair of runs' answers and scores again.

use std::collections::HashMap;

use pairproof_canon::json::{self, Number, Value};
use pairproof_canon::{Context, Result, ensure, error};
use rayon::prelude::*;

use super::Extract;
use super::keys::{RAW_EXPECTED, RAW_OUTPUT, RAW_SAMPLES, SAMPLES, SAMPLES_CUT_OFF};
use super::score::{Derived, keyed};
use crate::captured::{DataContext, ImportContext, Policy, Record, Run};
use crate::{Side, Sides};

/// The rule that took a run's answers from its outputs, if one did.
pub fn rule_of(run: &Run) -> Option<String> {
    DataContext::of(run).and_then(|it| it.extract).or_else(|| ImportContext::of(run)?.extract)
}

/// Fails unless every extracted answer and derived score follows from what its record holds.
pub(crate) fn replay(runs: &Sides<Run>, policy: &Policy) -> Result<()> {
    let rule = rule_of(&runs.baseline);
    ensure!(rule == rule_of(&runs.subject), "the sides' answers were extracted by different rules");
    let edition = DataContext::of(&runs.baseline).map(|it| it.extract_edition);
    let edition = edition.or_else(|| Some(ImportContext::of(&runs.baseline)?.extract_edition));
    let rule = rule.as_deref().map(Extract::new).transpose()?;
    let rule = rule.map(|rule| rule.in_edition(edition.unwrap_or_default()));
    let derived = Vec::from_iter(keyed(&policy.metrics));
    for side in Side::BOTH {
        let fault = runs[side].records.par_iter().find_map_first(|record| {
            let extracted = rule.as_ref().map_or(Ok(()), |rule| check_answer(record, rule));
            let scored = || derived.iter().try_for_each(|(key, it)| check_score(record, key, it));
            extracted
                .and_then(|()| scored())
                .within(format_args!("{side} record `{}`", record.id))
                .err()
        });
        fault.map_or(Ok(()), Err)?;
    }
    derived.iter().try_for_each(|(_, it)| match it {
        Derived::Figures(figures) => {
            check_unjudged(runs, figures.key).and_then(|()| (figures.check_runs)(runs))
        }
        Derived::Judged(metric) => crate::judged::replay(runs, *metric),
        _ => Ok(()),
    })
}

/// A record that is unjudged has the best score, so one side cannot be by itself.
fn check_unjudged(runs: &Sides<Run>, figures: &str) -> Result<()> {
    let answered = Sides::new(|side| runs[side].records.iter().filter(|it| it.error.is_none()));
    let marks =
        HashMap::<_, _>::from_iter(answered.baseline.map(|it| (&it.id, it.is_unjudged(figures))));
    let mut subject = answered.subject;
    let alone =
        subject.find(|it| marks.get(&it.id).is_some_and(|mark| *mark != it.is_unjudged(figures)));
    alone.map_or(Ok(()), |it| Err(error!("record `{}`: it is unjudged on only one side", it.id)))
}

fn check_answer(record: &Record, rule: &Extract) -> Result<()> {
    if let Some(raw) = record.context.get(RAW_EXPECTED) {
        json::demand_same(&rule.expected(raw)?, &record.expected)
            .within(format_args!("`expected` is not the answer in `{RAW_EXPECTED}`"))?;
    }
    let cut_off = record.context.get(SAMPLES_CUT_OFF);
    if let Some(samples) = record.context.get(SAMPLES) {
        let raw = record.context.get(RAW_SAMPLES).unwrap_or(&Value::Null);
        json::demand_same(&answers_in(raw, cut_off, rule), samples)
            .within(format_args!("`{SAMPLES}` are not the answers in `{RAW_SAMPLES}`"))?;
    }
    if record.output == Value::Null {
        return Ok(());
    }
    let raw = record.context.get(RAW_OUTPUT).and_then(Value::as_str);
    let raw =
        raw.ok_or_else(|| error!("it lacks the `{RAW_OUTPUT}` that its answer was taken from"))?;
    let is_cut_off = is_sample_cut_off(cut_off, 0).unwrap_or(record.is_cut_off());
    json::demand_same(&rule.answer(raw, is_cut_off), &record.output)
        .within(format_args!("`output` is not the answer in `{RAW_OUTPUT}`"))
}

/// The answer in each of a list of outputs.
pub(super) fn answers_in(outputs: &Value, cut_off: Option<&Value>, rule: &Extract) -> Value {
    let Value::Array(outputs) = outputs else { return Value::Null };
    let answer = |(at, output): (usize, &str)| {
        Value::String(rule.answer(output, is_sample_cut_off(cut_off, at) == Some(true)))
    };
    Value::Array(outputs.iter().filter_map(Value::as_str).enumerate().map(answer).collect())
}

/// What the list under [`SAMPLES_CUT_OFF`] says of one output, if there is a list.
pub(super) fn is_sample_cut_off(cut_off: Option<&Value>, at: usize) -> Option<bool> {
    let Value::Array(flags) = cut_off? else { return None };
    Some(flags.get(at) == Some(&Value::Bool(true)))
}

fn check_score(record: &Record, key: &str, derived: &Derived) -> Result<()> {
    ensure!(
        derived.score(record)? == record.scores.get(key).map(Number::to_f64),
        "its score of `{key}` does not follow from the record"
    );
    Ok(())
}
