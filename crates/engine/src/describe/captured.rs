//! What a report says about captured evidence.

use pairproof_evidence::captured::{AuthenticatedPack, HostContext, Run};
use pairproof_report::Report;

use super::{shown, side_by_side};
use crate::{Assessment, Side, Sides};

pub(super) fn describe(pack: &AuthenticatedPack) -> Report {
    let (runs, digests, assessment) = (pack.runs(), pack.digests(), Assessment::of_captured(pack));
    let hosts = Sides::new(|side| HostContext::of(&runs[side]));
    let mut caveats = host_caveats(runs);
    caveats.extend(
        Side::BOTH.into_iter().filter_map(|side| HostContext::cut_off_caveat(side, &runs[side])),
    );
    let facts = Sides::new(|side| facts(&runs[side], hosts[side].as_ref()));
    let bindings = [
        ("manifest", pack.manifest_digest()),
        ("comparison", pack.manifest().comparison_id),
        ("request", digests.request_digest),
        ("policy", digests.policy_digest),
        ("baseline run", digests.baseline_run_digest),
        ("subject run", digests.subject_run_digest),
    ];
    Report {
        assessment,
        models: Sides::new(|side| label(&runs[side])),
        caveats,
        signer: pack.manifest().signing_key_fingerprint.map(|signer| signer.to_string()),
        settings: side_by_side(&facts),
        bindings: bindings.map(|(name, digest)| (name.to_owned(), digest.to_string())).into(),
        limitations: pack.comparison().limitations.clone(),
    }
}

/// What is doubtful about two runs that Pairproof made on the host.
pub(crate) fn host_caveats(runs: &Sides<Run>) -> Vec<String> {
    let hosts = Sides::new(|side| HostContext::of(&runs[side])).both();
    hosts.map_or(Vec::new(), |hosts| HostContext::caveats(Sides::new(|side| &hosts[side])))
}

/// What people call a run.
pub(crate) fn label(run: &Run) -> String {
    let service = || run.service_identity.as_ref().map(|service| service.label());
    HostContext::of(run)
        .map(|host| host.model)
        .or_else(service)
        .unwrap_or_else(|| run.run_id.to_string())
}

fn facts(run: &Run, host: Option<&HostContext>) -> Vec<(String, String)> {
    let mut facts =
        Vec::from_iter(run.artifact_digest.map(|it| ("artifact".to_owned(), it.to_string())));
    facts.push(("source".to_owned(), format!("{} {}", run.source.name, run.source.version)));
    if let Some(host) = host {
        facts.push(("provider".to_owned(), format!("{} {}", host.provider, host.provider_version)));
        facts.extend([shown(&host.settings), shown(&host.configuration)].concat());
    }
    facts
}
