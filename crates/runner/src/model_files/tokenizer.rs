//! What a tokenizer's files ask of other programs, and Pairproof's providers pass over.

use std::collections::BTreeMap;

use pairproof_evidence::differences::ModelFacts;
use pairproof_weights::gguf::Gguf;
use serde::Deserialize;
use serde_json::Value;

use super::read;
use crate::model::Model;

const ADDS_END: &str = "add_eos_token";

/// The keys of `tokenizer_config.json` that matter here.
#[derive(Default, Deserialize)]
struct Settings {
    model_max_length: Option<f64>,
    add_eos_token: Option<bool>,
    add_prefix_space: Option<bool>,
    split_special_tokens: Option<bool>,
}

/// The steps of `tokenizer.json` that follow the splitting.
#[derive(Default, Deserialize)]
#[serde(default)]
struct LastSteps {
    truncation: Value,
    post_processor: Value,
}

/// The facts of a folder's tokenizer, and no others.
pub(super) fn of_folder(model: &Model) -> ModelFacts {
    let settings: Settings = read::json(model, "tokenizer_config.json").unwrap_or_default();
    let steps: LastSteps = read::json(model, "tokenizer.json").unwrap_or_default();
    let limits =
        settings.model_max_length.into_iter().chain(steps.truncation["max_length"].as_f64());
    let adds_end = settings.add_eos_token == Some(true) || appends(&steps.post_processor);
    let switches = [
        (ADDS_END, Some(adds_end)),
        // Its default depends on the tokenizer's class.
        ("add_prefix_space", settings.add_prefix_space),
        ("split_special_tokens", settings.split_special_tokens.or(Some(false))),
    ];
    let known = switches.into_iter().filter_map(|(name, is_on)| Some((name.to_owned(), is_on?)));
    ModelFacts {
        // Transformers writes 1e30 for no limit.
        tokenizer_limit: limits.filter(|it| (1.0..1e12).contains(it)).map(|it| it as u64).min(),
        tokenizer_switches: known.collect(),
        ..ModelFacts::default()
    }
}

pub(super) fn switches_of_gguf(header: &Gguf) -> BTreeMap<String, bool> {
    [(ADDS_END.to_owned(), header.is_true("tokenizer.ggml.add_eos_token"))].into()
}

/// Whether a post-processor puts a token after each text.
fn appends(step: &Value) -> bool {
    let last = step["single"].as_array().and_then(|parts| parts.last());
    last.is_some_and(|part| part.get("SpecialToken").is_some())
        || step["processors"].as_array().is_some_and(|steps| steps.iter().any(appends))
}
