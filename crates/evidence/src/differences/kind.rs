//! The kinds of difference, by the names that `--allow` takes.

use pairproof_canon::{Error, Result, error};
use serde::{Deserialize, Serialize};

/// The kinds of [`Difference`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DifferenceKind {
    /// The subject's context shrank, or a server cut a prompt.
    Context,
    /// The subject does not end its turn, or more of its answers are cut off.
    Ending,
    /// One model answered for both sides, or several for one.
    Model,
    /// The subject shows its users reasoning that the baseline keeps apart.
    Reasoning,
    /// The sides state other defaults for sampling.
    Sampling,
    /// The subject's chat template renders other turns or markers.
    Template,
    /// The subject's tokenizer loses text, or splits it in a way that does harm.
    Tokenizer,
}

impl DifferenceKind {
    /// Every kind, with its name.
    pub const ALL: [(Self, &str); 7] = [
        (Self::Context, "context"),
        (Self::Ending, "ending"),
        (Self::Model, "model"),
        (Self::Reasoning, "reasoning"),
        (Self::Sampling, "sampling"),
        (Self::Template, "template"),
        (Self::Tokenizer, "tokenizer"),
    ];
}

impl std::fmt::Display for DifferenceKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(Self::ALL[*self as usize].1)
    }
}

impl std::str::FromStr for DifferenceKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.iter().find(|(_, own)| *own == name).map(|(kind, _)| *kind);
        found.ok_or_else(|| error!("the kinds are {}", Self::ALL.map(|it| it.1).join(", ")))
    }
}
