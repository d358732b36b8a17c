//! The GGUF header reader, on a file that claims to be far larger than its header.
#![no_main]

use pairproof_canon::Digest;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = [b"GGUF\x03\0\0\0", bytes].concat();
    for size in [file.len() as u64, 1 << 30] {
        let _ = pairproof_runner::gguf_identity(&file[..], size, Digest::of(""));
    }
});
