//! Text normalization as one version of Unicode defines it.
//!
//! The libraries carry newer tables than a policy may ask for. Unicode never changes how an assigned
//! character is normalized or folded, so leaving the newer characters alone gives the older result.

use std::sync::LazyLock;

use caseless::Caseless;
use pairproof_canon::{Result, checked_string, error};
use regex_syntax::hir::{Class, ClassUnicodeRange, HirKind};
use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;

/// The versions of Python 3.12, 3.13 and 3.14, with the characters that each had assigned.
static VERSIONS: [(&str, LazyLock<Characters>); 3] = [
    ("15.0.0", LazyLock::new(|| Characters::matching(r"\p{Age:15.0}"))),
    ("15.1.0", LazyLock::new(|| Characters::matching(r"\p{Age:15.1}"))),
    ("16.0.0", LazyLock::new(|| Characters::matching(r"\p{Age:16.0}"))),
];
static DIGITS: LazyLock<Characters> =
    LazyLock::new(|| Characters::matching(r"[\p{Nd}&&\p{Age:15.0}]"));

checked_string!(Version, "a Unicode version such as `15.0.0`", |text| {
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_digit());
    text.split('.').count() == 3 && text.split('.').all(is_number)
});

/// Applies NFKC, then full case folding if asked, then splits at white space.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Normalizer {
    unicode_version: Version,
    #[serde(default = "yes")]
    casefold: bool,
}

impl Normalizer {
    /// The version that Pairproof writes into policies: that of the reference on Python 3.12.
    pub const DEFAULT_VERSION: &str = "15.0.0";

    pub(super) fn check_available(&self) -> Result<()> {
        self.assigned().map(drop)
    }

    /// The normalized words of a text.
    pub fn words(&self, text: &str) -> Result<Vec<String>> {
        let assigned = self.assigned()?;
        let is_new = |letter: char| !letter.is_ascii() && assigned.range_of(letter).is_none();
        let mut normal = String::with_capacity(text.len());
        for piece in text.split_inclusive(is_new) {
            let known = piece.strip_suffix(is_new).unwrap_or(piece);
            if self.casefold {
                normal.extend(known.nfkc().default_case_fold());
            } else {
                normal.extend(known.nfkc());
            }
            normal.push_str(&piece[known.len()..]);
        }
        Ok(normal.split(is_space).filter(|word| !word.is_empty()).map(str::to_owned).collect())
    }

    fn assigned(&self) -> Result<&'static Characters> {
        let found = VERSIONS.iter().find(|(version, _)| **version == *self.unicode_version);
        found.map(|(_, assigned)| &**assigned).ok_or_else(|| {
            error!(
                "the policy asks for Unicode {}, whose tables this build lacks", self.unicode_version;
                hint: "`unicode_version` may be 15.0.0, 15.1.0 or 16.0.0"
            )
        })
    }
}

/// White space as the formats define it: Unicode's, and the four ASCII separators.
pub(crate) fn is_space(letter: char) -> bool {
    letter.is_whitespace() || matches!(letter, '\x1c'..='\x1f')
}

/// The ASCII digit for a decimal digit of any script. Unicode encodes digits in runs from 0 to 9.
pub(super) fn ascii_digit(letter: char) -> Option<char> {
    let run = DIGITS.range_of(letter)?;
    char::from_digit((u32::from(letter) - u32::from(run.start())) % 10, 10)
}

struct Characters(Vec<ClassUnicodeRange>);

impl Characters {
    fn matching(class: &str) -> Self {
        match regex_syntax::parse(class).map(|pattern| pattern.into_kind()) {
            Ok(HirKind::Class(Class::Unicode(class))) => Self(class.ranges().to_vec()),
            _ => Self(Vec::new()),
        }
    }

    fn range_of(&self, letter: char) -> Option<&ClassUnicodeRange> {
        let at = self.0.partition_point(|range| range.end() < letter);
        self.0.get(at).filter(|range| range.start() <= letter)
    }
}

fn yes() -> bool {
    true
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_libraries_know_every_offered_version() {
        assert!(
            caseless::UNICODE_VERSION.0 >= 16 && unicode_normalization::UNICODE_VERSION.0 >= 16
        );
        let sizes = super::VERSIONS.each_ref().map(|(_, assigned)| {
            assigned.0.iter().map(regex_syntax::hir::ClassUnicodeRange::len).sum::<usize>()
        });
        // Unicode 15.1 added 627 characters, and 16.0 added 5,185.
        assert_eq!([sizes[1] - sizes[0], sizes[2] - sizes[1]], [627, 5185]);
    }
}
