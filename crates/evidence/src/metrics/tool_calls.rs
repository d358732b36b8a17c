//! Whether a reply makes the calls that are expected, or else those of the baseline's other answer.

use pairproof_canon::json::{self, Value};
use pairproof_canon::{Result, ensure};

use super::{Derivation, Descriptor, Figures};
use crate::Sides;
use crate::captured::{Record, Run, ServerContext};
use crate::served::Call;

/// The metric's name, and the key of a record's context that holds a server's calls.
pub const NAME: &str = "tool_calls";
/// The key of a record's context that holds the calls of the baseline's other answer.
pub const REFERENCE: &str = "reference_calls";

pub(super) const METRICS: &[Descriptor] = &[Descriptor {
    usual_margin: 5.0,
    ..Descriptor::right_or_wrong(
        NAME,
        Derivation::Figures(&Figures { key: NAME, unjudged: 1.0, score, check_runs }),
    )
}];

/// The calls that a record's reply should make.
pub(crate) fn wanted(record: &Record) -> Vec<Call> {
    match &record.expected {
        Value::Null => json::convert(&record.context.get(REFERENCE)).unwrap_or_default(),
        Value::String(text) => Call::all_in(text),
        other => Call::all_in(&json::to_string(other).unwrap_or_default()),
    }
}

/// A server's call counts only where a client finds it. A model's files have no parser, so their text is read.
fn score(record: &Record) -> Result<f64> {
    let made = match record.context.get(ServerContext::FINISH_REASON) {
        Some(_) => json::convert(&record.context.get(NAME)).unwrap_or_default(),
        None => Call::all_in(record.output.as_str().unwrap_or_default()),
    };
    // Under `--on-error zero`, a request that failed has an empty output.
    let is_empty = made.is_empty() && record.output.as_str().is_none_or(|it| it.trim().is_empty());
    let is_usable = !is_empty && record.context.get(ServerContext::BARE_ARGUMENTS).is_none();
    Ok((is_usable && Call::are_same(&made, &wanted(record))).into())
}

fn check_runs(runs: &Sides<Run>) -> Result<()> {
    let references = |run| {
        let Run { records, .. }: &Run = run;
        let answered = records.iter().filter(|it| it.error.is_none());
        std::collections::HashMap::<_, _>::from_iter(
            answered.map(|it| (&it.id, it.context.get(REFERENCE))),
        )
    };
    let (baseline, subject) = (references(&runs.baseline), references(&runs.subject));
    for record in &runs.baseline.records {
        let both = baseline.get(&record.id).zip(subject.get(&record.id));
        ensure!(
            both.is_none_or(|(old, new)| old == new),
            "record `{}`: the sides are held to other calls",
            record.id
        );
    }
    Ok(())
}
