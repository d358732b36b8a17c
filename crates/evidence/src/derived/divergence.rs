//! How far a subject's predictions are from the baseline's, as a record holds it.

use pairproof_canon::{Context, Result, ensure, json};
use serde::{Deserialize, Serialize};

use crate::captured::Record;

/// One record's figures. The baseline's are those of a model against itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Diverged {
    /// How many positions were compared.
    pub tokens: u64,
    /// Their total divergence.
    pub nats: f64,
    /// At how many of them both sides have the same first choice.
    pub same_top: u64,
    /// The log-likelihood of the baseline's tokens.
    pub logprob_sum: f64,
    /// The positions that diverge most, the worst first. Each has some text before it for its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub worst: Vec<DivergedToken>,
    /// In the few worst records, the positions around the worst.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub passage: Vec<DivergedToken>,
    /// In the first record, the figures of all positions of the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quantiles: Option<Quantiles>,
}

/// One position.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DivergedToken {
    /// Its divergence.
    pub nats: f64,
    /// Its text.
    pub text: String,
    /// The baseline's first choice.
    pub baseline: String,
    /// The subject's, unless that is the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
}

/// Quantiles of the positions' divergences.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Quantiles {
    /// The median.
    pub median: f64,
    /// The 99th percentile.
    pub p99: f64,
}

impl Diverged {
    /// The key of a record's context that holds it.
    pub const KEY: &str = "divergence";
    /// The unit of its score.
    pub const UNIT: &str = "nats/token";

    /// Fails unless the record has figures that are possible.
    pub fn of(record: &Record) -> Result<Self> {
        let own: Self = json::convert(&record.context.get(Self::KEY)).within(Self::KEY)?;
        ensure!(
            own.tokens > 0 && own.nats >= 0.0 && own.same_top <= own.tokens,
            "`{}` is not possible",
            Self::KEY
        );
        Ok(own)
    }

    /// The mean over its positions.
    pub fn score(&self) -> f64 {
        self.nats / self.tokens as f64
    }
}
