//! Which tensors a decoder has, and loading them.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::{Decoder, Layer, Linear};
use crate::{Result, checkpoint::Checkpoint, config::Config, refuse, values::Values};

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
        let vector = |name: &str| checkpoint.read(name).map(|values| values.widened());
        let layer = |index: usize| {
            let path = |name: &str, part: &str| format!("model.layers.{index}.{name}.{part}");
            let norm = |name| vector(&path(name, "weight"));
            let linear = |names: &[&str], inputs| -> Result<_> {
                let joined = |part| {
                    let stored =
                        names.iter().map(|name| path(name, part)).filter(|it| checkpoint.has(it));
                    stored
                        .map(|name| checkpoint.read(&name))
                        .collect::<Result<_>>()
                        .map(Values::join)
                };
                Ok(Linear::new(&joined("weight")?, inputs, joined("bias")?.widened()))
            };
            let head_norms =
                || -> Result<_> { Ok([norm("self_attn.q_norm")?, norm("self_attn.k_norm")?]) };
            Ok(Layer {
                attention_norm: norm("input_layernorm")?,
                qkv: linear(
                    &["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
                    config.hidden,
                )?,
                head_norms: config.head_norms.then(head_norms).transpose()?,
                output: linear(&["self_attn.o_proj"], config.heads * config.head_size)?,
                mlp_norm: norm("post_attention_layernorm")?,
                gate_up: linear(&["mlp.gate_proj", "mlp.up_proj"], config.hidden)?,
                down: linear(&["mlp.down_proj"], config.intermediate)?,
            })
        };
        let embedding = checkpoint.read(EMBEDDING)?;
        let head = checkpoint.has(HEAD).then(|| checkpoint.read(HEAD)).transpose()?;
        Ok(Self {
            head: Linear::new(head.as_ref().unwrap_or(&embedding), config.hidden, Vec::new()),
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
