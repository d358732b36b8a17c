//! Whether the subject's own tokenizer does harm that the scores do not show.

use pairproof_canon::json;
use pairproof_canon::text::{counted, grouped, quoted};

use super::ModelFacts;
use super::runs::{MARGIN, Runs};
use crate::Sides;
use crate::assessment::Scope;
use crate::captured::Record;

/// The key of a record's context that holds its NLL per byte on its side's own tokens. Under a distance, the
/// records that the sides tokenize differently have it.
pub const OWN_TOKENS: &str = "own_tokens_nll";

/// A tokenizer that drops text has less to predict, so its likelihoods can even look better.
pub(super) fn alters_text(models: Sides<&ModelFacts>) -> Option<String> {
    let altered = models.map(|it| Some(it.traits.as_ref()?.altered_targets)).both()?;
    (altered.subject > altered.baseline).then(|| {
        format!(
            "The subject's tokenizer drops or changes part of the text in {}, and the baseline's in {}.",
            counted(altered.subject, "record"),
            grouped(altered.baseline)
        )
    })
}

/// Under a distance, the subject is fed the baseline's tokens. The records that it would split otherwise count
/// by their share of all records, and again by their share of each slice.
pub(super) fn worse_on_own_tokens(Runs { pairs, study, .. }: &Runs<'_>) -> Option<String> {
    let nll = |record: &Record| json::convert::<f64>(record.context.get(OWN_TOKENS)?).ok();
    let scores = Vec::from_iter(pairs.iter().map(|pair| pair.map(nll).both()));
    let harm = |scope: &Scope| {
        let differing = Vec::from_iter(scope.members.iter().filter_map(|at| scores[*at]));
        let totals = Sides::new(|side| differing.iter().map(|it| it[side]).sum::<f64>());
        let share = differing.len() as f64 / scope.members.len() as f64;
        let loss = (totals.subject / totals.baseline - 1.0) * share;
        let place = match &*scope.name {
            "overall" => String::new(),
            name => format!(" in {}", quoted(name)),
        };
        (loss > MARGIN).then(|| {
            format!(
                "The subject splits {} of {}{place} into other tokens, and on its own tokens its NLL per byte is {:.1}% worse.",
                grouped(differing.len()),
                counted(scope.members.len(), "record"),
                100.0 * loss
            )
        })
    };
    study.scopes.iter().find_map(harm)
}
