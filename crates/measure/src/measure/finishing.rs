//! Each side's own answers to a few of the check-up's chats, which should finish.

use std::collections::BTreeSet;

use pairproof_abi::{self as abi, Mode};
use pairproof_canon::Result;
use pairproof_evidence::Sides;
use pairproof_evidence::captured::Record;
use pairproof_evidence::checkup::{CheckupFigures, WrittenAnswer};
use pairproof_runner::Answer;
use serde::{Deserialize, Serialize};

use super::checkup::store;
use super::interface::{Conditions, Measure, Question};

/// Each side answers some of the questions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finishing {
    /// The ids of the questions.
    pub ids: BTreeSet<String>,
    /// The most tokens of an answer.
    pub max_tokens: usize,
}

impl Measure for Finishing {
    fn mode(&self) -> Mode {
        Mode::Generation { max_tokens: self.max_tokens, stop: Vec::new() }
    }

    fn asks(&self, Question { record, .. }: &Question, _: Option<&[Answer]>) -> Vec<abi::Record> {
        Vec::from_iter(self.ids.contains(&record.id).then(|| record.clone()))
    }

    fn record(
        &self,
        answers: Sides<&[Answer]>,
        bound: &Conditions<'_>,
        into: &mut Record,
    ) -> Result<()> {
        let answer = answers[bound.side].first().map(|Answer { outcome, .. }| WrittenAnswer {
            text: outcome.output.clone().unwrap_or_default(),
            thinking: outcome.thinking.clone().unwrap_or_default(),
            cut_off: outcome.cut_off,
        });
        store(&CheckupFigures { answer, ..CheckupFigures::of(into) }, into)
    }
}
