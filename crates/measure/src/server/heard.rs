//! A side's answer to a probe of the check-up, as the evidence holds it.

use pairproof_abi::Prompt;
use pairproof_canon::json;
use pairproof_evidence::served::{Failure, Heard};
use pairproof_runner::Answer;
use pairproof_runner::server::{BROKEN_STREAM, Reply, is_refusal};

use super::draws;

/// An answer to this prompt. A worker has counted `prompt_tokens` beforehand, and a server does so in its reply.
pub(crate) fn heard(answer: &Answer, prompt: &Prompt, prompt_tokens: Option<u64>) -> Heard {
    let outcome = &answer.outcome;
    let written = Heard {
        text: outcome.output.clone().unwrap_or_default(),
        thinking: outcome.thinking.clone().unwrap_or_default(),
        cut_off: outcome.cut_off,
        prompt_tokens,
        ..Heard::default()
    };
    match answer.attempts.first() {
        None => written,
        Some(Ok(reply)) => of_reply(reply, prompt, written),
        Some(Err(cause)) => {
            let how = match cause {
                _ if is_refusal(cause) => Failure::Refused,
                _ if cause.starts_with(BROKEN_STREAM) => Failure::Broken,
                _ => Failure::Other,
            };
            Heard { failure: Some((how, cause.clone())), ..Heard::default() }
        }
    }
}

fn of_reply(reply: &Reply, prompt: &Prompt, written: Heard) -> Heard {
    let calls = reply.tool_calls.as_ref().and_then(|text| json::from_slice(text.as_bytes()).ok());
    let has_steps = !reply.steps.is_empty();
    Heard {
        text: reply.text().to_owned(),
        calls: calls.unwrap_or_default(),
        has_bare_arguments: reply.has_bare_arguments,
        finish_reason: reply.finish_reason.clone(),
        prompt_tokens: reply.prompt_tokens,
        spelling: has_steps.then(|| reply.spelling.clone()),
        is_misspelled: has_steps && !reply.is_spelled,
        draws: draws::tally(reply, prompt),
        timing: reply.timing.unwrap_or_default(),
        ..written
    }
}
