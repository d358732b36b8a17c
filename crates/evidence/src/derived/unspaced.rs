//! Scripts that put no space between words.

use pairproof_canon::json::Value;

/// Whether a letter is Thai, Lao, Tibetan, Burmese, Khmer, kana or Han.
pub(super) fn is_unspaced(letter: char) -> bool {
    matches!(
        letter,
        '\u{e00}'..='\u{109f}'
            | '\u{1780}'..='\u{17ff}'
            | '\u{3040}'..='\u{30ff}'
            | '\u{3400}'..='\u{9fff}'
            | '\u{f900}'..='\u{faff}'
            | '\u{20000}'..='\u{323af}'
    )
}

/// Whether a text has letters of a script that puts no space between words.
pub fn has_unspaced(text: &str) -> bool {
    text.chars().any(is_unspaced)
}

/// Puts spaces around each letter of an unspaced script, to make it a word. Non-strings are unchanged.
pub(super) fn spaced(value: &Value) -> Value {
    let Some(text) = value.as_str() else { return value.clone() };
    let apart = |letter: char| {
        let space = is_unspaced(letter).then_some(' ');
        space.into_iter().chain([letter]).chain(space)
    };
    Value::String(text.chars().flat_map(apart).collect())
}
