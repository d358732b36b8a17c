//! The protocol between Pairproof and a model runtime.
//!
//! A provider is an executable that reads one [`Request`] per line on stdin and writes [`Reply`]
//! lines on stdout. In Rust, implement [`Provider`] and call [`serve`]. `docs/providers.md` describes
//! the lines for other languages.
//!
//! Within one [`ABI`] version keys are only ever added, so both ends pass over keys they do not know.

mod completion;
mod messages;
mod serve;

pub use completion::Completion;
pub use messages::{
    Artifact, Backend, Call, Capabilities, Description, Device, Failure, Identity, Image, Job,
    Message, Mode, Outcome, Plan, Prompt, Record, Reply, Request, Settings,
};
pub use serve::{Provider, serve};

/// The version of the protocol.
pub const ABI: u32 = 1;
