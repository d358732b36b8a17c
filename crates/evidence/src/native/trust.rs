//! What a verifier expects of native evidence.

use pairproof_canon::{Digest, Result, constant, json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Policy;
use crate::Sides;
use crate::trust::{Profile, ProfilePolicy, ProfileVerifier};

constant!(ProfileFormat = "invarlock/trust-inputs-v1");

/// What the verifier expects a pack to hold. None of it may be taken from the pack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Anchors {
    /// The digests of the models' identities.
    pub artifact_digests: Sides<Digest>,
    /// The fingerprint of the signer's key.
    pub pack_signer_fingerprint: Digest,
    /// The digest of the policy's bytes.
    pub policy_digest: Digest,
    /// The digest of the normalized request, which pins the settings too. Mandatory only for `llama_cpp`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_digest: Option<Digest>,
    /// The digests of the images.
    pub runtime_digests: Sides<Digest>,
    /// The digest of the schedule.
    pub schedule_digest: Digest,
}

impl Anchors {
    /// Each anchor that there is, by name.
    pub fn named(&self) -> Vec<(&'static str, Digest)> {
        let always = [
            ("signer", self.pack_signer_fingerprint),
            ("baseline artifact", self.artifact_digests.baseline),
            ("subject artifact", self.artifact_digests.subject),
            ("schedule", self.schedule_digest),
            ("policy", self.policy_digest),
            ("baseline runtime", self.runtime_digests.baseline),
            ("subject runtime", self.runtime_digests.subject),
        ];
        always.into_iter().chain(self.request_digest.map(|digest| ("request", digest))).collect()
    }
}

/// Anchors, and the policy itself, which a native pack does not carry.
#[derive(Clone, Debug)]
pub struct Expectation {
    /// The anchors.
    pub anchors: Anchors,
    /// The verifier's own policy.
    pub policy: Policy,
}

/// A verifier's trust as one file.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TrustProfile {
    /// Authorizes the reference implementation's Python plug-ins. Has no effect in Pairproof.
    allow_installed_scorers: bool,
    anchors: ProfileAnchors,
    format: ProfileFormat,
    policy: ProfilePolicy,
    verifier: ProfileVerifier,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ProfileAnchors {
    baseline_artifact_digest: Digest,
    baseline_runtime_digest: Digest,
    evidence_signer_fingerprint: Digest,
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    request_digest: Option<Digest>,
    schedule_digest: Digest,
    subject_artifact_digest: Digest,
    subject_runtime_digest: Digest,
}

impl TrustProfile {
    /// A profile that expects these anchors.
    pub fn new(anchors: &Anchors, policy: ProfilePolicy, verifier: ProfileVerifier) -> Self {
        let anchors = ProfileAnchors {
            baseline_artifact_digest: anchors.artifact_digests.baseline,
            baseline_runtime_digest: anchors.runtime_digests.baseline,
            evidence_signer_fingerprint: anchors.pack_signer_fingerprint,
            request_digest: anchors.request_digest,
            schedule_digest: anchors.schedule_digest,
            subject_artifact_digest: anchors.artifact_digests.subject,
            subject_runtime_digest: anchors.runtime_digests.subject,
        };
        Self {
            allow_installed_scorers: false,
            anchors,
            format: ProfileFormat::Tag,
            policy,
            verifier,
        }
    }
}

impl Profile for TrustProfile {
    type Expected = Expectation;

    fn parts(&self) -> (&ProfilePolicy, &ProfileVerifier) {
        (&self.policy, &self.verifier)
    }

    fn expected(&self, policy: &[u8]) -> Result<Expectation> {
        let (policy, given) = (Policy::parse(policy)?, &self.anchors);
        let anchors = Anchors {
            artifact_digests: Sides {
                baseline: given.baseline_artifact_digest,
                subject: given.subject_artifact_digest,
            },
            pack_signer_fingerprint: given.evidence_signer_fingerprint,
            policy_digest: policy.digest,
            request_digest: given.request_digest,
            runtime_digests: Sides {
                baseline: given.baseline_runtime_digest,
                subject: given.subject_runtime_digest,
            },
            schedule_digest: given.schedule_digest,
        };
        Ok(Expectation { anchors, policy })
    }
}
