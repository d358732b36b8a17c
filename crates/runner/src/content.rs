//! The images that records are about.

use std::path::Path;

use pairproof_abi::Image;
use pairproof_canon::files::{self, MIB};
use pairproof_canon::{Digest, Result, bail, ensure};

const IMAGE_LIMIT: u64 = 64 * MIB;

/// What binds the image in this file: its digest, its size and its type.
pub fn bind_image(path: &Path) -> Result<Image> {
    read_image(path).map(|(image, _)| image)
}

fn read_image(path: &Path) -> Result<(Image, Vec<u8>)> {
    ensure!(path.is_file(), "{}: no such file", path.display());
    let bytes = files::read(path, IMAGE_LIMIT)?;
    let media_type = match &bytes[..] {
        [0x89, b'P', b'N', b'G', ..] => "image/png",
        [0xff, 0xd8, 0xff, ..] => "image/jpeg",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
        _ => bail!("{}: not a PNG, JPEG or WebP image", path.display(); hint: "convert it to one"),
    };
    let image = Image {
        path: files::resolve(path)?,
        sha256: Digest::of(&bytes).hex(),
        byte_length: bytes.len() as u64,
        media_type: media_type.to_owned(),
    };
    Ok((image, bytes))
}

/// Fails unless the file at `path` is the image that a record binds.
pub fn check_image(bound: &Image, path: &Path) -> Result<()> {
    bytes_of(bound, path).map(drop)
}

/// Reads the file at `path`, and fails unless it is the image that a record binds.
pub(crate) fn bytes_of(bound: &Image, path: &Path) -> Result<Vec<u8>> {
    let (image, bytes) = read_image(path)?;
    let show = |it: &Image| {
        format!("{} bytes of {} with sha256:{}", it.byte_length, it.media_type, it.sha256)
    };
    let (expected, found) = (show(bound), show(&image));
    ensure!(
        expected == found,
        "{}: not the image that the record binds: expected {expected}, found {found}",
        path.display()
    );
    Ok(bytes)
}
