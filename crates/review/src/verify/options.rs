//! The options of `verify`.

use std::path::PathBuf;

use pairproof_canon::Digest;
use pairproof_evidence::Sides;
use pairproof_evidence::captured::FULL_DRAW_BUDGET;

use crate::Scorers;

/// What to verify, and against what.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VerifyOptions {
    /// The pack, or the folder that `compare` wrote, which may hold a pack for each of several tasks.
    pub evidence: PathBuf,
    /// What the caller expects.
    pub trust: TrustSource,
    /// A new file for the receipt, outside the pack. For several tasks, a new folder.
    pub receipt: PathBuf,
    /// The most resampling draws to spend.
    pub max_bootstrap_draws: u64,
    /// For native evidence, the scorers that may run.
    pub scorers: Scorers,
    /// Whether a version 1 native report is replayed. That version lets a signer turn a failure into a pass.
    pub allow_report_v1: bool,
}

/// Where a verifier's expectations come from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum TrustSource {
    /// A trust profile, or the folder of profiles that `anchors` wrote.
    Profile(PathBuf),
    /// Expectations given one by one, without a profile.
    Explicit(Box<ExplicitTrust>),
}

/// A verifier's expectations, one by one.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ExplicitTrust {
    /// The verifier's own copy of the policy.
    pub policy: Option<PathBuf>,
    /// For captured evidence, the digests of the two runs.
    pub runs: Sides<Option<Digest>>,
    /// For native evidence, the digests of the two models' identities.
    pub artifacts: Sides<Option<Digest>>,
    /// For native evidence, the digests of the two images.
    pub runtimes: Sides<Option<Digest>>,
    /// For native evidence, the digest of the schedule.
    pub schedule: Option<Digest>,
    /// The digest of the normalized request. Native evidence needs it only for `llama_cpp`.
    pub request: Option<Digest>,
    /// The fingerprint of the signer's key.
    pub signer: Option<Digest>,
    /// The name to sign the receipt under.
    pub verifier_identity: Option<String>,
    /// The key to sign the receipt with.
    pub verifier_key: Option<PathBuf>,
}

impl VerifyOptions {
    /// Options that verify a pack within the default resampling budget.
    pub fn new(
        evidence: impl Into<PathBuf>,
        trust: TrustSource,
        receipt: impl Into<PathBuf>,
    ) -> Self {
        let (evidence, receipt) = (evidence.into(), receipt.into());
        Self {
            evidence,
            trust,
            receipt,
            max_bootstrap_draws: FULL_DRAW_BUDGET,
            scorers: Scorers::default(),
            allow_report_v1: false,
        }
    }
}
