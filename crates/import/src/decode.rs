//! From a file's bytes to text.

use std::borrow::Cow;

use pairproof_canon::{Result, error};

/// Reads UTF-8 or UTF-16, with or without a byte-order mark.
pub(crate) fn unicode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    match bytes {
        [b'P', b'K', 3, 4, ..]
        | [0xd0, 0xcf, 0x11, 0xe0, ..]
        | [0x1f, 0x8b, 8, ..]
        | [b'P', b'A', b'R', b'1', 0x15, ..] => Err(
            error!("this is a workbook or an archive, not text"; hint: "save or unpack it as CSV"),
        ),
        [0xef, 0xbb, 0xbf, rest @ ..] => utf8(rest),
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [1..0x80, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0, 1..0x80, ..] => utf16(bytes, u16::from_be_bytes),
        _ => utf8(bytes),
    }
}

/// Reads what Excel saves as CSV in the West, unless the bytes are not text or are damaged UTF-8.
pub(crate) fn windows_1252(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let is_binary = bytes.iter().any(|byte| matches!(byte, 0..9 | 14..26));
    let has_utf8 = bytes.utf8_chunks().any(|chunk| !chunk.valid().is_ascii());
    (!is_binary && !has_utf8)
        .then(|| encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes).0)
}

fn utf8(bytes: &[u8]) -> Result<Cow<'_, str>> {
    str::from_utf8(bytes).map(Cow::Borrowed).map_err(|cause| {
        let line = bytes[..cause.valid_up_to()].split(|byte| *byte == b'\n').count();
        error!("line {line}: the text is not UTF-8"; hint: "save the file as UTF-8")
    })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Cow<'_, str>> {
    let (pairs, odd) = bytes.as_chunks();
    let text: Option<String> =
        char::decode_utf16(pairs.iter().copied().map(unit)).map(Result::ok).collect();
    let text = text.filter(|_| odd.is_empty()).map(Cow::Owned);
    text.ok_or_else(
        || error!("the text is neither UTF-8 nor UTF-16"; hint: "save the file as UTF-8"),
    )
}
