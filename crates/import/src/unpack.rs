//! Compressed files, and the limit on what any file may inflate to.

use std::io::{self, BufRead, Read};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use flate2::bufread::MultiGzDecoder;
use pairproof_canon::files::MIB;
use pairproof_canon::{Error, Result, error};

/// What a table may inflate to, whether it is compressed, a workbook or Parquet.
pub(crate) const TABLE_LIMIT: u64 = 256 * MIB;

/// The endings of compressed files' names.
const EXTENSIONS: [&str; 3] = ["gz", "zst", "zstd"];
const GZIP: &[u8] = b"\x1f\x8b";
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";

/// A file's name without the ending that says how it is compressed.
pub fn unpacked_name(name: &str) -> &str {
    match name.rsplit_once('.') {
        Some((stem, last)) if EXTENSIONS.iter().any(|it| last.eq_ignore_ascii_case(it)) => stem,
        _ => name,
    }
}

pub(crate) fn is_compressed(start: &[u8]) -> bool {
    start.starts_with(GZIP) || start.starts_with(ZSTD)
}

/// The bytes of a source, inflated if they are gzip or zstd.
pub(crate) fn open<'a>(mut source: impl BufRead + 'a, limit: u64) -> Result<Box<dyn Read + 'a>> {
    let start = source.fill_buf()?;
    let inflating: Box<dyn Read> = if start.starts_with(GZIP) {
        Box::new(MultiGzDecoder::new(source))
    } else if start.starts_with(ZSTD) {
        Box::new(zstd::Decoder::with_buffer(source)?)
    } else {
        return Ok(Box::new(source));
    };
    Ok(Box::new(Inflated { source: inflating.take(limit.saturating_add(1)), limit }))
}

/// Counts the bytes that a table inflates to.
#[derive(Default)]
pub(crate) struct Budget(AtomicU64);

impl Budget {
    pub(crate) fn spend(&self, bytes: usize) -> Result<()> {
        self.0.fetch_add((bytes as u64).min(TABLE_LIMIT + 1), Relaxed);
        if self.is_spent() { Err(excess()) } else { Ok(()) }
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.0.load(Relaxed) > TABLE_LIMIT
    }
}

/// The error for a table that inflates too far.
pub(crate) fn excess() -> Error {
    error!("{}", too_large(TABLE_LIMIT); hint: "save fewer rows or columns")
}

/// A stream that fails at its limit, where it would otherwise seem to end.
struct Inflated<R> {
    source: io::Take<R>,
    limit: u64,
}

impl<R: Read> Read for Inflated<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer).map_err(|cause| {
            io::Error::other(format!("its compressed data is damaged or cut off ({cause})"))
        })?;
        match self.source.limit() {
            0 => Err(io::Error::other(too_large(self.limit))),
            _ => Ok(count),
        }
    }
}

fn too_large(limit: u64) -> String {
    format!("it inflates past {} MiB", limit / MIB)
}
