//! The two hash-driven streams that choose which pairs a resample holds.

use shake::Shake256;
use shake::digest::{ExtendableOutput, Update, XofReader};

/// Fills `indexes` with one replicate's draws from `0..indexes.len()`: draw `j` comes from the
/// SHA-256 of the seed, the replicate and `j`.
pub fn sha256_draws(seed: &[u8; 32], replicate: usize, indexes: &mut [usize]) {
    const INITIAL: [u32; 8] = [
        0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab,
        0x5be0cd19,
    ];
    // The 48-byte message and its padding fill exactly one block, so only `j` is rewritten.
    let mut block = [[0; 64]];
    block[0][..32].copy_from_slice(seed);
    block[0][32..40].copy_from_slice(&(replicate as u64).to_be_bytes());
    block[0][48] = 0x80;
    block[0][56..].copy_from_slice(&(48_u64 * 8).to_be_bytes());
    let count = indexes.len() as u64;
    for (draw, index) in (0_u64..).zip(indexes) {
        block[0][40..48].copy_from_slice(&draw.to_be_bytes());
        let mut state = INITIAL;
        sha2::block_api::compress256(&mut state, &block);
        *index = ((u64::from(state[0]) << 32 | u64::from(state[1])) % count) as usize;
    }
}

/// Fills `indexes` with one replicate's draws from `0..indexes.len()`, read from the SHAKE256 of
/// `seed:replicate:block`. Words that would bias the choice are dropped.
pub fn shake256_draws(seed: &str, replicate: usize, indexes: &mut [usize]) {
    let count = indexes.len() as u64;
    let unbiased = (1_u128 << 64) / u128::from(count.max(1)) * u128::from(count);
    let words = (0_u64..).flat_map(|block| {
        let mut hasher = Shake256::default();
        hasher.update(format!("{seed}:{replicate}:{block}").as_bytes());
        let mut words = vec![[0; 8]; count as usize];
        hasher.finalize_xof().read(words.as_flattened_mut());
        words.into_iter().map(u64::from_le_bytes)
    });
    for (index, word) in indexes.iter_mut().zip(words.filter(|word| u128::from(*word) < unbiased)) {
        *index = (word % count) as usize;
    }
}

#[cfg(test)]
mod tests {
    use sha2::{Digest, Sha256};

    #[test]
    fn the_prepared_block_is_plain_sha256() {
        let mut indexes = [0; 300];
        super::sha256_draws(&[9; 32], 2047, &mut indexes);
        for (draw, index) in (0_u64..).zip(indexes) {
            let message = [&[9; 32][..], &2047_u64.to_be_bytes(), &draw.to_be_bytes()].concat();
            let word = u64::from_be_bytes(Sha256::digest(message)[..8].try_into().unwrap());
            assert_eq!(index as u64, word % 300);
        }
    }
}
