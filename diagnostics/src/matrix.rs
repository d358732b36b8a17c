//! A tensor as rows of `f32`, in pieces that are small whatever its size.

use std::borrow::Cow;
use std::os::unix::fs::FileExt;

use candle_core::Device;
use candle_core::quantized::ggml_file::qtensor_from_ggml;
use half::{bf16, f16};
use pairproof_canon::{Error, Result, error};

use crate::inventory::{Encoding, Stored};

/// About how many values a piece has.
const PIECE: usize = 1 << 20;
/// A tensor of up to so many values is decoded once. A larger one is read again for each pass.
const KEPT: usize = 1 << 25;

/// Whole rows, in which whatever was not finite is 0.
#[derive(Clone)]
pub(crate) struct Piece {
    pub(crate) values: Vec<f32>,
    /// Where those were.
    pub(crate) non_finite: Vec<u32>,
}

pub(crate) struct Matrix<'a> {
    pub(crate) stored: &'a Stored,
    piece_length: usize,
    kept: Option<Vec<Piece>>,
    proceed: &'a dyn Fn() -> Result<()>,
}

impl<'a> Matrix<'a> {
    /// Two tensors of one shape, cut at the same places.
    pub(crate) fn pair(
        tensors: [&'a Stored; 2],
        proceed: &'a dyn Fn() -> Result<()>,
    ) -> Result<[Self; 2]> {
        // A piece holds whole heads, and in a vector whole blocks.
        let columns = tensors[0].columns();
        let unit = tensors[0].head_rows.max(tensors[1].head_rows)
            * if columns == 1 { 256 } else { columns };
        let open = |stored: &'a Stored| -> Result<Self> {
            let mut matrix =
                Self { stored, piece_length: PIECE.next_multiple_of(unit), kept: None, proceed };
            if stored.elements() <= KEPT {
                matrix.kept = Some(
                    matrix
                        .pieces()
                        .map(|piece| piece.map(Cow::into_owned))
                        .collect::<Result<_>>()?,
                );
            }
            Ok(matrix)
        };
        Ok([open(tensors[0])?, open(tensors[1])?])
    }

    pub(crate) fn pieces(&self) -> impl Iterator<Item = Result<Cow<'_, Piece>>> {
        (0..self.stored.elements().div_ceil(self.piece_length)).map(|index| {
            (self.proceed)()?;
            self.kept.as_ref().map_or_else(
                || self.read(index).map(Cow::Owned),
                |kept| Ok(Cow::Borrowed(&kept[index])),
            )
        })
    }

    fn read(&self, index: usize) -> Result<Piece> {
        let (stored, first) = (self.stored, index * self.piece_length);
        let count = self.piece_length.min(stored.elements() - first);
        let offset = |values: usize| {
            (u128::from(stored.bytes) * values as u128 / stored.elements() as u128) as u64
        };
        let mut bytes = vec![0; offset(count) as usize];
        stored.file.read_exact_at(&mut bytes, stored.start + offset(first))?;
        let mut values = decode(
            stored.encoding.ok_or_else(|| error!("its type is not decoded"))?,
            &bytes,
            count,
        )?;
        if stored.head_rows > 1 {
            values = deinterleave(&values, stored.head_rows, stored.columns());
        }
        let mut non_finite = Vec::new();
        for (at, value) in (0..).zip(&mut values).filter(|(_, value)| !value.is_finite()) {
            non_finite.push(at);
            *value = 0.0;
        }
        Ok(Piece { values, non_finite })
    }
}

fn decode(encoding: Encoding, bytes: &[u8], count: usize) -> Result<Vec<f32>> {
    fn each<const N: usize>(bytes: &[u8], value: impl Fn([u8; N]) -> f32) -> Result<Vec<f32>> {
        Ok(bytes.as_chunks().0.iter().copied().map(value).collect())
    }
    match encoding {
        Encoding::F64 => each(bytes, |word| f64::from_le_bytes(word) as f32),
        Encoding::F32 => each(bytes, f32::from_le_bytes),
        Encoding::F16 => each(bytes, |word| f16::from_le_bytes(word).to_f32()),
        Encoding::Bf16 => each(bytes, |word| bf16::from_le_bytes(word).to_f32()),
        Encoding::Blocks(kind) => {
            let blocks = qtensor_from_ggml(kind, bytes, vec![count], &Device::Cpu);
            blocks.and_then(|blocks| blocks.dequantize(&Device::Cpu)?.to_vec1()).map_err(Error::new)
        }
    }
}

/// Puts each head's even rows before its odd ones.
fn deinterleave(values: &[f32], head_rows: usize, columns: usize) -> Vec<f32> {
    let heads = values.chunks(head_rows * columns);
    let rows = heads
        .flat_map(|head| (0..2).flat_map(move |half| head.chunks(columns).skip(half).step_by(2)));
    rows.collect::<Vec<_>>().concat()
}
