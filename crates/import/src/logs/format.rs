//! What the reader of one tool implements, and is given.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use pairproof_canon::files::MIB;
use pairproof_canon::{Context, Result};

use crate::clean::Clean;
use crate::{Results, Wanted, unpack};

/// What a compressed log may inflate to.
pub(super) const INFLATED_LIMIT: u64 = 16_384 * MIB;

pub(super) const NO_TOTALS: &str =
    "has no totals beside it, so it cannot be checked for being whole.";

/// What one tool writes.
pub(super) trait Format: Sync {
    /// The sets of first keys by which its JSON files are known.
    fn signs(&self) -> &'static [&'static [&'static str]];

    /// Whether a file without any such sign is one of its own all the same.
    fn claims(&self, _path: &Path, _start: &[u8]) -> bool {
        false
    }

    /// The files that belong with one that was named alone, as samples do with their totals.
    fn companions(&self, _file: &LogFile) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    /// Each task in these files.
    fn read(&self, files: &[&LogFile], options: &LogOptions<'_>) -> Result<Vec<Results>>;
}

/// A file of some tool's.
#[derive(Debug)]
pub(super) struct LogFile {
    pub(super) path: PathBuf,
    /// What messages call it.
    pub(super) origin: String,
    /// The keys that it starts with.
    pub(super) keys: Vec<String>,
    /// Its place in the list of formats.
    pub(super) format: usize,
}

impl LogFile {
    pub(super) fn has_key(&self, key: &str) -> bool {
        self.keys.iter().any(|own| own == key)
    }
}

/// How logs are read.
#[derive(Clone, Copy)]
pub struct LogOptions<'a> {
    /// Only these tasks and groups, unless there are none.
    pub tasks: &'a [String],
    /// The keys of each record's document or metadata that it is tagged with.
    pub tags: &'a [&'a str],
    /// Which items, and how much text for all tasks together.
    pub wanted: Wanted<'a>,
    /// Which of a promptfoo file's providers.
    pub provider: Choice<'a>,
    /// Asked often whether to go on.
    pub proceed: &'a dyn Fn() -> bool,
}

impl std::fmt::Debug for LogOptions<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("LogOptions").field("tasks", &self.tasks).finish_non_exhaustive()
    }
}

impl LogOptions<'_> {
    pub(super) fn open(&self, path: &Path) -> Result<Clean<'_, Box<dyn Read>>> {
        Ok(Clean::new(open(path)?, self.proceed))
    }

    /// The same options for one of so many files.
    pub(super) fn for_one_of(mut self, files: usize) -> Self {
        self.wanted.text_bytes = self.wanted.text_bytes.map(|bytes| bytes / files.max(1));
        self
    }

    /// Whether a task is asked for, by its own name or by that of a group that holds it.
    pub(super) fn wants(&self, task: Option<&str>, groups: &[crate::Group]) -> bool {
        let Some(task) = task.filter(|_| !self.tasks.is_empty()) else { return true };
        let mut named = groups.iter().filter(|group| self.tasks.contains(&group.name));
        self.tasks.iter().any(|it| it == task)
            || named.any(|group| group.beneath(groups).contains(&task))
    }
}

/// Reads each file, all of which hold one task.
pub(super) fn read_each(
    files: &[&LogFile],
    options: &LogOptions<'_>,
    read: impl Fn(&LogFile, &LogOptions<'_>) -> Result<Results>,
) -> Result<Vec<Results>> {
    let options = options.for_one_of(files.len());
    files.iter().map(|file| read(file, &options).within(&file.origin)).collect()
}

/// A file's bytes, inflated if it is compressed.
pub(super) fn open(path: &Path) -> Result<Box<dyn Read>> {
    unpack::open(BufReader::new(File::open(path)?), INFLATED_LIMIT)
}

/// Which of a file's providers is a side.
#[derive(Clone, Copy, Debug)]
pub enum Choice<'a> {
    /// The only one.
    Only,
    /// The one with this label.
    Named(&'a str),
    /// The first or the second of two, or of the two prompts of the only one.
    OfTwo(usize),
}
