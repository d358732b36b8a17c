//! Outcomes that are too large to hold in memory, as places in files.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use pairproof_abi::Outcome;
use pairproof_canon::{Context, Result, json};

const VANISHED: &str = "it was changed or removed during the run: run the same command again";

/// Where an outcome's canonical JSON lies.
#[derive(Clone, Debug)]
pub struct OutcomeOnDisk {
    pub(super) file: Arc<OutcomeFile>,
    start: u64,
    length: u64,
}

/// A file that holds outcomes, and that only ever grows.
#[derive(Debug)]
pub struct OutcomeFile {
    path: PathBuf,
    /// The open file, if this run writes it. Others are opened when they are read, since a store may have thousands.
    pub(super) written: Option<File>,
}

/// An [`OutcomeFile`] that this run appends to.
#[derive(Debug)]
pub(super) struct Appender {
    pub(super) file: Arc<OutcomeFile>,
    end: u64,
}

impl OutcomeOnDisk {
    /// The outcome that has `length` bytes from `start` on.
    pub fn new(file: &Arc<OutcomeFile>, start: u64, length: u64) -> Self {
        Self { file: Arc::clone(file), start, length }
    }

    /// How many bytes the outcome has.
    pub fn length(&self) -> u64 {
        self.length
    }

    /// The outcome's canonical JSON.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        self.file.with_open(|file| self.bytes_in(file))
    }

    /// Reads the outcome.
    pub fn load(&self) -> Result<Outcome> {
        json::from_slice(&self.bytes()?).within(self.file.path.display()).hint(VANISHED)
    }

    pub(super) fn bytes_in(&self, file: &File) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.length as usize];
        file.read_exact_at(&mut bytes, self.start).map(|()| bytes)
    }
}

impl OutcomeFile {
    /// The file at `path`, which is not opened yet.
    pub fn at(path: PathBuf) -> Arc<Self> {
        Arc::new(Self { path, written: None })
    }

    pub(super) fn with_open<T>(&self, read: impl FnOnce(&File) -> io::Result<T>) -> Result<T> {
        let read = match &self.written {
            Some(file) => read(file),
            None => File::open(&self.path).and_then(|file| read(&file)),
        };
        read.within(self.path.display()).hint(VANISHED)
    }
}

impl Appender {
    /// Takes an empty file that is open for reading and writing. Messages call it `path`.
    pub(super) fn new(file: File, path: PathBuf) -> Self {
        Self { file: Arc::new(OutcomeFile { path, written: Some(file) }), end: 0 }
    }

    /// Appends the bytes, and returns where they start.
    pub(super) fn append(&mut self, bytes: &[u8]) -> io::Result<u64> {
        self.file.written.iter().try_for_each(|mut file| file.write_all(bytes))?;
        let start = self.end;
        self.end += bytes.len() as u64;
        Ok(start)
    }
}

/// A temporary file without a name, for the large outcomes that no journal takes.
#[derive(Debug, Default)]
pub(super) struct Spool(Option<Appender>);

impl Spool {
    pub(super) fn keep(&mut self, outcome: &Outcome) -> Result<OutcomeOnDisk> {
        let bytes = json::to_vec(outcome)?;
        let folder = std::env::temp_dir();
        let mut keep = || -> io::Result<_> {
            let appender = match &mut self.0 {
                Some(appender) => appender,
                none => none.insert(Appender::new(tempfile::tempfile_in(&folder)?, folder.clone())),
            };
            let start = appender.append(&bytes)?;
            Ok(OutcomeOnDisk::new(&appender.file, start, bytes.len() as u64))
        };
        keep().within(folder.display()).hint(
            "without a store, `kl` keeps about 600 bytes a token there: name a folder with room in `TMPDIR`",
        )
    }
}
