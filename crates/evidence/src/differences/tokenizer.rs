//! Whether the subject's own tokenizer does harm that the scores do not show.

use pairproof_canon::json;
use pairproof_canon::text::{counted, grouped, listed, quoted};

use super::difference::{Cause, Difference};
use super::kind::CauseKind;
use super::models::Models;
use super::probes::{MARKERS, TEXTS};
use super::runs::{MARGIN, Runs};
use crate::Sides;
use crate::assessment::Scope;
use crate::captured::Record;
use crate::shown::shown;

/// The key of a record's context that holds its NLL per byte on its side's own tokens. Under a distance, the
/// records that the sides tokenize differently have it.
pub const OWN_TOKENS: &str = "own_tokens_nll";

/// The settings that do harm when they are switched on, each with that harm.
const SWITCHES: [(&str, &str); 3] = [
    (
        "split_special_tokens",
        "The template's markers are spelled out in pieces, like any other text.",
    ),
    ("add_eos_token", "Each prompt gets the end token, so the model takes it for finished."),
    ("add_prefix_space", "A space is put before each text, and after each marker."),
];

/// Pairproof's providers pass over these settings, so no score would show them.
pub(super) fn switched_on(models: Models<'_>) -> Option<Difference> {
    let (name, harm) = SWITCHES.into_iter().find(|(name, _)| {
        let states = models.both(|it| it.tokenizer_switches.get(*name).copied());
        states == Some(Sides { baseline: false, subject: true })
    })?;
    let summary =
        format!("The subject's tokenizer has `{name}` switched on, and the baseline's has not.");
    let fix = models.in_format(
        format!("Set `tokenizer.ggml.{name}` to false."),
        "Restore the baseline's `tokenizer_config.json` and `tokenizer.json`.".to_owned(),
    );
    // A model may have been trained with the space.
    let is_fault = name != "add_prefix_space" || !models.is_tuned();
    Some(Cause::new(CauseKind::Tokenizer, summary, harm.to_owned(), fix).found(is_fault))
}

/// A tokenizer that drops text has less to predict, so its likelihoods can even look better.
pub(super) fn alters_text(models: Models<'_>) -> Option<Difference> {
    let in_probes = models.probed().and_then(|probed| {
        let all = TEXTS.iter().zip(probed.baseline.altered.iter().zip(&probed.subject.altered));
        let ((what, text), (_, new)) =
            all.into_iter().find(|(_, (old, new))| old.is_none() && new.is_some())?;
        let summary = format!(
            "The subject's tokenizer changes text that the baseline's keeps, first in {what}."
        );
        Some((summary, format!("{} comes back as {}.", shown(text), shown(new.as_ref()?))))
    });
    let altered = models.traits()?.map(|it| it.altered_targets);
    let in_records = (altered.subject > altered.baseline).then(|| {
        let summary = format!(
            "The subject's tokenizer drops or changes part of the text in {}, and the baseline's in {}.",
            counted(altered.subject, "record"),
            grouped(altered.baseline)
        );
        (summary, "The warning on the subject names the first such record.".to_owned())
    });
    in_probes.or(in_records).map(|(summary, example)| cause(models, summary, example).found(true))
}

/// A marker that is read as text leaves the prompt as it was, and gives the model tokens that it never saw there.
pub(super) fn splits_marker(models: Models<'_>) -> Option<Difference> {
    let Sides { baseline, subject } = models.traits()?;
    let is_used =
        |marker: &&String| subject.prompts.iter().flatten().any(|it| it.contains(*marker));
    let in_prompts =
        baseline.markers.iter().filter(|it| !subject.markers.contains(it)).filter(is_used);
    let mut lost =
        Vec::from_iter(in_prompts.map(String::as_str).filter(|_| !models.became_chat_model()));
    if let Some(probed) = models.probed() {
        let lengths = probed.baseline.lengths.iter().zip(&probed.subject.lengths).skip(TEXTS.len());
        let split =
            MARKERS.into_iter().zip(lengths).filter(|(_, (old, new))| **old == 1 && **new > 1);
        // A model of another family has other markers.
        let is_related = !models.is_tuned() || baseline.vocabulary == subject.vocabulary;
        lost.extend(
            split
                .map(|it| it.0)
                .filter(|it| is_related && !baseline.markers.iter().any(|own| own == it)),
        );
    }
    let example =
        format!("{} is spelled out in pieces, like any other text.", shown(lost.first()?));
    let summary =
        format!("The subject reads the marker {} as text, and not as one token.", listed(&lost));
    let mut found = cause(models, summary, example);
    found.fix = models
        .in_format("Convert the model again, so that `tokenizer.ggml.token_type` marks it as a control token.", "Put it back among the `added_tokens` of `tokenizer.json`.")
        .to_owned();
    // Evidence that names no kind of change has `--allow template` accept this.
    found.kind =
        if models.facts.change.is_some() { CauseKind::Tokenizer } else { CauseKind::Template };
    Some(found.found(true))
}

/// A cause in the subject's tokenizer.
pub(crate) fn cause(models: Models<'_>, summary: String, example: String) -> Cause {
    let fix = match &models.subject.pre_tokenizer {
        Some(name) => format!(
            "Check `tokenizer.ggml.pre`, which is {}, and the merges. Converting the original again with a current llama.cpp sets both.",
            quoted(name)
        ),
        None => models.in_format("Convert the original again with a current llama.cpp, which sets `tokenizer.ggml.pre`.", "Restore the baseline's `tokenizer.json`.").to_owned(),
    };
    Cause::new(CauseKind::Tokenizer, summary, example, fix)
}

/// Under a distance, the subject is fed the baseline's tokens. The records that it would split otherwise count
/// by their share of all records, and again by their share of each slice.
pub(super) fn worse_on_own_tokens(Runs { pairs, study, facts, .. }: &Runs<'_>) -> Option<String> {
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
    // A check-up has rows for this.
    study.scopes.iter().find_map(harm).filter(|_| facts.checkup.is_none())
}
