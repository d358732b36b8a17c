//! What a model is like apart from its scores: how it lays out a chat, and how it ends a turn.

use serde::{Deserialize, Serialize};

/// A provider's account of its model. Tokens are given by their names in the vocabulary.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Traits {
    /// Each chat as a prompt, or null if the template refuses it. The list is empty without a template.
    pub prompts: Vec<Option<String>>,
    /// The tokens in those prompts that are special, or are spelled like `<this>` or `[THIS]`.
    pub markers: Vec<String>,
    /// The special token that the template puts after a reply, or else the tokenizer's EOS.
    pub turn_end: Option<String>,
    /// The tokens at which the model's runtime ends a generation.
    pub end_tokens: Vec<String>,
    /// How many tokens the model knows.
    pub vocabulary: usize,
    /// How many of the job's targets do not decode to themselves.
    pub altered_targets: usize,
}

/// How the end of the turn counts in the likelihood of a chat's reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TurnEnd {
    /// The reply is scored, and then its end.
    Included,
    /// The reply is only read, and its end is scored.
    Alone,
}
