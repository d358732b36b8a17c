//! The embedded provider: Llama, SmolLM2, Mistral, Qwen2 and Qwen3 checkpoints, in f32 on the CPU.
//!
//! A record's result does not depend on the thread count, the batch or the other records. Every
//! kernel adds its terms in an order that is fixed by the record alone.

mod checkpoint;
mod config;
mod model;
mod schedule;
mod scoring;
mod snapshot;
mod text;

use pairproof_abi::{ABI, Artifact, Description, Failure, Identity, Job, Mode, Outcome, Plan};
use serde_json::json;

use crate::{checkpoint::Checkpoint, config::Config, model::Decoder, snapshot::Snapshot};
use crate::{schedule::Limits, text::Codec};

type Result<T> = std::result::Result<T, Failure>;

/// The provider named `candle`.
#[derive(Debug)]
pub struct Candle;

impl pairproof_abi::Provider for Candle {
    fn describe(&self) -> Description {
        Description {
            abi: ABI,
            name: "candle".to_owned(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            formats: vec!["hf_snapshot".to_owned()],
        }
    }

    fn identify(&mut self, artifact: &Artifact) -> Result<Identity> {
        let snapshot = Snapshot(artifact);
        let config = Config::read(snapshot)?;
        let checkpoint = Checkpoint::open(snapshot)?;
        Decoder::check(&config, &checkpoint)?;
        let settings = [
            ("architecture", json!(config.architecture)),
            ("compute_dtype", json!("f32")),
            ("context_length", json!(config.context_length)),
            ("device", json!("cpu")),
            ("weight_dtypes", json!(checkpoint.dtypes())),
        ];
        Ok(Identity {
            tokenizer_sha256: text::tokenizer_sha256(snapshot)?,
            settings: settings.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
        })
    }

    fn check(&mut self, job: &Job) -> Result<Plan> {
        let (snapshot, config) = (Snapshot(&job.artifact), configure(job)?);
        Ok(Codec::load(snapshot, &config)?.encode(job)?.plan)
    }

    fn score(
        &mut self,
        job: &Job,
        report: &mut dyn FnMut(Vec<Outcome>) -> Result<()>,
    ) -> Result<()> {
        let (snapshot, config) = (Snapshot(&job.artifact), configure(job)?);
        let codec = Codec::load(snapshot, &config)?;
        let encoded = codec.encode(job)?;
        let decoder = Decoder::load(config, &Checkpoint::open(snapshot)?)?;
        let defaults = Limits::default();
        let limits = Limits {
            generating: size(job, "batch_size").unwrap_or(defaults.generating),
            ..defaults
        };
        let run = scoring::Run { decoder: &decoder, limits, encoded: &encoded };
        match &job.mode {
            Mode::Likelihood => run.likelihoods(report),
            Mode::Generation { max_tokens, stop } => {
                run.generate(&codec, *max_tokens, stop, report)
            }
        }
    }
}

/// The model's configuration, within what the job's settings allow.
fn configure(job: &Job) -> Result<Config> {
    let mut config = Config::read(Snapshot(&job.artifact))?;
    if let Some(device) = job.settings.get("device").filter(|device| *device != "cpu") {
        refuse!("the provider `candle` runs on the CPU, not on {device}");
    }
    config.context_length =
        config.context_length.min(size(job, "context_length").unwrap_or(usize::MAX));
    Ok(config)
}

fn size(job: &Job, setting: &str) -> Option<usize> {
    job.settings.get(setting)?.as_u64()?.try_into().ok()
}

/// Returns a [`Failure`] built from a format string, optionally followed by `; hint: "…"`.
macro_rules! refuse {
    ($($message:expr),+ $(; hint: $($hint:expr),+)?) => {
        return Err(pairproof_abi::Failure::new(format_args!($($message),+))
            $(.with_hint(format_args!($($hint),+)))?)
    };
}
pub(crate) use refuse;
