//! What a receipt for captured evidence says.

use pairproof_canon::{Digest, Result, constant, ensure, json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::comparison::Assurance;
use super::manifest::PackFormat;
use super::{Anchors, Captured, Decision, Failure, Kind, Name, ReplayStatus, VerifiedPack};
use crate::receipt::{PolicyVerdict, Statement, Verifier};
use crate::{Fault, trust::Trust};

constant!(StatementFormat = "invarlock/evidence-verification-receipt-v3");
constant!(CapturedComparison = "captured_comparison");
constant!(CapturedRun = "captured_run");

/// A verifier's word on one captured pack.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CapturedStatement {
    /// What the verifier expected.
    pub anchors: Anchors,
    format: StatementFormat,
    kind: Captured,
    pack_format: PackFormat,
    pack_manifest_digest: Digest,
    /// How far the replay got.
    pub replay_status: ReplayStatus,
    #[serde(deserialize_with = "json::nullable")]
    scoring_assurance: Option<Vec<RowAssurance>>,
    subject: Subject,
    /// What the verifier found.
    pub verdict: Verdict,
    verification_scope: CapturedComparison,
    verifier: Verifier,
}

/// What a verifier found. Only `ok` means acceptance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Verdict {
    /// The comparison's decision, if the evidence is sound.
    #[serde(deserialize_with = "json::nullable")]
    pub decision: Option<Decision>,
    /// Whether the evidence is sound.
    pub integrity_ok: bool,
    /// Whether the evidence is sound and passes the policy.
    pub ok: bool,
    /// Whether the evidence passes the policy. Null unless the evidence is sound.
    #[serde(deserialize_with = "json::nullable")]
    pub policy_verdict: Option<PolicyVerdict>,
    /// The exit code.
    pub verification_status: u8,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RowAssurance {
    kind: Kind,
    name: Name,
    scoring_assurance: Assurance,
    slice: Name,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Subject {
    kind: CapturedRun,
    run_digest: Digest,
}

impl CapturedStatement {
    /// The statement for an outcome. An accepting statement can only be made from a [`VerifiedPack`].
    pub fn new(
        pack_manifest_digest: Digest,
        trust: &Trust<Anchors>,
        outcome: &Result<VerifiedPack, Failure>,
    ) -> Self {
        let assurance = |pack: &VerifiedPack| {
            let rows = pack.comparison().rows.iter().map(|row| RowAssurance {
                kind: row.kind,
                name: row.name.clone(),
                scoring_assurance: row.scoring_assurance,
                slice: row.slice.clone(),
            });
            rows.collect()
        };
        let (verdict, replay_status) = match outcome {
            Ok(pack) => (Verdict::decided(pack.comparison().decision), ReplayStatus::Completed),
            Err(failure) => (Verdict::rejected(failure.rejection.fault), failure.replay),
        };
        Self {
            anchors: trust.expected,
            format: StatementFormat::Tag,
            kind: Captured::Tag,
            pack_format: PackFormat::Tag,
            pack_manifest_digest,
            replay_status,
            scoring_assurance: outcome.as_ref().ok().map(assurance),
            subject: Subject {
                kind: CapturedRun::Tag,
                run_digest: trust.expected.subject_run_digest,
            },
            verdict,
            verification_scope: CapturedComparison::Tag,
            verifier: trust.verifier.clone(),
        }
    }
}

impl Statement for CapturedStatement {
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
        vec![
            ("signer", self.anchors.signer_fingerprint),
            ("policy", self.anchors.policy_digest),
            ("baseline run", self.anchors.baseline_run_digest),
            ("subject run", self.anchors.subject_run_digest),
        ]
    }

    fn check(&self) -> Result<()> {
        let coherent = match self.verdict.decision {
            Some(decision) => {
                self.verdict == Verdict::decided(decision)
                    && self.replay_status == ReplayStatus::Completed
                    && self.scoring_assurance.is_some()
            }
            None => {
                [Fault::Malformed, Fault::Integrity].map(Verdict::rejected).contains(&self.verdict)
            }
        };
        ensure!(coherent, "its verdict contradicts itself");
        self.anchors.subject_run_digest.demand("its subject", self.subject.run_digest)
    }
}

impl Verdict {
    fn decided(decision: Decision) -> Self {
        let ok = decision == Decision::Pass;
        Self {
            decision: Some(decision),
            integrity_ok: true,
            ok,
            policy_verdict: Some(if ok { PolicyVerdict::Pass } else { PolicyVerdict::Fail }),
            verification_status: if ok { 0 } else { 7 },
        }
    }

    fn rejected(fault: Fault) -> Self {
        let verification_status = fault.status();
        Self {
            decision: None,
            integrity_ok: false,
            ok: false,
            policy_verdict: None,
            verification_status,
        }
    }
}
