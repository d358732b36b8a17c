//! A model's answer, which the policy's scorers judge.

use pairproof_abi::{self as abi, Mode};
use pairproof_canon::Result;
use pairproof_canon::json::{self, Map, Value};
use pairproof_evidence::Sides;
use pairproof_evidence::captured::{HostContext, OnError, Record};
use pairproof_evidence::derived::{SAMPLES, SAMPLES_CUT_OFF, with_expected_line_break};
use pairproof_runner::Answer;
use pairproof_runner::server::Attempt;
use serde::{Deserialize, Serialize};

use super::{Conditions, Measure, Question};

/// Each side writes an answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Generation {
    /// The most tokens of an answer.
    pub max_tokens: usize,
    /// The texts that end an answer.
    pub stop: Vec<String>,
    /// How the sides generate. Left out of job files, because jobs are always greedy.
    #[serde(skip)]
    pub sampling: Sampling,
}

/// How the sides generate. A model's files always give one answer.
#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    /// How often a server is asked about each record.
    pub repeats: usize,
    /// Whether both sides take their likeliest tokens.
    pub is_greedy: bool,
}

impl Default for Sampling {
    fn default() -> Self {
        Self { repeats: 1, is_greedy: true }
    }
}

impl Measure for Generation {
    fn mode(&self) -> Mode {
        Mode::Generation { max_tokens: self.max_tokens, stop: self.stop.clone() }
    }

    fn asks(&self, question: &Question, _: Option<&[Answer]>) -> Vec<abi::Record> {
        vec![question.record.clone()]
    }

    fn repeats(&self) -> Sides<usize> {
        Sides::new(|_| self.sampling.repeats)
    }

    fn record(
        &self,
        answers: Sides<&[Answer]>,
        bound: &Conditions<'_>,
        into: &mut Record,
    ) -> Result<()> {
        let Answer { outcome, attempts, .. } = &answers[bound.side][0];
        // Attempts with a reply come first. Under `--on-error zero`, a failed one is an empty answer, scoring 0.
        let answered = attempts.iter().flatten().filter_map(|reply| reply.outcome.output.clone());
        let zero =
            |it: &Attempt| (it.is_err() && bound.on_error == OnError::Zero).then(String::new);
        let output = |text: String| Value::String(with_expected_line_break(&text, &into.expected));
        let samples = Vec::from_iter(answered.chain(attempts.iter().filter_map(zero)).map(output));
        into.output = output(outcome.output.clone().unwrap_or_default());
        if let Value::Object(context) = &mut into.context {
            if attempts.len() > 1 {
                context.insert(SAMPLES, Value::Array(samples));
                let cut_off =
                    Vec::from_iter(attempts.iter().flatten().map(|it| it.outcome.cut_off));
                if cut_off.contains(&true) {
                    context.insert(SAMPLES_CUT_OFF, json::convert(&cut_off)?);
                }
            }
            if let Some(thinking) = &outcome.thinking {
                context.insert(HostContext::THINKING, thinking.as_str().into());
            }
            if outcome.cut_off || attempts.iter().flatten().any(|it| it.outcome.cut_off) {
                context.insert(Record::CUT_OFF, Value::Bool(true));
            }
        }
        Ok(())
    }

    fn configuration(&self) -> Result<Map> {
        let mut configuration: Map = json::convert(self)?;
        let Sampling { repeats, is_greedy } = self.sampling;
        configuration.insert("decoding", if is_greedy { "greedy" } else { "sampled" }.into());
        if repeats > 1 {
            configuration.insert("repeats", json::convert(&repeats)?);
        }
        Ok(configuration)
    }
}
