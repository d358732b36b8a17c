//! How likely a model finds each of a question's choices.

use pairproof_abi::{self as abi, Mode};
use pairproof_canon::json::{self, Value};
use pairproof_canon::{Result, error};
use pairproof_evidence::Sides;
use pairproof_evidence::captured::Record;
use pairproof_evidence::derived::Choices;
use pairproof_runner::Answer;
use serde::{Deserialize, Serialize};

use super::{Conditions, Measure, Question};

/// Each choice is scored as an ordinary likelihood, so any provider can score it. A provider that shares
/// prompt prefixes computes the question only once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Choice {}

impl Measure for Choice {
    fn mode(&self) -> Mode {
        Mode::Likelihood
    }

    fn asks(
        &self,
        Question { case, record, .. }: &Question,
        _: Option<&[Answer]>,
    ) -> Vec<abi::Record> {
        let choices: Option<Choices> = json::convert(&case.input).ok();
        let ask = |(place, (prompt, target))| abi::Record {
            id: format!("{}/{place}", record.id),
            prompt,
            target: Some(target),
            image: None,
        };
        choices.iter().flat_map(Choices::continued).enumerate().map(ask).collect()
    }

    fn record(
        &self,
        answers: Sides<&[Answer]>,
        bound: &Conditions<'_>,
        into: &mut Record,
    ) -> Result<()> {
        let sums: Option<Vec<f64>> =
            answers[bound.side].iter().map(|it| it.outcome.logprob_sum).collect();
        let sums =
            sums.ok_or_else(|| error!("record `{}` lacks a choice's likelihood", into.id))?;
        if let Value::Object(context) = &mut into.context {
            context.insert(Choices::LOGPROBS, json::convert(&sums)?);
        }
        Ok(())
    }

    fn fixed_size(&self) -> usize {
        160
    }
}
