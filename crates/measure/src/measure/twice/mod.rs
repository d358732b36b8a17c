//! Two servers without labels: how far the subject's answer is from one of the baseline's, beside how far the
//! baseline's other answer is from that.

mod probabilities;
mod words;

use pairproof_abi::{self as abi, Mode};
use pairproof_canon::Result;
use pairproof_canon::json::{self, Map, Value};
use pairproof_evidence::captured::{Record, ServerContext};
use pairproof_evidence::metrics::kl::DivergenceFigures;
use pairproof_evidence::metrics::{agreement, tool_calls, valid_json};
use pairproof_evidence::{Side, Sides};
use pairproof_runner::Answer;
use serde::{Deserialize, Serialize};

use super::{Conditions, Measure, Question, listed};

/// The baseline answers twice, and the subject once.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Twice {
    /// The most tokens of an answer, unless its request is a whole one.
    pub max_tokens: usize,
    /// Whether the answers' probabilities are compared.
    pub by_probabilities: bool,
    /// Whether their words are.
    pub by_words: bool,
    /// Whether their calls are compared, or their JSON is judged.
    pub by_structure: bool,
}

impl Measure for Twice {
    fn mode(&self) -> Mode {
        Mode::Generation { max_tokens: self.max_tokens, stop: Vec::new() }
    }

    fn lists_tokens(&self) -> bool {
        self.by_probabilities
    }

    fn asks(&self, question: &Question, _: Option<&[Answer]>) -> Vec<abi::Record> {
        vec![question.record.clone()]
    }

    fn repeats(&self) -> Sides<usize> {
        Sides { baseline: 2, subject: 1 }
    }

    /// The answers that are scored share any seed, and the reference has another. So a server that repeats
    /// itself under one seed is no nearer to the reference for that.
    fn record(
        &self,
        answers: Sides<&[Answer]>,
        bound: &Conditions<'_>,
        into: &mut Record,
    ) -> Result<()> {
        let reply =
            |side: Side, repeat: usize| answers[side][0].attempts.get(repeat)?.as_ref().ok();
        let outcome = &answers[bound.side][0].outcome;
        into.output = outcome.output.as_deref().unwrap_or_default().into();
        // Two answers that a limit has ended before they began are alike, whatever the models.
        let reference = reply(Side::Baseline, 1)
            .filter(|it| !it.outcome.cut_off || !words::text(it).is_empty());
        let Some((replies, reference)) = Sides::new(|side| reply(side, 0)).both().zip(reference)
        else {
            [DivergenceFigures::KEY, agreement::NAME, tool_calls::NAME]
                .into_iter()
                .for_each(|it| into.leave_unjudged(it));
            return Ok(());
        };
        let own = replies[bound.side];
        if self.by_probabilities {
            let compared = probabilities::compare(&reference.steps, replies.map(|it| &*it.steps));
            listed::store(&compared[bound.side], Some(&own.steps), into)?;
        }
        let (figures, ends_elsewhere) = words::compare(reference, own, bound.side);
        let is_structured = self.by_structure
            && !(into.is_unjudged(tool_calls::NAME) && into.is_unjudged(valid_json::NAME));
        let Value::Object(context) = &mut into.context else { return Ok(()) };
        if self.by_words {
            context.insert(agreement::NAME, json::convert(&figures)?);
        }
        if let Some(calls) =
            reference.tool_calls.as_ref().and_then(|it| json::from_slice(it.as_bytes()).ok())
        {
            context.insert(tool_calls::REFERENCE, calls);
        }
        // A distance needs only the start of an answer, so for that alone a cut is no finding.
        let marks = [
            (Record::CUT_OFF, own.outcome.cut_off && is_structured),
            (ServerContext::ENDS_ELSEWHERE, ends_elsewhere),
        ];
        for (key, _) in marks.into_iter().filter(|it| it.1) {
            context.insert(key, Value::Bool(true));
        }
        Ok(())
    }

    fn configuration(&self) -> Result<Map> {
        Ok(Map::from_iter([
            ("compared_tokens", json::convert(&self.max_tokens)?),
            ("baseline_answers", json::convert(&2)?),
        ]))
    }

    fn fixed_size(&self) -> usize {
        700
    }
}
