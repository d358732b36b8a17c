//! What a model is like apart from its scores: how it lays out a chat, and how it ends a turn.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::chat::Message;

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
    /// What the model makes of the job's [`Probes`], if the provider knows of those.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probed: Option<Probed>,
}

/// Further chats to render, and texts to tokenize.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Probes {
    /// The chats. One that ends with the assistant's turn is rendered with no further reply opened.
    pub chats: Vec<Vec<Message>>,
    /// The texts.
    pub texts: Vec<String>,
}

/// What a model makes of [`Probes`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Probed {
    /// The digest of the chat template's source.
    pub template: Option<String>,
    /// Each chat as text, or null if the template refuses it. The list is empty without a template.
    pub prompts: Vec<Option<String>>,
    /// How many tokens each text has.
    pub lengths: Vec<usize>,
    /// For each text, what its tokens decode to, or null if that is the text itself.
    pub altered: Vec<Option<String>>,
    /// The token that the tokenizer calls its EOS.
    pub eos_token: Option<String>,
    /// The ids of that token, of `turn_end` and of the `end_tokens`.
    pub ids: BTreeMap<String, u32>,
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
