//! How likely a model finds the expected text.

use pairproof_abi::traits::TurnEnd;
use pairproof_abi::{self as abi, Applied, Mode, Roles};
use pairproof_canon::{Digest, Result, ensure, error};
use pairproof_evidence::captured::{self, Record};
use pairproof_evidence::{Side, Sides};
use pairproof_runner::Answer;
use serde::{Deserialize, Serialize};

use super::{Conditions, Measure, Question};

/// Each side gives the likelihood of the expected text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Likelihood {
    /// Whether the texts are a chat's replies, whose ends are scored with them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ends_turn: bool,
}

impl Measure for Likelihood {
    fn mode(&self) -> Mode {
        Mode::Likelihood
    }

    fn roles(&self, _: bool) -> Roles {
        Roles { turn_end: self.ends_turn.then_some(TurnEnd::Included), ..Roles::default() }
    }

    /// Both sides or neither must score the turn's end: a side that left it out would have less to predict.
    fn check_sides(&self, applied: &Sides<Applied>, _: bool) -> Result<()> {
        let applies = Sides::new(|side| applied[side].turn_end.is_some());
        let side = if applies.baseline { Side::Subject } else { Side::Baseline };
        ensure!(
            applies.baseline == applies.subject, "the {side}'s provider does not score the end of a turn, and the other one does";
            hint: "update it, or choose a metric of generated answers"
        );
        Ok(())
    }

    fn asks(
        &self,
        Question { case, record, .. }: &Question,
        _: Option<&[Answer]>,
    ) -> Vec<abi::Record> {
        vec![abi::Record { target: case.expected.as_str().map(str::to_owned), ..record.clone() }]
    }

    fn record(
        &self,
        answers: Sides<&[Answer]>,
        bound: &Conditions<'_>,
        into: &mut Record,
    ) -> Result<()> {
        let outcome = &answers[bound.side][0].outcome;
        let (logprob_sum, token_count) = (outcome.logprob_sum.zip(outcome.token_count))
            .ok_or_else(|| error!("record `{}` has no likelihood", into.id))?;
        into.likelihood = Some(captured::Likelihood {
            artifact_digest: bound.origin.model.artifact(),
            basis: Default::default(),
            configuration_digest: bound.configuration,
            input_digest: Digest::of_json(&into.input)?,
            logprob_sum: logprob_sum.into(),
            reference_digest: Digest::of_json(&into.expected)?,
            service_identity_digest: bound.service,
            source: bound.origin.source.clone(),
            token_count: token_count.into(),
            tokenizer_digest: bound.tokenizer,
            utf8_byte_count: (into.expected.as_str().map_or(0, str::len) as u64).into(),
        });
        Ok(())
    }

    fn fixed_size(&self) -> usize {
        640
    }
}
