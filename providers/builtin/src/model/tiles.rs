//! Attention's arithmetic, for two tiles of queries at once. A tile is one SIMD vector wide.
//!
//! Neighbouring tiles mostly begin with the same keys, and each load of such a key serves both tiles.

use pulp::{Simd, WithSimd};

use super::kernels::{exp_negative, sized};

/// Keys scored, or dimensions summed, at once: enough independent sums to keep the FMA units busy.
pub(super) const BLOCK: usize = 8;
/// How many keys' values and weights stay in the L1 cache while each block of dimensions is summed.
const STRETCH: usize = 64;

/// One layer's key-value head. Each slot has whole blocks of keys and of values.
#[derive(Clone, Default)]
pub(super) struct Plane {
    pub(super) keys: Vec<f32>,
    pub(super) values: Vec<f32>,
}

#[derive(Clone, Copy)]
pub(super) struct Key {
    pub(super) slot: u32,
    /// One bit for each lane that sees the key.
    pub(super) seen_by: u32,
}

/// Two tiles against the keys that they see.
pub(super) struct Pair<'a> {
    pub(super) head_size: usize,
    pub(super) plane: &'a Plane,
    /// Each tile's keys, in whole blocks and in order of position.
    pub(super) keys: [&'a [Key]; 2],
    /// For each dimension, both tiles' queries; and afterwards their results.
    pub(super) buffer: &'a mut [f32],
    /// Room for each tile's scores, which then become its weights.
    pub(super) weights: &'a mut Vec<f32>,
}

impl WithSimd for Pair<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { head_size, plane, keys: [first, second], .. } = self;
        let same = first.iter().zip(second).take_while(|(one, other)| one.slot == other.slot);
        // With fewer registers, the sums of two tiles would not fit.
        let shared = if S::REGISTER_COUNT >= 32 { same.count() / BLOCK * BLOCK } else { 0 };
        let room = sized(self.weights, (first.len() + second.len()) * S::F32_LANES);
        let (both, rest) = S::as_mut_simd_f32s(room).0.split_at_mut(2 * shared);
        let (one, other) = rest.split_at_mut(first.len() - shared);
        let mut both = Part::<S, 2>::new(0, [&first[..shared], &second[..shared]], both);
        let mut one = Part::<S, 1>::new(0, [&first[shared..]], one);
        let mut other = Part::<S, 1>::new(1, [&second[shared..]], other);

        let buffer = S::as_mut_simd_f32s(self.buffer).0.as_chunks_mut::<2>().0;
        let scale = simd.splat_f32s(1.0 / (head_size as f32).sqrt());
        let mut highest = [simd.splat_f32s(f32::MIN); 2];
        both.score(simd, plane, buffer, scale, &mut highest);
        one.score(simd, plane, buffer, scale, &mut highest);
        other.score(simd, plane, buffer, scale, &mut highest);

        let mut totals = [simd.splat_f32s(0.0); 2];
        buffer.fill(totals);
        both.mix(simd, plane, buffer, highest, &mut totals);
        one.mix(simd, plane, buffer, highest, &mut totals);
        other.mix(simd, plane, buffer, highest, &mut totals);
        for results in buffer {
            *results = [simd.div_f32s(results[0], totals[0]), simd.div_f32s(results[1], totals[1])];
        }
    }
}

/// Keys that `TILES` tiles have in common.
struct Part<'a, S: Simd, const TILES: usize> {
    first_tile: usize,
    keys: [&'a [Key]; TILES],
    weights: &'a mut [[S::f32s; TILES]],
}

impl<'a, S: Simd, const TILES: usize> Part<'a, S, TILES> {
    #[inline(always)]
    fn new(first_tile: usize, keys: [&'a [Key]; TILES], weights: &'a mut [S::f32s]) -> Self {
        Self { first_tile, keys, weights: weights.as_chunks_mut().0 }
    }

    #[inline(always)]
    fn score(
        &mut self,
        simd: S,
        plane: &Plane,
        queries: &[[S::f32s; 2]],
        scale: S::f32s,
        highest: &mut [S::f32s; 2],
    ) {
        let blocks = self.keys[0].as_chunks::<BLOCK>().0.iter();
        for (block, scores) in blocks.zip(self.weights.as_chunks_mut::<BLOCK>().0) {
            let mut keys = [&plane.keys[..queries.len()]; BLOCK];
            for (values, key) in keys.iter_mut().zip(block) {
                *values = &plane.keys[key.slot as usize * queries.len()..][..queries.len()];
            }
            let mut sums = [[simd.splat_f32s(0.0); TILES]; BLOCK];
            for (dimension, queries) in queries.iter().enumerate() {
                for (sums, key) in sums.iter_mut().zip(&keys) {
                    let key = simd.splat_f32s(key[dimension]);
                    for (sum, query) in sums.iter_mut().zip(&queries[self.first_tile..]) {
                        *sum = simd.mul_add_e_f32s(key, *query, *sum);
                    }
                }
            }
            for (score, sum) in scores.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
                *score = simd.mul_f32s(*sum, scale);
            }
        }
        let (mut bits, hidden) = (simd.splat_u32s(0), simd.splat_f32s(f32::NEG_INFINITY));
        let lanes: &mut [u32] = pulp::bytemuck::cast_slice_mut(std::slice::from_mut(&mut bits));
        (0..).zip(lanes).for_each(|(lane, bit)| *bit = 1 << lane);
        for (tile, keys) in self.keys.iter().enumerate() {
            let highest = &mut highest[self.first_tile + tile];
            for (key, scores) in keys.iter().zip(self.weights.iter_mut()) {
                if key.seen_by != (1 << S::F32_LANES) - 1 {
                    let sees =
                        simd.equal_u32s(simd.and_u32s(simd.splat_u32s(key.seen_by), bits), bits);
                    scores[tile] = simd.select_f32s(sees, scores[tile], hidden);
                }
                *highest = simd.max_f32s(*highest, scores[tile]);
            }
        }
    }

    /// Turns scores into unnormalized weights, and adds those and the weighted values to the sums.
    #[inline(always)]
    fn mix(
        &mut self,
        simd: S,
        plane: &Plane,
        results: &mut [[S::f32s; 2]],
        highest: [S::f32s; 2],
        totals: &mut [S::f32s; 2],
    ) {
        let (values, blocks) = (plane.values.as_chunks::<BLOCK>().0, results.len() / BLOCK);
        let tiles = self.first_tile..self.first_tile + TILES;
        for (keys, weights) in self.keys[0].chunks(STRETCH).zip(self.weights.chunks_mut(STRETCH)) {
            for scores in weights.iter_mut() {
                for (score, highest) in scores.iter_mut().zip(&highest[tiles.clone()]) {
                    *score = simd.sub_f32s(*score, *highest);
                }
            }
            for weight in pulp::bytemuck::cast_slice_mut(weights.as_flattened_mut()) {
                *weight = exp_negative(*weight);
            }
            for weights in weights.iter() {
                for (total, weight) in totals[tiles.clone()].iter_mut().zip(weights) {
                    *total = simd.add_f32s(*total, *weight);
                }
            }
            for (block, results) in results.as_chunks_mut::<BLOCK>().0.iter_mut().enumerate() {
                let mut sums = [[simd.splat_f32s(0.0); TILES]; BLOCK];
                for (sums, results) in sums.iter_mut().zip(results.iter()) {
                    sums.copy_from_slice(&results[tiles.clone()]);
                }
                for (key, weights) in keys.iter().zip(weights.iter()) {
                    for (sums, value) in
                        sums.iter_mut().zip(&values[key.slot as usize * blocks + block])
                    {
                        let value = simd.splat_f32s(*value);
                        for (sum, weight) in sums.iter_mut().zip(weights) {
                            *sum = simd.mul_add_e_f32s(value, *weight, *sum);
                        }
                    }
                }
                for (sums, results) in sums.iter().zip(results) {
                    results[tiles.clone()].copy_from_slice(sums);
                }
            }
        }
    }
}
