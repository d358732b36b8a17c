//! What a provider gives for one record.

use serde::{Deserialize, Serialize};

/// One record's result: `logprob_sum` and `token_count` for a likelihood, and `output` for a generation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    /// The record's id.
    pub id: String,
    /// The natural logarithm of the target's probability.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logprob_sum: Option<f64>,
    /// How many tokens the target has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_count: Option<u64>,
    /// The answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// The reasoning that came before the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking: Option<String>,
    /// Whether the generation was cut off at `max_tokens`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cut_off: bool,
}
