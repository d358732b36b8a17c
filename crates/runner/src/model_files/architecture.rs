//! The settings of a model's architecture, in one form for all formats and versions of Transformers.

use pairproof_canon::json::{Map, Value};
use pairproof_weights::gguf::Gguf;

use super::read;
use crate::model::Model;

/// Keys of `config.json` that have no part in the arithmetic, or that another check compares.
const IDLE: [&str; 14] = [
    "architectures",
    "dtype",
    "initializer_range",
    "max_position_embeddings",
    "max_window_layers",
    "n_ctx",
    "n_positions",
    "pretraining_tp",
    "sliding_window",
    "torch_dtype",
    "transformers_version",
    "use_cache",
    "use_sliding_window",
    "vocab_size",
];
/// The architectures whose defaults are known, so that a lost key is seen to change their meaning.
const KNOWN: [&str; 4] = ["llama", "mistral", "qwen2", "qwen3"];
const DEFAULTS: [(&str, f64); 2] = [("rope_theta", 10_000.0), ("rms_norm_eps", 1e-6)];
/// How a window or a scaling that is switched off is written.
const NONE: &str = "none";

pub(super) fn of_folder(model: &Model) -> Option<Map> {
    let whole: Value = read::json(model, "config.json")?;
    let Value::Object(config) = whole.get("text_config").unwrap_or(&whole) else { return None };
    let matters = |key: &str| {
        let is_idle = ["_token_id", "dropout", "pdrop"].iter().any(|end| key.ends_with(end));
        !is_idle && !IDLE.contains(&key) && !key.starts_with('_') && !key.starts_with("unsloth")
    };
    let mut settings: Map = scalars(config).filter(|(key, _)| matters(key)).collect();
    if settings.get("hidden_act").and_then(Value::as_str) == Some("swish") {
        settings.insert("hidden_act", "silu".into());
    }
    add_rotation(config, &mut settings);
    if let Some(window) = config.get("sliding_window") {
        let is_off = config.get("use_sliding_window") == Some(&Value::Bool(false));
        let length = number(config.get("max_position_embeddings"));
        settings.insert(
            "sliding_window",
            window_within(number(Some(window)).filter(|_| !is_off), length),
        );
    }
    if config.get("model_type").and_then(Value::as_str).is_some_and(|it| KNOWN.contains(&it)) {
        let absent =
            Vec::from_iter(DEFAULTS.into_iter().filter(|(key, _)| settings.get(key).is_none()));
        absent
            .into_iter()
            .for_each(|(key, value)| drop(settings.insert(key, Value::Number(value.into()))));
    }
    Some(settings)
}

/// Transformers 4 has `rope_theta` and `rope_scaling`, and Transformers 5 has both in `rope_parameters`.
fn add_rotation(config: &Map, settings: &mut Map) {
    let mut kind = NONE;
    for key in ["rope_parameters", "rope_scaling"] {
        let given = config.get(key).map(|it| it.get("full_attention").unwrap_or(it));
        let Some(Value::Object(rope)) = given else { continue };
        let named = rope.get("rope_type").or(rope.get("type")).and_then(Value::as_str);
        kind = scaling(named, number(rope.get("factor")));
        for (name, value) in scalars(rope).filter(|(name, _)| !name.ends_with("type")) {
            if ["rope_theta", "partial_rotary_factor"].contains(&name) {
                settings.insert(name, value);
            } else if kind != NONE {
                settings.insert(format!("rope_scaling.{name}"), value);
            }
        }
    }
    settings.insert("rope_scaling", kind.into());
}

/// The kind of rotary scaling. Stretching the positions by a factor of 1 is none.
fn scaling(named: Option<&str>, factor: Option<f64>) -> &str {
    let is_idle = |kind: &str| {
        kind == "default" || (["linear", "yarn"].contains(&kind) && factor == Some(1.0))
    };
    named.filter(|it| !is_idle(it)).unwrap_or(NONE)
}

pub(super) fn of_gguf(header: &Gguf) -> Map {
    let name = header.architecture.as_deref().unwrap_or_default();
    let number = |key: &str| header.number(&format!("{name}.{key}"));
    let has_tensor = |wanted: &str| header.tensors.iter().any(|it| it.name == wanted);
    let scaling = match header.text(&format!("{name}.rope.scaling.type")) {
        _ if has_tensor("rope_freqs.weight") => Some("llama3"),
        _ if has_tensor("rope_factors_long.weight") => Some("longrope"),
        // Another part of a split file may have one of those tensors, so the scaling is not known.
        None if header.integer("split.count").is_some_and(|parts| parts > 1) => None,
        stated => Some(scaling(stated, number("rope.scaling.factor"))),
    };
    let numbers = [
        ("rope_theta", number("rope.freq_base").or(KNOWN.contains(&name).then_some(DEFAULTS[0].1))),
        ("rope_scaling.factor", number("rope.scaling.factor").filter(|_| scaling != Some(NONE))),
        ("rms_norm_eps", number("attention.layer_norm_rms_epsilon")),
    ];
    let numbers =
        numbers.into_iter().filter_map(|(key, it)| Some((key, Value::Number(it?.into()))));
    let window = number("attention.sliding_window")
        .map(|it| window_within(Some(it), number("context_length")));
    let named = [
        ("model_type", Some(name.into())),
        ("rope_scaling", scaling.map(Value::from)),
        ("sliding_window", window),
    ];
    numbers.chain(named.into_iter().filter_map(|(key, it)| Some((key, it?)))).collect()
}

/// A window that holds the whole context is none.
fn window_within(window: Option<f64>, context: Option<f64>) -> Value {
    let window = window.filter(|it| *it > 0.0 && context.is_none_or(|context| *it < context));
    window.map_or(NONE.into(), |it| Value::Number(it.into()))
}

fn scalars(object: &Map) -> impl Iterator<Item = (&str, Value)> {
    let is_scalar = |value: &Value| match value {
        Value::String(text) => text.len() <= 40,
        other => matches!(other, Value::Bool(_) | Value::Number(_)),
    };
    object
        .iter()
        .filter(move |(_, value)| is_scalar(value))
        .map(|(key, value)| (key, value.clone()))
}

fn number(value: Option<&Value>) -> Option<f64> {
    if let Value::Number(number) = value? { Some(number.to_f64()) } else { None }
}
