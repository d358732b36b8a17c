//! What a verifier found.

use std::path::PathBuf;

use pairproof_canon::{Digest, Error};
use pairproof_evidence::assessment::Assessment;
use pairproof_evidence::{Fault, Sides};
use pairproof_report::Report;

use crate::Json;

const UNIDENTIFIED: &str = "invarlock/evidence-verification-error-v1";

/// What a verifier found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Verification {
    /// 0: accepted. 7: sound, but the policy is not met. 4: malformed. 6: fails an integrity check.
    pub status: u8,
    /// For status 4 and 6, the check that failed.
    pub rejection: Option<Error>,
    /// For status 7, each part of the policy that is not met.
    pub unmet: Vec<String>,
    /// For status 0 and 7, what the records show. The assessment does not affect the status.
    pub assessment: Option<Assessment>,
    /// For status 0 and 7, the models and the signer of the evidence.
    pub pins: Option<Pins>,
    /// The digest of the manifest, if one could be read.
    pub manifest_digest: Option<Digest>,
    /// The digest of the receipt's bytes.
    pub receipt_digest: Option<Digest>,
    /// The receipt's path. No receipt is written for a folder that is not a pack of a known format.
    pub receipt: Option<PathBuf>,
    /// Reasons for doubt that the format does not treat as errors.
    pub warnings: Vec<String>,
    /// For status 0 and 7, the models' names.
    pub models: Option<Sides<String>>,
    /// What `--json` prints.
    pub json: Json,
    /// How many tasks the pack's comparison had.
    pub(super) task_count: usize,
}

/// What sound evidence is about, and who vouches for it.
#[derive(Clone, Copy, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Pins {
    /// `captured` or `native`.
    pub family: &'static str,
    /// The digest of the baseline's artifact, or of its run if hosted, or of its identity for native evidence.
    pub baseline: Digest,
    /// The subject's digest, chosen in the same way as `baseline`.
    pub subject: Digest,
    /// The fingerprint of the signer's key.
    pub signer: Digest,
}

impl Verification {
    /// The result for a folder that is not a pack of a known format.
    pub(crate) fn unidentified(
        fault: Fault,
        error: Error,
        manifest_digest: Option<Digest>,
    ) -> Self {
        let (unmet, assessment, pins, receipt_digest, receipt, warnings) = Default::default();
        let (status, json) = (fault.status(), unidentified_json(&error));
        Self {
            status,
            rejection: Some(error),
            unmet,
            assessment,
            pins,
            manifest_digest,
            receipt_digest,
            receipt,
            warnings,
            models: None,
            task_count: 1,
            json,
        }
    }

    /// Adds the report's caveats, model names and assessment.
    pub(super) fn add(&mut self, report: Report<'_>) {
        self.warnings.extend(report.caveats);
        self.models = Some(report.models);
        self.assessment = Some(report.assessment);
    }

    /// Warns if the comparison had more tasks than were verified.
    pub(super) fn on_tasks(mut self, verified: usize) -> Self {
        self.warnings.extend(crate::tasks::warning_on_others(self.task_count, verified));
        self
    }

    /// Whether the evidence is sound and meets the policy.
    pub fn is_accepted(&self) -> bool {
        self.status == 0
    }
}

pub(super) fn unidentified_json(error: &Error) -> Json {
    Json::failure(UNIDENTIFIED, error).with("warnings", [(); 0])
}
