//! What every kernel of SHA-256 starts from, and computes.

pub(super) const INITIAL: [u32; 8] = [
    0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
];

/// A 48-byte message and its padding fill exactly one block of SHA-256.
pub(super) type Block = [u32; 16];

/// The word of a block that holds its draw's number.
pub(super) const DRAW: usize = 11;

/// Hashes a block and its successors by draw number, one for each element of the slices. Writes the
/// first word of each hash to the first slice, and the second word to the second.
pub(super) type Kernel = fn(&Block, &mut [u32], &mut [u32]);
