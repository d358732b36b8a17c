//! Whether the text of a whole reply is what its tokens spell. A score of the tokens alone would not see that.

use crate::served::finding::Finding;
use crate::served::probe::{ProbeKind, Probed};
use crate::served::probes::Probes;
use crate::shown::shown;

/// One answer may hold a special token or a broken character that the model itself wrote.
const FEWEST: usize = 3;

pub(in crate::served) const SUMMARY: &str = "The subject's text is not what its own tokens spell.";
pub(in crate::served) const FIX: &str =
    "Check the server's tokenizer, and anything that edits its replies.";

pub(in crate::served) fn check(probes: Probes<'_>) -> Finding {
    let is_plain = |it: &&Probed| ![ProbeKind::Stream, ProbeKind::Seeds].contains(&it.probe.kind);
    let listed = Vec::from_iter(
        probes.answered().filter(is_plain).filter(|it| it.subject.spelling.is_some()),
    );
    let is_own = |it: &&&Probed| {
        it.subject.is_misspelled && !probes.served(it).is_some_and(|it| it.is_misspelled)
    };
    let misspelled = Vec::from_iter(listed.iter().filter(is_own));
    let flaw = misspelled.first().filter(|_| misspelled.len() >= FEWEST).map(|first| {
        let spelling = shown(first.subject.spelling.as_deref().unwrap_or_default());
        (
            SUMMARY.to_owned(),
            format!("They spell {spelling}, and the text is {}.", first.subject.said()),
        )
    });
    let outcome =
        if listed.is_empty() { Err("since the sides do not both list those") } else { Ok(flaw) };
    probes.conclude("text against its tokens", outcome, FIX)
}
