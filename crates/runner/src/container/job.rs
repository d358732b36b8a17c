//! What passes between the host and the worker in a container.

use std::path::PathBuf;

use pairproof_abi::traits::TurnEnd;
use pairproof_abi::{self as abi, Failure, Mode, Prompt, Settings};
use pairproof_canon::{BareDigest, Context, Digest, Error, Result, bail, ensure, error, json};
use pairproof_evidence::differences::ModelFacts;
use pairproof_evidence::native::{Assignment, Backend, Device, Metric, Schedule, SideRequest};
use serde::{Deserialize, Serialize};

/// The folder of the image's programs.
pub const PROGRAMS: &str = "/pairproof/bin";
/// The image's `pairproof`.
pub const BINARY: &str = "/pairproof/bin/pairproof";
/// Where the host mounts [`JOB`] and [`SCHEDULE`].
pub const JOB_FOLDER: &str = "/pairproof/job";
/// The file that holds a [`Job`].
pub const JOB: &str = "job.json";
/// The file that holds the schedule.
pub const SCHEDULE: &str = "schedule.json";
pub(super) const ARTIFACT: &str = "/pairproof/artifact";
/// Where an artifact that is one file appears.
pub(super) const ARTIFACT_FILE: &str = "/pairproof/artifact/model.gguf";
/// Where the host mounts further files, by name.
pub const SUPPORT: &str = "/pairproof/support";
/// Where a worker leaves its sidecars.
pub const OUTPUT: &str = "/pairproof/output";

/// The support folder that holds a schedule's images, each under its `content_id`.
pub const CONTENT_STORE: &str = "content_store";
/// The support file that is an engine's tokenizer.
pub const TOKENIZER_CONTRACT: &str = "tokenizer_contract";

/// The version of the job format. An image outlives the host that built it, so raise this with any change.
pub const VERSION: u32 = 1;

/// What the host tells a worker.
#[derive(Debug, Serialize, Deserialize)]
pub struct Job {
    /// See [`VERSION`].
    pub version: u32,
    /// What the worker is to do.
    pub task: Errand,
    /// Where the model is mounted.
    pub artifact: String,
    /// `cpu` or `cuda`.
    pub device: String,
    /// The digest of the worker's image.
    pub image_digest: Digest,
    /// The image's digest, alone or as `repository@digest`.
    pub image_ref: String,
    /// What an earlier run of this request has scored.
    #[serde(default)]
    pub finished: Vec<abi::Outcome>,
}

/// What a worker is started for.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Errand {
    /// To say what a request would have to pin for this job. The job's artifact is not used.
    Inspect(Box<pairproof_abi::Job>),
    /// To score the schedule, and write the sidecars.
    Score(Assignment),
}

/// What an image's provider makes of a model and its records.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inspection {
    /// The provider's name.
    pub provider: String,
    /// The tokenizer's digest.
    pub tokenizer: BareDigest,
    /// What else affects a score, as the scalars that a request can hold.
    pub settings: Settings,
    /// What the provider found doubtful.
    pub warnings: Vec<String>,
    /// What each record's tokens are compared by.
    pub tokens: Vec<String>,
    /// What the model is like, apart from what the host reads in its files.
    #[serde(default)]
    pub facts: ModelFacts,
    /// The library that does the arithmetic.
    pub backend: Backend,
    /// The hardware.
    pub device: Device,
}

/// One line of a worker's stdout.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    /// The number of records finished since the last `Advance`.
    Advance(u64),
    /// A batch, for the host to store.
    Outcomes(Vec<abi::Outcome>),
    /// The result of an inspection.
    Inspection(Box<Inspection>),
    /// Why the worker gives up.
    Failure(Failure),
}

/// The provider's job, without its artifact. The host also builds the job, to refuse a request early.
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
    let has_images = match &*schedule.task {
        "text_causal" => false,
        "vision_text_generation" => true,
        other => {
            bail!("workers run the tasks `text_causal` and `vision_text_generation`, not `{other}`")
        }
    };
    let records = schedule.records.iter().map(|record| {
        let input = record.image_and_prompt().filter(|(image, _)| image.is_some() == has_images);
        let (image, text) = input.ok_or_else(|| {
            error!(
                "record `{}` is not {}one prompt",
                record.record_id,
                if has_images { "one image and " } else { "" }
            )
        })?;
        let text = text.to_owned();
        let image = image.map(|part| abi::Image {
            path: stored_image(&part.content_id),
            sha256: part.sha256.0.hex(),
            byte_length: part.byte_length.get(),
            media_type: part.media_type.to_string(),
        });
        let prompt = match chat {
            Some(true) => Prompt::Chat(vec![abi::Message::new("user", &text)]),
            _ => Prompt::Text(text),
        };
        let target = (mode == Mode::Likelihood).then(|| record.expected_output.clone());
        Ok(abi::Record { id: record.record_id.to_string(), prompt, target, image })
    });
    let mut settings: abi::JobOptions =
        serde_json::from_slice(&json::to_vec(&runtime.settings)?).map_err(Error::new)?;
    if chat == Some(true) && mode == Mode::Likelihood {
        settings.roles.turn_end = Some(TurnEnd::Included);
    }
    Ok(abi::Job {
        artifact: Default::default(),
        records: records.collect::<Result<_>>()?,
        mode,
        settings,
    })
}

/// Fails unless the provider's tokenizer and reported settings match what the request pins.
pub fn check_pins(request: &SideRequest, tokenizer: BareDigest, reported: &Settings) -> Result<()> {
    let runtime = &request.runtime;
    request.identity()?.tokenizer().demand("the setting `tokenizer_metadata_sha256`", tokenizer)?;
    let longest =
        reported.get("context_length").and_then(serde_json::Value::as_u64).unwrap_or(u64::MAX);
    ensure!(
        runtime.limits()?.context_length.get() <= longest,
        "the setting `context_length` is beyond the model's, {longest}"
    );
    // A setting is signed, so it must be true: either the worker applies it, or the provider reports it.
    for (name, value) in runtime.own_settings().filter(|(name, _)| !["chat", "stop"].contains(name))
    {
        let Some(actual) = reported.get(name) else {
            bail!("`{}` has no setting `{name}`", runtime.provider)
        };
        json::demand_same(value, &scalar(actual.clone()))
            .within(format_args!("the setting `{name}`"))?;
    }
    Ok(())
}

/// A setting as a request can hold it.
pub fn scalar(value: serde_json::Value) -> serde_json::Value {
    if value.is_array() || value.is_object() || value.is_f64() {
        value.to_string().into()
    } else {
        value
    }
}

/// Where a worker finds the image of this id.
pub fn stored_image(content_id: &str) -> PathBuf {
    [SUPPORT, CONTENT_STORE, content_id].iter().collect()
}
