//! The native format's kinds of string.

use pairproof_canon::checked_string;

use crate::scorer::is_space;

pairproof_canon::constant!(pub(super) Abi = "1");

checked_string!(
    /// The name of a provider, task, role or setting.
    Slug,
    "a name (a lowercase letter, then up to 63 of those, digits and `_`)",
    is_slug
);

checked_string!(
    /// Free text on one line.
    Label,
    "a label (not empty, no space at either end, no control character)",
    is_label
);

checked_string!(
    /// A label that cannot be mistaken for a path or a URL.
    Logical,
    "a logical name (a label that is no absolute path or URL, and has no `.` or `..` segment)",
    |text| {
        let is_slash = |byte: &u8| matches!(byte, b'/' | b'\\');
        is_label(text)
            && !text.as_bytes().windows(2).any(|pair| pair[0] == b':' && is_slash(&pair[1]))
            && text.chars().nth(1) != Some(':')
            && text.as_bytes().split(is_slash).all(|segment| !matches!(segment, b"" | b"." | b".."))
    }
);

checked_string!(
    /// A commit.
    Revision,
    "a revision (40 to 64 lowercase hex digits)",
    |text| (40..=64).contains(&text.len()) && text.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
);

checked_string!(
    /// A CUDA compute capability.
    Capability,
    "a compute capability such as `9.0`",
    |text| {
        let is_part = |part: &str| part.parse::<u8>().is_ok_and(|it| it < 100 && it.to_string() == part);
        text.split_once('.').is_some_and(|(major, minor)| is_part(major) && is_part(minor))
    }
);

pub(super) fn is_slug(text: &str) -> bool {
    text.len() <= 64
        && text.starts_with(|first: char| first.is_ascii_lowercase())
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
}

fn is_label(text: &str) -> bool {
    !text.is_empty() && text.trim_matches(is_space) == text && text.bytes().all(|byte| byte >= 0x20)
}

/// Whether a locator or an image reference is really a path on somebody's machine.
pub(super) fn is_local_path(text: &str) -> bool {
    let drive =
        matches!(text.as_bytes(), [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic());
    drive || text.starts_with(['/', '~', '\\']) || text.to_ascii_lowercase().starts_with("file://")
}

/// Fails if the text has more than `limit` characters.
pub(super) fn check_length(what: &str, text: &str, limit: usize) -> pairproof_canon::Result<()> {
    pairproof_canon::ensure!(
        text.len() <= limit || text.chars().count() <= limit,
        "{what} has more than {limit} characters"
    );
    Ok(())
}
