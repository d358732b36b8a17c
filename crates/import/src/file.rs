//! The bytes of a table's file: all of them, or the first if there are too many.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use pairproof_canon::files::{self, MIB};
use pairproof_canon::{Context, Error, Result, error};

use crate::room::Room;
use crate::unpack::{self, TABLE_LIMIT};

/// The largest file of a table that is read whole.
pub const FILE_LIMIT: u64 = 128 * MIB;

/// A table's file.
#[derive(Debug)]
pub struct TableFile {
    /// The file's name in messages.
    pub(crate) name: String,
    /// The file's bytes, up to one past [`FILE_LIMIT`].
    pub(crate) bytes: Vec<u8>,
    /// The open file, if it has more bytes than those and can be read at any place.
    pub(crate) larger: Option<File>,
}

/// A file's bytes, inflated if it is compressed.
pub(crate) struct Contents<'a> {
    pub(crate) bytes: Cow<'a, [u8]>,
    /// Whether the file goes on after these bytes.
    pub(crate) is_cut: bool,
}

impl TableFile {
    /// A file with these bytes, which messages call `name`.
    pub fn new(name: &str, bytes: Vec<u8>) -> Self {
        Self { name: name.to_owned(), bytes, larger: None }
    }

    /// Opens a file that messages call `name`, or standard input for `-`.
    pub fn open(path: &Path, name: &str) -> Result<Self> {
        let open = || -> std::io::Result<_> {
            let mut own = Self::new(name, Vec::new());
            if path == "-" {
                std::io::stdin().take(FILE_LIMIT + 1).read_to_end(&mut own.bytes)?;
                return Ok(own);
            }
            let file = File::open(path)?;
            let size = file.metadata()?.len();
            own.bytes.reserve_exact(size.min(FILE_LIMIT + 1) as usize);
            (&file).take(FILE_LIMIT + 1).read_to_end(&mut own.bytes)?;
            Ok(Self { larger: (size > FILE_LIMIT).then_some(file), ..own })
        };
        open().within(files::name(path))
    }

    /// The file's contents, or their start if they are too large and the room takes that.
    pub(crate) fn contents(&self, room: &mut Room) -> Result<Contents<'_>> {
        let is_cut = self.bytes.len() as u64 > FILE_LIMIT;
        if is_cut {
            room.exceed(excess())?;
        }
        let bytes = &self.bytes[..self.bytes.len().min(FILE_LIMIT as usize)];
        if !unpack::is_compressed(bytes) {
            return Ok(Contents { bytes: bytes.into(), is_cut });
        }
        let mut inflated = Vec::new();
        let read = unpack::open(bytes, u64::MAX)?.take(TABLE_LIMIT + 1).read_to_end(&mut inflated);
        // The start of a compressed file ends in the middle of its stream.
        if !is_cut {
            read?;
        }
        let is_too_large = inflated.len() as u64 > TABLE_LIMIT;
        if is_too_large {
            room.exceed(unpack::excess())?;
            inflated.pop();
        }
        Ok(Contents { bytes: inflated.into(), is_cut: is_cut || is_too_large })
    }
}

/// The error for a file that is too large to read whole.
pub(crate) fn excess() -> Error {
    error!("larger than the limit of {} MiB", FILE_LIMIT / MIB; hint: "save fewer rows or columns")
}
