//! Whether a setting of the architecture changed its meaning.

use pairproof_canon::json::{self, Value};
use pairproof_canon::text::{quoted, shortened};

use super::difference::{Cause, Difference};
use super::facts::is_same;
use super::kind::CauseKind;
use super::models::Models;

/// The settings that are known to change the arithmetic, each with its key in a GGUF file, if it has one.
/// Any other setting that differs is named only when the scores show a loss.
const DECISIVE: [(&str, &str); 23] = [
    ("sliding_window", "attention.sliding_window"),
    ("rope_theta", "rope.freq_base"),
    ("rope_scaling", "rope.scaling.type"),
    ("rope_scaling.factor", "rope.scaling.factor"),
    ("rms_norm_eps", "attention.layer_norm_rms_epsilon"),
    ("activation_function", ""),
    ("attention_multiplier", ""),
    ("attn_logit_softcapping", ""),
    ("embedding_multiplier", ""),
    ("final_logit_softcapping", ""),
    ("head_dim", ""),
    ("hidden_act", ""),
    ("hidden_activation", ""),
    ("layer_norm_eps", ""),
    ("layer_norm_epsilon", ""),
    ("logits_scaling", ""),
    ("num_attention_heads", ""),
    ("num_experts_per_tok", ""),
    ("num_hidden_layers", ""),
    ("num_key_value_heads", ""),
    ("partial_rotary_factor", ""),
    ("query_pre_attn_scalar", ""),
    ("residual_multiplier", ""),
];
/// The kinds of rotary scaling that a GGUF file states in a way that can be compared with a folder's.
const PLAIN_SCALINGS: [&str; 4] = ["none", "linear", "yarn", "llama3"];

/// A setting with the baseline's value and the subject's.
type Changed<'a> = (&'a str, Option<&'a Value>, Option<&'a Value>);

pub(super) fn changed_meaning(models: Models<'_>) -> Option<Difference> {
    let changes = changes(models);
    // An absent setting has its architecture's default, which is known only to be none for a window that
    // came with another architecture.
    let has_other_type = changes.iter().any(|it| it.0 == "model_type");
    let is_certain = |(name, old, new): &&Changed<'_>| {
        new.is_some() && (old.is_some() || (*name == "sliding_window" && has_other_type))
    };
    let decisive = DECISIVE.iter().filter_map(|(name, _)| changes.iter().find(|it| it.0 == *name));
    let first = decisive.into_iter().find(is_certain).filter(|_| !models.is_tuned())?;
    Some(cause(models, *first, "changed its meaning").found(true))
}

/// The setting that most likely explains a loss, if any differs.
pub(crate) fn suspect(models: Models<'_>) -> Option<Cause> {
    let place = |name: &str| DECISIVE.iter().position(|it| it.0 == name).unwrap_or(DECISIVE.len());
    let first = changes(models).into_iter().min_by_key(|it| place(it.0))?;
    Some(cause(models, first, "differs, which may cause the loss"))
}

fn changes(models: Models<'_>) -> Vec<Changed<'_>> {
    let (old, new) = (&models.baseline.architecture, &models.subject.architecture);
    let is_one_format = models.baseline.is_gguf == models.subject.is_gguf;
    let has_plain_scaling = [old, new].iter().all(|settings| {
        settings
            .get("rope_scaling")
            .and_then(Value::as_str)
            .is_some_and(|it| PLAIN_SCALINGS.contains(&it))
    });
    let window = new.keys().filter(|name| *name == "sliding_window" && old.get(name).is_none());
    let differs = |(name, old, new): &Changed<'_>| {
        let is_off = |value: &Option<&Value>| {
            value.is_none_or(|it| *it == Value::Bool(false) || it.as_str() == Some("none"))
        };
        let is_comparable = is_one_format
            || (old.and(*new).is_some()
                && *name != "model_type"
                && (has_plain_scaling || !name.starts_with("rope")));
        is_comparable && !is_same(*old, *new) && !(is_off(old) && is_off(new))
    };
    let all = old.keys().chain(window).map(|name| (name, old.get(name), new.get(name)));
    all.filter(|_| !new.is_empty()).filter(differs).collect()
}

fn cause(models: Models<'_>, (name, old, new): Changed<'_>, how: &str) -> Cause {
    let show = |value: Option<&Value>| match value {
        None => "unset".to_owned(),
        Some(Value::String(text)) => shortened(text, 40).into_owned(),
        Some(Value::Number(number)) => (number.to_f64() as f32).to_string(),
        Some(other) => shortened(&json::to_string(other).unwrap_or_default(), 40).into_owned(),
    };
    let in_gguf = DECISIVE.iter().find(|it| it.0 == name && models.subject.is_gguf);
    let key = quoted(&in_gguf.map_or(name.to_owned(), |it| models.subject.gguf_key(it.1)));
    let place = models.in_format("", " in `config.json`");
    let fix = match show(old) {
        off if off == "unset" || off == "none" => {
            format!("Remove {key}{place}, as the baseline has none.")
        }
        _ if name == "rope_scaling" && models.subject.is_gguf => {
            "Convert the model again, with a llama.cpp that knows its rotary scaling.".to_owned()
        }
        _ if name == "rope_scaling" => format!("Copy the baseline's {key}{place}."),
        value => format!("Set {key}{place} to {value}."),
    };
    let summary =
        format!("The subject's setting {key} {how}: it is {}, and was {}.", show(new), show(old));
    let example = match name {
        "sliding_window" => {
            "Text further back than a window is not seen, while short texts score the same."
        }
        _ if name.starts_with("rope") => {
            "Short texts hide most of the change, which grows with the position."
        }
        _ => "The same weights give other predictions, on any text.",
    };
    Cause::new(CauseKind::Config, summary, example.to_owned(), fix)
}
