//! The reference's acceptance predicate, which attests a native pack.

use pairproof_canon::{Context, Digest, Result, constant, error, json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::manifest::PackFormat;
use super::schedule::{DatasetIdentity, ScheduleFormat};
use super::words::Slug;
use super::{ArtifactIdentity, AuthenticatedPack, Binding, NativeStatement, SideFiles};
use super::{report, statement};
use crate::attestation::{AttestedModel, Claims, DigestKind, EmbeddedReceipt, Issue, Predicate};
use crate::attestation::{ReceiptFacts, Signers, Timestamps, decode, encode};
use crate::receipt::{Identity, Statement};
use crate::{Side, Sides};

const FIRST_VERSION: &str =
    "Its report is of version 1, with which a signer can turn a failure into a pass.";

constant!(AcceptanceFormat = "invarlock/acceptance-predicate-v2");

/// A receipt, with what it pins spelled out.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AcceptancePredicate {
    baseline: AttestedArtifact,
    contracts: Contracts,
    evaluation_source: EvaluationSource,
    format: AcceptanceFormat,
    metric: AttestedMetric,
    policy: NamedPolicy,
    receipt: EmbeddedReceipt,
    signers: Signers,
    subject: AttestedArtifact,
    technical_verdict: statement::Verdict,
    timestamps: Timestamps,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AttestedArtifact {
    artifact_digest: Digest,
    artifact_format: String,
    artifact_identity: ArtifactIdentity,
    artifact_identity_digest: Digest,
    artifact_identity_payload: String,
    digest_kind: String,
    name: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Contracts {
    comparison_report: report::Version,
    evidence_pack: PackFormat,
    invarlock_release: String,
    receipt: statement::Version,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct EvaluationSource {
    identity: DatasetIdentity,
    identity_digest: Digest,
    schedule_digest: Digest,
    schedule_format: ScheduleFormat,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AttestedMetric {
    kind: MetricKind,
    name: Slug,
    #[serde(deserialize_with = "json::nullable")]
    scorer: Option<AttestedScorer>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum MetricKind {
    BuiltInMetric,
    ScorerExtension,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AttestedScorer {
    configuration_sha256: Digest,
    descriptor_sha256: Digest,
    scorer_id: String,
    scorer_version: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NamedPolicy {
    digest: Digest,
    identity: Identity,
}

impl AcceptancePredicate {
    /// Without `policy_identity`, the policy is named after its digest.
    pub fn new(
        pack: &AuthenticatedPack,
        receipt: EmbeddedReceipt,
        issue: Issue,
        policy_identity: Option<Identity>,
    ) -> Result<Self> {
        let statement: NativeStatement = receipt.open()?;
        let Sides { baseline, subject } = Sides::try_new(|side| {
            AttestedArtifact::new(pack.files.bytes(&SideFiles::paths(side).identity)?).within(side)
        })?;
        let digest = pack.claims().policy_digest;
        let named_by_digest = || format!("policy-{:.12}", digest.hex()).parse();
        Ok(Self {
            baseline,
            contracts: Contracts::new(pack.report().format, &statement),
            evaluation_source: EvaluationSource::new(
                &pack.schedule().dataset_identity,
                &statement,
            )?,
            format: AcceptanceFormat::Tag,
            metric: AttestedMetric::new(pack)?,
            policy: NamedPolicy {
                digest,
                identity: policy_identity.map_or_else(named_by_digest, Ok)?,
            },
            receipt,
            signers: Signers::new(issue.signer, statement.verifier()),
            subject,
            technical_verdict: statement.verdict,
            timestamps: issue.timestamps,
        })
    }

    /// This predicate, with all that follows from the receipt and the identities derived again.
    fn derived(&self, statement: &NativeStatement) -> Result<Self> {
        let artifact = |side: Side, stated: &AttestedArtifact| -> Result<_> {
            let artifact = AttestedArtifact::new(&decode(&stated.artifact_identity_payload)?)?;
            statement.anchors.artifact_digests[side].demand(
                format_args!("its {side} is not the receipt's"),
                artifact.artifact_identity_digest,
            )?;
            Ok(artifact)
        };
        Ok(Self {
            baseline: artifact(Side::Baseline, &self.baseline)?,
            contracts: Contracts::new(self.contracts.comparison_report, statement),
            evaluation_source: EvaluationSource::new(&self.evaluation_source.identity, statement)?,
            policy: NamedPolicy { digest: statement.anchors.policy_digest, ..self.policy.clone() },
            signers: Signers::new(self.signers.envelope.clone(), statement.verifier()),
            subject: artifact(Side::Subject, &self.subject)?,
            technical_verdict: statement.verdict,
            ..self.clone()
        })
    }
}

impl Predicate for AcceptancePredicate {
    const TYPE: &str = "https://invarlock.dev/attestations/acceptance/v2";

    fn claims(&self) -> Result<Claims> {
        let statement: NativeStatement = self.receipt.open()?;
        let receipt = ReceiptFacts::of(&statement)?;
        json::demand_same(&self.derived(&statement)?, self).within("it contradicts its receipt")?;
        self.timestamps.check()?;
        let is_first_version = self.contracts.comparison_report == report::Version::V1;
        Ok(Claims {
            predicate_type: Self::TYPE,
            contract_version: self.contracts.invarlock_release.clone(),
            models: Sides { baseline: &self.baseline, subject: &self.subject }.map(|artifact| {
                AttestedModel {
                    name: artifact.name.clone(),
                    digest: artifact.artifact_digest,
                    digest_kind: DigestKind::Model,
                }
            }),
            signers: self.signers.clone(),
            issued_at: self.timestamps.attestation_issued_at,
            receipts: vec![receipt],
            margins: Vec::new(),
            verdict: None,
            warnings: Vec::from_iter(is_first_version.then(|| FIRST_VERSION.to_owned())),
        })
    }
}

impl AttestedArtifact {
    /// Builds the artifact from the bytes of an identity file.
    fn new(file: &[u8]) -> Result<Self> {
        let identity: ArtifactIdentity = json::from_exact(file)?;
        let digest_kind = match identity {
            ArtifactIdentity::Hf(_) => "hf_snapshot_tree_sha256",
            ArtifactIdentity::Gguf(_) => "file_sha256",
            ArtifactIdentity::TensorRt(_) => "tensorrt_llm_engine_tree_sha256",
        };
        let artifact_digest = (identity.contents()).ok_or_else(|| {
            error!("only a revision pins it, and an attestation needs its digest")
        })?;
        Ok(Self {
            artifact_digest,
            artifact_format: identity.format().to_owned(),
            artifact_identity_digest: Digest::of(file),
            artifact_identity_payload: encode(file),
            digest_kind: digest_kind.to_owned(),
            name: identity.model_id().to_owned(),
            artifact_identity: identity,
        })
    }
}

impl Contracts {
    fn new(comparison_report: report::Version, statement: &NativeStatement) -> Self {
        let release = match comparison_report {
            report::Version::V1 | report::Version::V2 => "0.13.0",
            report::Version::V3 => "0.15.0",
        };
        Self {
            comparison_report,
            evidence_pack: PackFormat::Tag,
            invarlock_release: release.to_owned(),
            receipt: statement.format,
        }
    }
}

impl EvaluationSource {
    fn new(identity: &DatasetIdentity, statement: &NativeStatement) -> Result<Self> {
        Ok(Self {
            identity: identity.clone(),
            identity_digest: Digest::of(json::to_line(identity)?),
            schedule_digest: statement.anchors.schedule_digest,
            schedule_format: ScheduleFormat::Tag,
        })
    }
}

impl AttestedMetric {
    fn new(pack: &AuthenticatedPack) -> Result<Self> {
        let scorer = pack.request().comparison.scorer_extension.as_ref();
        // The predicate's names have no dots, so a scorer goes by the last part of its id.
        let name = pack.report().metric.rsplit('.').next().unwrap_or_default();
        Ok(Self {
            kind: scorer.map_or(MetricKind::BuiltInMetric, |_| MetricKind::ScorerExtension),
            name: name.parse()?,
            scorer: scorer.map(AttestedScorer::new),
        })
    }
}

impl AttestedScorer {
    fn new(binding: &Binding) -> Self {
        Self {
            configuration_sha256: binding.configuration_sha256.0,
            descriptor_sha256: binding.descriptor_sha256.0,
            scorer_id: binding.scorer_id.to_string(),
            scorer_version: binding.scorer_version.to_string(),
        }
    }
}
