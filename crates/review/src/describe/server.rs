//! What a report says about sides that are servers.

use pairproof_canon::text::{counted, grouped, listed};
use pairproof_evidence::assessment::Study;
use pairproof_evidence::captured::{AskedTwice, Failures, Pair, Run, ServerContext};
use pairproof_evidence::differences::ComparisonFacts;
use pairproof_evidence::metrics::{agreement, kl, valid_json};
use pairproof_evidence::served::Timing;
use pairproof_evidence::{Side, Sides};

use super::{failures, prompts};

/// The warnings and the notes about sides that are servers.
pub(super) fn describe(
    runs: &Sides<Run>,
    pairs: &[Pair<'_>],
    study: &Study,
) -> (Vec<String>, Vec<String>) {
    let contexts = Sides::new(|side| ServerContext::of(&runs[side]));
    let (mut caveats, mut notes) = (Vec::new(), Vec::new());
    let Some(server) =
        [Side::Subject, Side::Baseline].into_iter().find(|side| contexts[*side].is_some())
    else {
        return (caveats, notes);
    };
    let facts = ComparisonFacts::of(&runs.baseline);
    if !facts.has_own_prompts() && !study.checkup.as_ref().is_some_and(|it| it.ended_early) {
        let (differences, sameness) = prompts::describe(server, pairs);
        caveats.extend(differences);
        notes.extend(sameness);
    }
    notes.extend(on_method(runs, study).into_iter().map(str::to_owned));
    let probes = facts.probes;
    let none = Failures::default();
    caveats.extend(failures::caveats(Sides::new(|side| {
        contexts[side].as_ref().map_or(&none, |it| &it.failures)
    })));
    for side in Side::BOTH {
        let Some(context) = &contexts[side] else { continue };
        let probed = probes.iter().filter_map(|it| {
            if side == Side::Subject { Some(&it.subject) } else { it.baseline.as_ref() }
        });
        let timings = pairs
            .iter()
            .filter_map(|pair| Timing::of(pair[side]))
            .chain(probed.map(|it| it.timing));
        notes.extend(on_speed(side, &Vec::from_iter(timings)));
        notes.extend((context.fingerprints.len() > 1).then(|| {
            format!(
                "The {side}'s replies have several fingerprints, as those of replicas do: {}.",
                listed(&context.fingerprints)
            )
        }));
        notes.extend((!context.providers.is_empty()).then(|| {
            format!("The {side}'s requests were routed to {}.", listed(&context.providers))
        }));
        let resumed = (context.resumed > 0).then(|| {
            format!(
                "The {side} gave {} before the run was cut off.",
                counted(context.resumed, "answer")
            )
        });
        match (context.twice, resumed) {
            (Some(twice), Some(resumed)) if twice.differed > 0 => caveats.push(format!(
                "{resumed} {} If the server has changed since, compare again.",
                on_asking_twice(side, twice)
            )),
            (twice, resumed) => {
                notes.extend(resumed.into_iter().chain(twice.map(|it| on_asking_twice(side, it))))
            }
        }
    }
    (caveats, notes)
}

/// What a reader must know of how servers were compared.
fn on_method(runs: &Sides<Run>, study: &Study) -> Vec<&'static str> {
    let has = |name: &str| {
        runs.baseline.service_identity.is_some() && study.metrics.iter().any(|it| it.name == name)
    };
    let is_unasked =
        runs.baseline.records.iter().any(|it| it.context.get(valid_json::UNASKED).is_some());
    let all = [
        (
            has(kl::NAME) || has(agreement::NAME),
            "The baseline answered twice. Its score is its distance from itself, and the margin is for what the subject adds to that. Answers are compared until they part, so a fault that begins later, or that both servers have, does not show.",
        ),
        (
            has(agreement::NAME),
            "Text cannot tell a near-tie from a wrong word, so another sound engine or type can fail. `top_logprobs` from both servers would tell them apart.",
        ),
        (
            is_unasked,
            "A model's files cannot be held to a schema, so for `valid_json` the baseline stands for answers that are all valid. That says nothing of which model is served.",
        ),
    ];
    all.into_iter().filter(|it| it.0).map(|it| it.1).collect()
}

/// A server's medians, as its client saw them while other requests were in flight.
fn on_speed(side: Side, timings: &[Timing]) -> Option<String> {
    let median = |figure: fn(&Timing) -> Option<f64>| {
        let mut all = Vec::from_iter(timings.iter().filter_map(figure));
        all.sort_by(f64::total_cmp);
        all.get(all.len() / 2).copied()
    };
    let first = median(|it| Some(it.first? as f64))
        .map(|it| format!("{} ms to the first token of a stream", grouped(it as usize)));
    let rate = median(Timing::per_token).filter(|it| *it > 0.0).map(|it| {
        format!("{} tokens a second for each request", pairproof_report::figure(1000.0 / it, 3))
    });
    let parts = Vec::from_iter(first.into_iter().chain(rate));
    (!parts.is_empty()).then(|| format!("The {side}'s medians are {}.", parts.join(", and ")))
}

fn on_asking_twice(
    side: Side,
    AskedTwice { asked, differed, share, is_text }: AskedTwice,
) -> String {
    let (asked, per_cent) = (counted(asked, "prompt"), 100.0 * share);
    let finding = match differed {
        0 => "gave the same answers".to_owned(),
        _ if is_text => format!(
            "disagreed with itself on {differed}: {per_cent:.0}% of the text follows a difference"
        ),
        _ => {
            format!("disagreed with itself on {differed}, by up to {per_cent:.2}% of a likelihood")
        }
    };
    format!("Asked {asked} twice, the {side} {finding}.")
}
