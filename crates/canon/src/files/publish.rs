//! Publication: stage beside the destination, sync, and rename without replacing.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

use super::{EntryKind, Root, RootedPath};
use crate::{Context, Error, Result, error};

/// How the names of unfinished files and folders begin. Only a killed process leaves one behind.
pub const STAGING_PREFIX: &str = ".pairproof-staging-";

/// Who may use a published file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// An ordinary file.
    Editable,
    /// A file that nobody should change.
    ReadOnly,
    /// Only the file's owner may read it.
    Secret,
}

/// A path at which nothing exists yet. Nothing is created until something is published to it.
#[derive(Debug)]
pub struct Destination {
    /// The nearest folder that is already open.
    base: Root,
    /// Folders to open or create beneath `base`.
    folders: String,
    name: OsString,
    path: PathBuf,
}

impl Destination {
    /// A path that the caller named.
    pub fn new(path: &Path) -> Result<Self> {
        let name = path.file_name().ok_or_else(|| taken().within(path.display()))?.to_owned();
        let parent = super::resolve(super::parent(path))?;
        let existing = parent.ancestors().find(|folder| folder.exists()).unwrap_or(&parent);
        let missing = parent.strip_prefix(existing).ok().and_then(Path::to_str);
        let folders = missing.ok_or_else(|| error!("{}: not UTF-8", path.display()))?.to_owned();
        let base = Root::open(existing)?;
        if folders.is_empty() && base.kind(&name).within(path.display())?.is_some() {
            return Err(taken().within(path.display()));
        }
        Ok(Self { base, folders, name, path: path.to_owned() })
    }

    /// A path beneath a root, reached without following links.
    pub fn beneath(root: &Root, inside: &RootedPath) -> Result<Self> {
        let path = root.join(&**inside);
        if root.look(inside).within(path.display())?.is_some() {
            return Err(taken().within(path.display()));
        }
        let (folders, name) = inside.rsplit_once('/').unwrap_or(("", inside));
        Ok(Self {
            base: root.descend("", false)?,
            folders: folders.into(),
            name: name.into(),
            path,
        })
    }

    /// The destination's path, as the caller would write it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Publishes one file, whole or not at all.
    pub fn publish_file(&self, bytes: &[u8], access: Access) -> Result<()> {
        self.publish_written(access, |file| Ok(file.write_all(bytes)?))
    }

    /// Publishes the file that `fill` writes, whole or not at all.
    pub fn publish_written(
        &self,
        access: Access,
        fill: impl FnOnce(&mut File) -> Result<()>,
    ) -> Result<()> {
        self.publish(|parent, staged| {
            let mut file = write(parent, staged, &[], access)?;
            fill(&mut file)?;
            Ok(file.sync_all()?)
        })
    }

    /// Publishes a folder of files, whole or not at all.
    pub fn publish_folder<'a>(
        &self,
        files: impl IntoIterator<Item = (&'a str, &'a [u8], Access)>,
    ) -> Result<()> {
        self.publish(|parent, staged| {
            let staged = parent.descend(staged, true)?;
            let (mut written, mut filled) = (Vec::new(), BTreeMap::new());
            for (path, bytes, access) in files {
                let path: RootedPath = path.parse()?;
                let (folders, name) = path.rsplit_once('/').unwrap_or(("", &path));
                let folder = staged.descend(folders, true)?;
                written.push(write(&folder, name, bytes, access)?);
                filled.insert(folders.to_owned(), folder);
            }
            // The files are synced last, so that they can share one commit of the file system's journal.
            written.iter().try_for_each(File::sync_all)?;
            filled.values().try_for_each(Root::sync)
        })
    }

    fn publish(&self, stage: impl FnOnce(&Root, &str) -> Result<()>) -> Result<()> {
        let publish = || {
            let parent = self.base.descend(&self.folders, true)?;
            let staged = format!("{STAGING_PREFIX}{:016x}", getrandom::u64().map_err(Error::new)?);
            let outcome = stage(&parent, &staged).and_then(|()| self.rename(&parent, &staged));
            discard(&parent, &staged);
            outcome.and_then(|()| parent.sync())
        };
        publish().within(self.path.display())
    }

    fn rename(&self, parent: &Root, staged: &str) -> Result<()> {
        let (folder, name) = (&parent.handle, &self.name);
        let renamed = match fs::renameat_with(folder, staged, folder, name, RenameFlags::NOREPLACE)
        {
            // NFS has no rename that refuses to replace. There, `mkdir` and `link` claim a name just as
            // exclusively, and a folder may be renamed over the empty one that claimed its name.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
                match parent.kind(staged.as_ref())? {
                    Some(EntryKind::Folder) => fs::mkdirat(folder, name, Mode::RWXU)
                        .and_then(|()| fs::renameat(folder, staged, folder, name)),
                    _ => fs::linkat(folder, staged, folder, name, AtFlags::empty()),
                }
            }
            renamed => renamed,
        };
        renamed.map_err(|errno| if errno == Errno::EXIST { taken() } else { errno.into() })
    }
}

fn taken() -> Error {
    error!("already exists"; hint: "nothing is ever overwritten: choose a new name, or remove it")
}

fn write(folder: &Root, name: &str, bytes: &[u8], access: Access) -> Result<File> {
    let mode = Mode::from_raw_mode(match access {
        Access::Editable => 0o666,
        Access::ReadOnly => 0o444,
        Access::Secret => 0o600,
    });
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file = File::from(fs::openat(&folder.handle, name, flags, mode)?);
    file.write_all(bytes)?;
    Ok(file)
}

/// Removes whatever is still staged. A failure here must not hide the error that led to it.
fn discard(parent: &Root, staged: &str) {
    if fs::unlinkat(&parent.handle, staged, AtFlags::empty()).is_ok() {
        return;
    }
    let Ok(folder) = parent.descend(staged, false) else { return };
    for (path, kind) in folder.walk(usize::MAX).unwrap_or_default().iter().rev() {
        let flags = if *kind == EntryKind::Folder { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        let _ = fs::unlinkat(&folder.handle, path, flags);
    }
    let _ = fs::unlinkat(&parent.handle, staged, AtFlags::REMOVEDIR);
}
