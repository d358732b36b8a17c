//! Which tensors cause a subject's divergence from the baseline.

use serde::Serialize;

/// What restoring parts of a subject does. Divergences are in nats a token.
#[derive(Clone, Debug, Serialize)]
pub struct Effect {
    /// The subject's divergence as it is.
    pub divergence: f64,
    /// How many tokens each figure rests on.
    pub tokens: usize,
    /// Each part that was restored by itself, the most recovered for each added megabyte first.
    pub parts: Vec<Restored>,
    /// The tensors that are worth raising, unless none is.
    pub proposal: Option<Proposal>,
}

/// One tensor, layer or kind of tensor, restored to the baseline's values.
#[derive(Clone, Debug, Serialize)]
pub struct Restored {
    /// The part's name, in the subject's own format.
    pub name: String,
    /// How many changed tensors it has.
    pub tensors: usize,
    /// The bytes that a finer type for them would add.
    pub added_bytes: u64,
    /// By how much the divergence falls. It is negative if it rises.
    pub recovered: f64,
}

/// A set of tensors to raise, run together on texts that had no part in choosing it.
#[derive(Clone, Debug, Serialize)]
pub struct Proposal {
    /// The tensors' names, in the subject's own format.
    pub tensors: Vec<String>,
    /// The bytes that they would add.
    pub added_bytes: u64,
    /// The subject's divergence on those texts.
    pub before: f64,
    /// The same with the set restored.
    pub after: f64,
    /// The arguments that make `llama-quantize` raise the set.
    pub overrides: Vec<String>,
}

impl Restored {
    /// The divergence that is recovered for each added megabyte.
    pub fn for_each_megabyte(&self) -> f64 {
        self.recovered / (self.added_bytes.max(1) as f64 / 1e6)
    }
}
