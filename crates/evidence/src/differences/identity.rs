//! Whether each side was one model, and the two were not the same.

use pairproof_canon::text::{counted, listed, quoted};

use super::facts::ComparisonFacts;
use super::runs::Runs;
use crate::captured::ServerContext;
use crate::{Side, Sides};

pub(super) fn one_source(facts: &ComparisonFacts) -> Option<String> {
    let summary = "The baseline was compared with itself: both sides name the same thing, in the same settings.";
    facts.is_one_source.then(|| summary.to_owned())
}

pub(super) fn one_model(Runs { runs, facts, .. }: &Runs<'_>) -> Option<String> {
    let servers = Sides::new(|side| ServerContext::of(&runs[side]));
    let servers = servers.both().filter(|_| facts.is_one_server)?;
    let start = "One model may have answered for both sides: they are two names at one server";
    match servers.baseline.models.iter().find(|it| servers.subject.models.contains(it)) {
        Some(name) => Some(format!("{start}, and the replies to both name {}.", quoted(name))),
        None => (facts.equal_probes > 0).then(|| {
            let prompts = counted(facts.equal_probes, "open-ended prompt");
            format!("{start}, and gave the same answers to {prompts}.")
        }),
    }
}

/// A fingerprint may differ between replicas of one model, so only the name counts.
pub(super) fn changed_mid_run(Runs { runs, .. }: &Runs<'_>) -> Option<String> {
    Side::BOTH.into_iter().find_map(|side| {
        let names = ServerContext::of(&runs[side])?.models;
        (names.len() > 1).then(|| {
            format!(
                "The {side}'s model changed during the run: its replies name {}.",
                listed(names)
            )
        })
    })
}
