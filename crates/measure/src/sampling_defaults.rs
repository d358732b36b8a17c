//! How a server would sample from a model, by its `generation_config.json`. Scoring never samples this way.

use pairproof_canon::files::{self, MIB};
use pairproof_canon::json::{self, Map, Value};
use pairproof_runner::Model;

const FILE: &str = "generation_config.json";
/// Keys that have no part in sampling, beside those that begin with `_` or `output_`.
const IDLE: [&str; 8] = [
    "bos_token_id",
    "cache_implementation",
    "eos_token_id",
    "pad_token_id",
    "return_dict_in_generate",
    "transformers_version",
    "trust_remote_code",
    "use_cache",
];

/// The sampling settings that differ from Transformers' defaults, if the model has a `generation_config.json`.
/// Errors in that file are left for the provider to report.
pub(crate) fn of(model: &Model) -> Option<Map> {
    let stated: Map = json::from_authored(&files::read(model.file(FILE)?, 16 * MIB).ok()?).ok()?;
    let matters = |(key, value): &(&str, &Value)| {
        let is_idle = key.starts_with('_') || key.starts_with("output_") || IDLE.contains(key);
        !is_idle && !is_default(key, value)
    };
    Some(stated.iter().filter(matters).map(|(key, value)| (key, value.clone())).collect())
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
        "max_length" => 20.0,
        _ => 0.0,
    };
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::Number(number) => number.to_f64() == usual,
        _ => false,
    }
}
