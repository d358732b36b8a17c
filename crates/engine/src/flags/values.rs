//! Parsers of flags' values.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use pairproof_evidence::captured::Direction;

/// A value, with the name of its metric unless it is for all.
pub(crate) type ForMetric<T> = (Option<String>, T);

/// Parses one of these words into its value.
pub(crate) fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    choices: [(&'static str, T); N],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.map(|(word, _)| word)).try_map(move |given| {
        choices.iter().find(|(word, _)| *word == given).map(|it| it.1).ok_or("no such value")
    })
}

pub(crate) fn margin(text: &str) -> Result<ForMetric<f64>, &'static str> {
    for_metric(text, |value| value.parse().ok()).ok_or("write a number, or NAME=NUMBER")
}

pub(crate) fn direction(text: &str) -> Result<ForMetric<Direction>, &'static str> {
    let way = |value: &str| match value {
        "higher" => Some(Direction::Higher),
        "lower" => Some(Direction::Lower),
        _ => None,
    };
    for_metric(text, way).ok_or("write higher or lower, or NAME=higher or NAME=lower")
}

pub(crate) fn scale(text: &str) -> Result<ForMetric<[f64; 2]>, &'static str> {
    let range = |value: &str| {
        let (low, high) = value.split_once("..").filter(|_| !value.contains("..."))?;
        Some([low.parse().ok()?, high.parse().ok()?])
    };
    for_metric(text, range).ok_or("write LOW..HIGH, such as 1..5, or NAME=LOW..HIGH")
}

fn for_metric<T>(text: &str, parse: impl Fn(&str) -> Option<T>) -> Option<ForMetric<T>> {
    let (name, value) =
        text.rsplit_once('=').map_or((None, text), |(name, value)| (Some(name), value));
    Some((name.map(str::to_owned), parse(value)?))
}
