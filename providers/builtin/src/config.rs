//! `config.json`, read as Transformers reads it. What the decoder cannot do exactly is refused.

use std::f32::consts::TAU;

use pairproof_abi::{Failure, Precision};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::{Result, refuse, snapshot::Snapshot};

const FILE: &str = "config.json";
const ARCHITECTURES: [(&str, &str); 4] = [
    ("llama", "LlamaForCausalLM"),
    ("mistral", "MistralForCausalLM"),
    ("qwen2", "Qwen2ForCausalLM"),
    ("qwen3", "Qwen3ForCausalLM"),
];

/// The shape of one decoder.
#[derive(Debug)]
pub(crate) struct Config {
    pub(crate) architecture: String,
    pub(crate) vocabulary: usize,
    pub(crate) hidden: usize,
    pub(crate) intermediate: usize,
    pub(crate) heads: usize,
    pub(crate) kv_heads: usize,
    pub(crate) head_size: usize,
    pub(crate) context_length: usize,
    pub(crate) precision: Precision,
    pub(crate) norm_epsilon: f32,
    /// For each layer, how many positions a token sees, itself included.
    pub(crate) windows: Vec<Option<usize>>,
    /// Radians per position, for each pair of a head's dimensions.
    pub(crate) frequencies: Vec<f32>,
    pub(crate) qkv_bias: bool,
    pub(crate) output_bias: bool,
    pub(crate) mlp_bias: bool,
    pub(crate) head_norms: bool,
    pub(crate) tied_embeddings: bool,
    pub(crate) eos: Value,
}

impl Config {
    pub(crate) fn read(snapshot: Snapshot<'_>) -> Result<Self> {
        Self::of(snapshot.json(FILE)?)
    }

    pub(crate) fn of(options: Map<String, Value>) -> Result<Self> {
        Self::parse(&Options(options)).map_err(|failure| failure.within(FILE).unsupported())
    }

    fn parse(options: &Options) -> Result<Self> {
        let architecture = architecture(options)?;
        refuse_unsupported(options)?;
        let is = |name| architecture == name;
        let (hidden, heads) =
            (options.size("hidden_size", None)?, options.size("num_attention_heads", None)?);
        // Each architecture has its own default where a key is absent; null means one per head.
        let kv_default = match architecture.as_str() {
            _ if options.0.contains_key("num_key_value_heads") => heads,
            "mistral" => 8,
            "qwen2" | "qwen3" => 32,
            _ => heads,
        };
        let kv_heads = options.size("num_key_value_heads", Some(kv_default))?;
        let head_size =
            options.size("head_dim", Some(if is("qwen3") { 128 } else { hidden / heads }))?;
        if heads % kv_heads != 0 || head_size % 2 != 0 {
            refuse!("{heads} heads of size {head_size} cannot share {kv_heads} key-value heads");
        }
        let context_default = if is("llama") {
            2048
        } else if is("mistral") {
            131_072
        } else {
            32_768
        };
        let attention_bias = (is("llama") || is("qwen3")) && options.flag("attention_bias")?;
        Ok(Self {
            vocabulary: options.size("vocab_size", None)?,
            hidden,
            intermediate: options.size("intermediate_size", None)?,
            heads,
            kv_heads,
            head_size,
            context_length: options.size("max_position_embeddings", Some(context_default))?,
            precision: Precision::F32,
            norm_epsilon: options.get("rms_norm_eps")?.unwrap_or(1e-6),
            windows: windows(options, &architecture)?,
            frequencies: frequencies(options, head_size)?,
            qkv_bias: attention_bias || is("qwen2"),
            output_bias: attention_bias,
            mlp_bias: is("llama") && options.flag("mlp_bias")?,
            head_norms: is("qwen3"),
            tied_embeddings: options.flag("tie_word_embeddings")?,
            eos: options.get("eos_token_id")?.unwrap_or_default(),
            architecture,
        })
    }
}

fn architecture(options: &Options) -> Result<String> {
    let name: String = options.require("model_type")?;
    let Some((_, class)) = ARCHITECTURES.iter().find(|(known, _)| *known == name) else {
        refuse!(
            "the architecture `{name}` is not supported";
            hint: "the provider `builtin` runs llama (SmolLM2 too), mistral, qwen2 and qwen3"
        );
    };
    let classes: Vec<String> = options.get("architectures")?.unwrap_or_default();
    if let Some(other) = classes.iter().find(|other| !other.eq_ignore_ascii_case(class)) {
        refuse!("the architecture `{other}` is not supported"; hint: "only `{class}` is");
    }
    Ok(name)
}

/// Refuses options that change the arithmetic. Each is listed with its harmless values.
fn refuse_unsupported(options: &Options) -> Result<()> {
    for (key, harmless) in [
        ("attn_logit_softcapping", json!([])),
        ("auto_map", json!([{}])),
        ("clip_qkv", json!([])),
        ("compression_config", json!([])),
        ("dual_chunk_attention_config", json!([])),
        ("final_logit_softcapping", json!([])),
        ("hidden_act", json!(["silu", "swish"])),
        ("is_causal", json!([true])),
        ("partial_rotary_factor", json!([1, 1.0])),
        ("quantization", json!([])),
        ("quantization_config", json!([])),
        ("rope_interleaved", json!([false])),
    ] {
        if let Some(value) = options.get::<Value>(key)?
            && !harmless.as_array().is_some_and(|harmless| harmless.contains(&value))
        {
            let shown = if value.is_object() { String::new() } else { format!(" = {value}") };
            refuse!("the option `{key}`{shown} is not supported");
        }
    }
    Ok(())
}

fn windows(options: &Options, architecture: &str) -> Result<Vec<Option<usize>>> {
    let layers = options.size("num_hidden_layers", None)?;
    let window = || match options.0.get("sliding_window") {
        Some(Value::Null) => Ok(None),
        _ => options.size("sliding_window", Some(4096)).map(Some),
    };
    let kinds: Option<Vec<String>> = options.get("layer_types")?;
    let (window, first_sliding) = match architecture {
        "mistral" if kinds.is_some() => refuse!("the option `layer_types` is not supported"),
        "mistral" => (window()?, 0),
        "qwen2" | "qwen3" if options.flag("use_sliding_window")? => {
            (window()?, options.get("max_window_layers")?.unwrap_or(28))
        }
        _ => (None, 0),
    };
    let of_layer = |layer: usize| match kinds
        .as_ref()
        .map(|kinds| kinds.get(layer).map(String::as_str))
    {
        None => Ok(window.filter(|_| layer >= first_sliding)),
        Some(Some("full_attention")) => Ok(None),
        Some(Some("sliding_attention")) if window.is_some() => Ok(window),
        Some(kind) => refuse!("`layer_types`: `{}` is not supported", kind.unwrap_or("too few")),
    };
    (0..layers).map(of_layer).collect()
}

/// The rotary frequencies, in f32 throughout as in Transformers: at long positions the rounding shows.
fn frequencies(options: &Options, head_size: usize) -> Result<Vec<f32>> {
    let key = if options.get::<Value>("rope_scaling")?.is_some() {
        "rope_scaling"
    } else {
        "rope_parameters"
    };
    let rope = Options(options.get(key)?.unwrap_or_default());
    let scale = || {
        refuse_unsupported(&rope)?;
        let theta: f32 = rope.get("rope_theta")?.or(options.get("rope_theta")?).unwrap_or(10_000.0);
        let plain =
            (0..head_size / 2).map(|pair| 1.0 / theta.powf((2 * pair) as f32 / head_size as f32));
        let kind: Option<String> = rope.get("rope_type")?.or(rope.get("type")?);
        match kind.as_deref().unwrap_or("default") {
            "default" if !rope.0.values().any(Value::is_object) => Ok(plain.collect()),
            "default" => refuse!("settings for each kind of layer are not supported"),
            "linear" => {
                let factor: f32 = rope.require("factor")?;
                Ok(plain.map(|frequency| frequency / factor).collect())
            }
            "llama3" => {
                let factor: f32 = rope.require("factor")?;
                let (low, high): (f32, f32) =
                    (rope.require("low_freq_factor")?, rope.require("high_freq_factor")?);
                let trained: f32 = rope.require("original_max_position_embeddings")?;
                let stretch = |frequency: f32| {
                    let kept = ((trained / (TAU / frequency) - low) / (high - low)).clamp(0.0, 1.0);
                    (1.0 - kept) * frequency / factor + kept * frequency
                };
                Ok(plain.map(stretch).collect())
            }
            other => {
                refuse!("the type `{other}` is not supported"; hint: "`default`, `linear` and `llama3` are")
            }
        }
    };
    scale().map_err(|failure| failure.within(format_args!("`{key}`")))
}

/// A JSON object whose errors name the key. A null counts as absent.
struct Options(Map<String, Value>);

impl Options {
    fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let value = self.0.get(key).filter(|value| !value.is_null());
        let value = value.map(|value| T::deserialize(value)).transpose();
        value.map_err(|cause| Failure::new(cause).within(format_args!("`{key}`")))
    }

    fn require<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        self.get(key)?.ok_or_else(|| Failure::new(format_args!("`{key}` is missing")))
    }

    fn flag(&self, key: &str) -> Result<bool> {
        Ok(self.get(key)?.unwrap_or(false))
    }

    /// Reads a size. The bounds keep products of sizes, and tables made before the weights are seen, small.
    fn size(&self, key: &str, default: Option<usize>) -> Result<usize> {
        let size = match default {
            Some(default) => self.get(key)?.unwrap_or(default),
            None => self.require(key)?,
        };
        let limit = if matches!(key, "num_hidden_layers" | "head_dim") { 1 << 12 } else { 1 << 26 };
        if !(1..=limit).contains(&size) {
            refuse!("`{key}` must be from 1 to {limit}, not {size}");
        }
        Ok(size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(extra: &Value) -> Result<Config> {
        let mut options: Map<_, _> = serde_json::from_value(json!({
            "model_type": "llama", "vocab_size": 9, "hidden_size": 8, "intermediate_size": 8,
            "num_attention_heads": 2, "num_key_value_heads": 1, "num_hidden_layers": 3,
        }))?;
        options.extend(extra.as_object().unwrap().clone());
        Config::parse(&Options(options))
    }

    #[test]
    fn what_cannot_be_done_exactly_is_refused_by_name() {
        for (extra, name) in [
            (json!({"model_type": "gpt2"}), "`gpt2`"),
            (
                json!({"architectures": ["LlamaForSequenceClassification"]}),
                "SequenceClassification",
            ),
            (json!({"hidden_act": "gelu"}), "`hidden_act` = \"gelu\""),
            (json!({"quantization_config": {"bits": 4}}), "`quantization_config`"),
            (
                json!({"rope_scaling": {"type": "yarn", "factor": 4}}),
                "`rope_scaling`: the type `yarn`",
            ),
            (json!({"rope_parameters": {"partial_rotary_factor": 0.5}}), "`partial_rotary_factor`"),
            (json!({"layer_types": ["full_attention", "chunked"]}), "`chunked`"),
            (json!({"num_attention_heads": 0}), "`num_attention_heads` must be"),
            (json!({"hidden_size": "wide"}), "`hidden_size`: invalid type"),
        ] {
            let failure = parse(&extra).unwrap_err();
            assert!(failure.message.contains(name), "{failure:?}");
        }
    }

    #[test]
    fn windows_follow_each_architecture() {
        let windows = |extra| parse(&extra).unwrap().windows;
        assert_eq!(windows(json!({"model_type": "mistral"})), [Some(4096); 3]);
        assert_eq!(windows(json!({"model_type": "mistral", "sliding_window": null})), [None; 3]);
        assert_eq!(windows(json!({"model_type": "qwen2", "sliding_window": 4})), [None; 3]);
        let sliding = json!({
            "model_type": "qwen2", "sliding_window": 4, "use_sliding_window": true, "max_window_layers": 2,
        });
        assert_eq!(windows(sliding), [None, None, Some(4)]);
    }
}
