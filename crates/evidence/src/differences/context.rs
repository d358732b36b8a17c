//! Whether the subject takes texts as long as the baseline does.

use pairproof_canon::text::grouped;

use super::difference::{Cause, Difference};
use super::kind::CauseKind;
use super::models::Models;

/// Contexts this long count as unlimited: each format writes its own large number for a recurrent model.
const AS_GOOD_AS_UNLIMITED: u64 = 1 << 20;

pub(super) fn shrank(models: Models<'_>) -> Option<Difference> {
    let lengths = models.both(|it| it.context_length)?;
    (lengths.subject < lengths.baseline.min(AS_GOOD_AS_UNLIMITED)).then(|| {
        let [old, new] = [lengths.baseline, lengths.subject].map(|it| grouped(it as usize));
        let key = models.in_format(
            format!("`{}`", models.subject.gguf_key("context_length")),
            "`max_position_embeddings` in `config.json`".to_owned(),
        );
        let summary = format!("The subject's context is {new} tokens, and the baseline's {old}.");
        let fix = match models.subject.is_engine {
            true => format!("Build the engine again with `--max_seq_len {}`.", lengths.baseline),
            false => format!("Set {key} to {}.", lengths.baseline),
        };
        Cause::new(CauseKind::Context, summary, too_long(lengths.subject), fix).found(true)
    })
}

/// Trainers save their own sequence length in the tokenizer's files, and pipelines then cut prompts there.
pub(super) fn tokenizer_cuts(models: Models<'_>) -> Option<Difference> {
    let limit = models.subject.tokenizer_limit?;
    let usual =
        models.baseline.context_length.into_iter().chain(models.baseline.tokenizer_limit).min()?;
    let is_below_context = models.subject.context_length.is_none_or(|context| limit < context);
    (limit < usual.min(AS_GOOD_AS_UNLIMITED) && is_below_context && !models.baseline.is_gguf).then(|| {
        let [old, new] = [usual, limit].map(|it| grouped(it as usize));
        let summary = format!("The subject's tokenizer takes {new} tokens, and the baseline {old}.");
        let fix = format!(
            "Lift the limit of {limit}. It is `model_max_length` in `tokenizer_config.json`, or `truncation` in `tokenizer.json`."
        );
        Cause::new(CauseKind::Context, summary, too_long(limit), fix).found(!models.is_tuned())
    })
}

fn too_long(limit: u64) -> String {
    format!("A prompt of {} tokens is cut or refused.", grouped(limit as usize + 1))
}
