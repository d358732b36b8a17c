//! The check-up's records, each scored along with the further questions that belong to it.

use std::collections::BTreeMap;

use pairproof_abi::{self as abi, Applied, Mode, Roles};
use pairproof_canon::Result;
use pairproof_canon::json::{self, Map, Value};
use pairproof_evidence::captured::{Record, writing};
use pairproof_evidence::checkup::CheckupFigures;
use pairproof_evidence::metrics::kl::DivergenceFigures;
use pairproof_evidence::{Side, Sides};
use pairproof_runner::Answer;
use serde::{Deserialize, Serialize};

use super::divergence::Divergence;
use super::interface::{Conditions, Measure, Question};
use super::likelihood::Likelihood;

/// Scores every question in one job, so that all share the long document.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkup {
    /// How each question is scored.
    pub scoring: Scoring,
    /// Whether the policy's metric is the divergence, and not NLL.
    pub is_distance: bool,
    /// What is asked along with each stretch of the long document, by the stretch's id.
    pub companions: BTreeMap<String, Companions>,
}

/// A measure that asks one thing about each question.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scoring {
    /// Each side reads its own tokens.
    Likelihood(Likelihood),
    /// The subject reads the baseline's tokens.
    Divergence(Divergence),
}

/// The questions whose results a stretch's record holds beside its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Companions {
    /// The same text after only a few words.
    pub short: Question,
    /// A question about a fact of the document.
    pub recall: Option<Question>,
}

impl Checkup {
    fn scoring(&self) -> &dyn Measure {
        match &self.scoring {
            Scoring::Likelihood(measure) => measure,
            Scoring::Divergence(measure) => measure,
        }
    }
}

impl Measure for Checkup {
    fn mode(&self) -> Mode {
        Mode::Likelihood
    }

    fn leader(&self) -> Option<Side> {
        self.scoring().leader()
    }

    fn lends_tokens(&self) -> bool {
        self.scoring().lends_tokens()
    }

    /// The long document would be computed again, and the passages show a tokenizer's harm as well.
    fn needs_own_tokens(&self, id: &str) -> bool {
        !self.companions.contains_key(id)
    }

    fn roles(&self, is_led: bool) -> Roles {
        self.scoring().roles(is_led)
    }

    fn check_sides(&self, applied: &Sides<Applied>, has_same_tokens: bool) -> Result<()> {
        self.scoring().check_sides(applied, has_same_tokens)
    }

    fn asks(&self, question: &Question, leader: Option<&[Answer]>) -> Vec<abi::Record> {
        let companions = self.companions.get(&question.record.id).into_iter();
        let all = [question]
            .into_iter()
            .chain(companions.flat_map(|it| [&it.short].into_iter().chain(&it.recall)));
        all.enumerate()
            .flat_map(|(at, it)| self.scoring().asks(it, leader.map(|led| &led[at..])))
            .collect()
    }

    fn record(
        &self,
        answers: Sides<&[Answer]>,
        bound: &Conditions<'_>,
        into: &mut Record,
    ) -> Result<()> {
        self.scoring().record(answers, bound, into)?;
        let logprob = |at: usize| answers[bound.side].get(at)?.outcome.logprob_sum;
        let mut figures = CheckupFigures {
            retokenized: bound.retokenized.contains(&*into.id),
            ..CheckupFigures::default()
        };
        if let Some(Companions { short, recall }) = self.companions.get(&*into.id) {
            let digits = recall.as_ref().and_then(|it| it.case.expected.as_str()).map(str::trim);
            figures.recall = logprob(2).zip(digits).map(|(sum, it)| (sum / it.len() as f64).exp());
            let mut alone = writing::record(&short.case, Map::default());
            self.scoring().record(answers.map(|all| &all[1..]), bound, &mut alone)?;
            figures.short = match self.is_distance {
                true => Some(DivergenceFigures::of(&alone)?.score()),
                false => logprob(1)
                    .zip(alone.expected.as_str())
                    .map(|(sum, text)| -sum / text.len() as f64),
            };
        }
        store(&figures, into)
    }

    fn conclude(&self, answers: &[&[Answer]], side: Side, records: &mut [Record]) -> Result<()> {
        self.scoring().conclude(answers, side, records)
    }

    fn fixed_size(&self) -> usize {
        self.scoring().fixed_size() + 100
    }
}

/// Puts a record's further figures into its context, if it has any.
pub(super) fn store(figures: &CheckupFigures, into: &mut Record) -> Result<()> {
    if let Value::Object(context) = &mut into.context
        && *figures != CheckupFigures::default()
    {
        context.insert(CheckupFigures::KEY, json::convert(figures)?);
    }
    Ok(())
}
