//! Which tensors a decoder has, and loading them.

use std::collections::BTreeMap;

use pairproof_abi::workload::Workload;
use rayon::prelude::*;

use super::{Decoder, Layer, Linear, Projection};
use crate::{Result, adapter::Adapter, checkpoint::Checkpoint, config::Config};
use crate::{refuse, snapshot::Snapshot, values::Values};

const EMBEDDING: &str = "model.embed_tokens.weight";
const FINAL_NORM: &str = "model.norm.weight";
const HEAD: &str = "lm_head.weight";

/// A checkpoint that holds exactly the tensors that its configuration describes, and its adapter.
pub(crate) struct Weights {
    pub(crate) checkpoint: Checkpoint,
    adapter: Option<Adapter>,
    shapes: BTreeMap<String, Vec<usize>>,
}

impl Weights {
    pub(crate) fn open(snapshot: Snapshot<'_>, config: &Config) -> Result<Self> {
        let (checkpoint, shapes) = (Checkpoint::open(snapshot)?, shapes(config));
        // As in Transformers, a stored head wins over the option that ties it to the embedding.
        let is_tied = config.tied_embeddings && !checkpoint.has(HEAD);
        let mut stored = shapes.iter().filter(|(name, _)| !is_tied || *name != HEAD);
        stored.try_for_each(|(name, shape)| checkpoint.check(name, shape))?;
        // Old checkpoints store the rotary frequencies, which Transformers recomputes too.
        let is_used =
            |name: &&str| shapes.contains_key(*name) || name.ends_with("rotary_emb.inv_freq");
        if let Some(name) = checkpoint.names().find(|name| !is_used(name)) {
            refuse!("the checkpoint has a tensor `{name}` that config.json does not account for");
        }
        Ok(Self { adapter: Adapter::open(snapshot, &shapes)?, checkpoint, shapes })
    }

    pub(crate) fn workload(&self) -> Workload {
        let mut workload = Workload::default();
        for (name, shape) in &self.shapes {
            let count = if name == EMBEDDING { 0 } else { shape.iter().product() };
            workload.parameters += count as u64;
            workload.bytes += self.checkpoint.bytes(self.stored_name(name)) as u64;
        }
        workload
    }

    pub(crate) fn load(&self, config: Config) -> Result<Decoder> {
        let layer = |index: usize| {
            let module = |name: &str| format!("model.layers.{index}.{name}");
            let norm = |name| self.vector(&(module(name) + ".weight"));
            let projection = |names: &[&str], inputs| {
                self.projection(&Vec::from_iter(names.iter().map(|name| module(name))), inputs)
            };
            let head_norms =
                || -> Result<_> { Ok([norm("self_attn.q_norm")?, norm("self_attn.k_norm")?]) };
            Ok(Layer {
                attention_norm: norm("input_layernorm")?,
                qkv: projection(
                    &["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
                    config.hidden,
                )?,
                head_norms: config.head_norms.then(head_norms).transpose()?,
                output: projection(&["self_attn.o_proj"], config.heads * config.head_size)?,
                mlp_norm: norm("post_attention_layernorm")?,
                gate_up: projection(&["mlp.gate_proj", "mlp.up_proj"], config.hidden)?,
                down: projection(&["mlp.down_proj"], config.intermediate)?,
            })
        };
        let embedding = self.read(EMBEDDING)?;
        let is_tied = self.adapter.is_none() && !self.checkpoint.has(HEAD);
        let head = (!is_tied).then(|| self.read(HEAD)).transpose()?;
        Ok(Decoder {
            head: Linear::new(head.as_ref().unwrap_or(&embedding), config.hidden, Vec::new()),
            layers: (0..config.windows.len()).into_par_iter().map(layer).collect::<Result<_>>()?,
            final_norm: self.vector(FINAL_NORM)?,
            embedding,
            config,
        })
    }

    fn projection(&self, modules: &[String], inputs: usize) -> Result<Projection> {
        let joined = |part: &str| {
            let names = modules.iter().map(|module| format!("{module}.{part}"));
            let stored = names.filter(|name| self.shapes.contains_key(name));
            stored.map(|name| self.read(&name)).collect::<Result<_>>().map(Values::join)
        };
        let (mut updates, mut first) = (Vec::new(), 0);
        for (adapter, module) in self.adapter.iter().cycle().zip(modules) {
            updates.extend(adapter.update(module)?.map(|update| (first, update)));
            first += self.shapes[&format!("{module}.weight")][0];
        }
        let linear = Linear::new(&joined("weight")?, inputs, joined("bias")?.widened());
        Ok(Projection::new(linear, inputs, updates))
    }

    fn vector(&self, name: &str) -> Result<Vec<f32>> {
        Ok(self.read(name)?.widened())
    }

    /// As in PEFT, a tied head stays the base's embedding when an adapter replaces only the embedding.
    fn read(&self, name: &str) -> Result<Values> {
        let replacement = self.adapter.as_ref().and_then(|adapter| adapter.replacement(name));
        replacement.unwrap_or_else(|| self.checkpoint.read(self.stored_name(name)))
    }

    fn stored_name<'a>(&self, name: &'a str) -> &'a str {
        if name == HEAD && !self.checkpoint.has(HEAD) { EMBEDDING } else { name }
    }
}

fn shapes(config: &Config) -> BTreeMap<String, Vec<usize>> {
    let &Config { vocabulary, hidden, intermediate, head_size, .. } = config;
    let (queries, keys) = (config.heads * head_size, config.kv_heads * head_size);
    let mut shapes = BTreeMap::from([
        (EMBEDDING.into(), vec![vocabulary, hidden]),
        (FINAL_NORM.into(), vec![hidden]),
        (HEAD.into(), vec![vocabulary, hidden]),
    ]);
    let mut parts = vec![
        ("input_layernorm", vec![hidden], false),
        ("self_attn.q_proj", vec![queries, hidden], config.qkv_bias),
        ("self_attn.k_proj", vec![keys, hidden], config.qkv_bias),
        ("self_attn.v_proj", vec![keys, hidden], config.qkv_bias),
        ("self_attn.o_proj", vec![hidden, queries], config.output_bias),
        ("post_attention_layernorm", vec![hidden], false),
        ("mlp.gate_proj", vec![intermediate, hidden], config.mlp_bias),
        ("mlp.up_proj", vec![intermediate, hidden], config.mlp_bias),
        ("mlp.down_proj", vec![hidden, intermediate], config.mlp_bias),
    ];
    if config.head_norms {
        parts.extend(
            ["self_attn.q_norm", "self_attn.k_norm"].map(|name| (name, vec![head_size], false)),
        );
    }
    for layer in 0..config.windows.len() {
        for (name, shape, bias) in &parts {
            shapes.insert(format!("model.layers.{layer}.{name}.weight"), shape.clone());
            if *bias {
                shapes.insert(format!("model.layers.{layer}.{name}.bias"), shape[..1].to_vec());
            }
        }
    }
    shapes
}
