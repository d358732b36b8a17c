//! One record or shot, as text.

use std::collections::BTreeMap;

use pairproof_abi::Message;
use pairproof_canon::json::{Map, Value};

/// One row, or one passage of a text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Example {
    /// The file and line, for messages.
    pub place: String,
    /// The id, which is unique among the records.
    pub id: String,
    /// The system prompt, if the run is a chat and there is one.
    pub system: Option<String>,
    /// What precedes the shots and the prompt.
    pub preamble: String,
    /// The turns before the prompt.
    pub history: Vec<Message>,
    /// The tools that are offered, as JSON text.
    pub tools: Option<String>,
    /// The parameters of the row's request, each as JSON text.
    pub request: BTreeMap<String, String>,
    /// Whether the row is a whole request, to which a server's client adds nothing.
    pub is_whole_request: bool,
    /// A schema that the answer should fit, although no request demands it.
    pub schema: Option<Value>,
    /// If the prompt is a tool's result, its turn.
    pub result: Option<Message>,
    /// If the reply calls tools, its turn. `expected` then spells it in no model's way.
    pub call: Option<Message>,
    /// What the model is given. With choices, the prompt of the right choice.
    pub prompt: String,
    /// The text that should follow the prompt.
    pub expected: String,
    /// If several answers are right, all of them. The first is `expected`.
    pub accepted: Vec<String>,
    /// The choices, if the question is multiple choice.
    pub choices: Vec<Candidate>,
    /// The index of the right choice.
    pub answer: usize,
    /// A digest of the passage's document, if each document's passages form one cluster.
    pub document: Option<String>,
    /// The path of the image that the prompt is about, as the file has it.
    pub image: Option<String>,
    /// The tags that were asked for, where the row has them.
    pub tags: Map<String>,
}

/// One choice, as it is scored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Candidate {
    /// What the model is given.
    pub prompt: String,
    /// What follows, if this choice is right.
    pub continuation: String,
}
