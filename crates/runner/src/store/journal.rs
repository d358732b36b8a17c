//! One key's results on disk: a folder of segments, each of which one run appends to.
//!
//! No two runs write to one file, so they need no lock to share a store, even over NFS. A segment's
//! first line holds the key, and each further one a batch. A line is a checksum, a space and JSON.
//! The checksum covers the key's digest too, so a segment is worthless in any other folder.

use std::fs::{self, DirBuilder, File};
use std::io::{BufReader, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use pairproof_canon::files::MIB;
use pairproof_canon::{Digest, Hasher, Result, json, read_line};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Key;

const EXTENSION: &str = "journal";
/// Twice the longest line that a worker may send.
const LINE_LIMIT: u64 = 256 * MIB;
/// How often a segment is synced. A kill loses nothing written, but a power cut loses what was not synced.
const SYNC_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
struct Line<T> {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    about: Option<(String, Key)>,
    /// Each outcome, with the digest of its record.
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    outcomes: Vec<(Digest, T)>,
}

/// What a journal holds besides outcomes.
#[derive(Default)]
pub(super) struct Found {
    pub(super) about: Option<(String, Key)>,
    /// The segments with a damaged line. A last line that a kill cut short does not count.
    pub(super) damaged: Vec<PathBuf>,
}

/// A journal's segments, the oldest first.
pub(super) fn segments(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut segments = Vec::from_iter(
        paths.filter(|it| it.extension() == Some(EXTENSION.as_ref()) && it.is_file()),
    );
    segments.sort();
    segments
}

/// Hands every sound outcome to `take`, with the digest of its record.
pub(super) fn read<T: DeserializeOwned>(
    segments: &[PathBuf],
    id: Digest,
    mut take: impl FnMut(Digest, T),
) -> Found {
    let mut found = Found::default();
    for path in segments {
        let mut read = || -> std::io::Result<bool> {
            let mut reader = BufReader::new(File::open(path)?);
            let mut is_sound = true;
            while let Some(bytes) = read_line(&mut reader, LINE_LIMIT)? {
                let Some(whole) = bytes.strip_suffix(b"\n") else {
                    return Ok(is_sound && (bytes.len() as u64) < LINE_LIMIT);
                };
                match parse(whole, id) {
                    Some(line) => {
                        found.about = found.about.take().or(line.about);
                        line.outcomes
                            .into_iter()
                            .for_each(|(record, outcome)| take(record, outcome));
                    }
                    None => is_sound = false,
                }
            }
            Ok(is_sound)
        };
        if !read().unwrap_or(false) {
            found.damaged.push(path.clone());
        }
    }
    found
}

fn parse<T: DeserializeOwned>(line: &[u8], id: Digest) -> Option<Line<T>> {
    let (stated, body) = line.split_at_checked(65)?;
    json::from_slice(body).ok().filter(|_| stated == checksum(id, body).as_bytes())
}

fn checksum(id: Digest, body: &[u8]) -> String {
    let mut hasher = Hasher::default();
    hasher.update(id.bytes());
    hasher.update(body);
    format!("{} ", hasher.finish().hex())
}

/// A segment that this run writes.
#[derive(Debug)]
pub(super) struct Segment {
    file: File,
    id: Digest,
    synced: Instant,
}

impl Segment {
    pub(super) fn begin(folder: &Path, id: Digest, about: Option<(String, Key)>) -> Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let (start, end) = (format!("{seconds:012}-"), format!(".{EXTENSION}"));
        let named = tempfile::Builder::new()
            .prefix(&start)
            .suffix(&end)
            .disable_cleanup(true)
            .tempfile_in(folder);
        let mut segment = Self { file: named?.into_file(), id, synced: Instant::now() };
        // Only pruning looks at the lock, and some shared file systems have none.
        let _ = segment.file.try_lock();
        segment.write(&Line::<()> { about, outcomes: Vec::new() }).map(|()| segment)
    }

    pub(super) fn append(&mut self, outcomes: Vec<(Digest, impl Serialize)>) -> Result<()> {
        self.write(&Line { about: None, outcomes })?;
        if self.synced.elapsed() > SYNC_INTERVAL {
            self.file.sync_data()?;
            self.synced = Instant::now();
        }
        Ok(())
    }

    fn write(&mut self, line: &Line<impl Serialize>) -> Result<()> {
        let body = json::to_vec(line)?;
        Ok(self.file.write_all(&[checksum(self.id, &body).as_bytes(), &body, b"\n"].concat())?)
    }
}
