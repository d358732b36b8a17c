//! What a record of the check-up holds beside its score.

use pairproof_canon::json;
use serde::{Deserialize, Serialize};

use crate::captured::Record;

/// The key of a record's metadata that names its kind of material.
pub const GROUP: &str = "material";
/// The kind of material that chats are.
pub const CHATS: &str = "chats";
/// The kind of material that the stretches of the long document are.
pub const LONG_TEXT: &str = "long text";
/// The key of a stretch's metadata that says about how many tokens precede it.
pub const POSITION: &str = "position";

/// One side's further results on one record. Keys may be added, so unknown ones are passed over.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CheckupFigures {
    /// For a stretch, the score of the same text after only a few words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub short: Option<f64>,
    /// For a code that stands once in the long document, the geometric mean of its digits' probabilities.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recall: Option<f64>,
    /// The side's own answer to a chat's question.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<WrittenAnswer>,
    /// Whether the sides have other tokens for the record.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub retokenized: bool,
}

/// What a model wrote.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WrittenAnswer {
    /// The answer.
    pub text: String,
    /// The reasoning before it.
    pub thinking: String,
    /// Whether it was cut off at the limit.
    pub cut_off: bool,
}

impl CheckupFigures {
    /// The key of a record's context that holds the figures.
    pub const KEY: &str = "checkup";

    /// A record's figures, which may be none.
    pub fn of(record: &Record) -> Self {
        json::convert(&record.context.get(Self::KEY)).unwrap_or_default()
    }
}
