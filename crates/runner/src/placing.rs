//! Putting files where a container can read them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use pairproof_canon::{Context, Result, files};

/// Puts a link-free file that anybody may read at `name` in `folder`: a hard link where that is
/// possible, and otherwise a copy, which shares its blocks where the file system can.
pub fn place_file(source: &Path, folder: &Path, name: &str) -> Result<()> {
    let path = folder.join(name);
    let place = || {
        fs::create_dir_all(files::parent(&path))?;
        let mut folders = path.ancestors().skip(1).take_while(|it| it.starts_with(folder));
        folders.try_for_each(|it| open_up(it, 0o755))?;
        let is_public = source.metadata()?.permissions().mode() & 0o044 == 0o044;
        if is_public && fs::hard_link(source, &path).is_ok() {
            return Ok(());
        }
        fs::copy(source, &path).and_then(|_| open_up(&path, 0o644))
    };
    place().within(path.display())
}

pub(super) fn open_up(path: &Path, mode: u32) -> std::io::Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(mode))
}
