//! Weights in the type that a checkpoint stores them in. Widening one to f32 is exact.

use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};

#[derive(Clone)]
pub(crate) enum Values {
    F32(Vec<f32>),
    F16(Vec<u16>),
    Bf16(Vec<u16>),
}

impl Values {
    /// Concatenates the parts, widened to f32 if their types differ.
    pub(crate) fn join(parts: Vec<Self>) -> Self {
        let append = |whole, part| match (whole, part) {
            (Self::F16(whole), Self::F16(part)) => Self::F16([whole, part].concat()),
            (Self::Bf16(whole), Self::Bf16(part)) => Self::Bf16([whole, part].concat()),
            (whole, part) => Self::F32([whole.widened(), part.widened()].concat()),
        };
        parts.into_iter().reduce(append).unwrap_or(Self::F32(Vec::new()))
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F16(values) | Self::Bf16(values) => values.len(),
        }
    }

    pub(crate) fn widened(&self) -> Vec<f32> {
        let mut widened = vec![0.0; self.len()];
        self.widen(0, &mut widened);
        widened
    }

    /// Where the value of this index lies, or would lie.
    #[inline(always)]
    pub(crate) fn address(&self, index: usize) -> *const u8 {
        match self {
            Self::F32(values) => values.as_ptr().wrapping_add(index).cast(),
            Self::F16(bits) | Self::Bf16(bits) => bits.as_ptr().wrapping_add(index).cast(),
        }
    }

    /// Fills `out` with the values from `start` on.
    #[inline(always)]
    pub(crate) fn widen(&self, start: usize, out: &mut [f32]) {
        let range = start..start + out.len();
        match self {
            Self::F32(values) => out.copy_from_slice(&values[range]),
            Self::F16(bits) => {
                bits[range].reinterpret_cast::<half::f16>().convert_to_f32_slice(out)
            }
            Self::Bf16(bits) => {
                for (value, bits) in out.iter_mut().zip(&bits[range]) {
                    *value = f32::from_bits(u32::from(*bits) << 16);
                }
            }
        }
    }
}
