//! Which tensors a decoder has, and loading them.

use std::collections::BTreeMap;

use candle_core::{DType, Tensor};
use rayon::prelude::*;

use super::{Decoder, Layer, Linear};
use crate::{Result, checkpoint::Checkpoint, config::Config, refuse};

/// A larger model keeps its 16-bit weights, and widens each as it is used. The results are the same.
const WIDEN_AT_LOAD_UP_TO: usize = 1_000_000_000;

const EMBEDDING: &str = "model.embed_tokens.weight";
const FINAL_NORM: &str = "model.norm.weight";
const HEAD: &str = "lm_head.weight";

impl Decoder {
    /// Fails unless the checkpoint holds exactly the tensors that the configuration describes.
    pub(crate) fn check(config: &Config, checkpoint: &Checkpoint) -> Result<()> {
        let expected = shapes(config, checkpoint);
        // Old checkpoints store the rotary frequencies, which Transformers recomputes too.
        let is_used =
            |name: &&str| expected.contains_key(*name) || name.ends_with("rotary_emb.inv_freq");
        expected.iter().try_for_each(|(name, shape)| checkpoint.check(name, shape))?;
        if let Some(name) = checkpoint.names().find(|name| !is_used(name)) {
            refuse!("the checkpoint has a tensor `{name}` that config.json does not account for");
        }
        Ok(())
    }

    pub(crate) fn load(config: Config, checkpoint: &Checkpoint) -> Result<Self> {
        Self::check(&config, checkpoint)?;
        let widen = checkpoint.parameters() <= WIDEN_AT_LOAD_UP_TO;
        let vector = |name: &str| -> Result<Vec<f32>> {
            Ok(checkpoint.read(name)?.to_dtype(DType::F32)?.to_vec1()?)
        };
        let layer = |index: usize| {
            let path = |name: &str, part: &str| format!("model.layers.{index}.{name}.{part}");
            let norm = |name| vector(&path(name, "weight"));
            let linear = |names: &[&str]| {
                let parts = |part| {
                    let stored =
                        names.iter().map(|name| path(name, part)).filter(|it| checkpoint.has(it));
                    stored.map(|name| checkpoint.read(&name)).collect::<Result<Vec<Tensor>>>()
                };
                Linear::new(&parts("weight")?, &parts("bias")?, widen)
            };
            let head_norms =
                || -> Result<_> { Ok([norm("self_attn.q_norm")?, norm("self_attn.k_norm")?]) };
            Ok(Layer {
                attention_norm: norm("input_layernorm")?,
                qkv: linear(&["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"])?,
                head_norms: config.head_norms.then(head_norms).transpose()?,
                output: linear(&["self_attn.o_proj"])?,
                mlp_norm: norm("post_attention_layernorm")?,
                gate_up: linear(&["mlp.gate_proj", "mlp.up_proj"])?,
                down: linear(&["mlp.down_proj"])?,
            })
        };
        let embedding = checkpoint.read(EMBEDDING)?;
        let head = if checkpoint.has(HEAD) { checkpoint.read(HEAD)? } else { embedding.clone() };
        Ok(Self {
            head: Linear::new(&[head], &[], widen)?,
            layers: (0..config.windows.len()).into_par_iter().map(layer).collect::<Result<_>>()?,
            final_norm: vector(FINAL_NORM)?,
            embedding,
            config,
        })
    }
}

fn shapes(config: &Config, checkpoint: &Checkpoint) -> BTreeMap<String, Vec<usize>> {
    let &Config { vocabulary, hidden, intermediate, head_size, .. } = config;
    let (queries, keys) = (config.heads * head_size, config.kv_heads * head_size);
    let mut shapes = BTreeMap::from([
        (EMBEDDING.into(), vec![vocabulary, hidden]),
        (FINAL_NORM.into(), vec![hidden]),
    ]);
    // As in Transformers, a stored head wins over the option that ties it to the embedding.
    if !config.tied_embeddings || checkpoint.has(HEAD) {
        shapes.insert(HEAD.into(), vec![vocabulary, hidden]);
    }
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
