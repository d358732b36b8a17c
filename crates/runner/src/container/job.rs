//! What passes between the host and the worker in a container.

use pairproof_abi::{self as abi, Failure, Mode, Prompt, Settings};
use pairproof_canon::{BareDigest, Context, Digest, Error, Result, ensure, error, json};
use pairproof_evidence::native::{Assignment, Metric, Schedule};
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

/// What the provider is asked, but for its artifact. The host uses this to refuse a request early.
pub fn provider_job(assignment: &Assignment, schedule: &Schedule) -> Result<abi::Job> {
    let runtime = &assignment.request.runtime;
    let chat: Option<bool> =
        json::convert(&runtime.settings.get("chat")).within("the setting `chat`")?;
    let stop: Option<String> =
        json::convert(&runtime.settings.get("stop")).within("the setting `stop`")?;
    let stop = json::from_slice(stop.as_deref().unwrap_or("[]").as_bytes())
        .within("the setting `stop`, a list in JSON")?;
    let mode = match assignment.metric {
        Metric::Nll => Mode::Likelihood,
        Metric::ExactMatch => Mode::Generation {
            max_tokens: runtime.limits()?.max_output_tokens.get().try_into().unwrap_or(usize::MAX),
            stop,
        },
    };
    ensure!(
        *schedule.task == *"text_causal",
        "workers run only the task `text_causal`, not `{}`",
        schedule.task
    );
    let records = schedule.records.iter().map(|record| {
        let text = record
            .prompt()
            .ok_or_else(|| error!("record `{}` is more than a prompt", record.record_id))?
            .to_owned();
        let prompt = match chat {
            Some(true) => {
                Prompt::Chat(vec![abi::Message { role: "user".to_owned(), content: text }])
            }
            _ => Prompt::Text(text),
        };
        let target = (mode == Mode::Likelihood).then(|| record.expected_output.clone());
        Ok(abi::Record { id: record.record_id.to_string(), prompt, target })
    });
    let settings = serde_json::from_slice(&json::to_vec(&runtime.settings)?).map_err(Error::new)?;
    Ok(abi::Job {
        artifact: Default::default(),
        records: records.collect::<Result<_>>()?,
        mode,
        settings,
    })
}
