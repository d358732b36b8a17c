//! The six files that one side's worker leaves, and the rules that tie them together.

use pairproof_canon::{BareDigest, Context, Digest, Result, constant, json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::scoring::{ScoringRecord, check_records};
use super::{
    ArtifactIdentity, Assignment, ProviderReceipt, RuntimeManifest, Schedule, ScoringObservation,
    SideFiles, Slug,
};
use crate::{Side, pack::Files};

constant!(ReportFormat = "invarlock/runtime-side-report-v1");
constant!(ConfigFormat = "invarlock/runtime-side-config-v1");

/// The digests of one side's model, schedule and results.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SideReport {
    artifact_identity_sha256: BareDigest,
    format: ReportFormat,
    provider: Slug,
    record_count: usize,
    schedule_sha256: BareDigest,
    scoring_observation_sha256: BareDigest,
}

/// The role and the policy that a side ran for.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SideConfig {
    artifact_identity_sha256: BareDigest,
    format: ConfigFormat,
    policy_digest: Digest,
    provider: Slug,
    role: Side,
    schedule_sha256: BareDigest,
}

/// One side's sidecars, read and found to agree with each other, the request and the schedule.
#[derive(Clone, Debug)]
pub(super) struct Sidecars {
    pub(super) records: Vec<ScoringRecord>,
    pub(super) record_digests: Vec<Digest>,
    pub(super) receipt: ProviderReceipt,
    /// The artifact anchor: the digest of the identity's file.
    pub(super) artifact: Digest,
}

impl Sidecars {
    /// Reads the sidecars from a pack's files. Each must be what its writer would derive from the rest.
    pub(super) fn read(files: &Files, job: &Assignment, schedule: &Schedule) -> Result<Self> {
        let paths = SideFiles::paths(job.side);
        let identity: ArtifactIdentity = files.parse(&paths.identity, json::from_exact)?;
        let digests = paths.clone().try_map(|path| files.digest(&path).map(BareDigest))?;
        let model = BareDigest::of_json(&identity)?;
        let (records, record_digests) = files.parse(&paths.observation, |bytes| {
            let stated: ScoringObservation = json::from_exact(bytes)?;
            check_records(&stated.records, schedule, job.metric)?;
            stated.into_records(job, model)
        })?;
        let receipt = files.parse(&paths.receipt, |bytes| {
            let receipt: ProviderReceipt = json::from_exact(bytes)?;
            json::demand_same(&identity, &receipt.artifact_identity).within("its identity")?;
            digests.observation.demand("its observation", receipt.scoring_observation_sha256)?;
            receipt.check(job, schedule).map(|()| receipt)
        })?;
        let report = SideReport::new(job, model, schedule, digests.observation);
        files.parse(&paths.run_report, |bytes| {
            json::demand_same(&report, &json::from_exact::<SideReport>(bytes)?)
        })?;
        let config = SideConfig::new(job, model);
        files.parse(&paths.runtime_config, |bytes| {
            json::demand_same(&config, &json::from_exact::<SideConfig>(bytes)?)
        })?;
        files.parse(&paths.runtime_manifest, |bytes| {
            json::from_exact::<RuntimeManifest>(bytes)?.check(receipt.outer_image_digest, &digests)
        })?;
        Ok(Self { records, record_digests, receipt, artifact: digests.identity.0 })
    }
}

impl SideReport {
    pub(super) fn new(
        job: &Assignment,
        model: BareDigest,
        schedule: &Schedule,
        observation: BareDigest,
    ) -> Self {
        Self {
            artifact_identity_sha256: model,
            format: ReportFormat::Tag,
            provider: job.request.runtime.provider.clone(),
            record_count: schedule.records.len(),
            schedule_sha256: job.schedule_sha256,
            scoring_observation_sha256: observation,
        }
    }
}

impl SideConfig {
    pub(super) fn new(job: &Assignment, model: BareDigest) -> Self {
        Self {
            artifact_identity_sha256: model,
            format: ConfigFormat::Tag,
            policy_digest: job.policy_digest,
            provider: job.request.runtime.provider.clone(),
            role: job.side,
            schedule_sha256: job.schedule_sha256,
        }
    }
}
