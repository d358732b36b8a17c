//! Who judged a pair of runs, and by what.

use pairproof_canon::json::{self, Map};
use pairproof_canon::{Digest, Result};
use serde::{Deserialize, Serialize};

use crate::captured::Run;

const KEY: &str = "pairproof_judge";

/// The judge's identity and instructions, in the context of the baseline's first record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Judge {
    /// The edition of the prompts and the controls.
    pub edition: u32,
    /// A server's URL and model, a pinned `hf://` id, or a file's name.
    pub name: String,
    /// The digest of the model's files, or of the server's URL and model.
    pub digest: Digest,
    /// The provider's name.
    pub provider: String,
    /// A server's parameters, or what a provider reports.
    pub settings: Map,
    /// The models that a server's replies name.
    pub models: Vec<String>,
    /// What makes an answer better.
    pub rubric: String,
    /// Whether a pair without a readable reply counts as the subject's loss, and not as missing.
    pub forfeits: bool,
}

impl Judge {
    /// The edition that this program writes and verifies.
    pub const EDITION: u32 = 1;

    /// The judge of a baseline's run. Like the rest of the run, it is only the signer's claim.
    pub fn of(baseline: &Run) -> Option<Self> {
        baseline.remark(KEY)
    }

    pub(super) fn record_in(&self, baseline: &mut Run) -> Result<()> {
        json::convert(self).map(|value| baseline.add_remark(KEY, value))
    }
}
