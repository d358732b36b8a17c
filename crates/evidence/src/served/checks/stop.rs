//! Whether a stop string ends an answer.

use pairproof_canon::json;

use crate::served::finding::Finding;
use crate::served::probe::{Heard, Probe, ProbeKind};
use crate::served::probes::{Feature, Flaw, Probes};
use crate::shown::shown;

const FEATURE: Feature<'_> = Feature {
    probes: ProbeKind::Stop,
    name: "stop strings",
    is_servers_own: true,
    fix: "Check that any proxy passes `stop` on, and that the server does not set `include_stop_str_in_output`.",
};

pub(in crate::served) fn check(probes: Probes<'_>) -> Finding {
    probes.test(FEATURE, |all| match probes.is_shared(all, flaw) {
        true => Err("which the baseline ignores too"),
        false => Ok(probes.first_flaw(all, flaw)),
    })
}

fn flaw(probe: &Probe, heard: &Heard) -> Option<Flaw> {
    let stops: Vec<String> = json::convert(probe.parameter("stop")).ok()?;
    let stop = stops.iter().find(|stop| heard.text.contains(*stop))?;
    let example = format!("Told to stop at {}, it answers {}.", shown(stop), heard.said());
    Some(("A stop string does not end the subject's answer.".to_owned(), example))
}
