//! Warnings for answers that one of the format's built-in metrics cannot score fairly.

use pairproof_canon::json::Value;
use pairproof_canon::text::{counted, grouped, quoted};
use pairproof_evidence::Side;
use pairproof_evidence::captured::Kind;
use pairproof_evidence::scorer::is_number;
use pairproof_report::Record;

/// The warnings on a metric of this kind. `can_extract` is whether `--extract` would apply.
pub(super) fn warnings(kind: Kind, records: &[Record<'_>], can_extract: bool) -> Vec<String> {
    let of_side = |side: Side| match kind {
        Kind::ExactMatch => spacing(records, side),
        Kind::NumericTolerance => non_numbers(records, side, can_extract),
        Kind::NormalizedMatch | Kind::TokenF1 => punctuation(records, side),
        _ => None,
    };
    let unspaced = (kind == Kind::TokenF1).then(|| unspaced(records)).flatten();
    unspaced.into_iter().chain(Side::BOTH.into_iter().filter_map(of_side)).collect()
}

fn spacing(records: &[Record<'_>], side: Side) -> Option<String> {
    let count = near_misses(
        records,
        side,
        |letter| !letter.is_whitespace(),
        |output, expected| output == expected,
    )?;
    Some(format!(
        "The {side} is wrong in {} only by spacing or case, which `--metric normalized_match` ignores.",
        counted(count, "record")
    ))
}

fn punctuation(records: &[Record<'_>], side: Side) -> Option<String> {
    let is_matched = |output: &str, expected: &str| {
        reduced(output, |it| !it.is_whitespace()) == reduced(expected, |it| !it.is_whitespace())
    };
    let count = near_misses(
        records,
        side,
        |letter| !letter.is_whitespace() && !".,!*\"'`。".contains(letter),
        is_matched,
    )?;
    Some(format!(
        "The {side} differs from the expected text in {} only by punctuation, which this metric counts as wrong.",
        counted(count, "record")
    ))
}

/// Counts wrong answers that match on the characters that `counts` keeps. `None` if under 5% of records.
fn near_misses(
    records: &[Record<'_>],
    side: Side,
    counts: fn(char) -> bool,
    is_matched: impl Fn(&str, &str) -> bool,
) -> Option<usize> {
    let texts =
        records.iter().filter_map(|it| it.outputs[side].as_deref().zip(it.expected.as_deref()));
    let is_near = |(output, expected): &(&str, &str)| {
        output != expected
            && reduced(output, counts) == reduced(expected, counts)
            && !is_matched(output, expected)
    };
    Some(texts.filter(is_near).count()).filter(|count| 20 * count >= records.len())
}

fn reduced(text: &str, counts: fn(char) -> bool) -> String {
    text.chars().filter(|letter| counts(*letter)).flat_map(char::to_lowercase).collect()
}

fn non_numbers(records: &[Record<'_>], side: Side, can_extract: bool) -> Option<String> {
    let outputs = records.iter().filter_map(|record| record.outputs[side].as_deref());
    let mut others = outputs.filter(|output| !is_number(&Value::from(*output)));
    let first = quoted(others.next()?);
    let advice =
        if can_extract { " `--extract last_number` takes the last number in each." } else { "" };
    Some(format!(
        "{} of the {side}'s {} are no plain numbers, such as {first}, and score 0.{advice}",
        grouped(1 + others.count()),
        counted(records.len(), "answer")
    ))
}

fn unspaced(records: &[Record<'_>]) -> Option<String> {
    // Thai, Lao, Tibetan and Burmese; Khmer; kana; Han.
    let is_unspaced = |letter: &char| matches!(letter, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}');
    let is_mostly =
        |text: &&str| 2 * text.chars().filter(is_unspaced).count() > text.chars().count();
    let count = records.iter().filter_map(|it| it.expected.as_deref()).filter(is_mostly).count();
    (count > 0).then(|| format!(
        "`token_f1` splits at spaces, and the expected text of {} is in a script without any. It gives no credit there for a partly right answer.",
        counted(count, "record")
    ))
}
