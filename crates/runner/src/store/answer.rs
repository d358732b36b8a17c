//! One record's result.

use std::borrow::Cow;

use pairproof_abi::{Mode, Outcome};
use pairproof_canon::Result;
use serde::{Deserialize, Serialize};

use super::on_disk::OutcomeOnDisk;
use crate::server::Attempt;

/// One record's result.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    /// What the provider gave. It lacks its `output` if the answer is [on disk](Self::on_disk).
    pub outcome: Outcome,
    /// Whether the outcome comes from an earlier run.
    pub reused: bool,
    /// For a server, the result of each repeat. `outcome` is from the first repeat that got a reply.
    #[serde(skip)]
    pub attempts: Vec<Attempt>,
    /// Where the whole outcome lies, if its output is a sketch or the answer to one.
    #[serde(skip)]
    pub on_disk: Option<OutcomeOnDisk>,
}

impl Answer {
    /// The outcome with its output, wherever that lies.
    pub fn whole(&self) -> Result<Cow<'_, Outcome>> {
        let Some(on_disk) = &self.on_disk else { return Ok(Cow::Borrowed(&self.outcome)) };
        Ok(Cow::Owned(Outcome { output: on_disk.load()?.output, ..self.outcome.clone() }))
    }

    /// Whether the answer is a valid result for the record of this id.
    pub fn answers(&self, mode: &Mode, id: &str) -> bool {
        let Outcome { logprob_sum, token_count, output, .. } = &self.outcome;
        let is_possible = |sum: f64| sum <= 0.0 && sum.is_finite();
        self.outcome.id == id
            && match mode {
                Mode::Likelihood => logprob_sum.is_some_and(is_possible) && *token_count >= Some(1),
                Mode::Generation { .. } => output.is_some() || self.on_disk.is_some(),
            }
    }
}
