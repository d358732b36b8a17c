//! One worker of `hf_transformers` for many models, since each start takes seconds.

use std::time::Duration;

use pairproof_abi::{Job, Message, Mode, Outcome, Plan, Prompt, Record};
use pairproof_canon::{Result, Silent};
use pairproof_runner::{Device, Lookup, ModelRef, Resources, Worker};
use serde_json::Value;

use super::{World, oracles};

pub(crate) struct Transformers(Worker<'static>);

impl Transformers {
    pub(crate) fn start() -> Self {
        let python = oracles().join("python");
        let provider = Lookup { embedded: None, python: Some(&python) }.find("hf_transformers");
        let resources =
            Resources { threads: None, device: Device::Cpu, patience: Duration::from_secs(600) };
        Self(Worker::start(&provider.unwrap(), None, resources, &Silent).unwrap())
    }

    /// All that the host asks before either side is scored.
    pub(crate) fn check(&mut self, job: &Job) -> Result<Plan> {
        self.0.identify(&job.artifact)?;
        self.0.check(job)
    }

    pub(crate) fn score(&mut self, job: &Job) -> Result<Vec<Outcome>> {
        self.check(job)?;
        self.0.score(job)
    }

    #[track_caller]
    pub(crate) fn refuses(&mut self, job: &Job, message: &str) {
        let error = self.check(job).unwrap_err();
        assert!(error.message().contains(message), "no `{message}` in: {error}");
    }
}

impl World {
    /// The likelihoods of `data.jsonl` under a model, or under an adapter that is named `ADAPTER on BASE`.
    pub(crate) fn job(&self, model: &str, is_chat: bool) -> Job {
        let locate = |name| ModelRef::Folder(self.path(name)).locate(&Silent).unwrap();
        let located = match model.split_once(" on ") {
            Some((adapter, base)) => locate(adapter).on(&locate(base)).unwrap(),
            None => locate(model),
        };
        let record = |(at, line): (usize, &str)| {
            let row: Value = serde_json::from_str(line).unwrap();
            let [text, target] =
                ["prompt", "expected"].map(|it| row[it].as_str().unwrap().to_owned());
            let prompt = match is_chat {
                true => Prompt::Chat(vec![Message::new("user", &text)]),
                false => Prompt::Text(text),
            };
            Record { id: at.to_string(), prompt, target: Some(target), image: None }
        };
        let records = self.read("data.jsonl").lines().enumerate().map(record).collect();
        Job {
            artifact: located.artifact,
            mode: Mode::Likelihood,
            records,
            settings: Default::default(),
        }
    }
}

/// The same prompts, to be continued.
pub(crate) fn generating(mut job: Job, max_tokens: usize) -> Job {
    job.records.iter_mut().for_each(|record| record.target = None);
    Job { mode: Mode::Generation { max_tokens, stop: Vec::new() }, ..job }
}

/// The largest difference from the log-likelihoods that an oracle has printed.
pub(crate) fn distance(found: impl IntoIterator<Item = f64>, expected: &Value) -> f64 {
    let (found, expected) = (Vec::from_iter(found), expected.as_array().unwrap());
    assert_eq!(found.len(), expected.len());
    let pairs = found.iter().zip(expected);
    pairs
        .map(|(ours, theirs)| (ours - theirs["logprob_sum"].as_f64().unwrap()).abs())
        .fold(0.0, f64::max)
}

pub(crate) fn sums(outcomes: &[Outcome]) -> Vec<f64> {
    outcomes.iter().map(|outcome| outcome.logprob_sum.unwrap()).collect()
}
