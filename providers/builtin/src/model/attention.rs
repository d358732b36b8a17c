//! Fused attention over a cache of slots that sequences share.
//!
//! SIMD lanes hold different queries, never different keys or dimensions. Each query therefore adds
//! its terms one by one in the order of their positions, whatever else is in the batch and however
//! wide the lanes are; a key that it may not see adds an exact zero. Queries that share a prefix
//! read its keys once between them, and nothing is copied out of the cache.

use pulp::Arch;
use rayon::prelude::*;

use super::tiles::{BLOCK, Key, Pair, Plane};
use super::{
    Row,
    kernels::{lanes, sized},
};
use crate::config::Config;

/// Keys and values by layer, key-value head and slot.
pub(crate) struct Cache {
    shape: Shape,
    /// One plane for each layer and key-value head.
    planes: Vec<Plane>,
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
}

/// Which keys each query of a batch sees. Layers with the same window share one.
pub(super) struct Visibility {
    pub(super) window: Option<usize>,
    lanes: usize,
    queries: usize,
    /// For each run of `lanes` queries, the keys that any of them sees, in order of position.
    tiles: Vec<Vec<Key>>,
}

impl Visibility {
    pub(super) fn new(config: &Config, rows: &[Row<'_>], window: Option<usize>) -> Self {
        let (group, lanes) = (config.heads / config.kv_heads, lanes());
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
        Self { shape, planes: vec![Plane::default(); config.windows.len() * kv_heads] }
    }

    /// The cache bytes that one token takes, over all layers.
    pub(crate) fn slot_bytes(&self) -> usize {
        self.planes.len() * 2 * self.shape.padded * size_of::<f32>()
    }

    /// Puts each row's keys and values into its own slot.
    pub(super) fn store(&mut self, layer: usize, rows: &[Row<'_>], qkv: &[f32]) {
        let Shape { heads, kv_heads, head_size, padded } = self.shape;
        for (kv_head, plane) in self.planes[layer * kv_heads..][..kv_heads].iter_mut().enumerate() {
            for (row, qkv) in rows.iter().zip(qkv.chunks(self.shape.qkv_width())) {
                let start = row.slots[row.slots.len() - 1] as usize * padded;
                for (to, head) in [(&mut plane.keys, heads), (&mut plane.values, heads + kv_heads)]
                {
                    to.resize(to.len().max(start + padded), 0.0);
                    let from = &qkv[(head + kv_head) * head_size..][..head_size];
                    to[start..][..head_size].copy_from_slice(from);
                }
            }
        }
    }

    /// Each row's heads after attention, side by side.
    pub(super) fn attend<'a>(
        &self,
        layer: usize,
        visibility: &Visibility,
        qkv: &[f32],
        [output, scratch]: [&'a mut Vec<f32>; 2],
    ) -> &'a [f32] {
        let (shape, &Visibility { lanes, queries, ref tiles, .. }) = (self.shape, visibility);
        let (Shape { heads, kv_heads, head_size, padded }, group) = (shape, shape.group());
        let (pairs, width) = (tiles.len().div_ceil(2), 2 * lanes);

        // Each task's buffer holds its queries dimension by dimension, and then its results.
        let buffers = sized(scratch, kv_heads * pairs * padded * width);
        let tasks = buffers.par_chunks_mut(padded * width).enumerate();
        tasks.with_max_len(4).for_each_init(Vec::new, |weights, (task, buffer)| {
            let (kv_head, pair) = (task / pairs, task % pairs);
            buffer.fill(0.0);
            for (lane, query) in (pair * width..queries).take(width).enumerate() {
                let head = kv_head * group + query % group;
                let query =
                    &qkv[query / group * shape.qkv_width() + head * head_size..][..head_size];
                buffer.chunks_mut(width).zip(query).for_each(|(to, from)| to[lane] = *from);
            }
            let keys = [0, 1].map(|half| tiles.get(2 * pair + half).map_or(&[][..], Vec::as_slice));
            let plane = &self.planes[layer * kv_heads + kv_head];
            Arch::new().dispatch(Pair { head_size, plane, keys, buffer, weights });
        });

        let attended = sized(output, queries / group * heads * head_size);
        let results = attended.par_chunks_mut(head_size).enumerate().with_min_len(16 * heads);
        results.for_each(|(index, result)| {
            let (row, head) = (index / heads, index % heads);
            let query = row * group + head % group;
            let buffer = &buffers[(head / group * pairs + query / width) * padded * width..];
            result
                .iter_mut()
                .zip(buffer.chunks(width))
                .for_each(|(to, from)| *to = from[query % width]);
        });
        attended
    }
}
