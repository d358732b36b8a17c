//! A model's greedy answer, which the policy's scorers judge.

use pairproof_abi::{self as abi, Mode};
use pairproof_canon::Result;
use pairproof_canon::json::{self, Map, Value};
use pairproof_evidence::captured::{HostContext, Record};
use pairproof_runner::Scored;
use serde::{Deserialize, Serialize};

use super::{Conditions, Measure, Question};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Generation {
    pub(crate) max_tokens: usize,
    pub(crate) stop: Vec<String>,
}

impl Measure for Generation {
    fn mode(&self) -> Mode {
        Mode::Generation { max_tokens: self.max_tokens, stop: self.stop.clone() }
    }

    fn asks(&self, question: &Question, _: Option<&[Scored]>) -> Vec<abi::Record> {
        vec![question.record.clone()]
    }

    fn record(&self, answers: &[Scored], _: &Conditions<'_>, into: &mut Record) -> Result<()> {
        let outcome = &answers[0].outcome;
        into.output = outcome.output.clone().map_or(Value::Null, Value::String);
        if let Value::Object(context) = &mut into.context {
            if let Some(thinking) = &outcome.thinking {
                context.insert(HostContext::THINKING, thinking.as_str().into());
            }
            if outcome.cut_off {
                context.insert(Record::CUT_OFF, Value::Bool(true));
            }
        }
        Ok(())
    }

    fn configuration(&self) -> Result<Map> {
        let mut configuration: Map = json::convert(self)?;
        configuration.insert("decoding", "greedy".into());
        Ok(configuration)
    }
}
