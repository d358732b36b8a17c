//! What may be mounted into a worker's container, and how an engine is told.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use pairproof_canon::files::{self, EntryKind, Root};
use pairproof_canon::{Context, Result, bail, ensure};
use pairproof_evidence::Side;

use super::Containers;
use crate::Store;

impl Containers {
    /// Fails unless one side's model and support files can be mounted, and give away no signing
    /// key, nothing of the store, and none of the other model's folders.
    pub fn check_mounts(
        &self,
        side: Side,
        model: &Path,
        others: &[&Path],
        keys: &[PathBuf],
        store: &Store,
    ) -> Result<()> {
        let hidden = || {
            keys.iter()
                .map(|key| ("a signing key", &**key))
                .chain(others.iter().map(|it| ("the other model", *it)))
                .chain([("the store of finished records", &*store.folder)])
        };
        for path in self.sides[side].support.iter().map(|(_, path)| &**path).chain([model]) {
            for (what, hidden) in hidden() {
                // A model may be a checkpoint inside the other's folder, but it may not hold that folder.
                let exposes = files::is_inside(hidden, path)?
                    || (path != model && files::is_inside(path, hidden)?);
                ensure!(
                    !exposes,
                    "{}: mounting it would let the worker read {what}",
                    path.display()
                );
            }
            check_readable(path, self)?;
        }
        Ok(())
    }
}

fn check_readable(path: &Path, containers: &Containers) -> Result<()> {
    let entries = if path.is_dir() {
        Root::open(path)?.walk(100_000).within(path.display())?
    } else {
        Vec::new()
    };
    let (user, group) = containers.user;
    for (name, kind) in [(String::new(), EntryKind::Folder)].into_iter().chain(entries) {
        let path = if name.is_empty() { path.to_owned() } else { path.join(name) };
        ensure!(
            !matches!(kind, EntryKind::Link | EntryKind::Special),
            "{}: a link or a special file",
            path.display()
        );
        let metadata = path.metadata().within(path.display())?;
        let shift = if metadata.uid() == user.get() {
            6
        } else if metadata.gid() == group.get() {
            3
        } else {
            0
        };
        let needed = if metadata.is_dir() { 0o5 } else { 0o4 };
        ensure!(
            metadata.mode() >> shift & needed == needed, "{}: the worker's user {user} cannot read it", path.display();
            hint: "`chmod -R a+rX` makes it readable"
        );
    }
    Ok(())
}

/// The flags for one mount. Engines have two syntaxes, and neither can escape its separator.
pub(super) fn mount(source: &Path, target: &str, writable: bool) -> Result<[OsString; 2]> {
    let source = files::resolve(source)?;
    let has = |letters: &[char]| source.to_string_lossy().contains(letters);
    let (flag, before, after) = match (has(&[',', '"', '\n']), has(&[':'])) {
        (false, _) => (
            "--mount",
            "type=bind,source=",
            format!(",target={target}{}", if writable { "" } else { ",readonly" }),
        ),
        (true, false) => {
            ("--volume", "", format!(":{target}:{}", if writable { "rw" } else { "ro" }))
        }
        (true, true) => {
            bail!("{}: a path with both `:` and `,` or `\"` cannot be mounted", source.display())
        }
    };
    Ok([flag.into(), [before.as_ref(), source.as_os_str(), after.as_ref()].into_iter().collect()])
}
