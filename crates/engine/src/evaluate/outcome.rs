//! What `evaluate` and its preflight return.

use std::path::PathBuf;

use pairproof_canon::Digest;
use pairproof_review::Json;

/// Published evidence.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Evaluated {
    /// The evidence's folder.
    pub evidence: PathBuf,
    /// If jobs scored a native request, the captured request that anchors are derived from.
    pub captured_request: Option<PathBuf>,
    /// The manifest's digest, by which receipts name the evidence.
    pub manifest_digest: Digest,
    /// The signed decision, in the format's words.
    pub decision: String,
    /// Whether the signed decision is a pass.
    pub policy_met: bool,
    /// What `--json` prints.
    pub json: Json,
}

/// A request that is ready to be evaluated.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Preflight {
    /// How many record pairs the request has.
    pub record_count: usize,
    /// Where the request's evidence would go.
    pub output: PathBuf,
    /// What `--json` prints.
    pub json: Json,
}
