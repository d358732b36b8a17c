//! The two hash-driven streams that choose which pairs a resample holds.

mod kernel;
#[cfg(target_arch = "x86_64")]
mod x86;

use shake::Shake256;
use shake::digest::{ExtendableOutput, Update, XofReader};

use self::kernel::{Block, DRAW, INITIAL, Kernel};

/// How many draws are hashed in one call.
const BATCH: usize = 256;

/// Fills `indexes` with one replicate's draws from `0..indexes.len()`, which is under 2^32: draw `j`
/// comes from the SHA-256 of the seed, the replicate and `j`.
pub fn sha256_draws(seed: &[u8; 32], replicate: usize, indexes: &mut [usize]) {
    draws_by(kernels().next().unwrap_or(portable), seed, replicate, indexes);
}

/// Fills `indexes` with one replicate's draws from `0..indexes.len()`, read from the SHAKE256 of
/// `seed:replicate:block`. Words that would bias the choice are dropped.
pub fn shake256_draws(seed: &str, replicate: usize, indexes: &mut [usize]) {
    let (count, modulus) = (indexes.len(), Modulus::new(indexes.len()));
    let unbiased = (1_u128 << 64) / u128::from(modulus.count) * u128::from(modulus.count);
    let words = (0_u64..).flat_map(|block| {
        let mut hasher = Shake256::default();
        hasher.update(format!("{seed}:{replicate}:{block}").as_bytes());
        let mut words = vec![[0; 8]; count];
        hasher.finalize_xof().read(words.as_flattened_mut());
        words.into_iter().map(u64::from_le_bytes)
    });
    for (index, word) in indexes.iter_mut().zip(words.filter(|word| u128::from(*word) < unbiased)) {
        *index = modulus.reduce(word);
    }
}

/// The kernels that this CPU can run, the fastest first.
fn kernels() -> impl Iterator<Item = Kernel> {
    #[cfg(target_arch = "x86_64")]
    let special = x86::kernels();
    #[cfg(not(target_arch = "x86_64"))]
    let special = std::iter::empty();
    special.chain([portable as Kernel])
}

fn draws_by(kernel: Kernel, seed: &[u8; 32], replicate: usize, indexes: &mut [usize]) {
    let (mut block, modulus) = ([0; 16], Modulus::new(indexes.len()));
    for (word, bytes) in block.iter_mut().zip(seed.as_chunks().0) {
        *word = u32::from_be_bytes(*bytes);
    }
    (block[8], block[9]) = ((replicate as u64 >> 32) as u32, replicate as u32);
    (block[12], block[15]) = (1 << 31, 48 * 8);
    let (mut high, mut low) = ([0; BATCH], [0; BATCH]);
    for indexes in indexes.chunks_mut(BATCH) {
        let whole_vectors = indexes.len().next_multiple_of(16);
        kernel(&block, &mut high[..whole_vectors], &mut low[..whole_vectors]);
        for (index, (high, low)) in indexes.iter_mut().zip(high.iter().zip(&low)) {
            *index = modulus.reduce(u64::from(*high) << 32 | u64::from(*low));
        }
        block[DRAW] += BATCH as u32;
    }
}

/// One block at a time, with whichever instructions the library finds.
fn portable(block: &Block, high: &mut [u32], low: &mut [u32]) {
    let mut bytes = [0; 64];
    bytes.copy_from_slice(block.map(u32::to_be_bytes).as_flattened());
    for (draw, (high, low)) in (block[DRAW]..).zip(high.iter_mut().zip(low)) {
        bytes[4 * DRAW..][..4].copy_from_slice(&draw.to_be_bytes());
        let mut state = INITIAL;
        sha2::block_api::compress256(&mut state, std::slice::from_ref(&bytes));
        (*high, *low) = (state[0], state[1]);
    }
}

/// Remainders without a division: Barrett's quotient is at most one too small.
#[derive(Clone, Copy)]
struct Modulus {
    count: u64,
    reciprocal: u64,
}

impl Modulus {
    fn new(count: usize) -> Self {
        let count = count.max(1) as u64;
        Self { count, reciprocal: u64::MAX / count }
    }

    fn reduce(self, word: u64) -> usize {
        let quotient = ((u128::from(word) * u128::from(self.reciprocal)) >> 64) as u64;
        let rest = word - quotient * self.count;
        rest.min(rest.wrapping_sub(self.count)) as usize
    }
}

#[cfg(test)]
mod tests {
    use sha2::{Digest, Sha256};

    use super::*;

    #[test]
    fn every_kernel_of_this_cpu_gives_plain_sha256() {
        let seed = Sha256::digest("seed").into();
        for (kernel, count) in kernels().flat_map(|it| [1, 15, 256, 777].map(|count| (it, count))) {
            let mut indexes = vec![0; count];
            draws_by(kernel, &seed, 2047, &mut indexes);
            for (draw, index) in (0_u64..).zip(indexes) {
                let message = [&seed[..], &2047_u64.to_be_bytes(), &draw.to_be_bytes()].concat();
                let word = u64::from_be_bytes(Sha256::digest(message)[..8].try_into().unwrap());
                assert_eq!(index as u64, word % count as u64);
            }
        }
    }

    #[test]
    fn remainders_are_exact_at_the_edges() {
        for count in [1, 2, 3, 4096, 10_000, 49_999, u64::from(u32::MAX)] {
            let last_multiple = u64::MAX / count * count;
            for word in [0, count - 1, count, 1 << 63, last_multiple - 1, last_multiple, u64::MAX] {
                assert_eq!(Modulus::new(count as usize).reduce(word) as u64, word % count);
            }
        }
    }
}
