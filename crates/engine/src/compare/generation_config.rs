//! How two models' `generation_config.json` differ. A server applies that file, and scoring does not.

use std::collections::{BTreeMap, BTreeSet};

use pairproof_abi::adapter;
use pairproof_canon::files::{self, MIB};
use pairproof_canon::json;
use pairproof_canon::text::{quoted, shortened};
use pairproof_runner::Model;
use serde_json::{Map, Value};

use crate::Sides;

const FILE: &str = "generation_config.json";
const END_TOKENS: &str = "eos_token_id";
/// Keys that have no part in what is generated from a prompt, beside those that begin with `_` or `output_`.
const IDLE: [&str; 7] = [
    "bos_token_id",
    "cache_implementation",
    "pad_token_id",
    "return_dict_in_generate",
    "transformers_version",
    "trust_remote_code",
    "use_cache",
];

/// Says so, in words that follow "For the subject,", if both are snapshots and their settings differ.
pub(super) fn difference(models: Sides<&Model>) -> Option<String> {
    let Sides { baseline, subject } = models.map(settings).both()?;
    let show = |value: Option<&Value>| {
        value.map_or("unset".to_owned(), |it| shortened(&it.to_string(), 40).to_string())
    };
    let keys = BTreeSet::from_iter(baseline.keys().chain(subject.keys()));
    let changes = Vec::from_iter(keys.into_iter().filter_map(|key| {
        let (old, new) = (baseline.get(key), subject.get(key));
        (old != new).then(|| format!("{} is {} and was {}", quoted(key), show(new), show(old)))
    }));
    (!changes.is_empty()).then(|| {
        format!(
            "{FILE} differs from the baseline's: {}. Only its end tokens are used here, so the \
             verdict says nothing of the rest.",
            changes.join("; ")
        )
    })
}

/// The settings that matter and are not at their default. What is wrong with a file is left to the provider.
fn settings(model: &Model) -> Option<BTreeMap<String, Value>> {
    let read = |name: &str| -> Option<Map<String, Value>> {
        json::from_authored(&files::read(model.file(name)?, 16 * MIB).ok()?).ok()
    };
    if !["hf_snapshot", adapter::FORMAT].contains(&&*model.artifact.format) {
        return None;
    }
    let config = read("config.json").unwrap_or_default();
    let mut given = if model.file(FILE).is_some() { read(FILE)? } else { Map::new() };
    given.retain(|key, value| {
        let is_idle = key.starts_with('_') || key.starts_with("output_") || IDLE.contains(&&**key);
        !is_idle && !value.is_null() && !is_default(key, value)
    });
    let ends = given.get(END_TOKENS).or(config.get(END_TOKENS)).unwrap_or(&Value::Null);
    let ends = ends.as_array().map_or(std::slice::from_ref(ends), Vec::as_slice);
    let ends = BTreeSet::from_iter(ends.iter().filter_map(Value::as_u64));
    given.insert(END_TOKENS.to_owned(), Value::from_iter(ends));
    Some(given.into_iter().collect())
}

fn is_default(key: &str, value: &Value) -> bool {
    match key {
        "do_sample" => *value == false,
        "num_beams" | "repetition_penalty" | "temperature" | "top_p" | "typical_p" => {
            value.as_f64() == Some(1.0)
        }
        _ => false,
    }
}
