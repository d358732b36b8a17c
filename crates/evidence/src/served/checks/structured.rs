//! Whether an answer under `response_format` parses, and fits its schema.

use pairproof_canon::text::shortened;

use crate::served::finding::Finding;
use crate::served::probe::{Heard, Probe, ProbeKind};
use crate::served::probes::{Feature, Flaw, Probes};
use crate::served::schema;

const FEATURE: Feature<'_> = Feature {
    probes: ProbeKind::Schema,
    name: "`response_format`",
    is_servers_own: true,
    fix: "Switch structured output on in the server, and check that any proxy passes `response_format` on.",
};

pub(in crate::served) fn check(probes: Probes<'_>) -> Finding {
    probes.test(FEATURE, |all| match probes.is_shared(all, flaw) {
        true => Err("which the baseline ignores too"),
        false => Ok(probes.first_flaw(all, flaw)),
    })
}

fn flaw(probe: &Probe, heard: &Heard) -> Option<Flaw> {
    let text = heard.text.trim();
    // An answer that its limit has cut off may have begun well.
    if heard.cut_off && (text.is_empty() || text.starts_with('{')) {
        return None;
    }
    let schema = schema::demanded_by(probe.parameter("response_format"))?;
    let misfit = schema::misfit_of_text(&schema, text).ok()??;
    let example = format!("It answers {}, and {}.", heard.said(), shortened(&misfit, 120));
    Some(("The subject's answer does not keep to `response_format`.".to_owned(), example))
}
