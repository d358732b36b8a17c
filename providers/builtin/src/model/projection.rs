//! Linear layers with an adapter's updates. Updates are not merged, so the weights keep their stored type.

use pairproof_abi::Precision;
use rayon::prelude::*;

use super::linear::Linear;
use crate::adapter::Update;

/// One or more linear layers with the same input, side by side.
pub(super) struct Projection {
    linear: Linear,
    inputs: usize,
    updates: Vec<LowRank>,
}

struct LowRank {
    down: Linear,
    up: Linear,
    scale: f32,
    /// The outputs that the update adds to.
    outputs: std::ops::Range<usize>,
}

impl Projection {
    /// Each update comes with the index of its first output.
    pub(super) fn new(linear: Linear, inputs: usize, updates: Vec<(usize, Update)>) -> Self {
        let pack = |(first, Update { down, up, scale })| {
            let rank = down.len() / inputs;
            let outputs = first..first + up.len() / rank;
            // An update is small, so rounding its weights would gain nothing.
            let down = Linear::new(&down, inputs, Vec::new(), Precision::F32);
            let up = Linear::new(&up, rank, Vec::new(), Precision::F32);
            LowRank { down, up, scale, outputs }
        };
        Self { linear, inputs, updates: updates.into_iter().map(pack).collect() }
    }

    /// Puts each row of `input` through the layers. `scratch` is only for the updates.
    pub(super) fn apply<'a>(
        &self,
        input: &[f32],
        buffer: &'a mut Vec<f32>,
        scratch: &mut Vec<f32>,
    ) -> &'a mut [f32] {
        let (output, rows) = (self.linear.apply(input, buffer), input.len() / self.inputs);
        let (width, mut narrow) = (output.len() / rows.max(1), Vec::new());
        for LowRank { down, up, scale, outputs } in self.updates.iter().filter(|_| rows > 0) {
            let changes =
                up.apply(down.apply(input, &mut narrow), scratch).par_chunks(outputs.len());
            output.par_chunks_mut(width).zip(changes).for_each(|(row, changes)| {
                let pairs = row[outputs.clone()].iter_mut().zip(changes);
                pairs.for_each(|(output, change)| *output += change * scale);
            });
        }
        output
    }
}
