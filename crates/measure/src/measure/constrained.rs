//! A server's answers under a schema, beside a baseline of files, which cannot be held to one.

use pairproof_abi::{self as abi, Mode};
use pairproof_canon::Result;
use pairproof_canon::json::{Map, Value};
use pairproof_evidence::captured::Record;
use pairproof_evidence::metrics::valid_json::{NAME, UNASKED};
use pairproof_evidence::{Side, Sides};
use pairproof_runner::Answer;
use serde::{Deserialize, Serialize};

use super::{Conditions, Generation, Measure, Question};

/// The subject answers, and the baseline stands for an answer that is valid.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Constrained {
    /// How the subject answers.
    pub generation: Generation,
}

impl Measure for Constrained {
    fn mode(&self) -> Mode {
        self.generation.mode()
    }

    fn asks(&self, question: &Question, _: Option<&[Answer]>) -> Vec<abi::Record> {
        Vec::from_iter((!question.is_unjudged(NAME)).then(|| question.record.clone()))
    }

    fn repeats(&self) -> Sides<usize> {
        Sides { baseline: 0, subject: 1 }
    }

    fn record(
        &self,
        answers: Sides<&[Answer]>,
        bound: &Conditions<'_>,
        into: &mut Record,
    ) -> Result<()> {
        let Some(Answer { outcome, .. }) = answers.subject.first() else { return Ok(()) };
        // Its limit is no fault of the server's, if the answer has begun well.
        if outcome.cut_off
            && outcome
                .output
                .as_deref()
                .is_some_and(|it| it.is_empty() || it.trim_start().starts_with(['{', '[']))
        {
            into.leave_unjudged(NAME);
        }
        match (bound.side, &mut into.context) {
            (Side::Baseline, Value::Object(context)) => {
                drop(context.insert(UNASKED, Value::Bool(true)))
            }
            _ => self.generation.record(answers, bound, into)?,
        }
        Ok(())
    }

    fn configuration(&self) -> Result<Map> {
        self.generation.configuration()
    }
}
