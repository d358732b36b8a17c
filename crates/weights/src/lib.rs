//! What weight files hold, without loading them: their headers, and the record of how two differ.

mod diagnosis;
mod effect;
pub mod gguf;
pub mod safetensors;

pub use diagnosis::{Compared, Diagnosis, Skipped, TensorChange};
pub use effect::{Effect, Proposal, Restored};
