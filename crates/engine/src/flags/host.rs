//! The flags for workers on this machine.

use std::path::PathBuf;

/// What a provider needs to run on this machine.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct HostFlags {
    /// cpu, cuda for all GPUs, or some such as cuda:0,1 [default: cpu; for an engine, cuda]
    #[arg(long, value_name = "DEVICE", help_heading = "Workers")]
    pub device: Option<String>,
    /// The interpreter for the Python providers [default: python3 on PATH] [env: PAIRPROOF_PYTHON]
    #[arg(long, value_name = "FILE", help_heading = "Workers")]
    pub python: Option<PathBuf>,
    /// A TensorRT-LLM engine's tokenizer: the model folder that it was built from, or a contract
    #[arg(long, value_name = "PATH", help_heading = "Workers")]
    pub engine_tokenizer: Option<PathBuf>,
    /// A further folder that workers may read, such as a provider's interpreter; may be repeated
    #[arg(long, value_name = "DIR", help_heading = "Workers")]
    pub allow_read: Vec<PathBuf>,
}
