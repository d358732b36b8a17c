//! What a report says about sides that are servers.

use pairproof_canon::text::{counted, listed};
use pairproof_evidence::captured::{AskedTwice, Failures, Pair, Run, ServerContext};
use pairproof_evidence::{Side, Sides};

use super::{failures, prompts};

/// The warnings and the notes about sides that are servers.
pub(super) fn describe(runs: &Sides<Run>, pairs: &[Pair<'_>]) -> (Vec<String>, Vec<String>) {
    let contexts = Sides::new(|side| ServerContext::of(&runs[side]));
    let (mut caveats, mut notes) = (Vec::new(), Vec::new());
    let Some(server) =
        [Side::Subject, Side::Baseline].into_iter().find(|side| contexts[*side].is_some())
    else {
        return (caveats, notes);
    };
    let (differences, sameness) = prompts::describe(server, pairs);
    caveats.extend(differences);
    notes.extend(sameness);
    let none = Failures::default();
    caveats.extend(failures::caveats(Sides::new(|side| {
        contexts[side].as_ref().map_or(&none, |it| &it.failures)
    })));
    for side in Side::BOTH {
        let Some(context) = &contexts[side] else { continue };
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
