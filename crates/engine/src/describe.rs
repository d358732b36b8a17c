//! What a report says about a pack.

use pairproof_canon::json::{self, Map, Value};
use pairproof_evidence::captured::{AuthenticatedPack, HostContext, Run};
use pairproof_report::{Report, Setting};

use crate::{Assessment, Side, Sides};

pub(crate) fn describe(pack: &AuthenticatedPack) -> Report {
    let (runs, digests, assessment) = (pack.runs(), pack.digests(), Assessment::of(pack));
    let hosts = Sides::new(|side| HostContext::of(&runs[side]));
    let mut caveats = match &hosts {
        Sides { baseline: Some(baseline), subject: Some(subject) } => {
            HostContext::caveats(Sides { baseline, subject })
        }
        _ => Vec::new(),
    };
    caveats.extend(
        Side::BOTH.into_iter().filter_map(|side| HostContext::cut_off_caveat(side, &runs[side])),
    );
    let overall =
        assessment.rows.iter().filter(|row| row.slice == "overall" && row.higher_is_better);
    caveats.extend(overall.filter(|row| row.baseline_mean == Some(0.0) && row.unit == "score").map(|row| {
        format!(
            "The baseline scores 0 on every record of `{}`, so nothing could be lost. Check that \
             the outputs have the form of the expected text.",
            row.metric
        )
    }));

    let facts = Sides::new(|side| facts(&runs[side], hosts[side].as_ref()));
    let mut names: Vec<&String> = facts.baseline.iter().map(|fact| &fact.0).collect();
    let more: Vec<_> =
        facts.subject.iter().map(|it| &it.0).filter(|it| !names.contains(it)).collect();
    names.extend(more);
    let setting = |name: &String| Setting {
        name: name.clone(),
        values: Sides::new(|side| {
            facts[side]
                .iter()
                .find(|fact| fact.0 == *name)
                .map_or("–".to_owned(), |fact| fact.1.clone())
        }),
    };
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
        settings: names.into_iter().map(setting).collect(),
        bindings: bindings.map(|(name, digest)| (name.to_owned(), digest.to_string())).into(),
        limitations: pack.comparison().limitations.clone(),
    }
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
    const SHOWN: usize = 50;
    let shown = |settings: &Map| -> Vec<_> {
        let text = |value: &Value| match value {
            Value::Null => "none".to_owned(),
            Value::String(text) => text.clone(),
            other => json::to_string(other).unwrap_or_default(),
        };
        settings
            .iter()
            .take(SHOWN)
            .map(|(name, value)| (name.replace('_', " "), text(value)))
            .collect()
    };
    let mut facts =
        Vec::from_iter(run.artifact_digest.map(|it| ("artifact".to_owned(), it.to_string())));
    facts.push(("source".to_owned(), format!("{} {}", run.source.name, run.source.version)));
    if let Some(host) = host {
        facts.push(("provider".to_owned(), format!("{} {}", host.provider, host.provider_version)));
        facts.extend([shown(&host.settings), shown(&host.configuration)].concat());
    }
    facts
}
