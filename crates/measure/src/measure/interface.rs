//! What every measure does.

use pairproof_abi::{self as abi, Applied, Mode, Roles};
use pairproof_canon::json::Map;
use pairproof_canon::{Digest, Result};
use pairproof_evidence::captured::writing::RunOrigin;
use pairproof_evidence::captured::{Case, OnError, Record};
use pairproof_evidence::{Side, Sides};
use pairproof_runner::Answer;
use pairproof_runner::server::OwnRequest;
use serde::{Deserialize, Serialize};

/// One way to measure a model on a case.
pub trait Measure: Sync {
    /// What a provider computes for this measure.
    fn mode(&self) -> Mode;

    /// The side that answers first, if its answers shape what the other is asked.
    fn leader(&self) -> Option<Side> {
        None
    }

    /// Whether the follower is fed the leader's tokens in place of its own.
    fn lends_tokens(&self) -> bool {
        false
    }

    /// If the measure lends tokens, whether a record that the sides split differently is scored in their own too.
    fn needs_own_tokens(&self, _id: &str) -> bool {
        true
    }

    /// The provider's part in this measure. `is_led` is true when the side is asked about the leader's answers.
    fn roles(&self, _is_led: bool) -> Roles {
        Roles::default()
    }

    /// Refuses sides that this measure cannot compare, judging by the settings and tokens that they report.
    fn check_sides(&self, _applied: &Sides<Applied>, _has_same_tokens: bool) -> Result<()> {
        Ok(())
    }

    /// What a side is asked about one case. The leader's answers may change these records, but not
    /// their number or their ids. Sides are checked before there are any answers.
    fn asks(&self, question: &Question, leader: Option<&[Answer]>) -> Vec<abi::Record>;

    /// How often a server is asked about each record from [`Self::asks`]. A worker is asked once, or not at all.
    fn repeats(&self) -> Sides<usize> {
        Sides::new(|_| 1)
    }

    /// Whether a server is to list its likeliest tokens.
    fn lists_tokens(&self) -> bool {
        false
    }

    /// Writes one case's answers into the case's record, for the side `bound.side`.
    fn record(
        &self,
        answers: Sides<&[Answer]>,
        bound: &Conditions<'_>,
        into: &mut Record,
    ) -> Result<()>;

    /// Adds to a side's records the figures that depend on all of the side's answers together.
    fn conclude(&self, _answers: &[&[Answer]], _side: Side, _records: &mut [Record]) -> Result<()> {
        Ok(())
    }

    /// The measure's settings that affect scores.
    fn configuration(&self) -> Result<Map> {
        Ok(Map::default())
    }

    /// The bytes that the measure adds to every record, whatever the answer.
    fn fixed_size(&self) -> usize {
        0
    }
}

/// One case of a task. Job files store it as a pair, since jobs never use a server.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "(Case, abi::Record)", into = "(Case, abi::Record)")]
pub struct Question {
    /// The case as the evidence holds it.
    pub case: Case,
    /// The case as a provider is given it, without a target.
    pub record: abi::Record,
    /// What the case says of its request to a server.
    pub request: OwnRequest,
    /// The figures whose metrics do not apply to the case.
    pub unjudged: Vec<&'static str>,
    /// The question as each side gets it, if the sides have their own system prompts or templates.
    pub of_sides: Option<Box<Sides<Question>>>,
}

impl Question {
    /// A question that any metric applies to, with no request of its own.
    pub fn new(case: Case, record: abi::Record) -> Self {
        Self { case, record, request: OwnRequest::default(), unjudged: Vec::new(), of_sides: None }
    }

    pub(crate) fn is_unjudged(&self, figures: &str) -> bool {
        self.unjudged.contains(&figures)
    }
}

impl From<(Case, abi::Record)> for Question {
    fn from((case, record): (Case, abi::Record)) -> Self {
        Self::new(case, record)
    }
}

impl From<Question> for (Case, abi::Record) {
    fn from(question: Question) -> Self {
        (question.case, question.record)
    }
}

/// The conditions under which one side's answers were given.
pub struct Conditions<'a> {
    pub(crate) side: Side,
    pub(crate) origin: &'a RunOrigin,
    pub(crate) configuration: Digest,
    pub(crate) tokenizer: Digest,
    /// The digest of the service's identity, if the side is a server.
    pub(crate) service: Option<Digest>,
    pub(crate) on_error: OnError,
    /// The ids of the records that the two sides tokenize differently.
    pub(crate) retokenized: &'a std::collections::BTreeSet<String>,
}
