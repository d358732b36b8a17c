//! Whether the subject's answers finish where the baseline's do, and are not empty.

use pairproof_canon::text::{counted, grouped};

use crate::served::finding::Finding;
use crate::served::probe::{Heard, ProbeKind};
use crate::served::probes::{Probes, lost};
use crate::shown::shown;

/// The probes that ask for little.
const BRIEF: [ProbeKind; 4] =
    [ProbeKind::System, ProbeKind::History, ProbeKind::Result, ProbeKind::Copy];
/// The subject must fail to finish this many, and half of those that the baseline finishes.
const FEWEST: usize = 4;

pub(in crate::served) fn check(probes: Probes<'_>) -> Finding {
    let all = Vec::from_iter(probes.answered().filter(|it| BRIEF.contains(&it.probe.kind)));
    let is_finished = |heard: &Heard| {
        !heard.cut_off && (!heard.text.trim().is_empty() || !heard.calls.is_empty())
    };
    let usual = all.iter().filter(|it| it.baseline.as_ref().is_some_and(is_finished)).count();
    let unfinished = lost(&all, FEWEST.max(usual.div_ceil(2)), |_, heard, _| is_finished(heard));
    let flaw = unfinished.first().map(|first| {
        let summary = format!(
            "The subject runs on or stays empty in {} of {} that the baseline finishes.",
            grouped(unfinished.len()),
            counted(usual, "answer")
        );
        (
            summary,
            format!("To {} it answers {}.", shown(&first.probe.question), first.subject.said()),
        )
    });
    let outcome = if usual < FEWEST { Err("since the baseline's are too long") } else { Ok(flaw) };
    let fix = "Check the served model's end tokens, and that the server does not set `ignore_eos`.";
    probes.conclude("whether answers finish", outcome, fix)
}
