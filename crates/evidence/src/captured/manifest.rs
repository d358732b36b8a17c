//! The layout of a captured pack, and the manifest that binds it.

use pairproof_canon::files::{KIB, MIB};
use pairproof_canon::json::{self, Value};
use pairproof_canon::{BareDigest, Context, Digest, Result, constant, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::comparison::Bindings;
use super::{Captured, PAYLOAD_LIMIT};
use crate::Sides;
use crate::pack::{CHECKSUMS, ChecksumsPath, Files, MANIFEST, Payload, SIGNATURE};
use crate::request::REQUEST_LIMIT;

pub(super) const REQUEST: &str = "request.json";
pub(super) const POLICY: &str = "inputs/policy.json";
pub(super) const REPORT: &str = "reports/evaluation.report.json";
pub(super) const RUNS: Sides<&str> =
    Sides { baseline: "records/baseline.json", subject: "records/subject.json" };

pub(super) const PACK_LIMIT: u64 = 384 * MIB;
const CONTROL_LIMIT: u64 = 64 * KIB;

/// Every file of a signed pack, with its size limit. An unsigned pack lacks the last.
pub(super) const INVENTORY: [(&str, u64); 8] = [
    (REQUEST, REQUEST_LIMIT),
    (POLICY, PAYLOAD_LIMIT),
    (RUNS.baseline, PAYLOAD_LIMIT),
    (RUNS.subject, PAYLOAD_LIMIT),
    (REPORT, PAYLOAD_LIMIT),
    (CHECKSUMS, CONTROL_LIMIT),
    (MANIFEST, CONTROL_LIMIT),
    (SIGNATURE, CONTROL_LIMIT),
];

constant!(pub(super) PackFormat = "invarlock/evidence-pack-v2");

constant!(SignaturePath = "manifest.signature.json");

/// The file that a pack's signature covers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// Whether the pack is signed.
    pub authentication: Authentication,
    checksums: ChecksumsPath,
    checksums_sha256_digest: BareDigest,
    /// The digest of the request, the runs and the policy together.
    pub comparison_id: Digest,
    files: Payloads,
    format: PackFormat,
    kind: Captured,
    request_digest: Digest,
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    signature: Option<SignaturePath>,
    /// The fingerprint of the signer's key.
    #[serde(deserialize_with = "json::nullable")]
    pub signing_key_fingerprint: Option<Digest>,
}

/// Whether a pack is signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Authentication {
    /// The pack can be verified.
    Signed,
    /// The pack is unsigned, so it can be reported but not verified.
    UnsignedLocal,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Payloads {
    baseline: Payload,
    policy: Payload,
    report: Payload,
    request: Payload,
    subject: Payload,
}

impl Manifest {
    /// The one manifest that these payloads have under this signer.
    pub(super) fn describe(files: &Files, signer: Option<Digest>) -> Result<Self> {
        let payload = |path| files.payload(path);
        let digests = Digests::of(files)?;
        Ok(Self {
            authentication: signer
                .map_or(Authentication::UnsignedLocal, |_| Authentication::Signed),
            checksums: ChecksumsPath::Tag,
            checksums_sha256_digest: BareDigest::of(files.checksums()),
            comparison_id: digests.comparison_id()?,
            files: Payloads {
                baseline: payload(RUNS.baseline)?,
                policy: payload(POLICY)?,
                report: payload(REPORT)?,
                request: payload(REQUEST)?,
                subject: payload(RUNS.subject)?,
            },
            format: PackFormat::Tag,
            kind: Captured::Tag,
            request_digest: digests.request_digest,
            signature: signer.map(|_| SignaturePath::Tag),
            signing_key_fingerprint: signer,
        })
    }

    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        let manifest: Self = json::from_canonical_line(bytes)?;
        let signed = manifest.authentication == Authentication::Signed;
        ensure!(
            signed == manifest.signature.is_some()
                && signed == manifest.signing_key_fingerprint.is_some(),
            "`authentication`, `signature` and `signing_key_fingerprint` disagree"
        );
        for (path, payload) in manifest.payloads() {
            ensure!(payload.path == path, "`files` must name `{path}`");
        }
        Ok(manifest)
    }

    /// The files that this pack must hold, and nothing else.
    pub(super) fn inventory(&self) -> &'static [(&'static str, u64)] {
        &INVENTORY[..INVENTORY.len() - usize::from(self.signature.is_none())]
    }

    pub(super) fn check_payloads(&self, files: &Files) -> Result<()> {
        self.payloads().into_iter().try_for_each(|(_, payload)| files.check_payload(payload))
    }

    /// Checks everything in the manifest and the checksums file that follows from the payloads.
    pub(super) fn check_derived(&self, files: &Files) -> Result<()> {
        files.check_checksums()?;
        json::demand_same(&Self::describe(files, self.signing_key_fingerprint)?, self)
            .within(MANIFEST)
    }

    fn payloads(&self) -> [(&str, &Payload); 5] {
        let Payloads { baseline, policy, report, request, subject } = &self.files;
        [
            (REQUEST, request),
            (POLICY, policy),
            (RUNS.baseline, baseline),
            (RUNS.subject, subject),
            (REPORT, report),
        ]
    }
}

/// The four digests that identify a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Digests {
    /// The digest of the baseline's run.
    pub baseline_run_digest: Digest,
    /// The digest of the policy.
    pub policy_digest: Digest,
    /// The digest of the normalized request.
    pub request_digest: Digest,
    /// The digest of the subject's run.
    pub subject_run_digest: Digest,
}

impl Digests {
    pub(super) fn of(files: &Files) -> Result<Self> {
        Ok(Self {
            baseline_run_digest: files.digest(RUNS.baseline)?,
            policy_digest: files.digest(POLICY)?,
            request_digest: files.digest(REQUEST)?,
            subject_run_digest: files.digest(RUNS.subject)?,
        })
    }

    /// The digest of each side's run.
    pub fn runs(&self) -> Sides<Digest> {
        Sides { baseline: self.baseline_run_digest, subject: self.subject_run_digest }
    }

    pub(super) fn bindings(&self) -> Bindings {
        let Sides { baseline, subject } = self.runs();
        Bindings { baseline, policy: self.policy_digest, subject }
    }

    pub(super) fn comparison_id(&self) -> Result<Digest> {
        let mut preimage: json::Map = json::convert(self)?;
        preimage.insert("kind", Value::from("captured"));
        Digest::of_json(&preimage)
    }
}
