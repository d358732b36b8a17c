//! What weight files hold, without loading them: their headers, and the record of how two differ.

mod diagnosis;
pub mod gguf;
pub mod safetensors;

pub use diagnosis::{Compared, Diagnosis, Skipped, TensorChange};
