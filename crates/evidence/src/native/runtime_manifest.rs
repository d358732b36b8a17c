//! The sidecar that names a worker's container, and binds the other five.

use pairproof_canon::{BareDigest, Digest, Result, constant, ensure, json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::words::{Label, is_local_path};
use super::{SIDECARS, SideFiles};

constant!(Container = "container");
constant!(Contract = "runtime-manifest-v1");
constant!(FileSource = "file");

/// A worker's container, and its other sidecars' digests. A run outside a container has no encoding.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RuntimeManifest {
    config: ConfigEntry,
    execution_mode: Container,
    generated_at_utc: String,
    manifest_version: u8,
    outer_container: OuterContainer,
    report: ReportEntry,
    runtime_provider: ProviderEntries,
    verifier_contract_version: Contract,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OuterContainer {
    allow_network: bool,
    allow_remote_code: bool,
    allow_third_party_plugins: bool,
    container_execution: bool,
    image_digest: Digest,
    image_ref: Label,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ConfigEntry {
    path: String,
    sha256: BareDigest,
    source: FileSource,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReportEntry {
    filename: String,
    path: String,
    sha256: BareDigest,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ProviderEntries {
    artifact_identity: Entry,
    receipt: Entry,
    scoring_observation: Entry,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Entry {
    filename: String,
    sha256: BareDigest,
}

impl RuntimeManifest {
    pub(super) fn new(
        image_digest: Digest,
        image_ref: Label,
        time: String,
        digests: &SideFiles<BareDigest>,
    ) -> Self {
        let entry = |filename: &str, sha256| Entry { filename: filename.to_owned(), sha256 };
        let report = SIDECARS.run_report.to_owned();
        Self {
            config: ConfigEntry {
                path: SIDECARS.runtime_config.to_owned(),
                sha256: digests.runtime_config,
                source: FileSource::Tag,
            },
            execution_mode: Container::Tag,
            generated_at_utc: time,
            manifest_version: 1,
            outer_container: OuterContainer {
                allow_network: false,
                allow_remote_code: false,
                allow_third_party_plugins: false,
                container_execution: true,
                image_digest,
                image_ref,
            },
            report: ReportEntry {
                filename: report.clone(),
                path: report,
                sha256: digests.run_report,
            },
            runtime_provider: ProviderEntries {
                artifact_identity: entry(SIDECARS.identity, digests.identity),
                receipt: entry(SIDECARS.receipt, digests.receipt),
                scoring_observation: entry(SIDECARS.observation, digests.observation),
            },
            verifier_contract_version: Contract::Tag,
        }
    }

    pub(super) fn check(&self, image: Digest, digests: &SideFiles<BareDigest>) -> Result<()> {
        let (reference, time) = (&self.outer_container.image_ref, &self.generated_at_utc);
        json::demand_same(&Self::new(image, reference.clone(), time.clone(), digests), self)?;
        let repository = reference.strip_suffix(&image.to_string());
        ensure!(
            repository.is_some_and(
                |it| it.is_empty() || (it.len() > 1 && it.find('@') == Some(it.len() - 1))
            ) && !is_local_path(reference)
                && !reference.contains(|letter| letter == '\\' || crate::scorer::is_space(letter)),
            "`image_ref` must be the image's digest, or `repository@digest`"
        );
        ensure!(time.chars().count() >= 20, "`generated_at_utc` is not a time");
        Ok(())
    }
}
