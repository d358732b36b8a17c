//! Whether a server gave its model less than the whole prompt, by the sides' counts of its tokens.

use pairproof_canon::json::Value;
use pairproof_canon::text::{counted, grouped, quoted};

use super::cut_own_prompts;
use super::runs::Runs;
use crate::Side;
use crate::captured::{Pair, Record, ServerContext};

/// The fewest tokens that a prompt must lack to count as cut.
const LEAST_CUT: f64 = 32.0;
/// The factor by which another tokenizer's count may fall on a long text, compared with short ones.
const TOKENIZER_SLACK: f64 = 0.75;

/// One prompt's tokens, as a server and as the other side count them.
#[derive(Clone, Copy, Debug)]
pub struct PromptCounts<'a> {
    pub(crate) id: &'a str,
    /// The server's count.
    pub server: i64,
    /// The other side's count.
    pub other: i64,
}

impl<'a> PromptCounts<'a> {
    /// The prompts that both sides counted: those that the server cut, and then the whole ones.
    pub fn cut_and_whole(server: Side, pairs: &[Pair<'a>]) -> (Vec<Self>, Vec<Self>) {
        let mut all = Vec::from_iter(pairs.iter().filter_map(|pair| {
            let other = count(pair[server.other()])?;
            Some(Self { id: &pair.baseline.id, server: count(pair[server])?, other })
        }));
        all.sort_by_key(|it| it.other);
        let Some(shortest) = all.first().copied() else { return Default::default() };
        let most = all.iter().map(|it| it.server).max();
        let offset = shortest.server - shortest.other;
        let is_plateau = all.len() > 1
            && all.iter().all(|it| it.server == shortest.server)
            && (offset as f64) < -LEAST_CUT;
        // With one tokenizer, the short prompts differ by the template's tokens alone.
        let short = &all[..all.len().div_ceil(4)];
        let has_one_tokenizer = short.iter().all(|it| it.server - it.other == offset);
        let total = |count: fn(&Self) -> i64| short.iter().map(count).sum::<i64>() as f64;
        let ratio = (total(|it| it.server) / total(|it| it.other)).min(1.0);
        let expected = |it: &Self| match (is_plateau, has_one_tokenizer) {
            (true, _) => it.other as f64,
            (false, true) => (it.other + offset) as f64,
            (false, false) => it.other as f64 * ratio * TOKENIZER_SLACK,
        };
        // A server cuts a prompt to its context, or drops whole turns of it.
        let is_cut = |it: &Self| {
            let lack = expected(it) - it.server as f64;
            lack >= LEAST_CUT && (Some(it.server) == most || 3.0 * lack > it.other as f64)
        };
        all.iter().copied().partition(is_cut)
    }
}

pub(super) fn find(all @ Runs { runs, pairs, facts, .. }: &Runs<'_>) -> Option<String> {
    if facts.has_own_prompts() {
        return cut_own_prompts::find(all);
    }
    let mut servers = [Side::Subject, Side::Baseline].into_iter();
    servers.find_map(|server| {
        ServerContext::of(&runs[server])?;
        let (cut, whole) = PromptCounts::cut_and_whole(server, pairs);
        let longest = cut.last()?;
        Some(format!(
            "The {server} cut {} of {}: it read {} tokens of {}, where the {} read {}. Give the server a longer context.",
            grouped(cut.len()),
            counted(cut.len() + whole.len(), "prompt"),
            longest.server,
            quoted(longest.id),
            server.other(),
            longest.other
        ))
    })
}

fn count(record: &Record) -> Option<i64> {
    match record.context.get(ServerContext::PROMPT_TOKENS)? {
        Value::Number(count) => Some(i64::from(count.to_f64() as u32)),
        _ => None,
    }
}
