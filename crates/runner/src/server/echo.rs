//! A likelihood from a reply that echoes its prompt. Servers get `echo` wrong without saying so,
//! and so each reply is checked.

use pairproof_abi::Outcome;
use pairproof_canon::{Result, bail, ensure};
use serde_json::Value;

use super::Reply;

/// How far above 0 rounding may lift a log-probability.
const ROUNDING: f64 = 1e-4;
/// Below this, a log-probability is a stand-in such as -9999.
const LOWEST: f64 = -1000.0;
/// A prompt with at least this many log-probabilities cannot have them all equal.
const FEWEST_TO_VARY: usize = 4;
/// How far a server's own repetition penalty may move its greedy choice below the likeliest token.
const PENALTY: f64 = 4.0;

const MISPLACED: &str = "its log-probabilities do not belong to the tokens that they stand beside";

/// Reads the target's likelihood. The target's tokens are those after the first `prompt_tokens`.
pub(super) fn likelihood(
    body: &Value,
    target: &str,
    prompt_tokens: u64,
    follows_space: bool,
) -> Result<Reply> {
    let echo = Echo::of(body)?;
    let count = echo.reply.prompt_tokens.unwrap_or(0).saturating_sub(prompt_tokens) as usize;
    ensure!(
        count > 0
            && spells(echo.tokens, echo.tokens.len().saturating_sub(count), target, follows_space),
        "its last tokens do not spell the expected text, as when one token spans the prompt's end and that text's start; end the prompt without a space"
    );
    echo.of_last(count)
}

/// Reads the likelihood of the last `target` of `all` the tokens that were sent by their ids.
pub(super) fn likelihood_of_ids(body: &Value, all: u64, target: u64) -> Result<Reply> {
    let echo = Echo::of(body)?;
    ensure!(echo.reply.prompt_tokens == Some(all), "it counts other tokens than it was sent");
    echo.of_last(target as usize)
}

/// A prompt's tokens and their log-probabilities, without what was generated after them.
struct Echo<'a> {
    reply: Reply,
    tokens: &'a [Value],
    values: &'a [Value],
}

impl<'a> Echo<'a> {
    fn of(body: &'a Value) -> Result<Self> {
        let (reply, logprobs) = (Reply::count(body)?, &body["choices"][0]["logprobs"]);
        let list = |key: &str| logprobs[key].as_array().map_or(&[][..], Vec::as_slice);
        let (tokens, values) = (list("tokens"), list("token_logprobs"));
        let given = reply.prompt_tokens.unwrap_or(0) as usize;
        let generated = reply.completion_tokens.unwrap_or(0) as usize;
        ensure!(tokens.len() > generated, "it ignores `echo`, and scores no token of the prompt");
        // A BOS may be left out of the lists.
        let is_whole = (given + generated - 1..=given + generated).contains(&tokens.len());
        ensure!(
            is_whole && values.len() == tokens.len(),
            "it does not score each token that it counts"
        );
        let of_prompt =
            Vec::from_iter(values[..values.len() - generated].iter().filter_map(Value::as_f64));
        ensure!(
            of_prompt.len() < FEWEST_TO_VARY || of_prompt.iter().any(|it| *it != of_prompt[0]),
            "it gives every token of the prompt the same log-probability"
        );
        if generated == 1
            && let Some(top) = list("top_logprobs").last().and_then(Value::as_object)
        {
            let highest = top.values().filter_map(Value::as_f64).fold(f64::MIN, f64::max);
            ensure!(
                values[values.len() - 1].as_f64().is_some_and(|own| own > highest - PENALTY),
                "{MISPLACED}"
            );
        }
        let end = tokens.len() - generated;
        Ok(Self { reply, tokens: &tokens[..end], values: &values[..end] })
    }

    fn of_last(self, count: usize) -> Result<Reply> {
        let mut sum = 0.0;
        for value in &self.values[self.values.len().saturating_sub(count)..] {
            match value.as_f64() {
                Some(term) if (LOWEST..=ROUNDING).contains(&term) => sum += term.min(0.0),
                _ => bail!("a token of the expected text has no log-probability"),
            }
        }
        let outcome = Outcome {
            logprob_sum: Some(sum),
            token_count: Some(count as u64),
            ..Outcome::default()
        };
        let prompt_tokens = self.reply.prompt_tokens.map(|all| all.saturating_sub(count as u64));
        Ok(Reply { outcome, prompt_tokens, finish_reason: None, ..self.reply })
    }
}

/// Whether the tokens from `start` on are the target's. Servers differ in how they show a space.
fn spells(tokens: &[Value], start: usize, target: &str, follows_space: bool) -> bool {
    let shown = |tokens: &[Value]| {
        let text = String::from_iter(tokens.iter().filter_map(Value::as_str));
        text.replace(['▁', 'Ġ'], " ").replace('Ċ', "\n")
    };
    // White space that has merged with the prompt's last token would be counted, and not scored.
    if shown(tokens).ends_with(target) {
        return shown(&tokens[start..]) == target;
    }
    let visible =
        |text: &str| text.replace(|it: char| it.is_whitespace() || "▁ĠĊ".contains(it), "");
    let text =
        |tokens: &[Value]| visible(&String::from_iter(tokens.iter().filter_map(Value::as_str)));
    let (own, wanted) = (text(&tokens[start..]), visible(target));
    if text(tokens).ends_with(&wanted) {
        return own == wanted;
    }
    // A token that is a part of a character cannot be shown, so only ASCII can be compared.
    let ascii = |text: &str| text.replace(|it: char| !it.is_ascii(), "");
    ascii(&own) == ascii(&wanted)
        && (!follows_space || target.starts_with(|it: char| it.is_ascii()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(tokens: &[&str], values: &Value, last_top: f64) -> Result<Option<f64>> {
        let logprobs =
            json!({"tokens": tokens, "token_logprobs": values, "top_logprobs": [{"x": last_top}]});
        let body = json!({"choices": [{"logprobs": logprobs}], "usage": {"prompt_tokens": 5, "completion_tokens": 1}});
        likelihood(&body, " é b", 2, false).map(|reply| reply.outcome.logprob_sum)
    }

    #[test]
    fn only_the_targets_tokens_count_and_each_has_to_be_there() {
        let tokens = ["<s>", "a", "▁\u{fffd}", "", "▁b", "."];
        assert_eq!(read(&tokens, &json!([null, -8, -1, -2, -4, -0.5]), -0.5), Ok(Some(-7.0)));
        assert_eq!(read(&tokens[1..], &json!([null, -1, -2, -4, -0.5]), -0.5), Ok(Some(-7.0)));
        for (tokens, values, message) in [
            (&tokens[5..], json!([-0.5]), "ignores `echo`"),
            (&tokens[3..], json!([-1, -1, -0.5]), "each token that it counts"),
            (&tokens[..], json!([null, -8, -1, null, -4, -0.5]), "has no log-probability"),
            (&tokens[..], json!([null, 0, 0, 0, 0, -0.5]), "the same log-probability"),
            (&tokens[..], json!([null, -8, -1, -9999, -4, -0.5]), "has no log-probability"),
            (&tokens[..], json!([null, -8, -1, 2, -4, -0.5]), "has no log-probability"),
            (&tokens[..], json!([null, -8, -1, -2, -4, -9]), MISPLACED),
            (
                &["<s>", "a", " ", "é", " c", "."],
                json!([null, -8, -1, -2, -4, -0.5]),
                "do not spell",
            ),
        ] {
            assert!(
                read(tokens, &values, -0.5).unwrap_err().message().contains(message),
                "{message}"
            );
        }
    }

    #[test]
    fn a_token_that_spans_the_boundary_is_found_in_any_script() {
        let whole = [json!("Где:"), json!(" Париж"), json!(" тут")];
        assert!(spells(&whole, 1, " Париж тут", false) && !spells(&whole, 2, "Париж тут", true));
        let merged = [json!("f()"), json!(":\n"), json!("x")];
        assert!(spells(&merged, 2, "x", false) && !spells(&merged, 2, "\nx", false));
        let split = [json!("Где:"), json!(" "), json!("ариж"), json!(" тут")];
        assert!(spells(&split, 1, " Париж тут", false) && !spells(&split, 2, "Париж тут", true));
    }
}
