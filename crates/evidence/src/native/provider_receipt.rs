//! The sidecar that says what ran a model, on what, and with which settings.

use std::num::NonZeroU64;

use pairproof_canon::{BareDigest, Digest, Result, constant, ensure, text::listed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::words::{Abi, Capability, Label, Slug};
use super::{ArtifactIdentity, Assignment, Metric, Schedule};
use crate::rules::check_unique;

constant!(pub(super) ReceiptFormat = "invarlock/runtime-provider-receipt-v1");
constant!(pub(super) CapabilitiesFormat = "runtime-provider-capabilities-v1");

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
    /// The image's digest.
    pub outer_image_digest: Digest,
    pub(super) plugin: Plugin,
    pub(super) scoring_observation_sha256: BareDigest,
}

/// The library that did the arithmetic.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Backend {
    /// The digest of the backend's program.
    pub binary_sha256: Option<BareDigest>,
    /// The digest of whatever identifies the backend's build.
    pub build_sha256: Option<BareDigest>,
    /// The backend's name.
    pub name: Label,
    /// The digest of the backend's source.
    pub source_sha256: Option<BareDigest>,
    /// The backend's version.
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
    /// A GPU's compute capability.
    pub compute_capability: Option<Capability>,
    /// The CUDA runtime's version.
    pub cuda_runtime_version: Option<Label>,
    /// `cpu` or `cuda`.
    pub device_kind: Slug,
    /// The device's name.
    pub device_name: Label,
    /// A GPU's driver version.
    pub driver_version: Option<Label>,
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

impl ProviderReceipt {
    pub(super) fn check(&self, job: &Assignment, schedule: &Schedule) -> Result<()> {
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
            able.required_image.as_ref().is_none_or(|it| !it.contains(crate::scorer::is_space)),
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
        for (key, offered, known) in [
            (
                "execution_modes",
                &able.execution_modes,
                &["in_process", "local_process", "container"][..],
            ),
            (
                "artifact_formats",
                &able.artifact_formats,
                &["hf_snapshot", "gguf", "tensorrt_llm_engine"],
            ),
            ("metrics", &able.metrics, &[Metric::ExactMatch.name(), Metric::Nll.name()]),
        ] {
            let all_known = !offered.is_empty() && offered.iter().all(|it| known.contains(&&**it));
            ensure!(all_known, "`{key}` must list some of {}", listed(known));
        }
        job.request.check_receipt(self)
    }
}
