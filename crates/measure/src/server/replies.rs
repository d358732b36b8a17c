//! What the evidence keeps of a server's replies, besides their results.

use pairproof_canon::Result;
use pairproof_canon::json::{self, Map, Value};
use pairproof_evidence::captured::{AskedTwice, ServerContext};
use pairproof_import::without_private;
use pairproof_runner::{Answer, server::Reply};

/// Adds to a record's context why its answer ended (a list, with repeats), and any tool calls.
pub(crate) fn record_replies<'a>(
    answers: impl DoubleEndedIterator<Item = &'a Answer>,
    context: &mut Map,
) -> Result<()> {
    let Some(answer) = answers.rev().find(|it| it.outcome.output.is_some()) else { return Ok(()) };
    let replies = Vec::from_iter(answer.attempts.iter().flatten());
    let reasons = Vec::from_iter(replies.iter().map(|reply| &reply.finish_reason));
    let reasons = match &reasons[..] {
        [] => return Ok(()),
        [one] => json::convert(one)?,
        several => json::convert(several)?,
    };
    context.insert("finish_reason", reasons);
    if replies.iter().any(|reply| reply.shows_reasoning) {
        context.insert(ServerContext::SHOWS_REASONING, Value::Bool(true));
    }
    if let Some(calls) = &replies[0].tool_calls {
        let parsed = json::from_slice(calls.as_bytes());
        context.insert("tool_calls", parsed.unwrap_or_else(|_| Value::String(calls.clone())));
    }
    Ok(())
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
