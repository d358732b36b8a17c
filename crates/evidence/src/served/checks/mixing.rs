//! Whether each request gets its own answer when many are in flight.

use crate::served::finding::Finding;
use crate::served::probe::{Heard, Probe, ProbeKind};
use crate::served::probes::Probes;
use crate::shown::shown;

/// The kinds of probe that have a code which stands in no other prompt.
const WITH_OWN_CODE: [ProbeKind; 3] = [ProbeKind::System, ProbeKind::History, ProbeKind::Result];

pub(in crate::served) fn check(probes: Probes<'_>) -> Finding {
    let all = Vec::from_iter(probes.answered());
    let flaw = |own: &Probe, heard: &Heard| {
        let mut others = all.iter().map(|it| &it.probe).filter(|it| it.expected != own.expected);
        others.find(|other| WITH_OWN_CODE.contains(&other.kind) && other.is_recalled_in(heard))?;
        let example = format!(
            "To {} it answers {}, with a code that only another prompt has.",
            shown(&own.question),
            heard.said()
        );
        Some(("The subject gives one request the answer to another.".to_owned(), example))
    };
    let fix = "Check the key of any cache of replies, and the server's batching and its cache of prefixes.";
    probes.conclude("requests in flight together", Ok(probes.first_flaw(&all, flaw)), fix)
}
