//! Whether a server cut a side's own prompts. The other side was sent other text, so its counts show nothing, and
//! each count is held against the length of its own prompt.

use pairproof_canon::text::{counted, grouped, quoted};

use super::runs::Runs;
use crate::Side;
use crate::captured::{Record, ServerContext};

/// About twice as many letters as the usual tokenizers put into a token.
const MOST_LETTERS_PER_TOKEN: usize = 7;
/// No server has a shorter context, in tokens.
const SHORTEST_CONTEXT: usize = 256;
/// The fewest prompts that must have the highest count, for it to be a limit.
const FEWEST_AT_LIMIT: usize = 8;
/// How many counts under the highest one show how common a count is by chance.
const NEARBY_COUNTS: usize = 8;
/// By how many letters the prompts at a limit must differ, for their equal counts to be odd.
const LEAST_SPREAD: usize = 16;

struct PromptSize<'a> {
    id: &'a str,
    tokens: usize,
    letters: usize,
}

pub(super) fn find(Runs { runs, pairs, .. }: &Runs<'_>) -> Option<String> {
    [Side::Subject, Side::Baseline].into_iter().find_map(|server| {
        ServerContext::of(&runs[server])?;
        let all = Vec::from_iter(pairs.iter().filter_map(|pair| size(pair[server])));
        let limit = limit(&all);
        let is_cut = |it: &&PromptSize<'_>| {
            let fewest = it.letters / MOST_LETTERS_PER_TOKEN;
            Some(it.tokens) == limit || (it.tokens < fewest && fewest >= SHORTEST_CONTEXT)
        };
        let cut = Vec::from_iter(all.iter().filter(is_cut));
        let longest = cut.iter().max_by_key(|it| it.letters)?;
        Some(format!(
            "The {server} cut {} of {}: it read {} tokens of {}, which has {} letters and digits. Give the server a longer context.",
            grouped(cut.len()),
            counted(all.len(), "prompt"),
            longest.tokens,
            quoted(longest.id),
            grouped(longest.letters)
        ))
    })
}

/// The highest count, if prompts of different lengths pile up at it.
fn limit(all: &[PromptSize<'_>]) -> Option<usize> {
    let most = all.iter().map(|it| it.tokens).max().filter(|it| *it >= SHORTEST_CONTEXT)?;
    let letters = Vec::from_iter(all.iter().filter(|it| it.tokens == most).map(|it| it.letters));
    let nearby = all.iter().filter(|it| (most - NEARBY_COUNTS..most).contains(&it.tokens)).count();
    let spread = letters.iter().max()? - letters.iter().min()?;
    (letters.len() >= FEWEST_AT_LIMIT.max(2 * nearby) && spread >= LEAST_SPREAD).then_some(most)
}

fn size(record: &Record) -> Option<PromptSize<'_>> {
    let number = |key| pairproof_canon::json::convert(record.context.get(key)?).ok();
    Some(PromptSize {
        id: &record.id,
        tokens: number(ServerContext::PROMPT_TOKENS)?,
        letters: number(ServerContext::PROMPT_LETTERS)?,
    })
}
