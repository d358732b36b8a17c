//! How much of a subject's answer the baseline would have written too, as a record holds it.

use pairproof_canon::{Context, Result, ensure, json};
use serde::{Deserialize, Serialize};

use crate::captured::Record;

/// One answer's figures. The baseline's are those of a model that agrees with itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Agreed {
    /// How many positions count.
    pub tokens: u64,
    /// At how many of them, before any break, the baseline would have chosen the same.
    pub agreed: u64,
    /// The total by which the answer's tokens are less likely than the baseline's first choices.
    pub nats: f64,
    /// The answer with its reasoning, as the baseline read it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// Where it first leaves the baseline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first: Option<Parting>,
    /// Where it first leaves the baseline by more than rounding explains.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub broke: Option<Parting>,
}

/// A position at which the baseline would have chosen otherwise.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parting {
    /// How many bytes of the text come before it.
    pub at: usize,
    /// The baseline's choice. It is empty if the baseline would have ended.
    pub baseline: String,
    /// By how much the subject's choice is less likely.
    pub nats: f64,
}

impl Agreed {
    /// The metric's name, and the key of a record's context that holds this.
    pub const NAME: &str = "agreement";

    /// Fails unless the record has figures that are possible.
    pub fn of(record: &Record) -> Result<Self> {
        let own: Self = json::convert(&record.context.get(Self::NAME)).within(Self::NAME)?;
        let mut partings = own.first.iter().chain(&own.broke);
        ensure!(
            own.tokens > 0
                && own.agreed <= own.tokens
                && partings.all(|parting| own.text.is_char_boundary(parting.at)),
            "`{}` is not possible",
            Self::NAME
        );
        Ok(own)
    }

    /// The share of its positions that agree.
    pub fn score(&self) -> f64 {
        self.agreed as f64 / self.tokens as f64
    }
}
