//! How a tensor's values are stored, and what they are as `f32`.
//!
//! GGUF's quantized types store blocks of small integers. A block also has a scale, and may have an
//! offset. In the K types, each group of 16 or 32 values has its own, as a multiple of the block's.

use std::array::from_fn;

use half::{bf16, f16};

/// Turns whole blocks into their values.
pub(crate) type Decode = fn(&[u8]) -> Vec<f32>;

/// The decoder of a type, by the name that GGUF and safetensors give it.
pub(crate) fn decoder(type_name: &str) -> Option<Decode> {
    Some(match type_name {
        "F64" => |bytes| blocks(bytes, |word| [f64::from_le_bytes(*word) as f32]),
        "F32" => |bytes| blocks(bytes, |word| [f32::from_le_bytes(*word)]),
        "F16" => |bytes| blocks(bytes, |word| [f16::from_le_bytes(*word).to_f32()]),
        "BF16" => |bytes| blocks(bytes, |word| [bf16::from_le_bytes(*word).to_f32()]),
        "Q4_0" => |bytes| blocks(bytes, q4_0),
        "Q4_1" => |bytes| blocks(bytes, q4_1),
        "Q5_0" => |bytes| blocks(bytes, q5_0),
        "Q5_1" => |bytes| blocks(bytes, q5_1),
        "Q8_0" => |bytes| blocks(bytes, q8_0),
        "Q2_K" => |bytes| blocks(bytes, q2_k),
        "Q3_K" => |bytes| blocks(bytes, q3_k),
        "Q4_K" => |bytes| blocks(bytes, q4_k),
        "Q5_K" => |bytes| blocks(bytes, q5_k),
        "Q6_K" => |bytes| blocks(bytes, q6_k),
        _ => return None,
    })
}

fn blocks<const BYTES: usize, const VALUES: usize>(
    bytes: &[u8],
    decode: impl Fn(&[u8; BYTES]) -> [f32; VALUES],
) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(decode).collect::<Vec<_>>().into_flattened()
}

fn q4_0(block: &[u8; 18]) -> [f32; 32] {
    let scale = half_at(block, 0);
    from_fn(|at| scale * (f32::from(field::<4, 16>(&block[2..], at)) - 8.0))
}

fn q4_1(block: &[u8; 20]) -> [f32; 32] {
    let (scale, offset) = (half_at(block, 0), half_at(block, 2));
    from_fn(|at| scale * f32::from(field::<4, 16>(&block[4..], at)) + offset)
}

fn q5_0(block: &[u8; 22]) -> [f32; 32] {
    let scale = half_at(block, 0);
    from_fn(|at| scale * (five_bits(&block[2..], at) - 16.0))
}

fn q5_1(block: &[u8; 24]) -> [f32; 32] {
    let (scale, offset) = (half_at(block, 0), half_at(block, 2));
    from_fn(|at| scale * five_bits(&block[4..], at) + offset)
}

/// Four bytes of high bits come before the low four bits of each value.
fn five_bits(bytes: &[u8], at: usize) -> f32 {
    f32::from(field::<1, 1>(bytes, at) << 4 | field::<4, 16>(&bytes[4..], at))
}

fn q8_0(block: &[u8; 34]) -> [f32; 32] {
    let scale = half_at(block, 0);
    from_fn(|at| scale * f32::from(block[2 + at].cast_signed()))
}

fn q2_k(block: &[u8; 84]) -> [f32; 256] {
    let (scale, offset) = (half_at(block, 80), half_at(block, 82));
    from_fn(|at| {
        let group = block[at / 16];
        let value = f32::from(field::<2, 32>(&block[16..], at));
        scale * f32::from(group & 15) * value - offset * f32::from(group >> 4)
    })
}

fn q3_k(block: &[u8; 110]) -> [f32; 256] {
    let scales: [f32; 16] = from_fn(|group| {
        let factor = field::<2, 4>(&block[104..], group) << 4 | field::<4, 8>(&block[96..], group);
        half_at(block, 108) * (f32::from(factor) - 32.0)
    });
    from_fn(|at| {
        let value = field::<1, 32>(block, at) << 2 | field::<2, 32>(&block[32..], at);
        scales[at / 16] * (f32::from(value) - 4.0)
    })
}

fn q4_k(block: &[u8; 144]) -> [f32; 256] {
    groups_of_32(block, |at| field::<4, 32>(&block[16..], at))
}

fn q5_k(block: &[u8; 176]) -> [f32; 256] {
    groups_of_32(block, |at| {
        field::<1, 32>(&block[16..], at) << 4 | field::<4, 32>(&block[48..], at)
    })
}

/// Q4_K and Q5_K begin alike: a scale, an offset, and six bits of each for every group. The last four
/// groups keep their high bits in the bytes of the first four.
fn groups_of_32(block: &[u8], value: impl Fn(usize) -> u8) -> [f32; 256] {
    let groups: [(f32, f32); 8] = from_fn(|group| {
        let [scale, offset, low_bits] = [4, 8, 12].map(|start| block[start + group % 4]);
        let (scale, offset) = match group {
            0..4 => (scale & 63, offset & 63),
            _ => (scale >> 6 << 4 | low_bits & 15, offset >> 6 << 4 | low_bits >> 4),
        };
        (half_at(block, 0) * f32::from(scale), half_at(block, 2) * f32::from(offset))
    });
    from_fn(|at| {
        let (scale, offset) = groups[at / 32];
        scale * f32::from(value(at)) - offset
    })
}

fn q6_k(block: &[u8; 210]) -> [f32; 256] {
    let scale = half_at(block, 208);
    from_fn(|at| {
        let value = field::<2, 32>(&block[128..], at) << 4 | field::<4, 64>(block, at);
        scale * f32::from(block[192 + at / 16].cast_signed()) * (f32::from(value) - 32.0)
    })
}

fn half_at(block: &[u8], at: usize) -> f32 {
    f16::from_le_bytes([block[at], block[at + 1]]).to_f32()
}

/// One of many integers of `BITS` bits. The first `RUN` of them lie in the lowest bits of `RUN`
/// bytes, the next `RUN` in the bits above, and so on until those bytes are full.
fn field<const BITS: usize, const RUN: usize>(bytes: &[u8], at: usize) -> u8 {
    let (run, runs_in_a_byte) = (at / RUN, 8 / BITS);
    let byte = bytes[run / runs_in_a_byte * RUN + at % RUN];
    byte >> (run % runs_in_a_byte * BITS) & ((1 << BITS) - 1)
}
