//! What the evidence keeps of a server's replies, besides their results.

use pairproof_abi::Prompt;
use pairproof_canon::Result;
use pairproof_canon::json::{self, Value};
use pairproof_evidence::Sides;
use pairproof_evidence::captured::{AskedTwice, Policy, Record, ServerContext};
use pairproof_evidence::metrics::{Descriptor, speed, tool_calls};
use pairproof_evidence::served::{Draws, Timing};
use pairproof_import::without_private;
use pairproof_runner::{Answer, server::Reply};

use super::draws;

/// Adds to a record's context what its answer's reply had beside the result. With repeats, that is why each
/// ended, and the rest is of the first. `answers` has one for each measure.
pub(crate) fn record_replies(
    answers: &[&Answer],
    prompt: &Prompt,
    into: &mut Record,
) -> Result<()> {
    let (Some(answer), Value::Object(context)) = (scored(answers), &mut into.context) else {
        return Ok(());
    };
    let replies = Vec::from_iter(answer.attempts.iter().flatten());
    let reasons = Vec::from_iter(replies.iter().map(|reply| &reply.finish_reason));
    let reasons = match &reasons[..] {
        [] => return Ok(()),
        [one] => json::convert(one)?,
        several => json::convert(several)?,
    };
    context.insert(ServerContext::FINISH_REASON, reasons);
    let reply = replies[0];
    let listed =
        answers.iter().flat_map(|it| it.attempts.iter().flatten()).find(|it| !it.steps.is_empty());
    let marks = [
        (ServerContext::SHOWS_REASONING, replies.iter().any(|it| it.shows_reasoning)),
        (ServerContext::BARE_ARGUMENTS, reply.has_bare_arguments),
        (ServerContext::CAPPED, reply.is_capped),
        (ServerContext::MISSPELLED, listed.is_some_and(|it| !it.is_spelled)),
    ];
    for (key, _) in marks.into_iter().filter(|it| it.1) {
        context.insert(key, Value::Bool(true));
    }
    if let Some(calls) = &reply.tool_calls {
        let parsed = json::from_slice(calls.as_bytes());
        context.insert(tool_calls::NAME, parsed.unwrap_or_else(|_| Value::String(calls.clone())));
    }
    if !reply.beside_calls.trim().is_empty() {
        context.insert("beside_calls", reply.beside_calls.as_str().into());
    }
    if let Some(draws) =
        listed.map(|it| draws::tally(it, prompt)).filter(|it| *it != Draws::default())
    {
        context.insert(Draws::KEY, json::convert::<Value>(&draws)?.rounded());
    }
    if let Some(timing) = &reply.timing {
        context.insert(Timing::KEY, json::convert(timing)?);
    }
    Ok(())
}

/// Leaves a record out of the policy's metrics of speed if either side has no time for it, as after one token.
pub(crate) fn leave_untimed(answers: &Sides<Vec<&Answer>>, policy: &Policy, into: &mut Record) {
    let timings =
        Sides::new(|side| scored(&answers[side])?.attempts.iter().flatten().next()?.timing).both();
    let has =
        |time: fn(Timing) -> bool| timings.is_some_and(|it| time(it.baseline) && time(it.subject));
    let times = [
        (speed::FIRST, has(|it| it.first.is_some())),
        (speed::FURTHER, has(|it| it.per_token().is_some())),
    ];
    for (name, _) in times.into_iter().filter(|it| !it.1) {
        let is_judged = |metric: &_| Descriptor::of(metric).is_some_and(|it| it.name == name);
        if policy.metrics.iter().filter(|it| *it.name == *name).any(is_judged) {
            into.leave_unjudged(name);
        }
    }
}

/// The last measure's answer that has a text, which is the one that becomes a record's output.
fn scored<'a>(answers: &[&'a Answer]) -> Option<&'a Answer> {
    answers.iter().copied().rfind(|it| it.outcome.output.is_some())
}

/// How far the second reply of each pair is from the first.
pub(super) fn compare_twice(pairs: &[(&Reply, &Reply)]) -> AskedTwice {
    let mut found = AskedTwice { asked: pairs.len(), ..AskedTwice::default() };
    let (mut characters, mut parted) = (0, 0);
    for (one, other) in pairs.iter().map(|(one, other)| (&one.outcome, &other.outcome)) {
        found.differed += usize::from(one != other);
        if let Some((first, second)) = one.logprob_sum.zip(other.logprob_sum) {
            found.share = found.share.max((first - second).abs() / first.abs().max(1e-6));
            continue;
        }
        let [first, second] = [one, other].map(|it| {
            Vec::from_iter(it.thinking.iter().chain(&it.output).flat_map(|text| text.chars()))
        });
        let longer = first.len().max(second.len());
        characters += longer;
        parted += longer - first.iter().zip(&second).take_while(|(a, b)| a == b).count();
        (found.is_text, found.share) = (true, parted as f64 / characters.max(1) as f64);
    }
    found
}

/// Whether a reply differs from another by more than a busy server's arithmetic explains.
pub(super) fn is_far_from(one: &Reply, other: &Reply) -> bool {
    const START: usize = 16;
    let start = |Reply { outcome, .. }: &Reply| {
        String::from_iter(
            outcome.thinking.iter().chain(&outcome.output).flat_map(|it| it.chars()).take(START),
        )
    };
    match one.outcome.logprob_sum.zip(other.outcome.logprob_sum) {
        Some((first, second)) => (first - second).abs() > 0.1 + 0.05 * first.abs(),
        None => start(one) != start(other) || one.prompt_tokens != other.prompt_tokens,
    }
}

/// The first few distinct names in the replies, in the order of first use.
pub(super) fn names<'a>(
    replies: &[&'a Reply],
    name: fn(&'a Reply) -> &'a Option<String>,
) -> Vec<String> {
    const MOST: usize = 8;
    let mut names: Vec<String> = Vec::new();
    for name in replies.iter().filter_map(|reply| name(reply).as_ref()) {
        names.extend((names.len() < MOST && !names.contains(name)).then(|| name.clone()));
    }
    names.iter().map(|name| without_private(name)).collect()
}
