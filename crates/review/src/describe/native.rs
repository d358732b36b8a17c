//! What a report says about native evidence.

use pairproof_canon::json::{self, Value};
use pairproof_canon::text::{counted, quoted};
use pairproof_evidence::assessment::{Assessment, Study};
use pairproof_evidence::captured::Kind;
use pairproof_evidence::native::{AuthenticatedPack, MAX_RECORDS, NormalizedRequest};
use pairproof_evidence::{Side, Sides};
use pairproof_report::{Record, Report};
use pairproof_weights::Diagnosis;
use serde::{Deserialize, Serialize};

use super::settings::{SAME_MODEL, SHOWN, shown, side_by_side, text};
use super::{answers, scoring};

const WARNINGS_FORMAT: &str = "pairproof/warnings-v1";

/// An observation's payload: what was found doubtful before the run.
#[derive(Serialize, Deserialize)]
pub struct Warnings {
    format: String,
    warnings: Vec<String>,
}

impl Warnings {
    /// The observation that signs these warnings.
    pub fn new(warnings: Vec<String>) -> Self {
        Self { format: WARNINGS_FORMAT.to_owned(), warnings }
    }
}

/// All that a report shows of a native pack.
pub fn describe(pack: &AuthenticatedPack) -> Report<'_> {
    let (request, claims, manifest) = (pack.request(), pack.claims(), pack.manifest());
    let facts = Sides::new(|side| {
        let (receipt, runtime) = (pack.receipt(side), &request.side(side).runtime);
        let facts = [
            ("artifact", claims.artifact_digests[side].to_string()),
            ("image", claims.runtime_digests[side].to_string()),
            ("provider", runtime.provider.to_string()),
            ("backend", format!("{} {}", receipt.backend.name, receipt.backend.version)),
            ("hardware", receipt.device.device_name.to_string()),
        ];
        facts
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value))
            .chain(shown(&runtime.settings))
            .collect()
    });
    let digests = [
        ("manifest", pack.manifest_digest()),
        ("schedule", claims.schedule_digest),
        ("policy", claims.policy_digest),
    ];
    let digests =
        digests.into_iter().chain(claims.request_digest.map(|digest| ("request", digest)));
    let observations = manifest.observations.iter().map(|(id, entry)| {
        (format!("observation {id}"), format!("{}, {}", entry.kind, entry.digest))
    });
    let bindings = [("comparison".to_owned(), manifest.comparison_id.clone())].into_iter();
    let payloads: Vec<_> = pack.observations().flatten().collect();
    let diagnoses = payloads.iter().filter_map(|payload| json::convert::<Diagnosis>(payload).ok());
    let (own, foreign): (Vec<_>, Vec<_>) =
        diagnoses.partition(|diagnosis| is_about(diagnosis, request));
    let (diagnosis, mut caveats) = (own.into_iter().next(), setting_differences(request));
    caveats.extend(foreign.first().map(|_| {
        "An attached diagnosis is about other models than these, so it is not shown.".to_owned()
    }));
    let warnings = payloads.iter().filter_map(|payload| json::convert::<Warnings>(payload).ok());
    caveats.extend(
        warnings.filter(|it| it.format == WARNINGS_FORMAT).flat_map(|it| it.warnings).take(SHOWN),
    );
    let study = Study::of_native(pack);
    let records = pack.schedule().records.iter().enumerate().map(|(index, record)| Record {
        id: &record.record_id,
        prompt: Some(record.input_text()),
        expected: Some(record.expected_output.as_str().into()),
        outputs: Sides::new(|side| pack.output(side, index).map(Into::into)),
        output_lengths: Sides::new(|side| {
            pack.output(side, index).map_or(0, |it| it.chars().count())
        }),
        raw_outputs: Sides::default(),
        picks: Vec::new(),
        parting: None,
        reason: None,
        is_cut_off: Sides::default(),
        errors: Sides::default(),
    });
    let (assessment, records) = (Assessment::of(&study), records.collect::<Vec<_>>());
    let is_same = |digests: Sides<_>| digests.baseline == digests.subject;
    let is_itself = is_same(claims.artifact_digests)
        && is_same(claims.runtime_digests)
        && setting_differences(request).is_empty();
    caveats.splice(
        ..0,
        assessment.differences.iter().map(pairproof_evidence::differences::Difference::warning),
    );
    caveats.extend(is_itself.then(|| SAME_MODEL.to_owned()));
    caveats.extend(answers::warnings(&records, &assessment.rows, &study));
    if let Ok(kind) = json::convert::<Kind>(&study.metrics[0].name) {
        caveats.extend(scoring::warnings(kind, &records, false));
    }
    Report {
        data: format!("{}, {}", study.task, counted(records.len(), "record")),
        answers: answers::figures(&records),
        by_token: None,
        assessment,
        study,
        records,
        capacity: MAX_RECORDS,
        diagnosis,
        notes: Vec::new(), obstacle: None,
        own_settings: Vec::new(),
        models: Sides::new(|side| request.side(side).artifact.locator.to_string()),
        caveats,
        signer: Some(claims.pack_signer_fingerprint.to_string()),
        settings: side_by_side(&facts),
        bindings: bindings.chain(digests.map(|(name, digest)| (name.to_owned(), digest.to_string()))).chain(observations).collect(),
        limitations: vec![
            "That each side ran in its image is the signer's word; an image's digest proves nothing about the host.".to_owned(),
            "The interval describes this schedule, not every use of the model.".to_owned(),
        ],
    }
}

/// Whether the diagnosed files are the ones that the request pins.
fn is_about(diagnosis: &Diagnosis, request: &NormalizedRequest) -> bool {
    Side::BOTH.into_iter().zip(&diagnosis.models).all(|(side, model)| {
        let settings = &request.side(side).runtime.settings;
        let pin = ["checkpoint_tree_sha256", "artifact_sha256"]
            .into_iter()
            .find_map(|key| settings.get(key)?.as_str());
        pin.is_some_and(|pin| pin.trim_start_matches("sha256:") == model.digest.hex())
    })
}

/// A warning for each setting that the sides differ in. What pins a model or a provider has to.
pub fn setting_differences(request: &NormalizedRequest) -> Vec<String> {
    let runtimes = Sides::new(|side| &request.side(side).runtime);
    let same_provider = runtimes.baseline.provider == runtimes.subject.provider;
    let mut names: Vec<&str> =
        Side::BOTH.iter().flat_map(|side| runtimes[*side].settings.keys()).collect();
    names.sort_unstable();
    names.dedup();
    let differ = |name: &str| {
        let values = runtimes.map(|runtime| runtime.settings.get(name));
        let comparable = same_provider || (values.both().is_some() && name != "batch_size");
        let is_pin = runtimes.baseline.pins(name) || runtimes.subject.pins(name);
        let Sides { baseline, subject } =
            values.map(|value| quoted(&text(value.unwrap_or(&Value::Null))));
        (comparable && !is_pin && values.baseline != values.subject).then(|| {
            format!("The sides differ in the setting `{name}`: {baseline} for the baseline and {subject} for the subject.")
        })
    };
    names.into_iter().filter_map(differ).take(SHOWN).collect()
}
