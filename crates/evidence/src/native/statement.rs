//! What a receipt for native evidence says.

use pairproof_canon::{Digest, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Anchors, Expectation, VerifiedPack};
use crate::receipt::{PolicyVerdict, Statement, Verifier};
use crate::{Rejection, trust::Trust};

/// A verifier's word on one native pack.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NativeStatement {
    pub(super) anchors: Anchors,
    pub(super) format: Version,
    pack_manifest_digest: Digest,
    /// What the verifier found.
    pub verdict: Verdict,
    verifier: Verifier,
}

/// The receipt's version. Version 2 has an anchor for the request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(super) enum Version {
    #[serde(rename = "invarlock/evidence-verification-receipt-v1")]
    V1,
    #[serde(rename = "invarlock/evidence-verification-receipt-v2")]
    V2,
}

/// What a verifier found. Only `ok` means acceptance.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Verdict {
    /// Whether the evidence is sound.
    pub integrity_ok: bool,
    /// Whether the evidence is sound and passes the policy.
    pub ok: bool,
    /// Whether the evidence passes the policy. Pairproof writes null unless the evidence is sound.
    pub policy_verdict: Option<PolicyVerdict>,
    verification_status: u8,
}

impl NativeStatement {
    /// The statement for an outcome. An accepting statement can only be made from a [`VerifiedPack`].
    pub fn new(
        pack_manifest_digest: Digest,
        trust: &Trust<Expectation>,
        outcome: &Result<VerifiedPack, Rejection>,
    ) -> Self {
        let policy_verdict = outcome.as_ref().ok().map(|pack| pack.report().verdict);
        let ok = policy_verdict == Some(PolicyVerdict::Pass);
        let verification_status =
            outcome.as_ref().map_or_else(|it| it.fault.status(), |_| if ok { 0 } else { 7 });
        Self {
            anchors: trust.expected.anchors,
            format: Version::of(&trust.expected.anchors),
            pack_manifest_digest,
            verdict: Verdict {
                integrity_ok: outcome.is_ok(),
                ok,
                policy_verdict,
                verification_status,
            },
            verifier: trust.verifier.clone(),
        }
    }
}

impl Version {
    fn of(anchors: &Anchors) -> Self {
        anchors.request_digest.map_or(Self::V1, |_| Self::V2)
    }
}

impl Statement for NativeStatement {
    fn verifier(&self) -> &Verifier {
        &self.verifier
    }

    fn pack_manifest_digest(&self) -> Digest {
        self.pack_manifest_digest
    }

    fn status(&self) -> u8 {
        self.verdict.verification_status
    }

    fn pins(&self) -> Vec<(&'static str, Digest)> {
        self.anchors.named()
    }

    fn check(&self) -> Result<()> {
        let Verdict { integrity_ok, ok, policy_verdict, verification_status } = self.verdict;
        let coherent = matches!(
            (verification_status, ok, integrity_ok, policy_verdict),
            (0, true, true, Some(PolicyVerdict::Pass))
                | (7, false, true, Some(PolicyVerdict::Fail))
                | (4 | 6, false, false, _)
        );
        ensure!(coherent, "its verdict contradicts itself");
        ensure!(self.format == Version::of(&self.anchors), "its version does not fit its anchors");
        Ok(())
    }
}
