//! One decoder for the Llama family. It takes a packed batch: tokens of many sequences, unpadded.

mod attention;
mod kernels;
mod linear;
mod weights;

use candle_core::{DType, Device, Tensor};
use pairproof_scoring::Row;
use rayon::prelude::*;

pub(crate) use self::attention::Cache;
use self::attention::Visibility;
use self::kernels::{Rotation, add, gate, normalize, normalized};
use self::linear::{Linear, Matrix};
use crate::{Result, config::Config};

/// How many rows of logits exist at once. A row of a large vocabulary takes over half a megabyte.
const LOGIT_ROWS: usize = 256;

pub(crate) struct Decoder {
    config: Config,
    embedding: Tensor,
    layers: Vec<Layer>,
    final_norm: Vec<f32>,
    head: Linear,
}

struct Layer {
    attention_norm: Vec<f32>,
    /// The query, key and value projections, side by side.
    qkv: Linear,
    /// Qwen3 normalizes each query and key head.
    head_norms: Option<[Vec<f32>; 2]>,
    output: Linear,
    mlp_norm: Vec<f32>,
    /// The gate and up projections, side by side.
    gate_up: Linear,
    down: Linear,
}

/// A decoder at work on one job.
pub(crate) struct Session {
    pub(crate) decoder: Decoder,
    pub(crate) cache: Cache,
}

impl pairproof_scoring::Decoder for Session {
    fn forward<T: Send>(
        &mut self,
        rows: &[Row<'_>],
        read: impl Fn(usize, &[f32]) -> T + Sync,
    ) -> Result<Vec<T>> {
        self.decoder.forward(rows, &mut self.cache, read)
    }
}

impl Decoder {
    fn forward<T: Send>(
        &self,
        rows: &[Row<'_>],
        cache: &mut Cache,
        read: impl Fn(usize, &[f32]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let (config, epsilon) = (&self.config, self.config.norm_epsilon);
        let tokens = Tensor::from_iter(rows.iter().map(|row| row.token), &Device::Cpu)?;
        let embedded = self.embedding.index_select(&tokens, 0)?.to_dtype(DType::F32)?;
        let mut state = embedded.flatten_all()?.to_vec1::<f32>()?;
        let rotations: Vec<_> = rows
            .par_iter()
            .map(|row| Rotation::new(row.slots.len() - 1, &config.frequencies))
            .collect();
        let mut visibilities: Vec<Visibility> = Vec::new();

        for (index, (layer, window)) in self.layers.iter().zip(&config.windows).enumerate() {
            let mut qkv =
                layer.qkv.apply(normalized(&state, &layer.attention_norm, epsilon))?.to_vec()?;
            self.position(layer, &mut qkv, &rotations);
            cache.store(index, rows, &qkv);
            let known = visibilities.iter().position(|visibility| visibility.window == *window);
            let known = known.unwrap_or_else(|| {
                visibilities.push(Visibility::new(config, rows, *window));
                visibilities.len() - 1
            });
            let attended = cache.attend(index, &visibilities[known], &qkv);
            layer.output.apply(attended)?.with(|update| add(&mut state, update))?;

            let gate_up = layer.gate_up.apply(normalized(&state, &layer.mlp_norm, epsilon))?;
            let gated = gate_up.with(|gate_up| gate(gate_up, config.intermediate))?;
            layer.down.apply(gated)?.with(|update| add(&mut state, update))?;
        }

        let predicting = state.chunks(config.hidden).zip(rows).filter(|(_, row)| row.predicts);
        let state: Vec<f32> = predicting.flat_map(|(state, _)| state).copied().collect();
        let mut results = Vec::new();
        for chunk in state.chunks(LOGIT_ROWS * config.hidden) {
            let logits: Matrix = self.head.apply(normalized(chunk, &self.final_norm, epsilon))?;
            let first = results.len();
            logits.with(|logits| {
                let rows = logits.par_chunks(config.vocabulary).enumerate();
                results.par_extend(rows.map(|(rank, logits)| read(first + rank, logits)));
            })?;
        }
        Ok(results)
    }

    /// Normalizes, if the architecture does, and rotates each query and key head.
    fn position(&self, layer: &Layer, qkv: &mut [f32], rotations: &[Rotation]) {
        let Config { heads, kv_heads, head_size, norm_epsilon, .. } = self.config;
        let rows = qkv.par_chunks_mut((heads + 2 * kv_heads) * head_size);
        rows.zip(rotations).for_each(|(row, rotation)| {
            for (index, head) in row.chunks_mut(head_size).take(heads + kv_heads).enumerate() {
                if let Some(norms) = &layer.head_norms {
                    normalize(head, &norms[usize::from(index >= heads)], norm_epsilon);
                }
                rotation.apply(head);
            }
        });
    }
}
