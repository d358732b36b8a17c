//! A check-up's probes, as one check reads them.

use pairproof_canon::text::shortened;

use super::finding::Finding;
use super::probe::{Failure, Heard, Probe, ProbeKind, Probed};
use crate::differences::{Cause, CauseKind, ComparisonFacts};

/// The probes, and the kind of the check that reads them.
#[derive(Clone, Copy)]
pub(super) struct Probes<'a> {
    pub(super) facts: &'a ComparisonFacts,
    kind: CauseKind,
}

/// What is wrong, and one case of it.
pub(super) type Flaw = (String, String);

/// A feature that some probes test.
#[derive(Clone, Copy)]
pub(super) struct Feature<'a> {
    pub(super) probes: ProbeKind,
    /// The feature as a phrase, such as "system prompts".
    pub(super) name: &'a str,
    /// Whether only servers have it, so that one which refuses it has lost nothing that a model's files had.
    pub(super) is_servers_own: bool,
    pub(super) fix: &'a str,
}

impl<'a> Probes<'a> {
    pub(super) fn of(facts: &'a ComparisonFacts, kind: CauseKind) -> Self {
        Self { facts, kind }
    }

    /// Whether the baseline is a model's files.
    pub(super) fn has_files(self) -> bool {
        self.facts.models.baseline.is_some()
    }

    /// The probes that no side failed to answer.
    pub(super) fn answered(self) -> impl Iterator<Item = &'a Probed> + Clone {
        self.facts.probes.iter().filter(|it| is_taken(it) && it.subject.failure.is_none())
    }

    /// The baseline's answer, if it is a server's.
    pub(super) fn served(self, probed: &'a Probed) -> Option<&'a Heard> {
        probed.baseline.as_ref().filter(|_| !self.has_files())
    }

    /// The first flaw among the subject's answers. A probe on which a baseline server has one too shows nothing.
    pub(super) fn first_flaw(
        self,
        all: &[&'a Probed],
        flaw: impl Fn(&Probe, &Heard) -> Option<Flaw>,
    ) -> Option<Flaw> {
        let is_fair =
            |it: &&&'a Probed| self.served(it).is_none_or(|own| flaw(&it.probe, own).is_none());
        all.iter().filter(is_fair).find_map(|it| flaw(&it.probe, &it.subject))
    }

    /// Whether a baseline server has a flaw on each of these probes, and so lacks the feature.
    pub(super) fn is_shared(
        self,
        all: &[&'a Probed],
        flaw: impl Fn(&Probe, &Heard) -> Option<Flaw>,
    ) -> bool {
        all.iter().all(|it| self.served(it).is_some_and(|own| flaw(&it.probe, own).is_some()))
    }

    /// Runs `check` on a feature's probes, unless a side has failed to answer them. It gives a flaw, none, or
    /// the reason why the probes show nothing.
    pub(super) fn test(
        self,
        feature: Feature<'_>,
        check: impl FnOnce(&[&'a Probed]) -> Result<Option<Flaw>, &'static str>,
    ) -> Finding {
        let Feature { name, fix, .. } = feature;
        let all = self.facts.probes.iter().filter(|it| it.probe.kind == feature.probes);
        let taken = Vec::from_iter(all.filter(|it| is_taken(it)));
        let failures = || taken.iter().filter_map(|it| it.subject.failure.as_ref());
        let is_refused = |it: &&(Failure, String)| it.0 == Failure::Refused;
        let is_excused = feature.is_servers_own && self.has_files();
        let failure =
            failures().filter(|it| !is_excused || !is_refused(it)).min_by_key(|it| it.0 as u8);
        let answered =
            Vec::from_iter(taken.iter().copied().filter(|it| it.subject.failure.is_none()));
        let outcome = match (failure, taken.is_empty(), answered.is_empty()) {
            (_, true, _) if feature.is_servers_own && self.has_files() => {
                Err("which this run's requests cannot have")
            }
            (_, true, _) => Err("which the baseline does not take either"),
            (Some((how, cause)), ..) => {
                let verb = if *how == Failure::Refused { "refuses" } else { "fails on" };
                let flaw = (
                    format!("The subject {verb} {name}."),
                    format!("{}.", shortened(cause.trim_end_matches('.'), 300)),
                );
                return Finding::Found(
                    name.to_owned(),
                    self.cause(flaw, fix).found(*how != Failure::Other),
                );
            }
            (None, _, true) => Err("which the server refuses"),
            _ => check(&answered),
        };
        self.conclude(name, outcome, fix)
    }

    /// The finding on what `name` names.
    pub(super) fn conclude(
        self,
        name: &str,
        outcome: Result<Option<Flaw>, &str>,
        fix: &str,
    ) -> Finding {
        match outcome {
            Ok(None) => Finding::Sound(name.to_owned()),
            Ok(Some(flaw)) => Finding::Found(name.to_owned(), self.cause(flaw, fix).found(true)),
            Err(reason) => Finding::Untested(format!("{name}, {reason}")),
        }
    }

    fn cause(self, (summary, example): Flaw, fix: &str) -> Cause {
        Cause::new(self.kind, summary, example, fix.to_owned())
    }
}

fn is_taken(probed: &Probed) -> bool {
    probed.baseline.as_ref().is_none_or(|it| it.failure.is_none())
}

/// A sound server flips near-ties, so one changed answer shows nothing. This gives the probes that the baseline
/// gets right and the subject wrong, if there are `fewest` of them, and two more for each that it gains.
/// `is_right` is told whether the answer is the baseline's.
pub(super) fn lost<'a>(
    all: &[&'a Probed],
    fewest: usize,
    is_right: impl Fn(&Probe, &Heard, bool) -> bool,
) -> Vec<&'a Probed> {
    let rights = |it: &Probed| {
        Some((
            is_right(&it.probe, it.baseline.as_ref()?, true),
            is_right(&it.probe, &it.subject, false),
        ))
    };
    let lost = Vec::from_iter(all.iter().copied().filter(|it| rights(it) == Some((true, false))));
    let gained = all.iter().filter(|it| rights(it) == Some((false, true))).count();
    if lost.len() >= fewest + 2 * gained { lost } else { Vec::new() }
}
