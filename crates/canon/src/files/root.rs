//! Reading beneath a folder through directory handles, so that no link is ever followed.

use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use crate::{Context, Error, Result, bail, ensure, error};

crate::checked_string!(
    /// A relative path that cannot leave the folder it is resolved in.
    RootedPath,
    "a plain relative path (use `/`, and no `..`, `.`, `~`, drive letter or URL)",
    |path| {
        let drive = matches!(path.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic());
        !drive
            && path.chars().count() <= 1024
            && path.trim() == path
            && !path.starts_with('~')
            && !path.contains(|letter: char| letter == '\\' || letter.is_ascii_control())
            && path.split('/').all(|part| !matches!(part, "" | "." | ".."))
    }
);

/// What a folder entry is, without following it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    /// A regular file of this size.
    File(u64),
    /// A folder.
    Folder,
    /// A symbolic link.
    Link,
    /// A pipe, socket or device.
    Special,
}

/// An open folder. Renaming it or its parents afterwards does not change what is read.
#[derive(Debug)]
pub struct Root {
    pub(super) handle: OwnedFd,
    path: PathBuf,
}

const FOLDER: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

impl Root {
    /// Opens a folder that the caller named. Links on the way to it are the caller's own.
    pub fn open(path: &Path) -> Result<Self> {
        let handle = fs::open(path, FOLDER, Mode::empty()).within(path.display())?;
        Ok(Self { handle, path: path.to_owned() })
    }

    /// The path that this folder was opened by.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The path of something inside, as the caller would write it.
    pub fn join(&self, inside: impl AsRef<Path>) -> PathBuf {
        if self.path == Path::new(".") { inside.as_ref().into() } else { self.path.join(inside) }
    }

    /// Makes a caller's path relative to this folder, which must contain it. Links may lead to this
    /// folder, but the rest of the path is kept as written, to be opened without following links.
    pub fn locate(&self, path: &Path) -> Result<RootedPath> {
        let (resolved_root, absolute) = (super::resolve(&self.path)?, std::path::absolute(path)?);
        let is_root = |folder: &&Path| super::resolve(folder).is_ok_and(|it| it == resolved_root);
        let inside =
            absolute.ancestors().find(is_root).and_then(|it| absolute.strip_prefix(it).ok());
        let inside = inside.and_then(Path::to_str).and_then(|inside| inside.parse().ok());
        inside.ok_or_else(|| {
            error!(
                "{}: not inside the request's folder", path.display();
                hint: "use a path beneath {}", resolved_root.display()
            )
        })
    }

    /// Reads a regular file of at most `limit` bytes.
    pub fn read(&self, path: &RootedPath, limit: u64) -> Result<Vec<u8>> {
        let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
        let read = || {
            let folder = self.descend(folders, false)?;
            // Looking first avoids opening a device; looking again afterwards closes the race.
            match folder.kind(name.as_ref())? {
                Some(EntryKind::File(_)) => {}
                Some(EntryKind::Link) => return Err(link_refused(name)),
                Some(_) => bail!("not a regular file"),
                None => bail!("no such file"),
            }
            let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
            let file = File::from(fs::openat(&folder.handle, name, flags, Mode::empty())?);
            ensure!(file.metadata()?.is_file(), "not a regular file");
            super::read_bounded(file, limit)
        };
        read().within(self.join(&**path).display())
    }

    /// Reads a file like [`Self::read`], and names it in any error of `parse`.
    pub fn parse<T>(
        &self,
        path: &RootedPath,
        limit: u64,
        parse: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<T> {
        parse(&self.read(path, limit)?).within(self.join(&**path).display())
    }

    /// Everything beneath this folder, by sorted relative path. Fails past `limit` entries.
    pub fn walk(&self, limit: usize) -> Result<Vec<(String, EntryKind)>> {
        let (mut found, mut pending) = (Vec::new(), vec![String::new()]);
        while let Some(prefix) = pending.pop() {
            let folder = self.descend(&prefix, false)?;
            for entry in fs::Dir::read_from(&folder.handle)? {
                let entry = entry?;
                let name = entry.file_name().to_string_lossy();
                if matches!(&*name, "." | "..") {
                    continue;
                }
                ensure!(found.len() < limit, "holds more than {limit} files and folders");
                let kind = folder.kind(name.as_ref().as_ref())?.unwrap_or(EntryKind::Special);
                if kind == EntryKind::Folder {
                    pending.push(format!("{prefix}{name}/"));
                }
                found.push((format!("{prefix}{name}"), kind));
            }
        }
        found.sort_by(|left, right| left.0.cmp(&right.0));
        Ok(found)
    }

    /// What stands at `path`, if anything. A link or a file among its parents is an error.
    pub fn look(&self, path: &RootedPath) -> Result<Option<EntryKind>> {
        let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
        let mut folder = self.descend("", false)?;
        for part in folders.split_terminator('/') {
            if folder.kind(part.as_ref())?.is_none() {
                return Ok(None);
            }
            folder = folder.descend(part, false)?;
        }
        folder.kind(name.as_ref())
    }

    pub(super) fn kind(&self, name: &OsStr) -> Result<Option<EntryKind>> {
        let stat = match fs::statat(&self.handle, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => return Ok(None),
            stat => stat?,
        };
        Ok(Some(match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile => EntryKind::File(stat.st_size.unsigned_abs()),
            FileType::Directory => EntryKind::Folder,
            FileType::Symlink => EntryKind::Link,
            _ => EntryKind::Special,
        }))
    }

    /// Opens the folder at `folders`, one component at a time.
    pub(super) fn descend(&self, folders: &str, create: bool) -> Result<Self> {
        let mut folder = Self { handle: self.handle.try_clone()?, path: self.path.clone() };
        for name in folders.split_terminator('/') {
            if create {
                match fs::mkdirat(&folder.handle, name, Mode::from_raw_mode(0o777)) {
                    Ok(()) => folder.sync()?,
                    Err(Errno::EXIST) => {}
                    Err(errno) => return Err(errno.into()),
                }
            }
            match fs::openat(&folder.handle, name, FOLDER | OFlags::NOFOLLOW, Mode::empty()) {
                Ok(handle) => folder = Self { handle, path: folder.join(name) },
                Err(_) if folder.kind(name.as_ref())? == Some(EntryKind::Link) => {
                    return Err(link_refused(name));
                }
                Err(errno) => return Err(errno.into()),
            }
        }
        Ok(folder)
    }

    pub(super) fn sync(&self) -> Result<()> {
        match fs::fsync(&self.handle) {
            // Some network file systems cannot sync a folder.
            Ok(()) | Err(Errno::INVAL | Errno::NOTSUP) => Ok(()),
            Err(errno) => Err(errno.into()),
        }
    }
}

fn link_refused(name: &str) -> Error {
    error!("`{name}` is a symbolic link, and links are not followed"; hint: "put a copy in its place")
}
