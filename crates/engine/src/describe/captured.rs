//! What a report says about captured evidence.

use std::borrow::Cow;

use pairproof_canon::json::{self, Value};
use pairproof_canon::text::{counted, listed};
use pairproof_evidence::assessment::{MAX_SLICE_COLUMNS, MAX_SLICE_VALUES, Study};
use pairproof_evidence::captured::{
    AuthenticatedPack, HostContext, ImportContext, MAX_RECORDS, Pair, Pairing, Run,
};
use pairproof_report::{Record, Report};

use super::{imported, shown, side_by_side};
use crate::{Assessment, Json, Result, Side, Sides, compare::REPEATS};

pub(super) fn describe(pack: &AuthenticatedPack) -> Result<Report<'_>> {
    let (runs, digests, pairing) = (pack.runs(), pack.digests(), Pairing::new(pack.runs())?);
    let study = Study::of_captured(pack, &pairing)?;
    let hosts = Sides::new(|side| HostContext::of(&runs[side]));
    let mut caveats = host_caveats(runs);
    caveats.extend(
        Side::BOTH.into_iter().filter_map(|side| HostContext::cut_off_caveat(side, &runs[side])),
    );
    caveats.extend((!study.unsliced.is_empty()).then(|| format!(
        "There are no slices for {}: the limit is {MAX_SLICE_COLUMNS} columns of {MAX_SLICE_VALUES} values each.",
        listed(&study.unsliced)
    )));
    let (assessment, mut notes) = (Assessment::of(&study), Vec::from_iter(repeats(runs)));
    notes.extend(HostContext::reuse_note(runs));
    if let Some(contexts) = Sides::new(|side| ImportContext::of(&runs[side])).both() {
        caveats.extend(imported::caveats(&contexts));
        notes.extend(imported::notes(&contexts, &runs.baseline.source.name, &assessment.rows));
    }
    let facts = Sides::new(|side| facts(&runs[side], hosts[side].as_ref()));
    let bindings = [
        ("manifest", pack.manifest_digest()),
        ("comparison", pack.manifest().comparison_id),
        ("request", digests.request_digest),
        ("policy", digests.policy_digest),
        ("baseline run", digests.baseline_run_digest),
        ("subject run", digests.subject_run_digest),
    ];
    Ok(Report {
        assessment,
        study,
        records: pairing.pairs.iter().map(record).collect(),
        capacity: MAX_RECORDS,
        diagnosis: None,
        notes,
        models: Sides::new(|side| label(&runs[side])),
        caveats,
        signer: pack.manifest().signing_key_fingerprint.map(|signer| signer.to_string()),
        settings: side_by_side(&facts),
        bindings: bindings.map(|(name, digest)| (name.to_owned(), digest.to_string())).into(),
        limitations: pack.comparison().limitations.clone(),
    })
}

fn record<'a>(pair: &Pair<'a>) -> Record<'a> {
    Record {
        id: &pair.baseline.id,
        prompt: readable(&pair.baseline.input),
        expected: readable(&pair.baseline.expected),
        outputs: pair.map(|record| readable(&record.output)),
        errors: pair.map(|record| record.error.as_deref()),
    }
}

/// Text as it is, a conversation turn by turn, an image by its name, and anything else as JSON.
fn readable(value: &Value) -> Option<Cow<'_, str>> {
    let turn = |turn: &Value| {
        Some(format!("{}: {}", turn.get("role")?.as_str()?, turn.get("content")?.as_str()?))
    };
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.into()),
        Value::Array(turns)
            if let Some(turns @ [_, ..]) =
                turns.iter().map(turn).collect::<Option<Vec<_>>>().as_deref() =>
        {
            Some(turns.join("\n").into())
        }
        _ if let Some(name) = value.get("image").and_then(|image| image.get("name")?.as_str())
            && let Some(prompt) = value.get("prompt").and_then(Value::as_str) =>
        {
            Some(format!("image: [{name}]\nprompt: {prompt}").into())
        }
        _ if let Some(end) = pairproof_import::Text::end_of(value) => {
            Some(format!("…{end}").into())
        }
        other => Some(super::text(other).into()),
    }
}

fn repeats(runs: &Sides<Run>) -> Option<String> {
    let is_averaged =
        |record: &&pairproof_evidence::captured::Record| record.context.get(REPEATS).is_some();
    let counts = Side::BOTH.map(|side| runs[side].records.iter().filter(is_averaged).count());
    (counts != [0, 0]).then(|| format!(
        "Rows with one id were averaged as repeats, for {} of the baseline and {} of the subject.",
        counted(counts[0], "record"), counted(counts[1], "record")
    ))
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
    if let Some(import) = ImportContext::of(run) {
        let choices = Json::default()
            .with("importer", import.importer)
            .with("on_error", import.on_error)
            .with("intersect", import.intersect);
        facts.extend(json::convert(&choices).iter().flat_map(shown));
    }
    if let Some(host) = host {
        facts.push(("provider".to_owned(), format!("{} {}", host.provider, host.provider_version)));
        facts.extend([shown(&host.settings), shown(&host.configuration)].concat());
    }
    facts
}
