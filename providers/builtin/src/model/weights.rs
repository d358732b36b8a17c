//! Which tensors a decoder has.

use std::collections::BTreeMap;

use pairproof_abi::workload::Workload;

use super::Decoder;
use super::loader::{EMBEDDING, FINAL_NORM, HEAD, Loader};
use crate::{Result, adapter::Adapter, checkpoint::Checkpoint, config::Config};
use crate::{refuse, snapshot::Snapshot, values::Values};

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
        if !config.tied_embeddings && !checkpoint.has(HEAD) && checkpoint.has(EMBEDDING) {
            refuse!(
                "the checkpoint has no tensor `{HEAD}`, so other programs would make up a random one";
                hint: "if the head is the embedding, set `tie_word_embeddings` in `config.json` to true"
            );
        }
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
        let is_tied = self.adapter.is_none() && !self.checkpoint.has(HEAD);
        let (read, adapter) = (|name: &str| self.read(name), self.adapter.as_ref());
        Loader { shapes: &self.shapes, read: &read, adapter }.decoder(config, is_tied)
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

pub(crate) fn shapes(config: &Config) -> BTreeMap<String, Vec<usize>> {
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
