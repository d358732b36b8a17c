//! Short lists of words, written as one text.

/// Whether a word is one of these, which spaces divide.
pub(super) fn is_in(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}
