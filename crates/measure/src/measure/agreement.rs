//! How much of the subject's answer the baseline would have written too.

use pairproof_abi::agreement::{GivenAnswer, ReadToken, Role};
use pairproof_abi::{self as abi, Applied, Completion, Mode, Roles};
use pairproof_canon::json::{self, Map, Value};
use pairproof_canon::{Result, ensure, error};
use pairproof_evidence::captured::Record;
use pairproof_evidence::metrics::agreement::{AgreementFigures, NAME, Parting};
use pairproof_evidence::{Side, Sides};
use pairproof_runner::Answer;
use serde::{Deserialize, Serialize};

use super::{Conditions, Measure, Question};

/// A token that is less likely than the baseline's choice by this many nats, a factor of 20, breaks an
/// answer. The baseline would readily continue even a loop of nonsense, so what follows counts as lost.
const BREAK: f32 = 3.0;
/// The nats that break an answer that ends too early or too late, which shows at only one position.
const BREAK_AT_END: f32 = 2.0;

/// The subject answers, and the baseline reads each answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Agreement {
    /// The most tokens of the subject's answer.
    pub max_tokens: usize,
}

impl Measure for Agreement {
    fn mode(&self) -> Mode {
        Mode::Generation { max_tokens: self.max_tokens, stop: Vec::new() }
    }

    fn leader(&self) -> Option<Side> {
        Some(Side::Subject)
    }

    fn roles(&self, is_led: bool) -> Roles {
        let role = if is_led { Role::Read } else { Role::Write };
        Roles { agreement: Some(role), ..Roles::default() }
    }

    fn check_sides(&self, applied: &Sides<Applied>, _: bool) -> Result<()> {
        ensure!(
            applied.baseline.reads_answers,
            "the baseline's provider cannot read the subject's answers";
            hint: "use `builtin`, `llama_cpp` or `hf_transformers`, or another metric"
        );
        Ok(())
    }

    fn asks(&self, question: &Question, leader: Option<&[Answer]>) -> Vec<abi::Record> {
        if question.is_unjudged(NAME) {
            return Vec::new();
        }
        let target = leader.and_then(|led| serde_json::to_string(&given(&led[0])).ok());
        vec![abi::Record { target, ..question.record.clone() }]
    }

    fn record(
        &self,
        answers: Sides<&[Answer]>,
        bound: &Conditions<'_>,
        into: &mut Record,
    ) -> Result<()> {
        if into.is_unjudged(NAME) {
            return Ok(());
        }
        let (read, answer) = (&answers.baseline[0].outcome, &answers.subject[0].outcome);
        let positions = read.output.as_deref().and_then(ReadToken::decode);
        let positions = positions.ok_or_else(|| error!("record `{}` was not read", into.id))?;
        // A server may have a lower token limit of its own. Some count one token fewer than they generate.
        let mut counts =
            answers.subject[0].attempts.iter().flatten().filter_map(|it| it.completion_tokens);
        let is_capped = counts.any(|count| count > 0 && count + 1 < self.max_tokens as u64);
        let found = match answer.output {
            Some(_) => {
                self.judge(&positions, answer.cut_off && !is_capped, answer.thinking.is_some())
            }
            None => AgreementFigures { tokens: 1, ..AgreementFigures::default() },
        };
        let own = match bound.side {
            Side::Baseline => AgreementFigures {
                tokens: found.tokens,
                agreed: found.tokens,
                ..AgreementFigures::default()
            },
            Side::Subject => found,
        };
        if let Value::Object(context) = &mut into.context {
            context.insert(NAME, json::convert(&own)?);
        }
        Ok(())
    }

    fn configuration(&self) -> Result<Map> {
        Ok(Map::from_iter([("agreement_tokens", json::convert(&self.max_tokens)?)]))
    }

    fn fixed_size(&self) -> usize {
        200
    }
}

impl Agreement {
    /// Scores the baseline's reading of an answer. The last of the `positions` is the answer's end.
    fn judge(
        &self,
        positions: &[ReadToken],
        is_cut_off: bool,
        has_reasoning: bool,
    ) -> AgreementFigures {
        let text = String::from_iter(positions.iter().map(|it| &*it.1));
        let end = positions.len() - 1;
        // An answer that is cut off far before the token limit counts as ended, since the limit did not cut it.
        let has_ended = !is_cut_off || 4 * end < 3 * self.max_tokens;
        let counted = &positions[..end + usize::from(has_ended)];
        let mut found =
            AgreementFigures { tokens: counted.len() as u64, ..AgreementFigures::default() };
        let (mut at, mut respelled_until) = (0, 0);
        for (index, ReadToken(nats, piece, choice)) in counted.iter().enumerate() {
            let is_trimmed = || index < end && is_trimmed(positions, index, has_reasoning);
            match choice.as_deref().filter(|_| !is_trimmed()) {
                None => found.agreed += u64::from(found.broke.is_none()),
                Some(choice) => {
                    respelled_until = respelled_until.max(at + respelled(choice, &text[at..]));
                    let is_ending = index == end || choice.is_empty();
                    let limit = if is_ending { BREAK_AT_END } else { BREAK };
                    let parting = Parting {
                        at,
                        baseline: choice.to_owned(),
                        nats: rounded(f64::from(*nats)),
                    };
                    if *nats >= limit && at >= respelled_until && found.broke.is_none() {
                        found.broke = Some(parting.clone());
                        // A wrong ending would otherwise cost a long answer next to nothing.
                        if is_ending {
                            found.tokens = found.tokens.max(self.max_tokens as u64);
                        }
                    }
                    found.first.get_or_insert(parting);
                    found.nats += f64::from(*nats);
                }
            }
            at += piece.len();
        }
        AgreementFigures { text, nats: rounded(found.nats), ..found }
    }
}

fn given(Answer { outcome, attempts, .. }: &Answer) -> GivenAnswer {
    let mut answer = GivenAnswer::default();
    answer.text = outcome.output.clone().unwrap_or_default();
    if outcome.cut_off {
        // The cut may have fallen inside a character.
        answer.text.truncate(answer.text.trim_end_matches(char::REPLACEMENT_CHARACTER).len());
    }
    answer.thinking.clone_from(&outcome.thinking);
    answer.is_thinking = outcome.cut_off && answer.text.is_empty();
    answer.tokens = attempts.iter().flatten().flat_map(|reply| reply.tokens.clone()).collect();
    answer
}

/// Whether a token differs from the baseline's choice only in white space, at a place where servers trim it.
fn is_trimmed(positions: &[ReadToken], index: usize, has_reasoning: bool) -> bool {
    let ReadToken(_, piece, Some(choice)) = &positions[index] else { return false };
    let is_tag = |it: &ReadToken| Completion::TAGS.contains(&&*it.1);
    let is_at_tag =
        has_reasoning && positions[index.saturating_sub(1)..=index + 1].iter().any(is_tag);
    let is_blank = |text: &str| !text.is_empty() && text.trim().is_empty();
    let is_same = !choice.is_empty() && (piece.trim() == choice.trim() || is_blank(choice));
    (index == 0 && is_same) || (is_at_tag && (is_same || is_blank(piece)))
}

/// How many bytes at the start of `rest` spell the baseline's choice. If any do, the subject may have made
/// the same choice, and the baseline merely split the text into different tokens when reading it.
fn respelled(choice: &str, rest: &str) -> usize {
    match rest.trim_start_matches(' ').chars().next() {
        _ if rest.starts_with(choice) => choice.len(),
        Some(next) if !next.is_ascii() && choice.ends_with(char::REPLACEMENT_CHARACTER) => {
            next.len_utf8()
        }
        _ => 0,
    }
}

fn rounded(nats: f64) -> f64 {
    (nats * 1e4).round() / 1e4
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tokens are separated by `|`. A token that the baseline would not have chosen is `TEXT~CHOICE~NATS`.
    fn judged(tokens: &str, is_cut_off: bool) -> (u64, u64, Option<usize>) {
        let position = |token: &str| match Vec::from_iter(token.split('~'))[..] {
            [text, choice, nats] => {
                ReadToken(nats.parse().unwrap(), text.into(), Some(choice.into()))
            }
            _ => ReadToken(0.0, token.into(), None),
        };
        let positions = Vec::from_iter(tokens.split('|').map(position));
        let found =
            Agreement { max_tokens: 6 }.judge(&positions, is_cut_off, tokens.contains("think>"));
        (found.agreed, found.tokens, found.broke.map(|it| it.at))
    }

    #[test]
    fn a_near_tie_costs_one_token_and_a_break_all_that_follows() {
        assert_eq!(judged("a|b~x~0.1|c|", false), (3, 4, None));
        assert_eq!(judged("a|!~b~9|!|!|!|!|~!~9", true), (1, 6, Some(1)));
    }

    #[test]
    fn the_end_counts_unless_the_limit_made_it() {
        assert_eq!(judged("a|b|c|d|e|f|~g~9", true), (6, 6, None));
        assert_eq!(judged("a|b|~c~0.5", false), (2, 3, None));
        assert_eq!(judged("a|b|~c~2", false), (2, 6, Some(2)));
        assert_eq!(judged("a|b|~c~2", true), (2, 6, Some(2)));
        assert_eq!(judged("a|b|</s>~~100|", false), (2, 6, Some(2)));
        assert_eq!(judged("~a~9", true), (0, 6, Some(0)));
        assert_eq!(judged("a|b~~2|c|d|e|f|~g~9", true), (1, 6, Some(1)));
    }

    #[test]
    fn other_tokens_for_the_same_text_and_trimmed_space_break_nothing() {
        assert_eq!(judged("x|a~ab~9|bc~z~9|d|", false), (3, 5, None));
        assert_eq!(judged("a~ a~9|b|", false), (3, 3, None));
        assert_eq!(judged("<think>|\n~We~9|We|.\n~.~9|</think>|\n\n~4~9|4|", false), (8, 8, None));
        assert_eq!(judged("<think>~4~9|\n|We|\n|</think>|4|", false), (0, 7, Some(0)));
    }
}
