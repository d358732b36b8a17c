//! Each side's NLL on its own tokens, beside a measure that feeds the subject the baseline's tokens.

use std::collections::BTreeSet;

use pairproof_abi::{self as abi, Mode, Prompt};
use pairproof_canon::Result;
use pairproof_canon::json::Value;
use pairproof_evidence::Sides;
use pairproof_evidence::captured::Record;
use pairproof_evidence::differences::OWN_TOKENS;
use pairproof_runner::Answer;
use serde::{Deserialize, Serialize};

use super::{Conditions, Measure, Question};

/// Each side gives the likelihood of some records, in its own tokens.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OwnTokens {
    /// The ids of the records to score.
    pub(crate) ids: BTreeSet<String>,
}

impl Measure for OwnTokens {
    fn mode(&self) -> Mode {
        Mode::Likelihood
    }

    /// For a record without an expected answer, the prompt itself is scored, as plain text.
    fn asks(
        &self,
        Question { case, record, .. }: &Question,
        _: Option<&[Answer]>,
    ) -> Vec<abi::Record> {
        let target = text(&case.expected, &case.input);
        if !self.ids.contains(&record.id) || target.trim().is_empty() {
            return Vec::new();
        }
        let prompt = match case.expected {
            Value::Null => Prompt::Text("\n".to_owned()),
            _ => record.prompt.clone(),
        };
        vec![abi::Record { prompt, target: Some(target), ..record.clone() }]
    }

    fn record(
        &self,
        answers: Sides<&[Answer]>,
        bound: &Conditions<'_>,
        into: &mut Record,
    ) -> Result<()> {
        let sum = answers[bound.side].first().and_then(|it| it.outcome.logprob_sum);
        let bytes = text(&into.expected, &into.input).len() as f64;
        if let Some(sum) = sum.filter(|_| bound.retokenized.contains(&*into.id))
            && let Value::Object(context) = &mut into.context
        {
            context.insert(OWN_TOKENS, Value::Number((-sum / bytes).into()));
        }
        Ok(())
    }

    fn fixed_size(&self) -> usize {
        45
    }
}

/// The expected text, or without one the prompt or its turns.
fn text(expected: &Value, input: &Value) -> String {
    match (expected.as_str().or(input.as_str()), input) {
        (Some(text), _) => text.to_owned(),
        (None, Value::Array(turns)) => {
            Vec::from_iter(turns.iter().filter_map(|turn| turn.get("content")?.as_str())).join("\n")
        }
        _ => String::new(),
    }
}
