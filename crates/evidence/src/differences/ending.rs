//! Whether the subject can end its turn, and ends it only there.

use pairproof_abi::traits::Traits;
use pairproof_canon::text::quoted;

use super::difference::{Cause, Difference};
use super::kind::CauseKind;
use super::models::Models;
use crate::Sides;
use crate::shown::shown;

/// By how many nats ending a turn may become less likely: a factor of 55. A fine-tune may well grow
/// more talkative, but one that never saw the end of a turn loses 10 or more.
const MOST_NATS: f64 = 4.0;
/// The surprisal that is assumed for a baseline that is not a chat model.
const USUAL_NATS: f64 = 3.0;
const RUNS_ON: &str =
    "After \"The capital of France is Paris.\" it would write on, up to the token limit.";

pub(super) fn wrong_end_token(models: Models<'_>) -> Option<Difference> {
    let traits = models.traits()?;
    lacks_turn_end(models, traits)
        .or_else(|| names_another(models, traits))
        .or_else(|| stops_at_text(models, traits))
        .or_else(|| shares_none(models, traits))
}

fn lacks_turn_end(
    models: Models<'_>,
    Sides { baseline, subject }: Sides<&Traits>,
) -> Option<Difference> {
    let end = subject.turn_end.as_ref().filter(|end| !subject.end_tokens.contains(end))?;
    // A base model may come with a template that it does not follow, and then its copy does too.
    (baseline.turn_end.as_ref() != Some(end) || baseline.end_tokens.contains(end))
        .then(|| {
            let mut found = never_ends(models, subject, &subject.end_tokens, end);
            // The end tokens are as they were, and the template has changed.
            if let Some(old) = baseline.turn_end.as_ref().filter(|it| subject.end_tokens.contains(it)) {
                found.cause.fix = format!(
                    "Restore the baseline's template and `eos_token`, so that {} ends a turn. If the subject was trained to end with {}: {}",
                    quoted(old), quoted(end), found.cause.fix
                );
            }
            found
        })
}

/// llama.cpp also stops at some tokens by their spelling, but other programs trust the file's own.
fn names_another(models: Models<'_>, traits: Sides<&Traits>) -> Option<Difference> {
    let (probed, end) = (models.probed()?, traits.subject.turn_end.as_ref()?);
    let is_stated = models.subject.stated_ends.contains(probed.subject.ids.get(end)?);
    let named = Vec::from_iter(probed.subject.eos_token.clone());
    (models.subject.is_gguf && !is_stated && probed.baseline.eos_token.as_ref() == Some(end))
        .then(|| never_ends(models, traits.subject, &named, end))
}

fn never_ends(models: Models<'_>, subject: &Traits, stops: &[String], end: &str) -> Difference {
    let summary = format!(
        "The subject never ends its turn. Its end token is {}, but its template ends a turn with {}.",
        tokens(subject, stops),
        tokens(subject, &[end.to_owned()])
    );
    Cause::new(CauseKind::Ending, summary, RUNS_ON.to_owned(), set_end(models, subject, end))
        .found(true)
}

/// An end token that is ordinary text cuts answers short wherever they hold it.
fn stops_at_text(
    models: Models<'_>,
    Sides { baseline, subject }: Sides<&Traits>,
) -> Option<Difference> {
    let is_text = |name: &&String| {
        let is_marker = name.len() > 2 && name.starts_with(['<', '[']) && !name.starts_with("<0x");
        !is_marker && !baseline.end_tokens.contains(name) && subject.turn_end.as_ref() != Some(name)
    };
    let text = subject.end_tokens.iter().find(is_text).filter(|_| subject.probed.is_some())?;
    let named = tokens(subject, std::slice::from_ref(text));
    let summary =
        format!("The subject ends its answers early: the ordinary token {named} is an end token.");
    // Vocabularies have their own letters for white space.
    let spelled = text.replace('Ċ', "\n").replace(['Ġ', '▁'], " ");
    let example = format!("An answer stops wherever it would hold {}.", shown(&spelled));
    let place = models.in_format(
        "the end tokens under `tokenizer.ggml`",
        "`eos_token_id` in `generation_config.json`",
    );
    Some(
        Cause::new(CauseKind::Ending, summary, example, format!("Remove it from {place}."))
            .found(true),
    )
}

fn shares_none(
    models: Models<'_>,
    Sides { baseline, subject }: Sides<&Traits>,
) -> Option<Difference> {
    let ends_its_turn =
        subject.turn_end.as_ref().is_some_and(|end| subject.end_tokens.contains(end));
    let shares_one = baseline.end_tokens.iter().any(|it| subject.end_tokens.contains(it));
    let is_comparable = baseline.vocabulary == subject.vocabulary || subject.end_tokens.is_empty();
    // The template check reports a chat model that became a base model.
    let has_lost_template = subject.prompts.is_empty() && !baseline.prompts.is_empty();
    let usual = baseline.end_tokens.first()?;
    (!ends_its_turn && !shares_one && is_comparable && !has_lost_template).then(|| {
        let [old, new] = [baseline, subject].map(|it| tokens(it, &it.end_tokens));
        let summary = format!("The subject's end token is {new}, and the baseline's {old}.");
        let example = "It writes on where the baseline stops.".to_owned();
        Cause::new(CauseKind::Ending, summary, example, set_end(models, baseline, usual))
            .found(!models.is_tuned())
    })
}

pub(crate) fn will_not_end(models: Models<'_>) -> Option<Difference> {
    let nats = models.subject.ending_nats.filter(|_| models.traits().is_some())?;
    let usual = if models.became_chat_model() { USUAL_NATS } else { models.baseline.ending_nats? };
    (nats > usual + MOST_NATS && wrong_end_token(models).is_none())
        .then(|| reluctance(models, nats).found(true))
}

/// The cause for a subject whose surprisal at the end of a complete reply is `nats`.
pub(crate) fn reluctance(models: Models<'_>, nats: f64) -> Cause {
    let old = models.baseline.ending_nats.filter(|_| !models.became_chat_model());
    let contrast =
        old.map_or(String::new(), |old| format!(", and the baseline with {:.2}", (-old).exp()));
    let summary = format!(
        "The subject does not end its turn: after a complete reply it does so with a probability of {:.1e}{contrast}.",
        (-nats).exp()
    );
    let fix = match models.is_tuned() {
        true => {
            "Train with the end token in the labels. It is masked if it is also the padding token, so give padding its own."
        }
        false => {
            "Keep the output layer in a finer type, and check that the end token's row was exported."
        }
    };
    Cause::new(CauseKind::Ending, summary, RUNS_ON.to_owned(), fix.to_owned())
}

fn id(traits: &Traits, name: &str) -> Option<u32> {
    traits.probed.as_ref()?.ids.get(name).copied()
}

/// Tokens by their ids, where those are known, and their names.
fn tokens(traits: &Traits, names: &[String]) -> String {
    let token = |name: &String| {
        id(traits, name).map_or(quoted(name), |id| format!("{id} ({})", quoted(name)))
    };
    names
        .iter()
        .take(4)
        .map(token)
        .reduce(|all, next| format!("{all} or {next}"))
        .unwrap_or("not set".to_owned())
}

fn set_end(models: Models<'_>, traits: &Traits, name: &str) -> String {
    let key = models
        .in_format("`tokenizer.ggml.eos_token_id`", "`eos_token_id` in `generation_config.json`");
    let id = id(traits, name).map_or(format!("the id of {}", quoted(name)), |id| id.to_string());
    format!("Set {key} to {id}.")
}
