//! The protocol between Pairproof and a model runtime.
//!
//! A provider is an executable that reads one [`Request`] per line on stdin and writes [`Reply`]
//! lines on stdout. In Rust, implement [`Provider`] and call [`serve`]. `docs/writing-providers.md`
//! describes the lines for other languages.
//!
//! Within one [`ABI`] version keys are only ever added, so both ends pass over keys they do not know.

pub mod adapter;
pub mod agreement;
mod completion;
pub mod divergence;
mod messages;
mod serve;
pub mod traits;
pub mod workload;

pub use completion::Completion;
pub use messages::{
    Artifact, Backend, Call, Capabilities, Description, Device, Failure, Identity, Image, Job,
    Message, Mode, Outcome, Plan, Prompt, Record, Reply, Request, Settings,
};
pub use serve::{Provider, serve};

/// The version of the protocol.
pub const ABI: u32 = 1;

/// A job's setting that holds further variables for the chat template. A provider that applies them
/// repeats it in its plan's settings.
pub const TEMPLATE_OPTIONS: &str = "template_options";
/// A job's setting that says whether a plain prompt begins with BOS, whatever the tokenizer would do.
/// A provider that applies it repeats it in its plan's settings.
pub const ADD_BOS: &str = "add_bos";
/// A job's setting that names the type of the matrix products' inputs: `f32` or `bf16`. A provider that
/// applies it gives that name as [`COMPUTE_DTYPE`].
pub const PRECISION: &str = "precision";
/// The setting of an identity or a plan that names the type of the matrix products' inputs.
pub const COMPUTE_DTYPE: &str = "compute_dtype";
/// A plan has this setting if part of the model does not fit the GPUs, and runs from the host's memory.
/// The jobs that follow then have it too.
pub const OFFLOADED: &str = "offloaded";
/// If a checked job has this setting, a provider may give its plan the same one, with the first
/// prompt as the chat template renders it. The prompt is only displayed.
pub const FIRST_PROMPT: &str = "first_prompt";
/// If a checked job has this setting, a provider may give its plan the same one, with the number of
/// tokens in each record's prompt. A server's counts are compared with these numbers.
pub const PROMPT_TOKENS: &str = "prompt_tokens";
