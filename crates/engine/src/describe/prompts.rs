//! What the sides' counts of each prompt's tokens say about what a server gave its model.

use pairproof_canon::json::Value;
use pairproof_canon::text::{counted, grouped, quoted};
use pairproof_evidence::captured::{Pair, Record, ServerContext};

use crate::Side;

/// A prompt that lacks fewer tokens does not count as cut.
const LEAST_CUT: i64 = 32;

/// One prompt's tokens.
#[derive(Clone, Copy)]
struct Counts<'a> {
    id: &'a str,
    server: i64,
    other: i64,
}

/// Warnings, or else a note.
pub(super) fn describe(server: Side, pairs: &[Pair<'_>]) -> (Vec<String>, Option<String>) {
    let other = server.other();
    let all = Vec::from_iter(pairs.iter().filter_map(|pair| {
        Some(Counts {
            id: &pair.baseline.id,
            server: count(pair[server])?,
            other: count(pair[other])?,
        })
    }));
    let Some(shortest) = all.iter().min_by_key(|it| it.other) else {
        return (Vec::new(), Some("The sides' prompts could not be compared, since one side does not count their tokens.".to_owned()));
    };
    // A server cuts a prompt to its context, or drops whole turns of it.
    let (offset, most) = (shortest.server - shortest.other, all.iter().map(|it| it.server).max());
    let is_plateau =
        all.iter().all(|it| it.server == shortest.server) && offset < -LEAST_CUT && all.len() > 1;
    let (cut, whole): (Vec<Counts<'_>>, Vec<_>) = all.iter().partition(|it| {
        let lack = it.other + if is_plateau { 0 } else { offset } - it.server;
        lack >= LEAST_CUT && (Some(it.server) == most || 3 * lack > it.other)
    });
    let mut warnings = Vec::from_iter(cut.iter().max_by_key(|it| it.other).map(|longest| format!(
        "The {server} cut {} of {}: it read {} tokens of {}, where the {other} read {}. Give the server a longer context.",
        grouped(cut.len()), counted(all.len(), "prompt"), longest.server, quoted(longest.id), longest.other
    )));
    let differences =
        Vec::from_iter(whole.iter().map(|it| it.server - it.other).filter(|it| *it != 0));
    if let Some((least, greatest)) = differences.iter().min().zip(differences.iter().max()) {
        let amount = match (*least, *greatest) {
            (low, high) if low == high => {
                format!("{} {}", low.abs(), if low < 0 { "fewer" } else { "more" })
            }
            (low, high) if high < 0 => format!("{} to {} fewer", -high, -low),
            (low, high) if low > 0 => format!("{low} to {high} more"),
            (low, high) => format!("from {} fewer to {high} more", -low),
        };
        let cause = match (least, greatest) {
            (1, 1) | (-1, -1) => {
                "One side may add a BOS that the other does not, or have another chat template."
            }
            _ => "Its chat template or default system prompt differs, or else its tokenizer does.",
        };
        warnings.push(format!(
            "The {server} counts {amount} tokens than the {other} in {} of {}. {cause}",
            grouped(differences.len()),
            counted(all.len(), "prompt")
        ));
    }
    let tokens = |record: &Record| Some(record.likelihood.as_ref()?.token_count.to_f64());
    let retokenized = pairs
        .iter()
        .filter_map(|pair| pair.map(tokens).both())
        .filter(|it| it.baseline != it.subject)
        .count();
    warnings.extend((retokenized > 0).then(|| format!(
        "The sides split the expected text into other tokens in {}. That alone can move scores.", counted(retokenized, "record")
    )));
    let sameness = warnings.is_empty().then(|| {
        format!("Both sides count the same tokens in each of {}.", counted(all.len(), "prompt"))
    });
    (warnings, sameness)
}

fn count(record: &Record) -> Option<i64> {
    match record.context.get(ServerContext::PROMPT_TOKENS)? {
        Value::Number(count) => Some(i64::from(count.to_f64() as u32)),
        _ => None,
    }
}
