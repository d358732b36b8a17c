//! Compares the sides' prompt token counts, to detect a server that gave its model a different prompt.

use pairproof_canon::text::{counted, grouped};
use pairproof_evidence::Side;
use pairproof_evidence::captured::{Pair, Record};
use pairproof_evidence::differences::PromptCounts;

/// Warnings if the token counts differ, or else a note. Truncated prompts are reported by the assessment.
pub(super) fn describe(server: Side, pairs: &[Pair<'_>]) -> (Vec<String>, Option<String>) {
    let other = server.other();
    let (cut, whole) = PromptCounts::cut_and_whole(server, pairs);
    let all = cut.len() + whole.len();
    if all == 0 {
        return (Vec::new(), Some("The sides' prompts could not be compared, since one side does not count their tokens.".to_owned()));
    }
    let mut warnings = Vec::new();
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
            counted(all, "prompt")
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
    let sameness = (warnings.is_empty() && cut.is_empty()).then(|| {
        format!("Both sides count the same tokens in each of {}.", counted(all, "prompt"))
    });
    (warnings, sameness)
}
