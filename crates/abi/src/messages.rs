//! The lines of the protocol.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::chat::Prompt;
use crate::outcome::Outcome;
use crate::settings::{JobOptions, PlanSettings, Settings, is_default};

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
    /// Answered by [`Reply::Capabilities`]. A provider that fails it has none.
    Capabilities,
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
    Plan(Box<Plan>),
    /// Finished records, in any order.
    Outcomes(Vec<Outcome>),
    /// Every record has had its outcome.
    Done,
    /// The call failed.
    Failure(Failure),
    /// The provider's optional capabilities.
    Capabilities(Capabilities),
}

/// What a provider can do beyond the four basic calls. Fields may be added, so build it from its default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Capabilities {
    /// Whether a model stays loaded from one `score` call to the next.
    pub keeps_model: bool,
}

/// What a provider is and can do.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Description {
    /// The version of the protocol that the provider speaks.
    pub abi: u32,
    /// The provider's name.
    pub name: String,
    /// A version that changes whenever scores could.
    pub version: String,
    /// The [`Artifact::format`]s that the provider loads.
    pub formats: Vec<String>,
    /// Whether the provider gives no likelihoods.
    #[serde(default)]
    pub generation_only: bool,
    /// Whether every record must have a [`Record::image`]. Otherwise no record has one.
    #[serde(default)]
    pub images: bool,
    /// The library that does the arithmetic, if that is not the provider itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backend: Option<Backend>,
    /// The hardware that the provider can use, for display.
    #[serde(default)]
    pub devices: Vec<String>,
    /// What a user should know before relying on the provider, as a sentence.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caveat: Option<String>,
}

/// The library that does a provider's arithmetic.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Backend {
    /// The library's name.
    pub name: String,
    /// The library's version.
    pub version: String,
    /// The SHA-256 of the library's source, as 64 lowercase hex digits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_sha256: Option<String>,
    /// The SHA-256 of whatever identifies the library's build.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build_sha256: Option<String>,
}

/// A model on disk.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Artifact {
    /// `hf_snapshot` or `tensorrt_llm_engine` for a folder, `gguf` for a file or its parts, or an
    /// [adapter's](crate::adapter).
    pub format: String,
    /// The folder that holds the files.
    pub folder: PathBuf,
    /// The files that were hashed, relative to the folder. No others may be used.
    pub files: Vec<String>,
    /// Further files and folders by name, such as an engine's `tokenizer_contract`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub support: BTreeMap<String, PathBuf>,
}

/// What a provider knows of an artifact without loading its weights.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Identity {
    /// The SHA-256 of whatever decides how text becomes tokens, as 64 lowercase hex digits.
    pub tokenizer_sha256: String,
    /// Further facts, such as the architecture and the precision of the arithmetic.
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
    /// What else the provider is told.
    #[serde(default, skip_serializing_if = "is_default")]
    pub settings: JobOptions,
}

/// What is measured.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Mode {
    /// The log-probability of each target after its prompt.
    Likelihood,
    /// The continuation of each prompt, which is greedy unless the job has [`JobOptions::sampling`].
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
    /// The id, which the record's outcome repeats.
    pub id: String,
    /// What the model is given.
    pub prompt: Prompt,
    /// The text whose likelihood is wanted. A generation job has none, so it cannot leak.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// The image that the prompt is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<Image>,
}

/// An image. A provider must refuse bytes that are not as described.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    /// The image's file.
    pub path: PathBuf,
    /// The file's SHA-256, as 64 lowercase hex digits.
    pub sha256: String,
    /// The file's size.
    pub byte_length: u64,
    /// The media type, such as `image/png`.
    pub media_type: String,
}

/// How a job would run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    /// Settings that depend on the job. A difference between the sides in `bos` or
    /// `chat_template` is pointed out to the user.
    #[serde(default)]
    pub settings: PlanSettings,
    /// Doubts that do not stop the job, each a sentence that follows "For the baseline,".
    #[serde(default)]
    pub warnings: Vec<String>,
    /// For each record, the first 16 hex digits of the SHA-256 of its tokens, each as four
    /// little-endian bytes. A difference between the sides is pointed out to the user.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tokens: Vec<String>,
    /// The hardware that the job would run on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<Device>,
}

/// The hardware that a job runs on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Device {
    /// The hardware's model name.
    pub name: String,
    /// A GPU's compute capability, such as `9.0`.
    pub compute_capability: Option<String>,
    /// A GPU's driver.
    pub driver_version: Option<String>,
    /// The CUDA runtime.
    pub cuda_runtime_version: Option<String>,
}

/// Why a call failed, written for the user.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// What is wrong, and where.
    pub message: String,
    /// How to fix the problem.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// Whether the model may be sound, and only of a kind that this provider does not run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unsupported: bool,
}

impl Failure {
    /// A failure with this message.
    pub fn new(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), ..Self::default() }
    }

    /// Adds a hint on how to fix the problem.
    #[must_use]
    pub fn with_hint(self, hint: impl fmt::Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }

    /// Says that another provider might run the model.
    #[must_use]
    pub fn unsupported(self) -> Self {
        Self { unsupported: true, ..self }
    }

    /// Names the file or record that the failure concerns.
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
