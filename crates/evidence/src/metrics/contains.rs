//! Whether an output holds an answer.

use pairproof_canon::json::{self, Value};
use pairproof_canon::{Result, ensure, error};

use super::{Derivation, Descriptor};
use crate::derived::usual_configuration;
use crate::scorer::Normalizer;

pub(super) const METRICS: &[Descriptor] =
    &[Descriptor::right_or_wrong("contains", Derivation::Output(score))];

/// Both texts are normalized as for `normalized_match`. `18` is not in `180`, `1.18` or `-18`.
fn score(expected: &Value, output: &Value) -> Result<f64> {
    let normalizer: Normalizer = json::convert(&usual_configuration("normalized_match"))?;
    let wrong = || error!("the expected value is {}, not a string", expected.kind());
    let answer = normalizer.words(expected.as_str().ok_or_else(wrong)?)?.join(" ");
    ensure!(!answer.is_empty(), "the expected text is empty, and every output contains that");
    let text = normalizer.words(output.as_str().unwrap_or_default())?.join(" ");
    let stands_alone = |(at, _): (usize, &str)| {
        let (before, after) = (&text[..at], &text[at + answer.len()..]);
        let is_negated = answer.starts_with(|first: char| first.is_ascii_digit())
            && before
                .strip_suffix(['-', '−'])
                .is_some_and(|it| !it.ends_with(char::is_alphanumeric));
        !is_negated
            && !joins(answer.chars().next(), before.chars().rev())
            && !joins(answer.chars().next_back(), after.chars())
    };
    Ok(f64::from(text.match_indices(&answer).any(stands_alone)))
}

/// Whether the letters beyond an answer's edge continue its word or its number.
fn joins(edge: Option<char>, mut beyond: impl Iterator<Item = char>) -> bool {
    let is_digit = |letter: Option<char>| letter.is_some_and(|it| it.is_ascii_digit());
    // From Thai on in Unicode's order, most scripts put no space between words, or none before a suffix.
    let is_spaced = |letter: Option<char>| {
        letter.is_some_and(|it| {
            it.is_alphanumeric() && matches!(it, ..'\u{e00}' | '\u{1e00}'..='\u{1fff}')
        })
    };
    match beyond.next() {
        Some('.' | ',') => is_digit(edge) && is_digit(beyond.next()),
        next => is_spaced(edge) && is_spaced(next),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_answer_counts_only_as_whole_words() {
        for (expected, output, score) in [
            ("18", "The answer is 18.", 1.0),
            ("18", "180, 1.18, 18.5, 18,000 or -18", 0.0),
            ("18", "ages 12-18", 1.0),
            (" New  York", "in **NEW YORK**, I think", 1.0),
            ("no", "I do not know", 0.0),
            ("東京", "答えは東京です", 1.0),
        ] {
            assert_eq!(super::score(&expected.into(), &output.into()), Ok(score), "{output}");
        }
        assert!(super::score(&" ".into(), &"a".into()).is_err());
    }
}
