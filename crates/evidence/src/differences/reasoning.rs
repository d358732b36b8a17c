//! Whether a server shows its users the reasoning that the baseline's server keeps apart.

use pairproof_canon::text::{counted, grouped};

use super::runs::{Runs, whole_answer};
use crate::Sides;
use crate::captured::{HostContext, Pair, Record, ServerContext};

/// Unmarked reasoning makes an answer longer by at least this many bytes.
const SHORTEST_REASONING: usize = 40;

pub(super) fn shown_to_users(Runs { runs, pairs, .. }: &Runs<'_>) -> Option<String> {
    // Only servers parse reasoning, so a side that is a model's files shows nothing of what users see.
    Sides::new(|side| ServerContext::of(&runs[side])).both()?;
    let is_shown = |record: &Record| record.context.get(ServerContext::SHOWS_REASONING).is_some();
    let marked = Sides::new(|side| pairs.iter().filter(|pair| is_shown(pair[side])).count());
    let unmarked = pairs.iter().filter(|pair| has_moved_into_answer(pair)).count();
    let count = match marked {
        Sides { baseline, subject } if subject > 2 * baseline => subject,
        Sides { baseline: 0, .. } if 2 * unmarked > pairs.len() => unmarked,
        _ => return None,
    };
    Some(format!(
        "The subject's reasoning is in the text that its users see, in {} of {}. The baseline's is not. Check the server's reasoning parser.",
        grouped(count),
        counted(pairs.len(), "answer")
    ))
}

/// Whether only the baseline has reasoning, and the subject's answer holds it or is about that much longer.
fn has_moved_into_answer(pair: &Pair<'_>) -> bool {
    let thinking = pair.map(|record| record.context.get(HostContext::THINKING)?.as_str());
    let Sides { baseline: Some(thinking), subject: None } = thinking else { return false };
    let Sides { baseline, subject } = pair.map(|record| whole_answer(record).unwrap_or(""));
    let thinking = thinking.trim();
    (subject.contains(thinking) && !baseline.contains(thinking))
        || subject.len() >= baseline.len() + (thinking.len() / 2).max(SHORTEST_REASONING)
}
