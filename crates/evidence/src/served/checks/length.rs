//! Whether an answer may be as long as its request allows and no longer, and `finish_reason` tells the truth.

use pairproof_canon::text::{counted, grouped};

use crate::served::finding::Finding;
use crate::served::probe::{Heard, Probe, ProbeKind, Probed};
use crate::served::probes::{Feature, Flaw, Probes};

/// Some servers count an answer's tokens again from its text, or leave out a marker.
const MISCOUNT: f64 = 0.1;
/// More bytes than a token has on average in any vocabulary.
const MOST_BYTES: u64 = 12;
/// So many answers do not end after the same number of tokens by chance.
const FEWEST_EQUAL: usize = 3;

pub(in crate::served) const CAPPED: &str = "The subject cuts answers off before `max_tokens`.";
pub(in crate::served) const FIX: &str = "Remove the server's own limit on answers, such as `max_new_tokens` in `generation_config.json` or `--n-predict`, and check that any proxy passes `max_tokens` and `finish_reason` on.";

pub(in crate::served) fn check(probes: Probes<'_>) -> Finding {
    let of_kind = probes.answered().filter(|it| it.probe.kind == ProbeKind::Length);
    let longest = of_kind.filter_map(|it| it.subject.timing.tokens).max();
    let name = longest
        .map_or("limits".to_owned(), |it| format!("limits, to {}", counted(it as usize, "token")));
    probes.test(
        Feature { probes: ProbeKind::Length, name: &name, is_servers_own: true, fix: FIX },
        |all| {
            let own = hidden_cap(all, |it| Some(&it.subject));
            let own = own.filter(|_| hidden_cap(all, |it| it.baseline.as_ref()).is_none());
            Ok(probes.first_flaw(all, flaw).or(own))
        },
    )
}

/// Whether an answer of so many tokens is clearly shorter than its limit.
pub fn is_short_of(tokens: u64, limit: u64) -> bool {
    tokens.saturating_add(slack(limit)) < limit
}

fn slack(limit: u64) -> u64 {
    2 + (MISCOUNT * limit as f64) as u64
}

fn flaw(probe: &Probe, heard: &Heard) -> Option<Flaw> {
    let (limit, tokens) = (probe.limit(), heard.timing.tokens);
    let bytes = (heard.text.len() + heard.thinking.len()) as u64;
    let summary = match (tokens, heard.finish_reason.as_deref()) {
        (Some(tokens), Some("length")) if is_short_of(tokens, limit) => CAPPED,
        _ if tokens > Some(limit.saturating_add(slack(limit))) || bytes / MOST_BYTES > limit => {
            "The subject writes on past `max_tokens`."
        }
        // An end token counts, but none comes this early in a long story.
        (Some(tokens), Some("stop"))
            if tokens >= limit
                && limit < 16
                && !heard.text.trim_end().ends_with(['.', '!', '?']) =>
        {
            "The subject says `stop` for an answer that `max_tokens` has cut off."
        }
        _ => return None,
    };
    let length = tokens.map_or(counted(bytes as usize, "byte"), |it| counted(it as usize, "token"));
    let reason = heard.finish_reason.as_deref().unwrap_or("none");
    let example = format!(
        "With a limit of {}, an answer ends after {length}, for the reason `{reason}`.",
        grouped(limit as usize)
    );
    Some((summary.to_owned(), example))
}

/// A cap shows even if the server calls it an ordinary end: long answers all have the same length.
fn hidden_cap(all: &[&Probed], heard: fn(&Probed) -> Option<&Heard>) -> Option<Flaw> {
    let early = all.iter().filter_map(|it| {
        let own = heard(it).filter(|own| !own.cut_off)?;
        own.timing.tokens.filter(|tokens| (32..it.probe.limit()).contains(tokens))
    });
    let early = Vec::from_iter(early);
    (early.len() >= FEWEST_EQUAL && early.iter().all(|it| *it == early[0])).then(|| {
        let example = format!(
            "{} all end after {}.",
            counted(early.len(), "long answer"),
            counted(early[0] as usize, "token")
        );
        (
            "The subject cuts answers off before `max_tokens`, and says that they have ended."
                .to_owned(),
            example,
        )
    })
}
