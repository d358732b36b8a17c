//! Whether a server samples as it is asked to.

use std::collections::BTreeSet;

use pairproof_canon::text::counted;

use crate::Sides;
use crate::differences::ComparisonFacts;
use crate::served::draws::{Draws, Habit};
use crate::served::finding::Finding;
use crate::served::probe::{Heard, ProbeKind};
use crate::served::probes::{Feature, Flaw, Probes};

pub(in crate::served) const FIX: &str = "Remove the server's own defaults for sampling, such as a repetition penalty or `top_k`, and check that any proxy passes a request's own on.";

pub(in crate::served) fn follows_probabilities(probes: Probes<'_>) -> Finding {
    let draws = of_probes(probes.facts);
    let outcome = match draws.subject.greedy.saturating_add(draws.subject.sampled) {
        0 => Err("which the sides do not both give"),
        _ => Ok(flaw(draws, probes.facts)),
    };
    probes.conclude("reported probabilities", outcome, FIX)
}

/// Each side's tallies over all probes.
pub(in crate::served) fn of_probes(facts: &ComparisonFacts) -> Sides<Draws> {
    Sides {
        baseline: Draws::total(facts.probes.iter().flat_map(|it| &it.baseline).map(|it| it.draws)),
        subject: Draws::total(facts.probes.iter().map(|it| it.subject.draws)),
    }
}

/// The first of the subject's habits that the baseline does not share.
pub(in crate::served) fn flaw(draws: Sides<Draws>, facts: &ComparisonFacts) -> Option<Flaw> {
    let mut shared = Vec::from_iter(draws.baseline.habits().into_iter().map(|it| it.0));
    // A server takes a penalty from the model's own defaults.
    let defaults =
        facts.models.baseline.iter().flat_map(|it| &it.sampling).flat_map(|it| it.keys());
    shared.extend(defaults.filter(|name| name.contains("penalty")).map(|_| Habit::Penalizes));
    let (habit, example) = draws.subject.habits().into_iter().find(|it| !shared.contains(&it.0))?;
    let like = match habit {
        Habit::Narrows => "a lower temperature or `top_k`",
        Habit::Penalizes => "a repetition penalty or a higher temperature",
    };
    let summary = format!(
        "The subject's tokens do not follow its own probabilities, as under {like} that nobody asked for."
    );
    Some((summary, example))
}

pub(in crate::served) fn takes_temperature(probes: Probes<'_>) -> Finding {
    let feature =
        Feature { probes: ProbeKind::Seeds, name: "a temperature", is_servers_own: true, fix: FIX };
    probes.test(feature, |all| {
        let is_constant = |answers: Vec<&Heard>| {
            let whole = |it: &Heard| format!("{}{}", it.thinking, it.text);
            answers.len() > 3
                && answers.iter().all(|it| whole(it) == whole(answers[0]) && whole(it).len() > 40)
        };
        if is_constant(all.iter().filter_map(|it| probes.served(it)).collect()) {
            return Err("which the baseline ignores too");
        }
        Ok(is_constant(all.iter().map(|it| &it.subject).collect()).then(|| {
            let example = format!(
                "At temperature 1, {} all are {}.",
                counted(all.len(), "answer"),
                all[0].subject.said()
            );
            (
                "The subject ignores the temperature or the seed, and never varies its answer."
                    .to_owned(),
                example,
            )
        }))
    })
}

/// A near-tie may change one answer, but not each in another way. Refusing `top_p` beside a temperature is no fault.
pub(in crate::served) fn takes_top_p(probes: Probes<'_>) -> Finding {
    let all = Vec::from_iter(probes.answered().filter(|it| it.probe.kind == ProbeKind::TopP));
    let all_differ = |answers: Vec<&Heard>| {
        BTreeSet::from_iter(answers.iter().map(|it| (&it.thinking, &it.text))).len() == all.len()
    };
    let outcome = if all.len() < 4 {
        Err("which the sides do not both take")
    } else if all_differ(all.iter().filter_map(|it| probes.served(it)).collect()) {
        Err("which the baseline ignores too")
    } else {
        Ok(all_differ(all.iter().map(|it| &it.subject).collect()).then(|| {
            let example =
                format!("At a `top_p` of 0.01, {} all differ.", counted(all.len(), "answer"));
            ("The subject ignores `top_p`.".to_owned(), example)
        }))
    };
    probes.conclude("`top_p`", outcome, FIX)
}
