//! What the replies of any run on a server show, beside their scores.

use pairproof_canon::json::{self, Value};
use pairproof_canon::text::{counted, grouped, quoted};

use super::Call;
use super::checks::{length, sampling, spelling, tools};
use super::draws::Draws;
use super::offer::{Offer, marker_in};
use crate::Sides;
use crate::captured::{Pair, Record, ServerContext};
use crate::differences::{Cause, CauseKind, ComparisonFacts, Difference};
use crate::metrics::tool_calls;

/// In how many more of the subject's replies than of the baseline's a flaw must be, whatever their share.
const FEWEST: usize = 5;

/// The differences that the records of a server show.
pub(crate) fn differences(pairs: &[Pair<'_>], facts: &ComparisonFacts) -> Vec<Difference> {
    let of_probes = sampling::of_probes(facts);
    let draws = Sides::new(|side| {
        Draws::total(pairs.iter().map(|it| Draws::of(it[side])).chain([of_probes[side]]))
    });
    let off_probabilities =
        sampling::flaw(draws, facts).filter(|_| sampling::flaw(of_probes, facts).is_none());
    let has = |key: &'static str| move |record: &Record| record.context.get(key).is_some();
    let found = |kind, summary: &str, fix: &str, example| {
        Cause::new(kind, summary.to_owned(), example, fix.to_owned())
    };
    // A sampled answer may hold a special token or a broken character that the model itself wrote.
    let misspelled = more_often(
        pairs,
        if draws.subject.sampled > 0 { 0.15 } else { 0.02 },
        has(ServerContext::MISSPELLED),
    );
    let capped = more_often(pairs, 0.02, |it| has(ServerContext::CAPPED)(it) && !it.is_cut_off());
    let all = [
        off_probabilities.map(|(summary, it)| {
            found(CauseKind::Sampling, &summary, sampling::FIX, it).found(true)
        }),
        misspelled.map(|it| {
            found(CauseKind::Tokenizer, spelling::SUMMARY, spelling::FIX, it).found(true)
        }),
        capped.map(|it| found(CauseKind::Length, length::CAPPED, length::FIX, it).found(true)),
        more_often(pairs, 0.1, has(ServerContext::ENDS_ELSEWHERE)).map(|it| {
            let summary = "The subject writes what the baseline does, but ends earlier or later.";
            found(
                CauseKind::Ending,
                summary,
                "Check the server's end tokens, stop strings and limits.",
                it,
            )
            .found(false)
        }),
        more_often(pairs, 0.02, has_unusable_call).map(|it| {
            found(
                CauseKind::Tools,
                "A client could not use some of the subject's calls.",
                tools::FIX,
                it,
            )
            .found(false)
        }),
        makes_no_calls(pairs).then(|| {
            let summary =
                "The baseline never calls a tool, so a loss of calls could not have shown.";
            let fix = "Check the baseline's parser of calls, or add requests that need a tool.";
            found(CauseKind::Tools, summary, fix, String::new()).found(false)
        }),
    ];
    all.into_iter().flatten().collect()
}

/// An example, if the subject has a flaw in more of its replies than the baseline, by over this share of all.
fn more_often(
    pairs: &[Pair<'_>],
    share: f64,
    has_flaw: impl Fn(&Record) -> bool,
) -> Option<String> {
    let flawed = Sides::new(|side| {
        Vec::from_iter(pairs.iter().map(|it| it[side]).filter(|it| has_flaw(it)))
    });
    let excess = flawed.subject.len().saturating_sub(flawed.baseline.len());
    (excess >= FEWEST && excess as f64 > share * pairs.len() as f64).then(|| {
        let [count, all] = [grouped(flawed.subject.len()), counted(pairs.len(), "answer")];
        format!("That is so in {count} of {all}, first in {}.", quoted(&flawed.subject[0].id))
    })
}

/// A score of the tokens does not show what a server's parser makes of them. `tool_calls` does.
fn has_unusable_call(record: &Record) -> bool {
    let is_served = record
        .context
        .get(ServerContext::FINISH_REASON)
        .is_some_and(|it| it.as_str() != Some("length"));
    let offered = || {
        let Value::Array(turns) = record.input.get("prompt").unwrap_or(&record.input) else {
            return None;
        };
        json::from_slice::<Value>(turns.first()?.get("tools")?.as_str()?.as_bytes()).ok()
    };
    let Some(tools) =
        (is_served && record.scores.get(tool_calls::NAME).is_none()).then(offered).flatten()
    else {
        return false;
    };
    let calls: Vec<Call> = json::convert(&record.context.get(tool_calls::NAME)).unwrap_or_default();
    calls.iter().any(|call| Offer(&tools).misfit(call).is_some())
        || record.context.get(ServerContext::BARE_ARGUMENTS).is_some()
        || record.output.as_str().and_then(marker_in).is_some()
}

/// Two sides that never call a tool agree on that, and nothing shows that calls work.
fn makes_no_calls(pairs: &[Pair<'_>]) -> bool {
    let is_judged = |it: &&Record| {
        it.scores.get(tool_calls::NAME).is_some() && !it.is_unjudged(tool_calls::NAME)
    };
    let mut judged = pairs.iter().map(|pair| pair.baseline).filter(is_judged).peekable();
    judged.peek().is_some()
        && judged.all(|it| it.expected == Value::Null && tool_calls::wanted(it).is_empty())
}
