//! The built-in scorers: one expected value and one output in, a score in [0, 1] out.

mod decimal;
mod structure;
mod unicode;

use std::collections::{HashMap, HashSet};

use pairproof_canon::json::{self, Map, Number, Pointer, Value};
use pairproof_canon::{Result, bail, ensure, error};
use serde::Deserialize;

pub use self::decimal::{Tolerance, is_number};
pub use self::unicode::Normalizer;
pub(crate) use self::unicode::is_space;

/// A way to score an output against the expected value.
#[derive(Clone, Debug)]
pub enum Scorer {
    /// The strings are identical.
    ExactMatch,
    /// The strings are equal once normalized.
    NormalizedMatch(Normalizer),
    /// The overlap of the normalized words.
    TokenF1(Normalizer),
    /// The numbers are close, in exact decimal.
    NumericTolerance(Tolerance),
    /// The JSON values are identical.
    JsonExact,
    /// The share of these fields that are identical.
    JsonFields(Vec<Pointer>),
}

impl Scorer {
    /// The scorer of this name, with its configuration checked.
    pub fn configure(name: &str, configuration: &Map) -> Result<Self> {
        Ok(match name {
            "exact_match" => json::convert(configuration).map(|Nothing {}| Self::ExactMatch)?,
            "normalized_match" => Self::NormalizedMatch(json::convert(configuration)?),
            "token_f1" => Self::TokenF1(json::convert(configuration)?),
            "numeric_tolerance" => {
                let Tolerances { absolute, relative } = json::convert(configuration)?;
                Self::NumericTolerance(Tolerance::new(absolute.as_ref(), relative.as_ref())?)
            }
            "json_exact" => json::convert(configuration).map(|Nothing {}| Self::JsonExact)?,
            "json_fields" => {
                let Fields { fields } = json::convert(configuration)?;
                let distinct = fields.iter().collect::<HashSet<_>>().len() == fields.len();
                ensure!(
                    distinct && (1..=100).contains(&fields.len()),
                    "`fields` must list 1 to 100 distinct JSON Pointers"
                );
                Self::JsonFields(fields)
            }
            _ => bail!("there is no built-in scorer `{name}`"),
        })
    }

    /// Fails if this build lacks the Unicode tables that the scorer asks for.
    pub fn check_available(&self) -> Result<()> {
        match self {
            Self::NormalizedMatch(text) | Self::TokenF1(text) => text.check_available(),
            _ => Ok(()),
        }
    }

    /// Whether every score is 0 or 1.
    pub fn is_binary(&self) -> bool {
        !matches!(self, Self::TokenF1(_) | Self::JsonFields(_))
    }

    /// Whether this output counts as an answer at all, rather than as a missing result.
    pub fn is_answer(&self, output: &Value) -> bool {
        match self {
            Self::ExactMatch | Self::NormalizedMatch(_) | Self::TokenF1(_) => {
                output.as_str().is_some()
            }
            Self::NumericTolerance(_) => *output != Value::Null,
            Self::JsonExact | Self::JsonFields(_) => true,
        }
    }

    /// The score. An unusable output scores 0; an unusable expected value is an error.
    pub fn score(&self, expected: &Value, output: &Value) -> Result<f64> {
        let on_text = |score: &dyn Fn(&str, &str) -> Result<f64>| {
            let wrong = || error!("the expected value is {}, not a string", expected.kind());
            let expected = expected.as_str().ok_or_else(wrong)?;
            output.as_str().map_or(Ok(0.0), |output| score(expected, output))
        };
        match self {
            Self::ExactMatch => on_text(&|expected, output| Ok(f64::from(expected == output))),
            Self::NormalizedMatch(text) => on_text(&|expected, output| {
                Ok(f64::from(text.words(expected)? == text.words(output)?))
            }),
            Self::TokenF1(text) => {
                on_text(&|expected, output| Ok(f1(&text.words(expected)?, &text.words(output)?)))
            }
            Self::NumericTolerance(tolerance) => tolerance.admits(expected, output).map(f64::from),
            Self::JsonExact => structure::identical(expected, output).map(f64::from),
            Self::JsonFields(fields) => structure::share_identical(fields, expected, output),
        }
    }
}

fn f1(expected: &[String], output: &[String]) -> f64 {
    let mut unmatched: HashMap<&str, usize> = HashMap::new();
    expected.iter().for_each(|word| *unmatched.entry(word).or_default() += 1);
    let shared = output.iter().filter(|word| {
        let left = unmatched.get_mut(word.as_str()).filter(|left| **left > 0);
        left.map(|left| *left -= 1).is_some()
    });
    match expected.len() + output.len() {
        0 => 1.0,
        total => (2 * shared.count()) as f64 / total as f64,
    }
}

/// An empty configuration.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Nothing {}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tolerances {
    #[serde(default, deserialize_with = "json::present")]
    absolute: Option<Number>,
    #[serde(default, deserialize_with = "json::present")]
    relative: Option<Number>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    fields: Vec<Pointer>,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn score(name: &str, configuration: &str, expected: &str, output: &str) -> Result<f64> {
        let scorer = Scorer::configure(name, &json::from_slice(configuration.as_bytes())?)?;
        scorer.score(&expected.into(), &output.into())
    }

    #[test]
    fn text() {
        let tables = r#"{"unicode_version":"15.0.0"}"#;
        assert_eq!(score("exact_match", "{}", "a", "a "), Ok(0.0));
        assert_eq!(score("normalized_match", tables, "Maß ﬂag", "\x1fMASS\u{a0} flag\n"), Ok(1.0));
        assert_eq!(score("token_f1", tables, "to be or to go", "to to to"), Ok(0.5));
        assert_eq!(score("token_f1", tables, " ", ""), Ok(1.0));
    }

    #[test]
    fn letters_newer_than_the_tables_are_left_alone() {
        // U+A7CB arrived in Unicode 16, as the capital of U+0264.
        for (version, expected) in [("15.0.0", 0.0), ("16.0.0", 1.0)] {
            let tables = format!(r#"{{"unicode_version":"{version}"}}"#);
            assert_eq!(score("normalized_match", &tables, "\u{a7cb}", "\u{264}"), Ok(expected));
        }
        let error = score("token_f1", r#"{"unicode_version":"9.0.0"}"#, "a", "a").unwrap_err();
        assert!(error.message().contains("Unicode 9.0.0"));
    }

    #[test]
    fn numbers_are_exact_decimals() {
        let tenth = r#"{"absolute":0.1}"#;
        assert_eq!(score("numeric_tolerance", tenth, "1.1", "1.0"), Ok(1.0));
        assert_eq!(score("numeric_tolerance", tenth, "1.1", "0.99999999999999999999"), Ok(0.0));
        assert_eq!(score("numeric_tolerance", r#"{"relative":0.5}"#, "-8", " -१_२\n"), Ok(1.0));
        for output in ["", ".", "1e", "--0", "0e99999999999999999999", "0 0", "zero"] {
            assert_eq!(score("numeric_tolerance", "{}", "0", output), Ok(0.0), "{output}");
        }
        assert!(score("numeric_tolerance", "{}", "seven", "7").is_err());
        assert!(score("numeric_tolerance", r#"{"absolute":-1}"#, "7", "7").is_err());
    }

    #[test]
    fn structures() {
        assert_eq!(score("json_exact", "{}", "[2.50, {}]", "[2.5,{}]"), Ok(1.0));
        assert_eq!(score("json_exact", "{}", "[2]", "[2.0]"), Ok(0.0));
        let fields = r#"{"fields":["/k~0","/list/1"]}"#;
        let expected = r#"{"k~":1,"list":[0,5]}"#;
        assert_eq!(score("json_fields", fields, expected, r#"{"k~":1,"x":"\udead"}"#), Ok(0.5));
        assert!(score("json_fields", fields, expected, r#"{"k~":"\udead"}"#).is_err());
        assert!(score("json_fields", fields, "{}", "not JSON").is_err());
    }
}
