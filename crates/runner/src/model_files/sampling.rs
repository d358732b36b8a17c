//! How a server would sample from a model, by its files. Scoring never samples this way.

use pairproof_canon::json::{Map, Value};
use pairproof_weights::gguf::Gguf;

use super::read;
use crate::model::Model;

const FILE: &str = "generation_config.json";
/// Keys that have no part in sampling, beside those that begin with `_` or `output_`.
const IDLE: [&str; 9] = [
    "bos_token_id",
    "cache_implementation",
    "eos_token_id",
    // Servers take the length from the context, and exporters write that here.
    "max_length",
    "pad_token_id",
    "return_dict_in_generate",
    "transformers_version",
    "trust_remote_code",
    "use_cache",
];

/// The keys under `general.sampling` in a GGUF file, with the names that Transformers has for them.
const IN_GGUF: [(&str, &str); 5] = [
    ("min_p", "min_p"),
    ("penalty_repeat", "repetition_penalty"),
    ("temp", "temperature"),
    ("top_k", "top_k"),
    ("top_p", "top_p"),
];

/// A GGUF file's settings that differ from Transformers' defaults, if it states any.
pub(super) fn of_gguf(header: &Gguf) -> Option<Map> {
    let stated = IN_GGUF.into_iter().filter_map(|(key, name)| {
        Some((name, Value::Number(header.number(&format!("general.sampling.{key}"))?.into())))
    });
    Some(stated.collect::<Map>()).filter(|it| !it.is_empty()).map(|it| unusual(&it))
}

/// A folder's settings that differ from Transformers' defaults. A folder without the file has none.
pub(super) fn of_folder(model: &Model) -> Option<Map> {
    match model.file(FILE) {
        Some(_) => read::json(model, FILE).map(|it| unusual(&it)),
        None => model
            .file("config.json")
            .filter(|_| model.artifact.format != "tensorrt_llm_engine")
            .map(|_| Map::default()),
    }
}

fn unusual(stated: &Map) -> Map {
    let matters = |(key, value): &(&str, &Value)| {
        let is_idle = key.starts_with('_') || key.starts_with("output_") || IDLE.contains(key);
        !is_idle && !is_default(key, value)
    };
    stated.iter().filter(matters).map(|(key, value)| (key, value.clone())).collect()
}

fn is_default(key: &str, value: &Value) -> bool {
    let usual = match key {
        "length_penalty"
        | "num_beams"
        | "num_return_sequences"
        | "repetition_penalty"
        | "temperature"
        | "top_p"
        | "typical_p" => 1.0,
        "top_k" => 50.0,
        _ => 0.0,
    };
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::Number(number) => number.to_f64() == usual,
        _ => false,
    }
}
