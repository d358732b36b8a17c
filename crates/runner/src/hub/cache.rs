//! The standard cache: `blobs/HASH` holds the bytes, `snapshots/COMMIT/NAME` links to them, and
//! `refs/REVISION` names a commit.

use std::fs::{self, File, TryLockError};
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use pairproof_canon::{Context, Event, Observer, Result, Silent, bail, error, pump};
use sha2::digest::DynDigest;

use super::client::RemoteFile;
use super::names::{Kind, is_hex};

/// How many requests in a row may bring nothing new before a download fails.
const ATTEMPTS: usize = 3;

pub(super) struct Cache {
    folder: PathBuf,
    locks: PathBuf,
}

impl Cache {
    pub(super) fn new(kind: Kind, repository: &str) -> Result<Self> {
        let root = super::cache_folder()?;
        let name = format!("{}--{}", kind.plural(), repository.replace('/', "--"));
        Ok(Self { folder: root.join(&name), locks: root.join(".locks").join(name) })
    }

    pub(super) fn snapshot(&self, commit: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit)
    }

    pub(super) fn holds(&self, commit: &str, file: &RemoteFile) -> bool {
        has_size(&self.snapshot(commit).join(&file.name), file.size)
    }

    /// The commit that is cached for a revision, and the paths of its files.
    pub(super) fn lookup(&self, revision: &str) -> Option<(String, Vec<String>)> {
        let named = fs::read_to_string(self.folder.join("refs").join(revision));
        let commit = named.map_or(revision.to_owned(), |commit| commit.trim().to_owned());
        is_hex(&commit, 40).then(|| (commit.clone(), paths_in(&self.snapshot(&commit))))
    }

    /// The files that the Hub listed for a commit, if it was ever asked.
    pub(super) fn listed(&self, commit: &str) -> Option<Vec<String>> {
        Some(fs::read_to_string(self.listing(commit)).ok()?.lines().map(str::to_owned).collect())
    }

    fn listing(&self, commit: &str) -> PathBuf {
        self.folder.join(".pairproof").join(commit)
    }

    /// Records a revision's commit, and that commit's files. Only offline use needs the record, so
    /// a read-only cache is not an error.
    pub(super) fn remember(&self, revision: &str, commit: &str, names: &[String]) {
        let named = (revision != commit)
            .then(|| (self.folder.join("refs").join(revision), commit.to_owned()));
        for (path, text) in named.into_iter().chain([(self.listing(commit), names.join("\n"))]) {
            if fs::read_to_string(&path).ok().as_ref() != Some(&text) {
                let _ = create_parent(&path).map(|()| fs::write(&path, text));
            }
        }
    }

    /// Downloads a file unless its bytes are there, and links it into a snapshot.
    pub(super) fn store<R: Read>(
        &self,
        commit: &str,
        file: &RemoteFile,
        open: impl Fn(u64) -> Result<(u64, R)>,
        observer: &dyn Observer,
    ) -> Result<()> {
        let _lock = self.lock(&file.blob, observer)?;
        let (blob, link) =
            (self.folder.join("blobs").join(&file.blob), self.snapshot(commit).join(&file.name));
        if has_size(&blob, file.size) {
            observer.event(Event::Advance(file.size));
        } else {
            let partial = blob.with_extension("incomplete");
            create_parent(&partial)?;
            let opened = File::options().read(true).append(true).create(true).open(&partial);
            let mut bytes = opened.within(partial.display())?;
            receive(&mut bytes, file.size, open, observer)?;
            if !matches_hash(&mut bytes, file)? {
                fs::remove_file(&partial)?;
                bail!("the download does not have the hash that the Hub lists"; hint: "try again");
            }
            bytes.sync_all()?;
            fs::rename(partial, &blob)?;
        }
        if !self.holds(commit, file) {
            create_parent(&link)?;
            let _ = fs::remove_file(&link);
            let up = "../".repeat(2 + file.name.matches('/').count());
            std::os::unix::fs::symlink(format!("{up}blobs/{}", file.blob), &link)
                .within(link.display())?;
        }
        Ok(())
    }

    /// Takes a blob's lock, which the Hub's Python client takes too.
    fn lock(&self, blob: &str, observer: &dyn Observer) -> Result<File> {
        let path = self.locks.join(format!("{blob}.lock"));
        create_parent(&path)?;
        let lock = File::options().append(true).create(true).open(&path).within(path.display())?;
        // A file system without locks leaves the hash check as the guard.
        observer.wait_for(|| !matches!(lock.try_lock(), Err(TryLockError::WouldBlock)))?;
        Ok(lock)
    }
}

/// Appends to `bytes` until it has `size`, resuming from whatever an earlier attempt left.
fn receive<R: Read>(
    bytes: &mut File,
    size: u64,
    open: impl Fn(u64) -> Result<(u64, R)>,
    observer: &dyn Observer,
) -> Result<()> {
    let (mut furthest, mut fruitless) = (bytes.metadata()?.len(), 0);
    observer.event(Event::Advance(furthest));
    while bytes.metadata()?.len() < size {
        let attempt = open(bytes.metadata()?.len()).and_then(|(offset, body)| {
            bytes.set_len(offset)?;
            pump(body.take(size - offset), observer, |piece| Ok(bytes.write_all(piece)?))
        });
        observer.proceed()?;
        let reached = bytes.metadata()?.len();
        fruitless = if reached > furthest { 0 } else { fruitless + 1 };
        furthest = furthest.max(reached);
        if fruitless == ATTEMPTS {
            let cause =
                attempt.err().unwrap_or_else(|| error!("it ends after {reached} of {size} bytes"));
            return Err(cause.with_hint("the same command takes the download up again"));
        }
        observer.pause(Duration::from_secs(fruitless as u64))?;
    }
    Ok(())
}

fn matches_hash(bytes: &mut File, file: &RemoteFile) -> Result<bool> {
    let mut hasher: Box<dyn DynDigest> = Box::new(sha2::Sha256::default());
    if is_hex(&file.blob, 40) {
        hasher = Box::new(sha1::Sha1::default());
        hasher.update(format!("blob {}\0", file.size).as_bytes());
    }
    bytes.rewind()?;
    pump(bytes, &Silent, |piece| {
        hasher.update(piece);
        Ok(())
    })?;
    Ok(hex::encode(hasher.finalize()) == file.blob)
}

/// The files beneath a folder. Links are not followed.
fn paths_in(folder: &Path) -> Vec<String> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        match entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            true => paths.extend(paths_in(&entry.path()).iter().map(|it| format!("{name}/{it}"))),
            false => paths.push(name),
        }
    }
    paths
}

fn has_size(path: &Path, size: u64) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.len() == size)
}

fn create_parent(path: &Path) -> Result<()> {
    let parent = pairproof_canon::files::parent(path);
    fs::create_dir_all(parent)
        .within(parent.display())
        .hint("`HF_HOME` chooses where models are kept")
}
