//! What every measure does.

use pairproof_abi::{self as abi, Mode, Settings};
use pairproof_canon::json::Map;
use pairproof_canon::{Digest, Result};
use pairproof_evidence::captured::writing::RunOrigin;
use pairproof_evidence::captured::{Case, OnError, Record};
use pairproof_evidence::{Side, Sides};
use pairproof_runner::Answer;
use serde::{Deserialize, Serialize};

/// One way to measure a model on a case.
pub trait Measure: Sync {
    /// What a provider computes for it.
    fn mode(&self) -> Mode;

    /// The side that answers first, if its answers shape what the other is asked.
    fn leader(&self) -> Option<Side> {
        None
    }

    /// Whether the follower is fed the leader's tokens in place of its own.
    fn lends_tokens(&self) -> bool {
        false
    }

    /// What a provider is told besides. A side `is_led` once it is asked about the leader's answers.
    fn settings(&self, _is_led: bool) -> Settings {
        Settings::new()
    }

    /// Refuses sides that it cannot compare, by the settings and the tokens that they report.
    fn check_sides(&self, _settings: Sides<&Map>, _has_same_tokens: bool) -> Result<()> {
        Ok(())
    }

    /// What a side is asked about one case. The leader's answers may change these records, but not
    /// their number or their ids. Sides are checked before there are any answers.
    fn asks(&self, question: &Question, leader: Option<&[Answer]>) -> Vec<abi::Record>;

    /// How often a server is asked about each of those.
    fn repeats(&self) -> usize {
        1
    }

    /// Puts the answers to those into the case's record, for the side that is `bound`.
    fn record(
        &self,
        answers: Sides<&[Answer]>,
        bound: &Conditions<'_>,
        into: &mut Record,
    ) -> Result<()>;

    /// Adds to a side's records what only all of their answers together show.
    fn conclude(&self, _answers: &[&[Answer]], _side: Side, _records: &mut [Record]) -> Result<()> {
        Ok(())
    }

    /// Its settings that affect scores.
    fn configuration(&self) -> Result<Map> {
        Ok(Map::default())
    }

    /// The bytes that it adds to every record, whatever the answer.
    fn fixed_size(&self) -> usize {
        0
    }
}

/// One case of a task. Jobs' files hold it as a pair.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "(Case, abi::Record)", into = "(Case, abi::Record)")]
pub struct Question {
    /// As the evidence holds it.
    pub case: Case,
    /// As a provider is given it, without a target.
    pub record: abi::Record,
}

impl From<(Case, abi::Record)> for Question {
    fn from((case, record): (Case, abi::Record)) -> Self {
        Self { case, record }
    }
}

impl From<Question> for (Case, abi::Record) {
    fn from(question: Question) -> Self {
        (question.case, question.record)
    }
}

/// What one side's answers were given under.
pub struct Conditions<'a> {
    pub(crate) side: Side,
    pub(crate) origin: &'a RunOrigin,
    pub(crate) configuration: Digest,
    pub(crate) tokenizer: Digest,
    /// The digest of the origin's service, if it is one.
    pub(crate) service: Option<Digest>,
    pub(crate) on_error: OnError,
    /// The ids of the records that the sides split into other tokens.
    pub(crate) retokenized: &'a std::collections::BTreeSet<String>,
}
