//! Writing one side's sidecars, so that no provider has to know canonical JSON.

use std::num::NonZeroU64;

use pairproof_canon::{BareDigest, Digest, Result, ensure, json};

use super::provider_receipt::{Backend, Capabilities, Device, ExecutionSettings, Plugin};
use super::scoring::{ScoringRecord, Status};
use super::{Assignment, Limits, ProviderReceipt, RuntimeManifest, Schedule, ScoringObservation};
use super::{SideConfig, SideFiles, SideReport};

/// Where and by what an assignment was carried out.
#[derive(Clone, Debug)]
pub struct Environment {
    /// The image's digest.
    pub image_digest: Digest,
    /// The image's digest, or `repository@digest`.
    pub image_ref: String,
    /// The library that did the arithmetic.
    pub backend: Backend,
    /// The hardware.
    pub device: Device,
    /// When the assignment finished, in ISO 8601.
    pub time: String,
}

/// What a model gave for one record.
#[derive(Clone, Debug)]
pub enum Finding {
    /// The model's answer.
    Text(String),
    /// The log-probability of the expected output, and that output's length in tokens.
    Likelihood(f64, u64),
}

impl Assignment {
    /// Builds the sidecars, given one finding for each record of the schedule.
    pub fn sidecars(
        &self,
        schedule: &Schedule,
        findings: Vec<Finding>,
        environment: &Environment,
    ) -> Result<SideFiles<Vec<u8>>> {
        ensure!(
            findings.len() == schedule.records.len(),
            "there is not one finding for each record"
        );
        let records = schedule.records.iter().zip(findings).map(|(record, finding)| {
            let (text, likelihood) = match finding {
                Finding::Text(text) => (Some(text), None),
                Finding::Likelihood(sum, tokens) => (None, Some((sum, tokens))),
            };
            ScoringRecord {
                error_code: None,
                input_sha256: record.input_sha256,
                logprob_sum: likelihood.map(|(sum, _)| sum.into()),
                output_sha256: text.as_ref().map(BareDigest::of),
                output_text: text,
                record_id: record.record_id.clone(),
                status: Status::Ok,
                token_count: likelihood.and_then(|(_, tokens)| NonZeroU64::new(tokens)),
                utf8_byte_count: likelihood
                    .and(NonZeroU64::new(record.expected_output.len() as u64)),
            }
        });
        let identity = json::to_vec(&self.request.identity()?)?;
        let model = BareDigest::of(&identity);
        let observation = json::to_vec(&ScoringObservation::new(self, model, records.collect())?)?;
        let results = BareDigest::of(&observation);
        let mut files = SideFiles {
            identity,
            observation,
            receipt: json::to_vec(&self.receipt(schedule, environment, results)?)?,
            run_report: json::to_line(&SideReport::new(self, model, schedule, results))?,
            runtime_config: json::to_line(&SideConfig::new(self, model))?,
            runtime_manifest: Vec::new(),
        };
        let Environment { image_digest, image_ref, time, .. } = environment;
        let digests = files.clone().map(BareDigest::of);
        let manifest =
            RuntimeManifest::new(*image_digest, image_ref.parse()?, time.clone(), &digests);
        files.runtime_manifest = json::to_pretty(&manifest)?;
        Ok(files)
    }

    fn receipt(
        &self,
        schedule: &Schedule,
        environment: &Environment,
        results: BareDigest,
    ) -> Result<ProviderReceipt> {
        let (provider, identity) = (&self.request.runtime.provider, self.request.identity()?);
        let Limits { batch_size, context_length, max_output_tokens, seed, timeout_seconds } =
            self.request.runtime.limits()?;
        Ok(ProviderReceipt {
            backend: environment.backend.clone(),
            // Only what this run has shown that the provider can do.
            capabilities: Capabilities {
                artifact_formats: vec![identity.format().parse()?],
                execution_modes: vec!["container".parse()?],
                format_version: Default::default(),
                metrics: vec![self.metric.name().parse()?],
                provider_abi: Default::default(),
                provider_name: provider.clone(),
                required_extra: None,
                required_image: None,
                tasks: vec![schedule.task.clone()],
            },
            artifact_identity: identity,
            device: environment.device.clone(),
            execution_settings: ExecutionSettings {
                allow_network: false,
                batch_size,
                context_length,
                max_output_tokens,
                seed,
                timeout_seconds,
            },
            format_version: Default::default(),
            outer_image_digest: environment.image_digest,
            plugin: Plugin {
                distribution: "pairproof".parse()?,
                distribution_version: env!("CARGO_PKG_VERSION").parse()?,
                name: provider.clone(),
                provider_abi: Default::default(),
            },
            scoring_observation_sha256: results,
        })
    }
}
