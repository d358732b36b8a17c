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
#[derive(Debug, Default)]
pub struct Candle {
    limits: Limits,
}

impl Candle {
    /// A provider that takes at most this many tokens through the model at once. Results do not
    /// depend on it; speed and memory do.
    pub fn with_batch_tokens(tokens: usize) -> Self {
        Self { limits: Limits { batch_tokens: tokens.max(1), ..Limits::default() } }
    }
}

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
        let snapshot = Snapshot(&job.artifact);
        let config = Config::read(snapshot)?;
        Ok(Codec::load(snapshot, &config)?.encode(job)?.plan)
    }

    fn score(
        &mut self,
        job: &Job,
        report: &mut dyn FnMut(Vec<Outcome>) -> Result<()>,
    ) -> Result<()> {
        let snapshot = Snapshot(&job.artifact);
        let config = Config::read(snapshot)?;
        let codec = Codec::load(snapshot, &config)?;
        let encoded = codec.encode(job)?;
        let decoder = Decoder::load(config, &Checkpoint::open(snapshot)?)?;
        let run = scoring::Run { decoder: &decoder, limits: self.limits, encoded: &encoded };
        match &job.mode {
            Mode::Likelihood => run.likelihoods(report),
            Mode::Generation { max_tokens, stop } => {
                run.generate(&codec, *max_tokens, stop, report)
            }
        }
    }
}

/// Returns a [`Failure`] built from a format string, optionally followed by `; hint: "…"`.
macro_rules! refuse {
    ($($message:expr),+ $(; hint: $($hint:expr),+)?) => {
        return Err(pairproof_abi::Failure::new(format_args!($($message),+))
            $(.with_hint(format_args!($($hint),+)))?)
    };
}
pub(crate) use refuse;
