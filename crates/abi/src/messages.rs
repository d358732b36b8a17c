//! The lines of the protocol.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use serde::{Deserialize, Serialize};

/// Named values that affect scores. They are recorded in the evidence.
pub type Settings = BTreeMap<String, serde_json::Value>;

/// One line to a provider.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// The version of the protocol.
    pub abi: u32,
    /// What is asked.
    #[serde(flatten)]
    pub call: Call,
}

/// What a provider is asked. Each call carries all that it needs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "call", content = "with", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Call {
    /// Answered by [`Reply::Description`].
    Describe,
    /// Answered by [`Reply::Identity`].
    Identify(Artifact),
    /// Answered by [`Reply::Plan`].
    Check(Job),
    /// Answered by any number of [`Reply::Outcomes`], then [`Reply::Done`].
    Score(Job),
}

/// One line from a provider. [`Reply::Failure`] may answer any call.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "reply", content = "with", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reply {
    /// What the provider is.
    Description(Description),
    /// What the artifact is.
    Identity(Identity),
    /// The job can run.
    Plan(Plan),
    /// Finished records, in any order.
    Outcomes(Vec<Outcome>),
    /// Every record has had its outcome.
    Done,
    /// The call failed.
    Failure(Failure),
}

/// What a provider is and can do.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Description {
    /// The version of the protocol that it speaks.
    pub abi: u32,
    /// The name that it is called by.
    pub name: String,
    /// A version that changes whenever scores could.
    pub version: String,
    /// The [`Artifact::format`]s that it loads.
    pub formats: Vec<String>,
}

/// A model on disk.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Artifact {
    /// `hf_snapshot` for a folder, or `gguf` for a file.
    pub format: String,
    /// The folder that holds the files.
    pub folder: PathBuf,
    /// The files that were hashed, relative to the folder. No others may be used.
    pub files: Vec<String>,
}

/// What a provider knows of an artifact without loading its weights.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Identity {
    /// The SHA-256 of whatever decides how text becomes tokens, as 64 lowercase hex digits.
    pub tokenizer_sha256: String,
    /// Such as the architecture and the precision of the arithmetic.
    #[serde(default)]
    pub settings: Settings,
}

/// Records to be scored by one model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    /// The model.
    pub artifact: Artifact,
    /// What is measured.
    pub mode: Mode,
    /// The records, with unique ids.
    pub records: Vec<Record>,
    /// In a container, the request's settings and the `device`. The provider must keep to
    /// `context_length` and `device`, or refuse.
    #[serde(default, skip_serializing_if = "Settings::is_empty")]
    pub settings: Settings,
}

/// What is measured.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Mode {
    /// The log-probability of each target after its prompt.
    Likelihood,
    /// The greedy continuation of each prompt.
    Generation {
        /// The most tokens to generate.
        max_tokens: usize,
        /// Text that ends an answer, and is not part of it.
        stop: Vec<String>,
    },
}

/// One prompt.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// What its outcome is known by.
    pub id: String,
    /// What the model is given.
    pub prompt: Prompt,
    /// The text whose likelihood is wanted. A generation job has none, so it cannot leak.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
}

/// What a model is given.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Prompt {
    /// Text, as it is.
    Text(String),
    /// A conversation, for the model's chat template.
    Chat(Vec<Message>),
}

/// One turn of a conversation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    /// `user` or `assistant`.
    pub role: String,
    /// What was said.
    pub content: String,
}

/// How a job would run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    /// Settings that depend on the job. A difference between the sides in `bos` or
    /// `chat_template` is pointed out to the user.
    #[serde(default)]
    pub settings: Settings,
    /// Doubts that do not stop the job, each a sentence that follows "For the baseline,".
    #[serde(default)]
    pub warnings: Vec<String>,
}

/// One record's result: the first two options for a likelihood, and `output` for a generation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    /// The record.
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

/// Why a call failed, written for the user.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// What is wrong, and where.
    pub message: String,
    /// How to fix it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl Failure {
    /// A failure with this message.
    pub fn new(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), hint: None }
    }

    /// Says how to fix it.
    #[must_use]
    pub fn with_hint(self, hint: impl fmt::Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }

    /// Names the file or record that it concerns.
    #[must_use]
    pub fn within(self, place: impl fmt::Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }
}

/// Lets a provider use `?` on its libraries' errors.
impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}
