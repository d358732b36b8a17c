//! The trait that each tool's log reader implements, and the reader's inputs.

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

/// The reader of one tool's logs.
pub(super) trait Format: Sync {
    /// The sets of leading keys that identify the tool's JSON files.
    fn signs(&self) -> &'static [&'static [&'static str]];

    /// Whether a file that matches none of the `signs` is the tool's anyway.
    fn claims(&self, _path: &Path, _start: &[u8]) -> bool {
        false
    }

    /// The files that belong with one that was named alone, as samples do with their totals.
    fn companions(&self, _file: &LogFile) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    /// Reads the results of each task in these files.
    fn read(&self, files: &[&LogFile], options: &LogOptions<'_>) -> Result<Vec<Results>>;
}

/// A log file that a known tool wrote.
#[derive(Debug)]
pub(super) struct LogFile {
    pub(super) path: PathBuf,
    /// The file's name in messages.
    pub(super) origin: String,
    /// The keys that the file starts with.
    pub(super) keys: Vec<String>,
    /// The index of the file's format in `FORMATS`.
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
    /// The tasks and groups to read. If empty, all are read.
    pub tasks: &'a [String],
    /// The keys of a record's document or metadata that become its tags.
    pub tags: &'a [&'a str],
    /// Which items, and how much text for all tasks together.
    pub wanted: Wanted<'a>,
    /// Which of a promptfoo file's providers to read.
    pub provider: Choice<'a>,
    /// Called often while reading, which stops if it returns false.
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

    /// The options for one file, with the text budget divided among `files` files.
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

/// Reads each file, as one task.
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
    /// The file's only provider.
    Only,
    /// The provider with this label.
    Named(&'a str),
    /// The first or second of two providers, or of a single provider's two prompts.
    OfTwo(usize),
}
