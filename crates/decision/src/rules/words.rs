//! Short lists of words, written as one text.

/// Whether `word` is in the space-separated list `words`.
pub(super) fn is_in(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}
