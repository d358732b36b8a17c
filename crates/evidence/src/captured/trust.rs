//! What a verifier expects of captured evidence.

use pairproof_canon::{Digest, Result, constant};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Captured, Digests, Policy};
use crate::trust::{Profile, ProfilePolicy, ProfileVerifier};

constant!(ProfileFormat = "invarlock/trust-inputs-v2");

/// What the verifier expects a pack to hold. None of it may be taken from the pack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Anchors {
    /// The digest of the baseline's run.
    pub baseline_run_digest: Digest,
    /// The digest of the policy.
    pub policy_digest: Digest,
    /// The digest of the normalized request.
    pub request_digest: Digest,
    /// The fingerprint of the signer's key.
    pub signer_fingerprint: Digest,
    /// The digest of the subject's run.
    pub subject_run_digest: Digest,
}

/// A verifier's trust as one file.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TrustProfile {
    anchors: ProfileAnchors,
    format: ProfileFormat,
    kind: Captured,
    policy: ProfilePolicy,
    verifier: ProfileVerifier,
}

impl TrustProfile {
    /// A profile that expects this comparison from this signer.
    pub fn new(
        digests: Digests,
        signer: Digest,
        policy: ProfilePolicy,
        verifier: ProfileVerifier,
    ) -> Self {
        let anchors = ProfileAnchors {
            baseline_run_digest: digests.baseline_run_digest,
            evidence_signer_fingerprint: signer,
            request_digest: digests.request_digest,
            subject_run_digest: digests.subject_run_digest,
        };
        Self { anchors, format: ProfileFormat::Tag, kind: Captured::Tag, policy, verifier }
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ProfileAnchors {
    baseline_run_digest: Digest,
    evidence_signer_fingerprint: Digest,
    request_digest: Digest,
    subject_run_digest: Digest,
}

impl Profile for TrustProfile {
    type Expected = Anchors;

    fn parts(&self) -> (&ProfilePolicy, &ProfileVerifier) {
        (&self.policy, &self.verifier)
    }

    fn expected(&self, policy: &[u8]) -> Result<Anchors> {
        Ok(Anchors {
            baseline_run_digest: self.anchors.baseline_run_digest,
            policy_digest: Policy::parse(policy)?.digest()?,
            request_digest: self.anchors.request_digest,
            signer_fingerprint: self.anchors.evidence_signer_fingerprint,
            subject_run_digest: self.anchors.subject_run_digest,
        })
    }
}
