//! How far a server's predictions are from those of the baseline's files, on the server's own sampled answers.

use pairproof_abi::agreement::{GivenAnswer, GivenToken, RatedStep, Role};
use pairproof_abi::{self as abi, Applied, Mode, Roles};
use pairproof_canon::json::{self, Map};
use pairproof_canon::{Result, ensure, error};
use pairproof_evidence::captured::Record;
use pairproof_evidence::metrics::kl::DivergenceFigures;
use pairproof_evidence::{Side, Sides};
use pairproof_runner::Answer;
use pairproof_runner::server::{Draw, Step, Token};
use serde::{Deserialize, Serialize};

use super::listed::{self, Compared, term};
use super::{Conditions, Measure, Question};

/// The most that a drawn token's ratio of probabilities counts for, so that no rare draw swamps a record.
const HIGHEST_RATIO: f64 = 20.0;
/// A token that is reported as less likely than this was not drawn by that probability.
const LEAST_DRAWN: f32 = -30.0;

/// The subject samples an answer and lists its likeliest tokens, and the baseline rates those.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rating {
    /// The most tokens of the subject's answer.
    pub max_tokens: usize,
}

impl Measure for Rating {
    fn mode(&self) -> Mode {
        Mode::Generation { max_tokens: self.max_tokens, stop: Vec::new() }
    }

    fn leader(&self) -> Option<Side> {
        Some(Side::Subject)
    }

    fn lists_tokens(&self) -> bool {
        true
    }

    fn roles(&self, is_led: bool) -> Roles {
        Roles { agreement: Some(if is_led { Role::Rate } else { Role::Write }), ..Roles::default() }
    }

    fn check_sides(&self, applied: &Sides<Applied>, _: bool) -> Result<()> {
        ensure!(
            applied.baseline.rates_tokens, "the baseline's provider cannot rate a server's tokens";
            hint: "use `builtin`, `llama_cpp` or `hf_transformers`, or pass `--metric agreement`"
        );
        Ok(())
    }

    fn asks(&self, question: &Question, leader: Option<&[Answer]>) -> Vec<abi::Record> {
        if question.is_unjudged(DivergenceFigures::KEY) {
            return Vec::new();
        }
        let target = leader.and_then(|led| {
            let mut answer = GivenAnswer::default();
            let given = |token: &Token| GivenToken(token.text.clone(), token.id);
            let step =
                |step: &Step| [&step.taken].into_iter().chain(&step.listed).map(given).collect();
            answer.steps =
                led[0].attempts.iter().flatten().flat_map(|it| &it.steps).map(step).collect();
            serde_json::to_string(&answer).ok()
        });
        vec![abi::Record { target, ..question.record.clone() }]
    }

    fn record(
        &self,
        answers: Sides<&[Answer]>,
        bound: &Conditions<'_>,
        into: &mut Record,
    ) -> Result<()> {
        let (Some(read), Some(answer)) = (answers.baseline.first(), answers.subject.first()) else {
            return Ok(());
        };
        let rated = read.outcome.output.as_deref().and_then(RatedStep::decode);
        let rated = rated.ok_or_else(|| error!("record `{}` was not read", into.id))?;
        let reply = answer.attempts.iter().flatten().next();
        let (steps, draw) = reply.map_or((&[][..], Draw::Other), |it| (&it.steps, it.draw));
        let compare = |RatedStep(index, logprobs, first): RatedStep| {
            let nats = estimate(steps.get(index)?, &logprobs, draw);
            Some(Compared { index, nats, baseline: first })
        };
        let compared = Vec::from_iter(rated.into_iter().filter_map(compare));
        if bound.side == Side::Subject {
            into.output = answer.outcome.output.as_deref().unwrap_or_default().into();
        }
        listed::store(&compared, Some(steps).filter(|_| bound.side == Side::Subject), into)
    }

    fn configuration(&self) -> Result<Map> {
        Ok(Map::from_iter([("sampled_tokens", json::convert(&self.max_tokens)?)]))
    }

    fn fixed_size(&self) -> usize {
        700
    }
}

/// KL(server ‖ baseline) at one step. `logprobs` are the baseline's, for the taken token and then the listed
/// ones. A drawn token that is not listed stands for all such, which makes the estimate unbiased. Without a
/// fair draw they count as one token, which makes it a lower bound.
fn estimate(step: &Step, logprobs: &[Option<f32>], draw: Draw) -> f64 {
    let probability = |at: usize| Some(f64::from((*logprobs.get(at)?)?).exp());
    let pairs = || {
        (1..).zip(&step.listed).filter_map(|(at, it)| Some((it.probability(), probability(at)?)))
    };
    let rest = match (draw, step.rank(), probability(0)) {
        (Draw::Plain, None, Some(baseline)) if step.taken.logprob > LEAST_DRAWN => {
            term(1.0, (baseline / step.taken.probability()).min(HIGHEST_RATIO))
        }
        (Draw::Plain, ..) if step.taken.logprob > LEAST_DRAWN => 0.0,
        _ => listed::term_of_rest(pairs()),
    };
    pairs().map(|(own, baseline)| term(own, baseline)).sum::<f64>() + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mean_over_fair_draws_is_the_exact_divergence() {
        let distribution = |noise: f32| {
            let logits = Vec::from_iter(
                (0..300).map(|at| -1.2 * (at as f32).ln_1p() + noise * (at as f32).sin()),
            );
            let total = logits.iter().map(|it| it.exp()).sum::<f32>().ln();
            Vec::from_iter(logits.into_iter().map(|it| it - total))
        };
        let (own, baseline) = (distribution(0.3), distribution(0.0));
        let token = |at: usize| Token { text: at.to_string(), id: None, logprob: own[at] };
        let mean = |draw| {
            let weighted = |taken: usize| {
                let step = Step { taken: token(taken), listed: (0..20).map(token).collect() };
                let logprobs =
                    Vec::from_iter([taken].into_iter().chain(0..20).map(|at| Some(baseline[at])));
                step.taken.probability() * estimate(&step, &logprobs, draw)
            };
            (0..300).map(weighted).sum::<f64>()
        };
        let exact: f32 =
            own.iter().zip(&baseline).map(|(own, other)| own.exp() * (own - other)).sum();
        assert!((mean(Draw::Plain) / f64::from(exact) - 1.0).abs() < 1e-3);
        assert!((0.5..0.9).contains(&(mean(Draw::Other) / f64::from(exact))));
    }
}
