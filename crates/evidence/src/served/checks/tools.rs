//! Whether calls come when the baseline would make them, and as a client can use them.

use pairproof_canon::json::Value;
use pairproof_canon::text::{counted, grouped, quoted, shortened};

use crate::served::calls::Call;
use crate::served::finding::Finding;
use crate::served::offer::{Offer, marker_in};
use crate::served::probe::{Heard, Probe, ProbeKind, Probed};
use crate::served::probes::{Feature, Flaw, Probes, lost};
use crate::shown::shown;

/// How many calls that the baseline gets right the subject must get wrong, where nothing else shows a fault.
const FEWEST_WRONG: usize = 3;
/// How many of its calls must be unusable, where no tokens tell whether the model or the server is at fault.
const FEWEST_UNUSABLE: usize = 2;

pub(in crate::served) const FIX: &str = "Start the server with the parser of this model's calls, such as vLLM's `--tool-call-parser` or llama-server's `--jinja`, and check any proxy before it.";

pub(in crate::served) fn calls(probes: Probes<'_>) -> Finding {
    probes.test(
        Feature { probes: ProbeKind::Call, name: "calls", is_servers_own: false, fix: FIX },
        |all| {
            let is_right = |probe: &Probe, heard: &Heard, is_baseline: bool| match is_baseline
                && probes.has_files()
            {
                true => writes_call(probe, heard),
                false => Call::are_same(&heard.calls, &probe.expected_calls()),
            };
            let has_call = |it: &&Probed| {
                !it.subject.calls.is_empty()
                    || it.baseline.as_ref().is_some_and(|own| is_right(&it.probe, own, true))
            };
            let unusable = |fewest| {
                let found = lost(all, fewest, |probe, heard, is_baseline| match is_baseline {
                    true => is_right(probe, heard, true),
                    false => unusable(probe, heard).is_none(),
                });
                found.first().and_then(|it| unusable(&it.probe, &it.subject))
            };
            let finished = Vec::from_iter(
                all.iter()
                    .copied()
                    .filter(|it| !it.subject.cut_off || it.subject.thinking.is_empty()),
            );
            let found = (probes.first_flaw(all, misparsed))
                .or_else(|| unusable(FEWEST_UNUSABLE))
                .or_else(|| wrong(&lost(&finished, FEWEST_WRONG, is_right), all.len()));
            if found.is_none() && !all.iter().any(has_call) {
                Err("since the baseline makes none")
            } else {
                Ok(found)
            }
        },
    )
}

/// Whether a model's own text makes the expected call, in JSON or in another spelling.
fn writes_call(probe: &Probe, heard: &Heard) -> bool {
    let (written, expected) = (Call::all_in(&heard.text), probe.expected_calls());
    let has_all = |call: &Call| {
        let Value::Object(arguments) = &call.arguments else { return false };
        let is_written = |(name, value): (&str, &Value)| {
            heard.text.contains(name) && heard.text.contains(value.as_str().unwrap_or_default())
        };
        heard.text.contains(&call.name) && arguments.iter().all(is_written)
    };
    match written.is_empty() {
        true => {
            !heard.cut_off
                && heard.text.trim_end().ends_with(['>', ']', '}', ')'])
                && expected.iter().all(has_all)
        }
        false => Call::are_same(&written, &expected),
    }
}

/// A flaw that only the server can be the cause of, so that one is enough.
fn misparsed(probe: &Probe, heard: &Heard) -> Option<Flaw> {
    let (offer, spelling) =
        (Offer(probe.parameter("tools")), heard.spelling.as_deref().unwrap_or_default());
    // Reasoning may hold a draft of a call.
    let spelled =
        offer.calls_in(spelling.split_once(heard.thinking.trim()).map_or(spelling, |it| it.1));
    let marker = marker_in(&heard.text);
    let has_calls = !heard.calls.is_empty();
    let reason = heard.finish_reason.as_deref().unwrap_or("none");
    let (summary, example) = match () {
        _ if heard.cut_off => return None,
        // Without a marker, the model may only have shown a call as an example.
        _ if marker.or(marker_in(spelling)).is_some()
            && !offer.calls_in(&heard.text).is_empty() =>
        {
            (
                "The subject leaves calls in the text of its replies.",
                format!("It answers {}.", shown(&heard.text)),
            )
        }
        _ if has_calls && let Some(marker) = marker => (
            "The subject leaves a call's markers in its text.",
            format!("{} stands beside a call.", shown(marker)),
        ),
        _ if heard.has_bare_arguments => (
            "The subject gives a call's `arguments` as an object, and not as JSON text.",
            format!("It does so for {}.", heard.said()),
        ),
        _ if has_calls != (reason == "tool_calls") => (
            "The subject's `finish_reason` does not tell whether it calls a tool.",
            format!("It is {} for {}.", quoted(reason), heard.said()),
        ),
        _ if !spelled.is_empty()
            && (has_calls || heard.text.trim().is_empty())
            && !is_as_spelled(offer, &heard.calls, &spelled) =>
        {
            let raw = Vec::from_iter(spelled.iter().map(Call::to_string)).join(" ");
            (
                "The subject's calls are not those that its tokens spell.",
                format!("They spell {}, and it gives {}.", shown(&raw), heard.said()),
            )
        }
        _ => return None,
    };
    Some((summary.to_owned(), example))
}

/// A parser may mend arguments that do not fit their schema.
fn is_as_spelled(offer: Offer<'_>, calls: &[Call], spelled: &[Call]) -> bool {
    Call::are_same(calls, spelled) || spelled.iter().any(|call| offer.misfit(call).is_some())
}

fn unusable(probe: &Probe, heard: &Heard) -> Option<Flaw> {
    let (call, misfit) = heard
        .calls
        .iter()
        .filter(|_| !heard.cut_off)
        .find_map(|it| Some((it, Offer(probe.parameter("tools")).misfit(it)?)))?;
    let example =
        format!("It calls {}, and {}.", shown(&call.to_string()), shortened(&misfit, 120));
    Some(("The subject's calls do not fit the tools that it is offered.".to_owned(), example))
}

fn wrong(lost: &[&Probed], all: usize) -> Option<Flaw> {
    let first = lost.first()?;
    let summary = format!(
        "The subject does not make the baseline's call in {} of {}.",
        grouped(lost.len()),
        counted(all, "request")
    );
    Some((
        summary,
        format!("To {} it answers {}.", shown(&first.probe.question), first.subject.said()),
    ))
}

pub(in crate::served) fn choice(probes: Probes<'_>) -> Finding {
    let fix = "Check that the server supports `tool_choice`, and that any proxy passes it on.";
    let flaw = |probe: &Probe, heard: &Heard| {
        let choice = probe.parameter("tool_choice").as_str()?;
        ((choice == "none") != heard.calls.is_empty() && !heard.cut_off).then(|| {
            (
                "The subject ignores `tool_choice`.".to_owned(),
                format!("Under {} it answers {}.", quoted(choice), heard.said()),
            )
        })
    };
    let feature =
        Feature { probes: ProbeKind::Choice, name: "`tool_choice`", is_servers_own: true, fix };
    probes.test(feature, |all| match probes.is_shared(all, flaw) {
        true => Err("which the baseline ignores too"),
        false => Ok(probes.first_flaw(all, flaw)),
    })
}
