//! Fused attention over a cache of slots that sequences share.
//!
//! SIMD lanes hold different queries, never different keys or dimensions. Each query therefore adds
//! its terms one by one in the order of their positions, whatever else is in the batch and however
//! wide the lanes are; a key that it may not see adds an exact zero. Queries that share a prefix
//! read its keys once between them, and nothing is copied out of the cache.

use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::{Row, kernels::exp_negative};
use crate::config::Config;

/// Keys scored, or dimensions summed, at once: enough independent sums to keep the FMA units busy.
const BLOCK: usize = 8;

/// Keys and values by layer, key-value head and slot.
pub(crate) struct Cache {
    shape: Shape,
    /// For each layer and key-value head: for each slot, its key and then its value, each padded.
    planes: Vec<Vec<f32>>,
}

#[derive(Clone, Copy)]
struct Shape {
    heads: usize,
    kv_heads: usize,
    head_size: usize,
    /// `head_size`, rounded up to whole blocks.
    padded: usize,
}

impl Shape {
    /// Query heads for each key-value head.
    fn group(self) -> usize {
        self.heads / self.kv_heads
    }

    fn qkv_width(self) -> usize {
        (self.heads + 2 * self.kv_heads) * self.head_size
    }

    /// The row and the head of the `query`th query that reads a key-value head.
    fn locate(self, kv_head: usize, query: usize) -> (usize, usize) {
        (query / self.group(), kv_head * self.group() + query % self.group())
    }
}

/// Which keys each query of a batch sees. It serves every layer that has the same window.
pub(super) struct Visibility {
    pub(super) window: Option<usize>,
    lanes: usize,
    queries: usize,
    /// For each run of `lanes` queries, the keys that any of them sees, in order of position.
    tiles: Vec<Vec<Key>>,
}

#[derive(Clone, Copy)]
struct Key {
    slot: u32,
    /// One bit for each lane that sees it.
    seen_by: u32,
}

impl Visibility {
    pub(super) fn new(config: &Config, rows: &[Row<'_>], window: Option<usize>) -> Self {
        let (group, lanes) = (config.heads / config.kv_heads, Arch::new().dispatch(LaneCount));
        let queries = rows.len() * group;
        let tile = |first: usize| {
            let paths: Vec<&[u32]> = (first..queries.min(first + lanes))
                .map(|query| rows[query / group].slots)
                .collect();
            let mut keys: Vec<Key> = Vec::new();
            for position in 0..paths.iter().map(|path| path.len()).max().unwrap_or(0) {
                let start = keys.len();
                for (lane, path) in paths.iter().enumerate() {
                    let in_window = window.is_none_or(|window| position + window >= path.len());
                    let Some(&slot) = path.get(position).filter(|_| in_window) else { continue };
                    match keys[start..].iter_mut().rfind(|key| key.slot == slot) {
                        Some(key) => key.seen_by |= 1 << lane,
                        None => keys.push(Key { slot, seen_by: 1 << lane }),
                    }
                }
            }
            let filler = Key { slot: keys[0].slot, seen_by: 0 };
            keys.resize(keys.len().next_multiple_of(BLOCK), filler);
            keys
        };
        let tiles = (0..queries).into_par_iter().step_by(lanes).map(tile).collect();
        Self { window, lanes, queries, tiles }
    }
}

impl Cache {
    pub(crate) fn new(config: &Config) -> Self {
        let &Config { heads, kv_heads, head_size, .. } = config;
        let shape = Shape { heads, kv_heads, head_size, padded: head_size.next_multiple_of(BLOCK) };
        Self { shape, planes: vec![Vec::new(); config.windows.len() * kv_heads] }
    }

    /// What one token takes, over all layers.
    pub(crate) fn slot_bytes(&self) -> usize {
        self.planes.len() * 2 * self.shape.padded * size_of::<f32>()
    }

    /// Puts each row's keys and values into its own slot.
    pub(super) fn store(&mut self, layer: usize, rows: &[Row<'_>], qkv: &[f32]) {
        let Shape { heads, kv_heads, head_size, padded } = self.shape;
        for (kv_head, plane) in self.planes[layer * kv_heads..][..kv_heads].iter_mut().enumerate() {
            for (row, qkv) in rows.iter().zip(qkv.chunks(self.shape.qkv_width())) {
                let start = row.slots[row.slots.len() - 1] as usize * 2 * padded;
                plane.resize(plane.len().max(start + 2 * padded), 0.0);
                for (to, head) in
                    [(start, heads + kv_head), (start + padded, heads + kv_heads + kv_head)]
                {
                    plane[to..][..head_size].copy_from_slice(&qkv[head * head_size..][..head_size]);
                }
            }
        }
    }

    /// Each row's heads after attention, side by side.
    pub(super) fn attend(&self, layer: usize, visibility: &Visibility, qkv: &[f32]) -> Vec<f32> {
        let (shape, &Visibility { lanes, queries, .. }) = (self.shape, visibility);
        let Shape { heads, kv_heads, head_size, padded } = shape;
        let tiles = visibility.tiles.len();
        let queries_of = |task: usize| {
            let first = task % tiles * lanes;
            (first..queries.min(first + lanes)).map(move |query| shape.locate(task / tiles, query))
        };

        // Each task's buffer holds its queries dimension by dimension, and then its results.
        let mut buffers = vec![0.0; kv_heads * tiles * padded * lanes];
        let tasks = buffers.par_chunks_mut(padded * lanes).enumerate();
        tasks.for_each_init(Vec::new, |weights, (task, buffer)| {
            for (lane, (row, head)) in queries_of(task).enumerate() {
                let query = &qkv[row * shape.qkv_width() + head * head_size..][..head_size];
                buffer[lane..]
                    .iter_mut()
                    .step_by(lanes)
                    .zip(query)
                    .for_each(|(to, from)| *to = *from);
            }
            let keys = &visibility.tiles[task % tiles];
            weights.resize(keys.len() * lanes, 0.0);
            let plane = &self.planes[layer * kv_heads + task / tiles];
            Arch::new().dispatch(Tile { shape, plane, keys, buffer, weights });
        });

        let mut attended = vec![0.0; queries / shape.group() * heads * head_size];
        for (task, buffer) in buffers.chunks(padded * lanes).enumerate() {
            for (lane, (row, head)) in queries_of(task).enumerate() {
                let result = &mut attended[(row * heads + head) * head_size..][..head_size];
                result
                    .iter_mut()
                    .zip(buffer[lane..].iter().step_by(lanes))
                    .for_each(|(to, from)| *to = *from);
            }
        }
        attended
    }
}

struct LaneCount;

impl WithSimd for LaneCount {
    type Output = usize;

    fn with_simd<S: Simd>(self, _: S) -> usize {
        S::F32_LANES
    }
}

/// One lane-width of queries against the keys that they see.
struct Tile<'a> {
    shape: Shape,
    plane: &'a [f32],
    keys: &'a [Key],
    buffer: &'a mut [f32],
    /// For each key, each lane's score and then its weight.
    weights: &'a mut [f32],
}

impl WithSimd for Tile<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        self.score(simd);
        let totals = self.exponentiate(simd);
        self.mix(simd, totals);
    }
}

impl Tile<'_> {
    #[inline(always)]
    fn score<S: Simd>(&mut self, simd: S) {
        let queries = S::as_simd_f32s(self.buffer).0;
        let scale = simd.splat_f32s(1.0 / (self.shape.head_size as f32).sqrt());
        let scores = S::as_mut_simd_f32s(self.weights).0.as_chunks_mut::<BLOCK>().0;
        for (block, scores) in self.keys.as_chunks::<BLOCK>().0.iter().zip(scores) {
            let mut keys = [&self.plane[..queries.len()]; BLOCK];
            for (values, key) in keys.iter_mut().zip(block) {
                *values = &self.plane[key.slot as usize * 2 * queries.len()..][..queries.len()];
            }
            let mut sums = [simd.splat_f32s(0.0); BLOCK];
            for (dimension, query) in queries.iter().enumerate() {
                for (sum, key) in sums.iter_mut().zip(&keys) {
                    *sum = simd.mul_add_e_f32s(simd.splat_f32s(key[dimension]), *query, *sum);
                }
            }
            for (score, sum) in scores.iter_mut().zip(sums) {
                *score = simd.mul_f32s(sum, scale);
            }
        }
        for (key, scores) in self.keys.iter().zip(self.weights.chunks_exact_mut(S::F32_LANES)) {
            for (lane, score) in scores.iter_mut().enumerate() {
                *score = if key.seen_by & 1 << lane == 0 { f32::NEG_INFINITY } else { *score };
            }
        }
    }

    /// Turns scores into unnormalized weights, and returns each lane's total.
    #[inline(always)]
    fn exponentiate<S: Simd>(&mut self, simd: S) -> S::f32s {
        let scores = S::as_mut_simd_f32s(self.weights).0;
        let mut highest = simd.splat_f32s(f32::MIN);
        for score in scores.iter() {
            highest = simd.max_f32s(highest, *score);
        }
        for score in scores {
            *score = simd.sub_f32s(*score, highest);
        }
        for weight in self.weights.iter_mut() {
            *weight = exp_negative(*weight);
        }
        let mut totals = simd.splat_f32s(0.0);
        for weight in S::as_simd_f32s(self.weights).0 {
            totals = simd.add_f32s(totals, *weight);
        }
        totals
    }

    #[inline(always)]
    fn mix<S: Simd>(&mut self, simd: S, totals: S::f32s) {
        let (weights, blocks) = (S::as_simd_f32s(self.weights).0, self.shape.padded / BLOCK);
        let plane = self.plane.as_chunks::<BLOCK>().0;
        let results = S::as_mut_simd_f32s(self.buffer).0.as_chunks_mut::<BLOCK>().0;
        for (block, results) in results.iter_mut().enumerate() {
            let mut sums = [simd.splat_f32s(0.0); BLOCK];
            for (key, weight) in self.keys.iter().zip(weights) {
                let values = &plane[(key.slot as usize * 2 + 1) * blocks + block];
                for (sum, value) in sums.iter_mut().zip(values) {
                    *sum = simd.mul_add_e_f32s(simd.splat_f32s(*value), *weight, *sum);
                }
            }
            for (result, sum) in results.iter_mut().zip(sums) {
                *result = simd.div_f32s(sum, totals);
            }
        }
    }
}
