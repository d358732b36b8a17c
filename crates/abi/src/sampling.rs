//! How an answer's tokens are drawn, if not greedily.

use serde::{Deserialize, Serialize};

/// The filters apply in the order of the fields, each to what the one before has left, as in Transformers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sampling {
    /// What the logits are divided by. It is above 0.
    pub temperature: f64,
    /// Keeps this many of the likeliest tokens, or all if it is 0.
    pub top_k: usize,
    /// Keeps the fewest of the likeliest tokens that have this much of the probability.
    pub top_p: f64,
    /// Keeps the tokens that are at least this share as likely as the likeliest.
    pub min_p: f64,
    /// A draw depends only on this, the prompt's tokens and the position.
    pub seed: u32,
}

impl Default for Sampling {
    fn default() -> Self {
        Self { temperature: 1.0, top_k: 0, top_p: 1.0, min_p: 0.0, seed: 0 }
    }
}
