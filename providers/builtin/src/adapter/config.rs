//! `adapter_config.json`, read as PEFT reads it. Any option that is not known here is declined.

use indexmap::IndexMap;
use pairproof_abi::{Failure, adapter::CONFIG};
use regex::Regex;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{Result, refuse, snapshot::Snapshot};

/// Keys that have no part in what a trained adapter computes.
const IDLE: [&str; 10] = [
    "auto_mapping",
    "base_model_name_or_path",
    "eva_config",
    "inference_mode",
    "lora_dropout",
    "megatron_core",
    "peft_version",
    "qalora_group_size",
    "revision",
    "runtime_config",
];

#[derive(Deserialize)]
struct Written {
    r: Option<usize>,
    lora_alpha: Option<f64>,
    use_rslora: Option<bool>,
    rank_pattern: Option<IndexMap<String, usize>>,
    alpha_pattern: Option<IndexMap<String, f64>>,
    target_modules: Option<Names>,
    exclude_modules: Option<Names>,
    layers_to_transform: Option<Layers>,
    modules_to_save: Option<Vec<String>>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a pattern or a list of names")]
enum Names {
    Pattern(String),
    Endings(Vec<String>),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a layer's number or a list of them")]
enum Layers {
    One(usize),
    Several(Vec<usize>),
}

/// A plain LoRA. Modules go by their whole names, such as `model.layers.0.mlp.up_proj`.
pub(super) struct Lora {
    /// Ranks by module pattern. The first match counts, and the last pattern matches every module.
    ranks: Vec<(Regex, usize)>,
    alphas: Vec<(Regex, f64)>,
    is_rank_stabilized: bool,
    targets: Regex,
    excluded: Option<Regex>,
    /// If there are any, the only layers that are adapted.
    layers: Vec<usize>,
    saved: Vec<String>,
}

impl Lora {
    pub(super) fn read(snapshot: Snapshot<'_>) -> Result<Self> {
        let all: Map<String, Value> = snapshot.json(CONFIG)?;
        let kind = all.get("peft_type").and_then(Value::as_str);
        if let Some(kind) = kind.filter(|kind| *kind != "LORA") {
            return Err(Failure::new(format_args!(
                "{CONFIG}: `{kind}` adapters are not supported"
            ))
            .unsupported());
        }
        Self::new(snapshot.json(CONFIG)?).map_err(|failure| failure.within(CONFIG).unsupported())
    }

    fn new(written: Written) -> Result<Self> {
        if !written.others.contains_key("peft_type") {
            refuse!("`peft_type` is missing");
        }
        if let Some((key, value)) = written.others.iter().find(|(key, it)| !is_harmless(key, it)) {
            let shown = if value.is_object() { String::new() } else { format!(" = {value}") };
            refuse!("the option `{key}`{shown} is not supported");
        }
        let Some(targets) = written.target_modules else { refuse!("`target_modules` is missing") };
        Ok(Self {
            ranks: patterns(written.rank_pattern, written.r.unwrap_or(8))?,
            alphas: patterns(written.alpha_pattern, written.lora_alpha.unwrap_or(8.0))?,
            is_rank_stabilized: written.use_rslora == Some(true),
            targets: targets.regex()?,
            excluded: written.exclude_modules.map(Names::regex).transpose()?,
            layers: match written.layers_to_transform {
                Some(Layers::One(layer)) => vec![layer],
                Some(Layers::Several(layers)) => layers,
                None => Vec::new(),
            },
            saved: written.modules_to_save.unwrap_or_default(),
        })
    }

    /// A module's rank and the factor of its update, if it has one.
    pub(super) fn update(&self, module: &str) -> Option<(usize, f32)> {
        let layer = module.split('.').find_map(|step| step.parse().ok());
        let is_target = self.targets.is_match(module)
            && !self.excluded.iter().any(|excluded| excluded.is_match(module))
            && (self.layers.is_empty() || layer.is_some_and(|it| self.layers.contains(&it)))
            && !self.is_saved(module);
        let (rank, alpha) = (first(&self.ranks, module)?, first(&self.alphas, module)?);
        let divisor = if self.is_rank_stabilized { (rank as f64).sqrt() } else { rank as f64 };
        is_target.then_some((rank, (alpha / divisor) as f32))
    }

    /// Whether the adapter holds a whole copy of this module, or of one that it lies in.
    pub(super) fn is_saved(&self, module: &str) -> bool {
        self.saved.iter().any(|name| format!(".{module}.").contains(&format!(".{name}.")))
    }
}

fn is_harmless(key: &str, value: &Value) -> bool {
    let values = match key {
        _ if IDLE.contains(&key) => return true,
        "bias" => json!(["none"]),
        // The other ways to start training also change the base.
        "init_lora_weights" => json!([true, false, "eva", "gaussian", "orthogonal"]),
        "layers_pattern" => json!([null, [], "layers", ["layers"]]),
        "peft_type" => json!(["LORA"]),
        "task_type" => json!([null, "CAUSAL_LM"]),
        _ => json!([null, false, [], {}]),
    };
    values.as_array().is_some_and(|values| values.contains(value))
}

impl Names {
    fn regex(self) -> Result<Regex> {
        match self {
            Self::Pattern(pattern) => compile(&format!("^(?:{pattern})$")),
            Self::Endings(names) => {
                ending(&Vec::from_iter(names.iter().map(|name| regex::escape(name))).join("|"))
            }
        }
    }
}

fn patterns<T>(given: Option<IndexMap<String, T>>, usual: T) -> Result<Vec<(Regex, T)>> {
    let all = given.into_iter().flatten().chain([(".*".to_owned(), usual)]);
    all.map(|(pattern, value)| Ok((ending(&pattern)?, value))).collect()
}

fn first<T: Copy>(patterns: &[(Regex, T)], module: &str) -> Option<T> {
    patterns.iter().find(|(pattern, _)| pattern.is_match(module)).map(|(_, value)| *value)
}

/// Matches a name whose last dot-separated parts match the pattern.
fn ending(pattern: &str) -> Result<Regex> {
    compile(&format!(r"^(?:.*\.)?(?:{pattern})$"))
}

fn compile(pattern: &str) -> Result<Regex> {
    Regex::new(pattern).or_else(|_| refuse!("the pattern `{pattern}` is not supported"))
}
