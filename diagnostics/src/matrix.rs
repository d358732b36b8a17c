//! A tensor as rows of `f32`, in pieces that are small whatever its size.

use std::borrow::Cow;
use std::os::unix::fs::FileExt;

use pairproof_canon::{Result, error};

use crate::inventory::Stored;

/// About how many values a piece has.
const PIECE: usize = 1 << 20;
/// A tensor of up to this many values is decoded once. A larger tensor is reread for each pass.
const KEPT: usize = 1 << 25;

/// Whole rows, in which whatever was not finite is 0.
#[derive(Clone)]
pub(crate) struct Piece {
    pub(crate) values: Vec<f32>,
    /// The indexes of the values that were not finite.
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
        let decode = stored.decoder().ok_or_else(|| error!("its type is not decoded"))?;
        let mut values = decode(&bytes);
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

/// All of a tensor's values.
pub(crate) fn whole(stored: &Stored) -> Result<Vec<f32>> {
    Matrix { stored, piece_length: stored.elements(), kept: None, proceed: &|| Ok(()) }
        .read(0)
        .map(|it| it.values)
}

/// Puts each head's even rows before its odd ones.
fn deinterleave(values: &[f32], head_rows: usize, columns: usize) -> Vec<f32> {
    let heads = values.chunks(head_rows * columns);
    let rows = heads
        .flat_map(|head| (0..2).flat_map(move |half| head.chunks(columns).skip(half).step_by(2)));
    rows.collect::<Vec<_>>().concat()
}
