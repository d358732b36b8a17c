//! Verifying native evidence.

use pairproof_canon::{Result, ensure};
use pairproof_evidence::native::{
    Allowances, Anchors, Expectation, NativeStatement, Policy, TrustProfile, VerifiedPack,
};
use pairproof_evidence::pack::UntrustedPack;
use pairproof_evidence::trust::Trust;
use pairproof_evidence::{Rejection, Sides};

use super::issuer::Issuer;
use super::{ExplicitTrust, Pins, TrustSource, Verification, VerifyOptions};
use crate::{Json, describe};

const RESULT: &str = "invarlock/evidence-pack-verify-v1";

pub(super) fn verify(options: &VerifyOptions, pack: &UntrustedPack) -> Result<Verification> {
    let trust = match &options.trust {
        TrustSource::Profile(path) => Trust::from_profile::<TrustProfile>(path, pack)?,
        TrustSource::Explicit(given) => explicit(given, pack)?,
    };
    let issuer = Issuer::new(options, pack, &trust)?;
    pack.check_plain(pairproof_evidence::native::FILE_LIMIT)?;
    let scorers = options.scorers.registry(Some(trust.key_path.clone()))?;
    let allowed = Allowances { scorers: &scorers, report_v1: options.allow_report_v1 };
    let outcome = VerifiedPack::new(pack, &trust.expected, allowed)?.into_result();
    let statement = NativeStatement::new(pack.manifest_digest(), &trust, &outcome);
    let json = json(pack, &trust, &statement, &outcome);
    let mut verification =
        issuer.issue(&statement, trust.expected.anchors.pack_signer_fingerprint, json)?;
    // The format's JSON lists only warnings about the runtime, and none about the scores.
    let mut on_runtime = verification.warnings.clone();
    match outcome {
        Ok(pack) => {
            let Anchors {
                artifact_digests: Sides { baseline, subject },
                pack_signer_fingerprint: signer,
                ..
            } = pack.claims();
            verification.pins = Some(Pins { family: "native", baseline, subject, signer });
            verification.add(describe::native(&pack));
            on_runtime.extend(describe::setting_differences(pack.request()));
            verification.unmet.extend(
                [pack.report().losses(), pack.report().doubts()]
                    .concat()
                    .into_iter()
                    .map(str::to_owned),
            );
        }
        Err(rejection) => verification.rejection = Some(pack.explain(rejection.error)),
    }
    verification.json = verification.json.with("warnings", on_runtime);
    Ok(verification)
}

fn explicit(given: &ExplicitTrust, pack: &UntrustedPack) -> Result<Trust<Expectation>> {
    ensure!(given.runs == Sides::default(), "this is native evidence, which has no runs to anchor");
    let own = [
        ("--expected-baseline-artifact", given.artifacts.baseline),
        ("--expected-subject-artifact", given.artifacts.subject),
        ("--expected-baseline-runtime", given.runtimes.baseline),
        ("--expected-subject-runtime", given.runtimes.subject),
        ("--expected-schedule", given.schedule),
    ];
    given.trust(
        pack,
        own,
        |[baseline, subject, baseline_image, subject_image, schedule_digest], signer, policy| {
            let policy = Policy::parse(policy)?;
            let anchors = Anchors {
                artifact_digests: Sides { baseline, subject },
                pack_signer_fingerprint: signer,
                policy_digest: policy.digest,
                request_digest: given.request,
                runtime_digests: Sides { baseline: baseline_image, subject: subject_image },
                schedule_digest,
            };
            Ok(Expectation { anchors, policy })
        },
    )
}

/// The `--json` output. For an unsound pack it omits the signer, ID and verdict that the pack claims.
fn json(
    pack: &UntrustedPack,
    trust: &Trust<Expectation>,
    statement: &NativeStatement,
    outcome: &Result<VerifiedPack, Rejection>,
) -> Json {
    let (anchors, verified) = (trust.expected.anchors, outcome.as_ref().ok());
    let either = |sound, unsound| if verified.is_some() { sound } else { unsound };
    let mut expected = (Json::default().with("artifact_digests", anchors.artifact_digests))
        .with("policy_digest", anchors.policy_digest)
        .with("runtime_digests", anchors.runtime_digests)
        .with("schedule_digest", anchors.schedule_digest)
        .with("signer_fingerprint", anchors.pack_signer_fingerprint);
    if let Some(request) = anchors.request_digest {
        expected = expected.with("request_digest", request);
    }
    let observations =
        verified.iter().flat_map(|pack| pack.manifest().observations.iter()).map(|(id, entry)| {
            Json::default()
                .with("observation_id", id)
                .with("digest", entry.digest)
                .with("kind", &entry.kind)
                .with("scope", entry.scope)
        });
    let errors = outcome
        .as_ref()
        .err()
        .into_iter()
        .flat_map(|it| it.error.all())
        .map(|error| error.message());
    let json = (Json::new(RESULT, statement.verdict.ok).with("anchors", expected))
        .with("assurance_status", either("verified", "not_verified"))
        .with("authenticity", either("pinned", "mismatch"))
        .with("comparison_id", verified.map(|pack| &pack.manifest().comparison_id))
        .with("errors", errors.collect::<Vec<_>>())
        .with("integrity_ok", verified.is_some())
        .with("observations", observations.collect::<Vec<_>>())
        .with_path("pack", pack.path().file_name().unwrap_or_default().as_ref())
        .with("pack_format", "invarlock/evidence-pack-v1")
        .with("pack_manifest_digest", pack.manifest_digest())
        .with("policy_verdict", statement.verdict.policy_verdict)
        .with("reports_verified", verified.is_some())
        .with("request_digest", verified.and_then(|pack| pack.claims().request_digest))
        .with("signer_fingerprint", verified.map(|_| anchors.pack_signer_fingerprint))
        .with("verification_scope", either("paired_comparison", "not_verified"))
        .with("verifier_fingerprint", trust.verifier.signing_key_fingerprint)
        .with("verifier_identity", &trust.verifier.identity);
    trust
        .verifier
        .trust_profile_digest
        .into_iter()
        .fold(json, |json, digest| json.with("trust_profile_digest", digest))
}
