//! From a file's bytes to text.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use pairproof_canon::text::quoted;
use pairproof_canon::{Result, ensure, error};

/// How many bytes the encoding detector is shown, from the first byte that is not ASCII.
const SAMPLE_BYTES: usize = 1 << 20;
const OLD_WORKBOOK: &[u8] = b"\xd0\xcf\x11\xe0";

pub(crate) struct Decoded<'a> {
    pub(crate) text: Cow<'a, str>,
    /// The encoding's name, unless it is UTF-8 or UTF-16.
    pub(crate) legacy_encoding: Option<&'static str>,
}

/// A text file's contents, with plain line breaks and without white space at its end.
pub fn text_of_file(bytes: &[u8]) -> Result<String> {
    Ok(decode(bytes, None, false)?
        .text
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .trim_end()
        .to_owned())
}

/// A byte-order mark decides the encoding; without one `named` does, or else the detector.
/// With `is_cut`, the bytes are a file's start, and may end inside a character.
pub(crate) fn decode<'a>(
    bytes: &'a [u8],
    named: Option<&str>,
    is_cut: bool,
) -> Result<Decoded<'a>> {
    ensure!(
        !bytes.starts_with(OLD_WORKBOOK),
        "this is an .xls workbook, or one with a password"; hint: "save it as .xlsx or CSV, without a password"
    );
    let valid = if is_cut { Encoding::utf8_valid_up_to(bytes) } else { bytes.len() };
    let bytes = if bytes.len() - valid < char::MAX_LEN_UTF8 { &bytes[..valid] } else { bytes };
    let encoding = match named {
        Some(name) => Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(
            || error!("there is no encoding {}", quoted(name); hint: "`--encoding` takes a name such as windows-1252, shift_jis or utf-16le"),
        )?,
        None => detect(bytes),
    };
    let (text, encoding, is_damaged) = encoding.decode(bytes);
    let fault = if is_damaged {
        text.find('\u{fffd}').filter(|at| !is_cut || text[*at..].chars().count() > 1)
    } else {
        text.lines().next().and_then(|it| it.find('\0'))
    };
    if let Some(at) = fault {
        return Err(error!(
            "line {}: the text is not {}", text[..at].split('\n').count(), encoding.name();
            hint: "save the file as UTF-8, or name its encoding, as in `--encoding utf-16le`"
        ));
    }
    let is_unicode = [UTF_8, UTF_16LE, UTF_16BE].contains(&encoding);
    Ok(Decoded { text, legacy_encoding: (!is_unicode).then(|| encoding.name()) })
}

fn detect(bytes: &[u8]) -> &'static Encoding {
    if Encoding::utf8_valid_up_to(bytes) == bytes.len() {
        return UTF_8;
    }
    let end = bytes.len().min(Encoding::ascii_valid_up_to(bytes) + SAMPLE_BYTES);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[..end], end == bytes.len());
    detector.guess(None, Utf8Detection::Allow)
}
