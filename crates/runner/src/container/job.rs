//! What passes between the host and the worker in a container.

use pairproof_abi::{Failure, Settings};
use pairproof_canon::{BareDigest, Digest};
use pairproof_evidence::native::Assignment;
use serde::{Deserialize, Serialize};

pub(super) const PROGRAMS: &str = "/pairproof/bin";
pub(super) const BINARY: &str = "/pairproof/bin/pairproof";
pub(super) const JOB_FOLDER: &str = "/pairproof/job";
pub(super) const JOB: &str = "job.json";
pub(super) const SCHEDULE: &str = "schedule.json";
pub(super) const ARTIFACT: &str = "/pairproof/artifact";
/// Where an artifact that is one file appears.
pub(super) const ARTIFACT_FILE: &str = "/pairproof/artifact/model.gguf";
pub(super) const SUPPORT: &str = "/pairproof/support";
pub(super) const OUTPUT: &str = "/pairproof/output";

/// An image outlives the host that built it, so this changes with the form of a job.
pub(super) const VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Job {
    pub(super) version: u32,
    pub(super) task: Task,
    pub(super) artifact: String,
    pub(super) device: String,
    pub(super) image_digest: Digest,
    pub(super) image_ref: String,
}

/// What a worker is started for.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// To say what a request would have to pin for this job. The job's artifact is not used.
    Inspect(pairproof_abi::Job),
    /// To score the schedule, and write the sidecars.
    Score(Assignment),
}

/// What an image's provider makes of a model and its records.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inspection {
    /// The provider's name.
    pub provider: String,
    /// The tokenizer.
    pub tokenizer: BareDigest,
    /// What else affects a score, as the scalars that a request can hold.
    pub settings: Settings,
    /// What the provider found doubtful.
    pub warnings: Vec<String>,
}

/// One line of a worker's stdout.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Message {
    Advance(u64),
    Inspection(Inspection),
    Failure(Failure),
}
