//! A server's stream gives the same reply, or none, wherever its bytes are split.
#![no_main]

use pairproof_runner::server::Stream;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let read = |at_once: usize| {
        let mut stream = Stream::default();
        bytes.chunks(at_once).try_for_each(|piece| stream.feed(piece))?;
        stream.finish()
    };
    assert_eq!(read(1), read(1 << 14));
});
