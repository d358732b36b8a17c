//! The six files that one side's worker leaves, and the rules that tie them together.

use std::num::NonZeroU64;

use pairproof_canon::json::{self, Number};
use pairproof_canon::{BareDigest, Context, Digest, Result, constant, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::words::{Capability, Label, Logical, Slug};
use super::{ArtifactIdentity, Assignment, MAX_RECORDS, Metric, RuntimeManifest, Schedule};
use crate::rules::check_unique;
use crate::{Side, pack::Files};

/// One `T` for each sidecar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SideFiles<T> {
    /// What the model is.
    pub identity: T,
    /// What it gave for each record.
    pub observation: T,
    /// What ran it, and how.
    pub receipt: T,
    /// The digests of the model, the schedule and the results.
    pub run_report: T,
    /// The role and the policy that it ran for.
    pub runtime_config: T,
    /// The container, and the digests of the other five.
    pub runtime_manifest: T,
}

/// The sidecars' names.
pub const SIDECARS: SideFiles<&str> = SideFiles {
    identity: "model-artifact.identity.json",
    observation: "runtime-scoring.observation.json",
    receipt: "runtime-provider.receipt.json",
    run_report: "report.json",
    runtime_config: "run.yaml",
    runtime_manifest: "runtime.manifest.json",
};

impl<T> SideFiles<T> {
    /// All six, in one fixed order.
    pub fn into_array(self) -> [T; 6] {
        [
            self.identity,
            self.observation,
            self.receipt,
            self.run_report,
            self.runtime_config,
            self.runtime_manifest,
        ]
    }

    /// Converts each.
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> SideFiles<U> {
        let [identity, observation, receipt, run_report, runtime_config, runtime_manifest] =
            self.into_array().map(convert);
        SideFiles { identity, observation, receipt, run_report, runtime_config, runtime_manifest }
    }

    /// Converts each, or gives the error of every one that fails.
    pub fn try_map<U>(self, convert: impl FnMut(T) -> Result<U>) -> Result<SideFiles<U>> {
        let mut problems = pairproof_canon::Problems::default();
        let each = self.map(convert).map(|result| problems.note(result));
        let all = || {
            Some(SideFiles {
                identity: each.identity?,
                observation: each.observation?,
                receipt: each.receipt?,
                run_report: each.run_report?,
                runtime_config: each.runtime_config?,
                runtime_manifest: each.runtime_manifest?,
            })
        };
        problems.finish(all())
    }
}

impl SideFiles<String> {
    /// Where a pack keeps one side's.
    pub(super) fn paths(side: Side) -> Self {
        let folder = |name| if name == SIDECARS.run_report { "runs" } else { "providers" };
        SIDECARS.map(|name| format!("{}/{side}/{name}", folder(name)))
    }
}

constant!(pub(super) ObservationFormat = "invarlock/runtime-scoring-observation-v1");
constant!(pub(super) ReceiptFormat = "invarlock/runtime-provider-receipt-v1");
constant!(pub(super) CapabilitiesFormat = "runtime-provider-capabilities-v1");
constant!(pub(super) Abi = "1");
constant!(ReportFormat = "invarlock/runtime-side-report-v1");
constant!(ConfigFormat = "invarlock/runtime-side-config-v1");

/// What a model gave for each record of a schedule.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScoringObservation {
    aggregate_source_sha256: BareDigest,
    artifact_identity_sha256: BareDigest,
    format_version: ObservationFormat,
    provider_name: Slug,
    #[serde(deserialize_with = "json::at_most::<MAX_RECORDS, _, _>")]
    pub(super) records: Vec<ScoringRecord>,
    schedule_sha256: BareDigest,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ScoringRecord {
    pub(super) error_code: Option<Slug>,
    pub(super) input_sha256: BareDigest,
    pub(super) logprob_sum: Option<Number>,
    pub(super) output_sha256: Option<BareDigest>,
    pub(super) output_text: Option<String>,
    pub(super) record_id: Logical,
    pub(super) status: Status,
    pub(super) token_count: Option<NonZeroU64>,
    pub(super) utf8_byte_count: Option<NonZeroU64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Status {
    Ok,
    Error,
}

/// What ran a model, and how.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProviderReceipt {
    /// The model.
    pub artifact_identity: ArtifactIdentity,
    /// The library that did the arithmetic.
    pub backend: Backend,
    pub(super) capabilities: Capabilities,
    /// The hardware.
    pub device: Device,
    pub(super) execution_settings: ExecutionSettings,
    pub(super) format_version: ReceiptFormat,
    /// The image.
    pub outer_image_digest: Digest,
    pub(super) plugin: Plugin,
    pub(super) scoring_observation_sha256: BareDigest,
}

/// The library that did the arithmetic.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Backend {
    pub(super) binary_sha256: Option<BareDigest>,
    pub(super) build_sha256: Option<BareDigest>,
    /// Its name.
    pub name: Label,
    pub(super) source_sha256: Option<BareDigest>,
    /// Its version.
    pub version: Label,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Capabilities {
    pub(super) artifact_formats: Vec<Slug>,
    pub(super) execution_modes: Vec<Slug>,
    pub(super) format_version: CapabilitiesFormat,
    pub(super) metrics: Vec<Slug>,
    pub(super) provider_abi: Abi,
    pub(super) provider_name: Slug,
    pub(super) required_extra: Option<Slug>,
    pub(super) required_image: Option<Label>,
    pub(super) tasks: Vec<Slug>,
}

/// The hardware.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Device {
    pub(super) compute_capability: Option<Capability>,
    pub(super) cuda_runtime_version: Option<Label>,
    pub(super) device_kind: Slug,
    /// Its name.
    pub device_name: Label,
    pub(super) driver_version: Option<Label>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ExecutionSettings {
    pub(super) allow_network: bool,
    pub(super) batch_size: NonZeroU64,
    pub(super) context_length: NonZeroU64,
    pub(super) max_output_tokens: NonZeroU64,
    pub(super) seed: u64,
    pub(super) timeout_seconds: NonZeroU64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Plugin {
    pub(super) distribution: Label,
    pub(super) distribution_version: Label,
    pub(super) name: Slug,
    pub(super) provider_abi: Abi,
}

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
    pub(super) observation: ScoringObservation,
    pub(super) receipt: ProviderReceipt,
    /// The artifact anchor: the digest of the identity's file.
    pub(super) artifact: Digest,
}

impl Sidecars {
    /// Reads them from a pack's files. Each must be what its writer would derive from the rest.
    pub(super) fn read(files: &Files, job: &Assignment, schedule: &Schedule) -> Result<Self> {
        let paths = SideFiles::paths(job.side);
        let identity: ArtifactIdentity = files.parse(&paths.identity, json::from_exact)?;
        let digests = paths.clone().try_map(|path| files.digest(&path).map(BareDigest))?;
        let model = BareDigest::of_json(&identity)?;
        let observation = files.parse(&paths.observation, |bytes| {
            let stated: ScoringObservation = json::from_exact(bytes)?;
            check_records(&stated.records, schedule, job.metric)?;
            let derived = ScoringObservation::new(job, model, stated.records.clone())?;
            json::demand_same(&derived, &stated).map(|()| derived)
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
        Ok(Self { observation, receipt, artifact: digests.identity.0 })
    }
}

impl ScoringObservation {
    pub(super) fn new(
        job: &Assignment,
        model: BareDigest,
        records: Vec<ScoringRecord>,
    ) -> Result<Self> {
        Ok(Self {
            aggregate_source_sha256: BareDigest::of_json(&records)?,
            artifact_identity_sha256: model,
            format_version: ObservationFormat::Tag,
            provider_name: job.request.runtime.provider.clone(),
            records,
            schedule_sha256: job.schedule_sha256,
        })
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

impl ProviderReceipt {
    fn check(&self, job: &Assignment, schedule: &Schedule) -> Result<()> {
        let (able, provider) = (&self.capabilities, &job.request.runtime.provider);
        ensure!(
            self.plugin.name == *provider && able.provider_name == *provider,
            "it is not `{provider}`'s"
        );
        let Backend { binary_sha256, build_sha256, source_sha256, .. } = self.backend;
        ensure!(
            binary_sha256.or(build_sha256).or(source_sha256).is_some(),
            "its backend has no digest"
        );
        ensure!(
            able.required_image.as_ref().is_none_or(|it| !it.contains(' ')),
            "`required_image` has a space"
        );
        for (what, offered, needed) in [
            ("format", &able.artifact_formats, self.artifact_identity.format()),
            ("task", &able.tasks, &schedule.task),
            ("metric", &able.metrics, job.metric.name()),
        ] {
            check_unique(what, offered)?;
            ensure!(
                offered.iter().any(|it| **it == *needed),
                "the provider lacks the {what} `{needed}`"
            );
        }
        check_unique("execution mode", &able.execution_modes)?;
        let is_mode = |mode: &Slug| ["in_process", "local_process", "container"].contains(&&**mode);
        ensure!(
            !able.execution_modes.is_empty() && able.execution_modes.iter().all(is_mode),
            "unknown execution modes"
        );
        job.request.check_receipt(self)
    }
}

fn check_records(records: &[ScoringRecord], schedule: &Schedule, metric: Metric) -> Result<()> {
    let count = schedule.records.len();
    ensure!(records.len() == count, "it has {} records, and the schedule {count}", records.len());
    records.iter().zip(&schedule.records).try_for_each(|(record, scheduled)| {
        let check = || -> Result<()> {
            ensure!(
                record.record_id == scheduled.record_id,
                "`{}` stands in its place",
                record.record_id
            );
            scheduled.input_sha256.demand("`input_sha256`", record.input_sha256)?;
            ensure!(record.status == Status::Ok && record.error_code.is_none(), "it failed");
            let text = record.output_text.as_ref().map(BareDigest::of);
            ensure!(text == record.output_sha256, "`output_sha256` is not that of `output_text`");
            let counted = record.token_count.and(record.utf8_byte_count).is_some();
            ensure!(record.logprob_sum.is_none() || counted, "`logprob_sum` needs both counts");
            if metric == Metric::ExactMatch {
                ensure!(text.is_some(), "it has no `output_text`");
                return Ok(());
            }
            let sum = record.logprob_sum.as_ref().map(Number::to_f64);
            ensure!(
                sum.is_some_and(|sum| sum <= 0.0 && sum.is_finite()),
                "it needs a `logprob_sum` of 0 or less"
            );
            let bytes = scheduled.expected_output.len() as u64;
            ensure!(
                record.utf8_byte_count == NonZeroU64::new(bytes),
                "`utf8_byte_count` must be {bytes}"
            );
            Ok(())
        };
        check().within(format_args!("record `{}`", scheduled.record_id))
    })
}
