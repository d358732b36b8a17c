//! A PEFT adapter on its base model.
//!
//! Such an artifact has a format of its own, so that a provider which knows nothing of adapters cannot
//! score the base in its place. Its `folder` and `files` are the base's, and its `support` holds the
//! adapter's files by name. Together they read as one snapshot, and no name is in both.

/// The artifact's format.
pub const FORMAT: &str = "peft_adapter";
/// The file that says what the adapter is.
pub const CONFIG: &str = "adapter_config.json";
/// The file of the adapter's tensors.
pub const WEIGHTS: &str = "adapter_model.safetensors";
