//! The manifest that binds a native pack.

use pairproof_canon::files::KIB;
use pairproof_canon::json::{self, Map};
use pairproof_canon::{BareDigest, Digest, Result, constant, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::assemble::Materials;
use super::layout::{PAIRED, REPORT, REQUEST, SCHEDULE, input_path};
use super::observation::{self, BoundObservation, Kind, ObservationId, Scope};
use super::{FILE_LIMIT, SCHEDULE_LIMIT, SideFiles};
use crate::pack::{CHECKSUMS, ChecksumsPath, Files, MANIFEST, MANIFEST_LIMIT, Payload, SIGNATURE};
use crate::rules::check_count;
use crate::{Side, request::REQUEST_LIMIT};

const INPUT_ROLES: [&str; 6] =
    ["baseline", "baseline_runtime", "dataset", "policy", "subject", "subject_runtime"];
const SIDECAR_ROLES: SideFiles<&str> = SideFiles {
    identity: "provider_identity",
    observation: "scoring_observation",
    receipt: "provider_receipt",
    run_report: "run_report",
    runtime_config: "runtime_config",
    runtime_manifest: "runtime_manifest",
};

constant!(pub(super) PackFormat = "invarlock/evidence-pack-v1");

/// The file that a pack's signature covers.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    checksums_sha256: ChecksumsPath,
    checksums_sha256_digest: BareDigest,
    /// An ID derived from the request, the models, the schedule, the policy, the images and the scores.
    pub comparison_id: String,
    evidence: Map<Payload>,
    format: PackFormat,
    inputs: Map<InputEntry>,
    /// The attachments, by id.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub observations: Map<ObservationEntry>,
    paired_records: PairedEntry,
    /// The fingerprint of the signer's key.
    pub signing_key_fingerprint: Digest,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct InputEntry {
    digest: Digest,
    material_digest: Digest,
    path: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PairedEntry {
    count: usize,
    digest: Digest,
    path: String,
}

/// An attachment as the manifest binds it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ObservationEntry {
    /// The digest of the attachment's file.
    pub digest: Digest,
    /// What sort of thing the attachment is.
    pub kind: Kind,
    path: String,
    /// What the attachment is about.
    pub scope: Scope,
}

impl Manifest {
    /// The one manifest that these files have under this signer.
    pub(super) fn describe(
        files: &Files,
        materials: &Materials,
        comparison_id: String,
        signer: Digest,
    ) -> Result<Self> {
        let input = |input: super::assemble::InputIdentity| {
            let Payload { digest, path } = files.payload(&input_path(&input.role))?;
            Ok((input.role, InputEntry { digest, material_digest: input.digest, path }))
        };
        let observation = |named: &BoundObservation| {
            let Payload { digest, path } = files.payload(&observation::path(&named.id))?;
            Ok((
                named.id.to_string(),
                ObservationEntry { digest, kind: named.kind.clone(), path, scope: named.scope },
            ))
        };
        let evidence =
            evidence_paths().into_iter().map(|(role, path)| Ok((role, files.payload(&path)?)));
        let Payload { digest, path } = files.payload(PAIRED)?;
        Ok(Self {
            checksums_sha256: ChecksumsPath::Tag,
            checksums_sha256_digest: BareDigest::of(files.checksums()),
            comparison_id,
            evidence: evidence.collect::<Result<_>>()?,
            format: PackFormat::Tag,
            inputs: materials.input_identities().into_iter().map(input).collect::<Result<_>>()?,
            observations: materials
                .request
                .observations
                .iter()
                .map(observation)
                .collect::<Result<_>>()?,
            paired_records: PairedEntry { count: materials.schedule.records.len(), digest, path },
            signing_key_fingerprint: signer,
        })
    }

    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        let manifest: Self = json::from_canonical_line(bytes)?;
        check_count("observations", manifest.observations.len(), 0..=64)?;
        manifest.observations.keys().try_for_each(|id| id.parse::<ObservationId>().map(drop))?;
        ensure!(
            manifest.inputs.keys().eq(INPUT_ROLES),
            "`inputs` does not have the format's six roles"
        );
        let roles = Map::from_iter(evidence_paths());
        ensure!(
            manifest.evidence.keys().eq(roles.keys()),
            "`evidence` does not have the format's roles"
        );
        Ok(manifest)
    }

    /// The digest of the policy that the pack was made under.
    pub(super) fn policy_digest(&self) -> Option<Digest> {
        self.inputs.get("policy").map(|entry| entry.material_digest)
    }

    /// Every file that this pack must hold, with its size limit.
    pub(super) fn inventory(&self) -> Vec<(String, u64)> {
        let limit = |path: &str| match path {
            REQUEST | CHECKSUMS => REQUEST_LIMIT,
            SCHEDULE => SCHEDULE_LIMIT,
            MANIFEST => MANIFEST_LIMIT,
            _ if path == SIGNATURE || path.starts_with("inputs/") => 64 * KIB,
            _ if path.starts_with("observations/") => 2 * observation::PAYLOAD_LIMIT,
            _ => FILE_LIMIT,
        };
        let paths = (evidence_paths().into_iter().map(|(_, path)| path))
            .chain(INPUT_ROLES.map(input_path))
            .chain(self.observations.keys().map(observation::path))
            .chain([PAIRED, CHECKSUMS, MANIFEST, SIGNATURE].map(str::to_owned));
        paths.map(|path| (path.clone(), limit(&path))).collect()
    }

    pub(super) fn check_payloads(&self, files: &Files) -> Result<()> {
        let bound = (self.evidence.iter().map(|(_, entry)| (entry.digest, &entry.path)))
            .chain(self.inputs.iter().map(|(_, entry)| (entry.digest, &entry.path)))
            .chain(self.observations.iter().map(|(_, entry)| (entry.digest, &entry.path)))
            .chain([(self.paired_records.digest, &self.paired_records.path)]);
        bound
            .map(|(digest, path)| Payload { digest, path: path.clone() })
            .try_for_each(|it| files.check_payload(&it))
    }
}

fn evidence_paths() -> Vec<(String, String)> {
    let sidecars = Side::BOTH.into_iter().flat_map(|side| {
        let roles = SIDECAR_ROLES.into_array().map(|role| format!("{side}_{role}"));
        roles.into_iter().zip(SideFiles::paths(side).into_array())
    });
    let shared = [("request", REQUEST), ("schedule", SCHEDULE), ("evaluation_report", REPORT)];
    sidecars.chain(shared.map(|(role, path)| (role.to_owned(), path.to_owned()))).collect()
}
