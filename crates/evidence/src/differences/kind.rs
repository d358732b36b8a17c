//! The kinds of cause, by the names that `--allow` takes.

use pairproof_canon::{Error, Result, error};
use serde::{Deserialize, Serialize};

/// The part of a model, or of its serving, that a cause or a check is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CauseKind {
    /// A setting of the architecture.
    Config,
    /// The subject's context shrank, it is worse far into a text, or a server cut a prompt.
    Context,
    /// The subject does not end its turn, or more of its answers are cut off.
    Ending,
    /// A server does not keep to `max_tokens`, or `finish_reason` is untrue.
    Length,
    /// One model answered for both sides, or several for one.
    Model,
    /// The subject shows its users reasoning that the baseline keeps apart.
    Reasoning,
    /// The sides state other defaults for sampling, or a server samples otherwise than it is asked to.
    Sampling,
    /// A stop string does not end a server's answer.
    Stop,
    /// A server's streams do not add up to its whole replies.
    Streaming,
    /// A server's answer does not keep to `response_format`.
    StructuredOutput,
    /// The subject's chat template renders other turns.
    Template,
    /// The subject's tokenizer loses text or a marker, or splits text in a way that does harm.
    Tokenizer,
    /// A server's calls are missing, or a client cannot use them.
    Tools,
    /// The weights. Only a margin accepts their loss, so `--allow` does not take this kind.
    Weights,
}

impl CauseKind {
    /// The kinds that `--allow` takes, with their names.
    pub const ALLOWABLE: [(Self, &str); 13] = [
        (Self::Config, "config"),
        (Self::Context, "context"),
        (Self::Ending, "ending"),
        (Self::Length, "length"),
        (Self::Model, "model"),
        (Self::Reasoning, "reasoning"),
        (Self::Sampling, "sampling"),
        (Self::Stop, "stop"),
        (Self::Streaming, "streaming"),
        (Self::StructuredOutput, "structured_output"),
        (Self::Template, "template"),
        (Self::Tokenizer, "tokenizer"),
        (Self::Tools, "tools"),
    ];
}

impl std::fmt::Display for CauseKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(Self::ALLOWABLE.get(*self as usize).map_or("weights", |it| it.1))
    }
}

impl std::str::FromStr for CauseKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALLOWABLE.iter().find(|(_, own)| *own == name).map(|(kind, _)| *kind);
        found.ok_or_else(|| error!("the kinds are {}", Self::ALLOWABLE.map(|it| it.1).join(", ")))
    }
}
