//! Whether the subject can end its turn.

use pairproof_abi::traits::Traits;
use pairproof_canon::text::{listed, quoted};

use super::ModelFacts;
use super::facts::became_chat_model;
use crate::Sides;

/// By how many nats ending a turn may become less likely: a factor of 55. A fine-tune may well grow
/// more talkative, but one that never saw the end of a turn loses 10 or more.
const MOST_NATS: f64 = 4.0;
/// The surprisal that is assumed for a baseline that is not a chat model.
const USUAL_NATS: f64 = 3.0;

pub(super) fn never_ends(models: Sides<&ModelFacts>) -> Option<String> {
    let traits = models.map(|it| it.traits.as_ref()).both()?;
    lacks_end_token(traits).or_else(|| will_not_end(models))
}

fn lacks_end_token(Sides { baseline, subject }: Sides<&Traits>) -> Option<String> {
    let ends = |traits: &Traits| match traits.end_tokens.is_empty() {
        true => "no token".to_owned(),
        false => listed(&traits.end_tokens),
    };
    if let Some(end) = &subject.turn_end {
        if subject.end_tokens.contains(end) {
            return None;
        }
        // A base model may come with a template that it does not follow, and then its copy does too.
        if baseline.turn_end.as_ref() != Some(end) || baseline.end_tokens.contains(end) {
            return Some(format!(
                "The subject never ends its turn: it stops at {}, but its template ends a turn with {}.",
                ends(subject),
                quoted(end)
            ));
        }
    }
    let shares_one = baseline.end_tokens.iter().any(|it| subject.end_tokens.contains(it));
    let is_comparable = baseline.vocabulary == subject.vocabulary || subject.end_tokens.is_empty();
    // The template check reports a chat model that became a base model.
    let has_lost_template = subject.prompts.is_empty() && !baseline.prompts.is_empty();
    (!baseline.end_tokens.is_empty() && !shares_one && is_comparable && !has_lost_template).then(
        || {
            format!(
                "The subject stops at {}, and the baseline at {}.",
                ends(subject),
                ends(baseline)
            )
        },
    )
}

fn will_not_end(models: Sides<&ModelFacts>) -> Option<String> {
    let nats = models.subject.ending_nats?;
    let odds = |nats: f64| format!("{:.1e}", (-nats).exp());
    let (usual, contrast) = match models.baseline.ending_nats {
        _ if became_chat_model(models) => (USUAL_NATS, String::new()),
        Some(old) => (old, format!(", and the baseline with {:.2}", (-old).exp())),
        None => return None,
    };
    (nats > usual + MOST_NATS).then(|| {
        format!(
            "The subject does not end its turn: after a complete reply it does so with a probability of {}{contrast}.",
            odds(nats)
        )
    })
}
