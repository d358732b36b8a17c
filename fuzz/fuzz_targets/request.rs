//! The request reader. An input is an edit to one of the examples' requests, or a whole request.
#![no_main]

use std::sync::LazyLock;

use pairproof_canon::files::Root;
use pairproof_engine::Example;
use pairproof_evidence::{Request, captured, native};

static EXAMPLES: LazyLock<[(tempfile::TempDir, Vec<u8>); 2]> = LazyLock::new(|| {
    [Example::Classification, Example::Import].map(|example| {
        let folder = tempfile::tempdir().unwrap();
        let request = pairproof_engine::init(&folder.path().join("root"), example).unwrap();
        (folder, std::fs::read(request).unwrap())
    })
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&[which, high, low, removed], inserted)) = bytes.split_first_chunk() else { return };
    let (folder, request) = &EXAMPLES[usize::from(which % 2)];
    let mut request = if which < 192 { request.clone() } else { Vec::new() };
    let start = usize::from(u16::from_be_bytes([high, low])) % (request.len() + 1);
    request
        .splice(start..request.len().min(start + usize::from(removed)), inserted.iter().copied());
    match Request::parse(&request, Root::open(&folder.path().join("root")).unwrap()) {
        Ok(Request::Captured(request)) => drop(captured::Inputs::resolve(&request)),
        Ok(Request::Native(request)) => drop(native::Inputs::resolve(&request)),
        Err(_) => {}
    }
});
