//! Verifying captured evidence.

use pairproof_canon::{Error, Result, ensure};
use pairproof_evidence::Sides;
use pairproof_evidence::captured::{
    Anchors, CapturedStatement, Policy, TrustProfile, VerifiedPack,
};
use pairproof_evidence::pack::UntrustedPack;
use pairproof_evidence::trust::Trust;

use super::issuer::Issuer;
use super::{ExplicitTrust, Pins, TrustSource, Verification, VerifyOptions};
use crate::{Json, describe};

const RESULT: &str = "invarlock/evidence-pack-verify-v2";

pub(super) fn verify(options: &VerifyOptions, pack: &UntrustedPack) -> Result<Verification> {
    let trust = match &options.trust {
        TrustSource::Profile(path) => Trust::from_profile::<TrustProfile>(path, pack)?,
        TrustSource::Explicit(given) => explicit(given, pack)?,
    };
    let issuer = Issuer::new(options, pack, &trust)?;
    let outcome =
        VerifiedPack::new(pack, &trust.expected, options.max_bootstrap_draws)?.into_result();
    let statement = CapturedStatement::new(pack.manifest_digest(), &trust, &outcome);
    let json = match &outcome {
        Ok(pack) => sound_json(pack, &statement),
        Err(failure) => unsound_json(&failure.rejection.error),
    };
    let report = outcome.as_ref().ok().map(|pack| describe::captured(pack)).transpose()?;
    let mut verification = issuer.issue(&statement, trust.expected.signer_fingerprint, json)?;
    report.into_iter().for_each(|report| verification.add(report));
    match outcome {
        Ok(pack) => {
            verification.task_count = crate::tasks::count(&pack.runs().baseline);
            let runs = pack.digests().runs();
            let Sides { baseline, subject } =
                Sides::new(|side| pack.runs()[side].artifact_digest.unwrap_or(runs[side]));
            verification.pins = Some(Pins {
                family: "captured",
                baseline,
                subject,
                signer: trust.expected.signer_fingerprint,
            });
            verification.unmet.extend(pack.comparison().rows.iter().flat_map(|row| {
                row.reasons
                    .iter()
                    .map(move |reason| format!("`{}` on `{}`: {reason}", row.name, row.slice))
            }));
        }
        Err(failure) => verification.rejection = Some(pack.explain(failure.rejection.error)),
    }
    Ok(verification)
}

fn explicit(given: &ExplicitTrust, pack: &UntrustedPack) -> Result<Trust<Anchors>> {
    ensure!(
        given.artifacts == Sides::default()
            && given.runtimes == Sides::default()
            && given.schedule.is_none(),
        "this is captured evidence, which binds no artifact, runtime or schedule to anchor"
    );
    let own = [
        ("--expected-baseline-run", given.runs.baseline),
        ("--expected-subject-run", given.runs.subject),
        ("--expected-request-digest", given.request),
    ];
    given.trust(
        pack,
        own,
        |[baseline_run_digest, subject_run_digest, request_digest], signer_fingerprint, policy| {
            let policy_digest = Policy::parse(policy)?.digest()?;
            Ok(Anchors {
                baseline_run_digest,
                policy_digest,
                request_digest,
                signer_fingerprint,
                subject_run_digest,
            })
        },
    )
}

fn sound_json(pack: &VerifiedPack, statement: &CapturedStatement) -> Json {
    let summaries = pack.comparison().rows.iter().map(|row| {
        (Json::default().with("name", &row.name).with("slice", &row.slice))
            .with("decision", row.decision)
            .with("reasons", &row.reasons)
            .with("missing_count", row.missing_ids.len())
            .with("usable_count", row.count - row.missing_ids.len())
    });
    (Json::new(RESULT, statement.verdict.ok).captured().with("integrity_ok", true))
        .with("decision", statement.verdict.decision)
        .with("policy_verdict", statement.verdict.policy_verdict)
        .with("replay_status", statement.replay_status)
        .with("pack_manifest_digest", pack.manifest_digest())
        .with("metric_summaries", summaries.collect::<Vec<_>>())
}

pub(super) fn unsound_json(error: &Error) -> Json {
    let json = Json::failure(RESULT, error).captured().with("integrity_ok", false);
    let unknown = ["decision", "policy_verdict", "scoring_assurance", "signed_receipt"];
    unknown.into_iter().fold(json, |json, key| json.with(key, ()))
}
