//! What a check-up tested, and what it did not.

use serde::Serialize;

use crate::differences::{CauseKind, Change};

/// All of a check-up that is not a row.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CheckupSummary {
    /// What the subject was held to.
    pub change: Change,
    /// Whether the files suggested that, and no flag said otherwise.
    pub change_assumed: bool,
    /// Whether the subject is a server.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub served: bool,
    /// Whether an exact check found a fault, so that nothing was scored.
    pub ended_early: bool,
    /// The exact checks that applied.
    pub exact: Vec<ExactCheck>,
    /// What no check covered, each as a phrase.
    pub not_tested: Vec<String>,
    /// For a subject that is judged by NLL, its divergence from the baseline in nats a token, if that is known.
    pub moved: Option<f64>,
    /// The loss along the long document.
    pub by_position: Vec<Stretch>,
}

/// The exact checks of one kind.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ExactCheck {
    /// The kind.
    pub kind: CauseKind,
    /// What was compared, as a phrase.
    pub compared: String,
    /// What was found.
    pub result: ExactResult,
}

/// What the exact checks of one kind found, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ExactResult {
    /// Nothing.
    Sound,
    /// A difference that the signer accepted.
    Allowed,
    /// A difference that blocks a pass.
    Differs,
    /// A fault.
    Fault,
}

/// One stretch of the long document. A loss is a divergence, or a rise in NLL as a share of the
/// baseline's on the stretch by itself.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Stretch {
    /// About how many tokens precede it.
    pub position: usize,
    /// The loss on it, after all that precedes it.
    pub loss: f64,
    /// The loss on it, after only a few words.
    pub alone: f64,
}
