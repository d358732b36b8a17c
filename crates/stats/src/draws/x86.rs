//! SHA-256 of many blocks at once, which no library offers: sixteen across AVX-512, or two in turn
//! through the SHA instructions, each of which otherwise waits for the one before.
//!
//! Rust asks for `unsafe` to call a function that is
//! compiled for CPU features which the caller is not. The functions themselves are safe code.

use std::arch::x86_64::{
    __m128i, _mm_add_epi32, _mm_alignr_epi8, _mm_extract_epi32, _mm_setr_epi32,
    _mm_sha256msg1_epu32, _mm_sha256msg2_epu32, _mm_sha256rnds2_epu32, _mm_shuffle_epi32,
};

use super::kernel::{Block, DRAW, INITIAL, Kernel};

/// FIPS 180-4's constants.
const K: [u32; 64] = [
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
];

#[expect(
    unsafe_code,
    reason = "each function is offered only once its features have been detected"
)]
pub(super) fn kernels() -> impl Iterator<Item = Kernel> {
    let has_sha = is_x86_feature_detected!("sha") && is_x86_feature_detected!("sse4.1");
    let kernels: [(bool, Kernel); 2] = [
        // SAFETY: the filter below drops this unless the CPU has AVX-512F.
        (is_x86_feature_detected!("avx512f"), |block, high, low| unsafe { wide(block, high, low) }),
        // SAFETY: the filter below drops this unless the CPU has SHA and SSE4.1.
        (has_sha, |block, high, low| unsafe { interleaved(block, high, low) }),
    ];
    kernels.into_iter().filter_map(|(is_supported, kernel)| is_supported.then_some(kernel))
}

/// Repeats code for each of 0 to 15. With every index constant, the state stays in registers, and the
/// rounds before the draw's own word are lifted out of the loop.
macro_rules! sixteen_times {
    ($at:ident, $body:block) => { sixteen_times!($at, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15) };
    ($at:ident, $body:block, $($index:literal)+) => { $({ let $at: usize = $index; $body })+ };
}

/// Plain SHA-256 without a branch, so that the compiler gives each draw a SIMD lane.
#[target_feature(enable = "avx512f")]
fn wide(block: &Block, high: &mut [u32], low: &mut [u32]) {
    for (at, (high, low)) in high.iter_mut().zip(low).enumerate() {
        let (mut words, mut state) = (*block, INITIAL);
        words[DRAW] = words[DRAW].wrapping_add(at as u32);
        sixteen_times!(group, {
            for step in 0..4 {
                round(4 * group + step, &mut words, &mut state);
            }
        });
        (*high, *low) = (state[0].wrapping_add(INITIAL[0]), state[1].wrapping_add(INITIAL[1]));
    }
}

#[inline(always)]
fn round(index: usize, words: &mut Block, state: &mut [u32; 8]) {
    let turned = |x: u32, first, second| x.rotate_right(first) ^ x.rotate_right(second);
    if index >= 16 {
        let (early, late) = (words[(index + 1) % 16], words[(index + 14) % 16]);
        words[index % 16] = (words[index % 16].wrapping_add(words[(index + 9) % 16]))
            .wrapping_add(turned(early, 7, 18) ^ early >> 3)
            .wrapping_add(turned(late, 17, 19) ^ late >> 10);
    }
    let [a, b, c, d, e, f, g, h] = *state;
    let first = (K[index].wrapping_add(words[index % 16]).wrapping_add(h))
        .wrapping_add(e & f ^ !e & g)
        .wrapping_add(turned(e, 6, 11) ^ e.rotate_right(25));
    let second = (turned(a, 2, 13) ^ a.rotate_right(22)).wrapping_add(a & b ^ a & c ^ b & c);
    *state = [first.wrapping_add(second), a, b, c, d.wrapping_add(first), e, f, g];
}

#[target_feature(enable = "sha,sse4.1")]
fn interleaved(block: &Block, high: &mut [u32], low: &mut [u32]) {
    const STREAMS: usize = 2;
    let vector = |four: &[u32]| {
        _mm_setr_epi32(four[0] as i32, four[1] as i32, four[2] as i32, four[3] as i32)
    };
    let [a, b, c, d, e, f, g, h] = INITIAL;
    let pairs = high.as_chunks_mut::<STREAMS>().0.iter_mut().zip(low.as_chunks_mut::<STREAMS>().0);
    for (first, (high, low)) in (0_u32..).step_by(STREAMS).zip(pairs) {
        let mut states = [[vector(&[f, e, b, a]), vector(&[h, g, d, c])]; STREAMS];
        let mut words: [[__m128i; 4]; STREAMS] =
            [[vector(block), vector(&block[4..]), vector(&block[8..]), vector(&block[12..])];
                STREAMS];
        for (draw, words) in (first..).zip(&mut words) {
            words[DRAW / 4] = _mm_add_epi32(words[DRAW / 4], vector(&[0, 0, 0, draw]));
        }
        sixteen_times!(group, {
            for ([abef, cdgh], words) in states.iter_mut().zip(&mut words) {
                if group >= 4 {
                    let early = _mm_sha256msg1_epu32(words[group % 4], words[(group + 1) % 4]);
                    let (before, last) = (words[(group + 2) % 4], words[(group + 3) % 4]);
                    let partial = _mm_add_epi32(early, _mm_alignr_epi8::<4>(last, before));
                    words[group % 4] = _mm_sha256msg2_epu32(partial, last);
                }
                let terms = _mm_add_epi32(words[group % 4], vector(&K[4 * group..]));
                *cdgh = _mm_sha256rnds2_epu32(*cdgh, *abef, terms);
                *abef = _mm_sha256rnds2_epu32(*abef, *cdgh, _mm_shuffle_epi32::<0x0e>(terms));
            }
        });
        for ([abef, _], (high, low)) in states.into_iter().zip(high.iter_mut().zip(low)) {
            *high = (_mm_extract_epi32::<3>(abef) as u32).wrapping_add(a);
            *low = (_mm_extract_epi32::<2>(abef) as u32).wrapping_add(b);
        }
    }
}
