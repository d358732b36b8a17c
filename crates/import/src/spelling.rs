//! Names and cells as text, however people have spelled them.

use std::borrow::Cow;

use pairproof_canon::json::{self, Value};

/// A name without the case and spacing that people vary.
pub(crate) fn loose(name: &str) -> String {
    let words = name.split(|letter: char| is_padding(letter) || matches!(letter, '-' | '_'));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_").to_lowercase()
}

/// A byte-order mark starts a line wherever files were joined; old editors end on Ctrl-Z.
pub(crate) fn is_padding(letter: char) -> bool {
    letter.is_whitespace() || matches!(letter, '\u{feff}' | '\x1a')
}

pub(crate) fn text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.into()),
        other => json::to_string(other).ok().map(Cow::Owned),
    }
}
