//! Whether the chunks of a stream add up to the whole reply. A stream is another generation than its twin, so
//! one difference counts only if both have the same tokens.

use pairproof_canon::text::counted;

use crate::served::calls::Call;
use crate::served::finding::Finding;
use crate::served::probe::{Heard, Probe, ProbeKind, Probed};
use crate::served::probes::{Feature, Flaw, Probes};

/// How many streams must differ from their twins where the tokens do not prove it.
const FEWEST: usize = 2;

const FEATURE: Feature<'_> = Feature {
    probes: ProbeKind::Stream,
    name: "streams",
    is_servers_own: true,
    fix: "Update the server or its parser of tools and reasoning, and check any proxy before it. Until then, ask without `stream`.",
};

/// One side's whole reply, and its streamed one.
type Twins<'a> = (&'a Probe, &'a Heard, &'a Heard);

pub(in crate::served) fn check(probes: Probes<'_>) -> Finding {
    probes.test(FEATURE, |all| {
        let twin = |it: &Probed| {
            probes.answered().find(|own| Some(&own.probe.id) == it.probe.twin.as_ref())
        };
        let pairs = Vec::from_iter(all.iter().filter_map(|stream| Some((twin(stream)?, *stream))));
        let is_fair = |(whole, stream): &&(&Probed, &Probed)| {
            let own = probes.served(whole).zip(probes.served(stream));
            own.is_none_or(|(one, other)| !is_broken((&whole.probe, one, other)))
        };
        let own = pairs
            .iter()
            .filter(is_fair)
            .map(|(whole, stream)| (&whole.probe, &whole.subject, &stream.subject));
        let broken = Vec::from_iter(own.filter(|it| is_broken(*it)));
        let is_proven = |(_, whole, stream): &&Twins<'_>| has_same_tokens(whole, stream);
        let first =
            broken.iter().find(is_proven).or(broken.first().filter(|_| broken.len() >= FEWEST));
        Ok(first.map(|(_, whole, stream)| -> Flaw {
            let [old, new] = match whole.said() == stream.said() {
                true => [whole, stream].map(|it| format!("{} with {}", it.said(), details(it))),
                false => [whole, stream].map(|it| it.said()),
            };
            let summary = "The subject's streams do not add up to its whole replies.";
            (summary.to_owned(), format!("The whole reply is {old}, and the streamed one {new}."))
        }))
    })
}

fn is_broken((probe, whole, stream): Twins<'_>) -> bool {
    let is_garbled = is_garbled(stream) && !is_garbled(whole);
    let is_right = match probe.expected.as_str() {
        Some(text) => whole.text.trim() == text,
        None => Call::are_same(&whole.calls, &probe.expected_calls()),
    };
    let is_alike = whole.text.trim() == stream.text.trim()
        && (whole.calls == stream.calls || Call::are_same(&whole.calls, &stream.calls))
        && whole.finish_reason == stream.finish_reason
        && whole.has_bare_arguments == stream.has_bare_arguments
        && whole.thinking.trim().is_empty() == stream.thinking.trim().is_empty();
    if has_same_tokens(whole, stream) {
        let is_same = is_alike && whole.thinking.trim() == stream.thinking.trim();
        // A parser may hold back the last piece of a stream that is cut off.
        return is_garbled || !(is_same || whole.cut_off);
    }
    // Other tokens that spell the stream's own text are only another generation.
    let is_own = whole.spelling.is_some()
        && stream.spelling.is_some()
        && !stream.is_misspelled
        && stream.calls.is_empty();
    !is_own && (is_garbled || (is_right && !stream.cut_off && !is_alike))
}

/// Whether a text has a broken character, other than one that its limit has cut.
fn is_garbled(heard: &Heard) -> bool {
    let text = if heard.cut_off {
        heard.text.trim_end_matches(char::REPLACEMENT_CHARACTER)
    } else {
        &heard.text
    };
    text.contains(char::REPLACEMENT_CHARACTER)
}

fn has_same_tokens(whole: &Heard, stream: &Heard) -> bool {
    whole.spelling.is_some() && whole.spelling == stream.spelling
}

fn details(heard: &Heard) -> String {
    let reason = heard.finish_reason.as_deref().unwrap_or("none");
    format!("the reason `{reason}` and {} of reasoning", counted(heard.thinking.len(), "byte"))
}
