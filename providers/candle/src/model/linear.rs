//! Matrix products, kept on the one path of candle's GEMM whose rounding ignores the batch size.

use candle_core::{CpuStorage, DType, Device, Storage, Tensor};
use half::slice::HalfFloatSliceExt;
use rayon::prelude::*;

use crate::{Result, refuse};

const PANEL_WIDTH: usize = 128;

/// One or more linear layers with the same input, side by side.
pub(super) struct Linear {
    /// Runs of outputs, each inputs by outputs: the transpose of what checkpoints store. GEMM packs
    /// this layout fastest, and never takes its dot-product shortcut for it. Weights that are kept
    /// in 16 bits are split, so that each piece is widened within a core's cache.
    panels: Vec<Tensor>,
    bias: Option<Tensor>,
}

/// Rows of f32 that a product gave.
pub(super) struct Matrix(Tensor);

impl Linear {
    pub(super) fn new(weights: &[Tensor], biases: &[Tensor], widen: bool) -> Result<Self> {
        let stored = weights.first().map(Tensor::dtype);
        let kept = stored.filter(|dtype| !widen && weights.iter().all(|it| it.dtype() == *dtype));
        let join = |parts: &[Tensor], dtype: DType| {
            let parts = parts.iter().map(|part| part.to_dtype(dtype));
            Tensor::cat(&parts.collect::<candle_core::Result<Vec<_>>>()?, 0)
        };
        let weight = join(weights, kept.unwrap_or(DType::F32))?;
        let outputs = weight.dim(0)?;
        let width = if weight.dtype() == DType::F32 { outputs } else { PANEL_WIDTH };
        let panel = |first: usize| {
            weight.narrow(0, first, width.min(outputs - first))?.t()?.force_contiguous()
        };
        Ok(Self {
            panels: (0..outputs).step_by(width).map(panel).collect::<candle_core::Result<_>>()?,
            bias: (!biases.is_empty()).then(|| join(biases, DType::F32)).transpose()?,
        })
    }

    pub(super) fn apply(&self, mut input: Vec<f32>) -> Result<Matrix> {
        let (inputs, narrowest) = self.panels[self.panels.len() - 1].dims2()?;
        let rows = input.len() / inputs;
        // GEMM sums in another order for a single row, and for products of at most 64 by 64.
        let padded = |outputs: usize| rows.max(if outputs <= 64 { 65 } else { 2 });
        input.resize(padded(narrowest) * inputs, 0.0);
        let input = Tensor::from_vec(input, (padded(narrowest), inputs), &Device::Cpu)?;
        let product = |panel: &Tensor| {
            input.narrow(0, 0, padded(panel.dim(1)?))?.matmul(&widened(panel)?)?.narrow(0, 0, rows)
        };
        let product = match &self.panels[..] {
            [whole] => product(whole)?,
            panels => Tensor::cat(
                &panels.par_iter().map(product).collect::<candle_core::Result<Vec<_>>>()?,
                1,
            )?,
        };
        Ok(Matrix(match &self.bias {
            Some(bias) => product.broadcast_add(bias)?,
            None => product,
        }))
    }
}

/// Candle's own conversion goes one value at a time.
fn widened(panel: &Tensor) -> candle_core::Result<Tensor> {
    let values = match &*panel.storage_and_layout().0 {
        Storage::Cpu(CpuStorage::F16(values)) => values.to_f32_vec(),
        Storage::Cpu(CpuStorage::BF16(values)) => {
            values.iter().map(|value| f32::from_bits(u32::from(value.to_bits()) << 16)).collect()
        }
        _ => return Ok(panel.clone()),
    };
    Tensor::from_vec(values, panel.shape(), &Device::Cpu)
}

impl Matrix {
    /// Lends the values, row after row, without copying them.
    pub(super) fn with<T>(&self, read: impl FnOnce(&[f32]) -> T) -> Result<T> {
        let (storage, layout) = self.0.storage_and_layout();
        match (&*storage, layout.contiguous_offsets()) {
            (Storage::Cpu(values), Some((start, end))) => Ok(read(&values.as_slice()?[start..end])),
            _ => refuse!("a matrix product is not in main memory"),
        }
    }

    pub(super) fn to_vec(&self) -> Result<Vec<f32>> {
        self.with(<[f32]>::to_vec)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_is_the_same_in_any_batch_and_storage_type() {
        let wave = |count: usize| (0..count).map(|at| (at as f32 * 0.37).sin()).collect::<Vec<_>>();
        for (inputs, outputs) in [(700, 40), (700, 200), (700, 300), (16, 70)] {
            let weight = Tensor::from_vec(wave(inputs * outputs), (outputs, inputs), &Device::Cpu);
            let weight = [weight.unwrap().to_dtype(DType::BF16).unwrap()];
            let first_row = |rows: usize, widen| {
                let product = Linear::new(&weight, &[], widen).unwrap().apply(wave(rows * inputs));
                product.unwrap().to_vec().unwrap()[..outputs].to_vec()
            };
            for rows in [2, 3, 64, 65, 300] {
                assert_eq!(first_row(rows, false), first_row(1, true), "{rows} rows");
            }
        }
    }
}
