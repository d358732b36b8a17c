//! One key's results on disk: a folder of segments, each of which one run appends to.
//!
//! No two runs write to one file, so they need no lock to share a store, even over NFS. A segment's
//! first line holds the key, and each further one a batch. A line is a checksum, a space and JSON.
//! The checksum covers the key's digest too, so a segment is worthless in any other folder.

use std::fs::{self, DirBuilder, File};
use std::io::BufReader;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use pairproof_canon::files::MIB;
use pairproof_canon::{Digest, Hasher, Result, json, read_line};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Key;
use super::on_disk::{Appender, OutcomeFile, OutcomeOnDisk};

const EXTENSION: &str = "journal";
/// Twice the longest line that a worker may send.
const LINE_LIMIT: u64 = 256 * MIB;
/// How often a segment is synced. A kill loses nothing written, but a power cut loses what was not synced.
const SYNC_INTERVAL: Duration = Duration::from_secs(1);
/// A checksum's hex digits, and the space after them.
const CHECKSUM_BYTES: usize = 65;

/// A segment's first line.
#[derive(Default, Serialize, Deserialize)]
struct Heading {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    about: Option<(String, Key)>,
}

/// A further line of a segment. Its outcomes are left unparsed, since a run may need few of them.
#[derive(Deserialize)]
struct Batch<'a> {
    /// Each outcome, with the digest of its record.
    #[serde(default, borrow)]
    outcomes: Vec<(Digest, &'a RawValue)>,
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

/// Hands every sound outcome to `take`: the digest of its record, its JSON, and where that lies.
pub(super) fn read(
    segments: &[PathBuf],
    id: Digest,
    mut take: impl FnMut(Digest, &[u8], OutcomeOnDisk),
) -> Found {
    let mut found = Found::default();
    for path in segments {
        let file = OutcomeFile::at(path.clone());
        let mut read = || -> std::io::Result<bool> {
            let mut reader = BufReader::with_capacity(1 << 16, File::open(path)?);
            let mut is_sound = true;
            let mut line_start = 0;
            while let Some(line) = read_line(&mut reader, LINE_LIMIT)? {
                let Some(whole) = line.strip_suffix(b"\n") else {
                    return Ok(is_sound && (line.len() as u64) < LINE_LIMIT);
                };
                let body = checked_body(whole, id);
                match body.and_then(|body| serde_json::from_slice::<Batch<'_>>(body).ok()) {
                    Some(Batch { outcomes }) if outcomes.is_empty() => {
                        let heading = body.and_then(|body| json::from_slice::<Heading>(body).ok());
                        is_sound &= heading.is_some();
                        found.about = found.about.take().or(heading.unwrap_or_default().about);
                    }
                    Some(Batch { outcomes }) => {
                        for (record, outcome) in outcomes {
                            let bytes = outcome.get().as_bytes();
                            let start =
                                line_start + (bytes.as_ptr().addr() - line.as_ptr().addr()) as u64;
                            take(
                                record,
                                bytes,
                                OutcomeOnDisk::new(&file, start, bytes.len() as u64),
                            );
                        }
                    }
                    None => is_sound = false,
                }
                line_start += line.len() as u64;
            }
            Ok(is_sound)
        };
        if !read().unwrap_or(false) {
            found.damaged.push(path.clone());
        }
    }
    found
}

/// A line's JSON, if its checksum holds.
fn checked_body(line: &[u8], id: Digest) -> Option<&[u8]> {
    let (stated, body) = line.split_at_checked(CHECKSUM_BYTES)?;
    (stated == checksum(id, body).as_bytes()).then_some(body)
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
    appender: Appender,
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
        let (file, path) = named?.into_parts();
        // Only pruning looks at the lock, and some shared file systems have none.
        let _ = file.try_lock();
        let appender = Appender::new(file, path.to_path_buf());
        let mut segment = Self { appender, id, synced: Instant::now() };
        let mut line = vec![0; CHECKSUM_BYTES];
        json::append(&mut line, &Heading { about })?;
        segment.write(line).map(|_| segment)
    }

    /// Appends a batch, and returns where each of its outcomes lies.
    pub(super) fn append(
        &mut self,
        batch: &[(Digest, impl Serialize)],
    ) -> Result<Vec<OutcomeOnDisk>> {
        let mut line = vec![0; CHECKSUM_BYTES];
        let mut spans = Vec::new();
        line.extend(br#"{"outcomes":["#);
        for (record, outcome) in batch {
            let comma = if spans.is_empty() { "" } else { "," };
            line.extend(format!(r#"{comma}["{record}","#).bytes());
            let start = line.len();
            json::append(&mut line, outcome)?;
            spans.push((start as u64, (line.len() - start) as u64));
            line.push(b']');
        }
        line.extend(b"]}");
        let line_start = self.write(line)?;
        let file = &self.appender.file;
        if self.synced.elapsed() > SYNC_INTERVAL {
            file.written.iter().try_for_each(File::sync_data)?;
            self.synced = Instant::now();
        }
        let place =
            |(start, length): (u64, u64)| OutcomeOnDisk::new(file, line_start + start, length);
        Ok(spans.into_iter().map(place).collect())
    }

    /// Writes a line that begins with room for its checksum. Returns where the line starts.
    fn write(&mut self, mut line: Vec<u8>) -> Result<u64> {
        let (room, body) = line.split_at_mut(CHECKSUM_BYTES);
        room.copy_from_slice(checksum(self.id, body).as_bytes());
        line.push(b'\n');
        Ok(self.appender.append(&line)?)
    }
}
