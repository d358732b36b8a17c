//! `verify`: check evidence against the caller's own anchors, and sign a receipt.

use std::path::{Path, PathBuf};

use pairproof_canon::files::{Access, Destination};
use pairproof_canon::{Context, Digest, Error, PrivateKey, Result, error};
use pairproof_evidence::captured::{self, Anchors, CapturedStatement, Policy, Trust, VerifiedPack};
use pairproof_evidence::{Rejection, pack::UntrustedPack, receipt};

use crate::{DEFAULT_DRAW_BUDGET, Json, Sides};

const RESULT: &str = "invarlock/evidence-pack-verify-v2";
const UNIDENTIFIED: &str = "invarlock/evidence-verification-error-v1";

/// What to verify, and against what.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VerifyOptions {
    /// The pack.
    pub evidence: PathBuf,
    /// What the caller expects.
    pub trust: TrustSource,
    /// A new file for the receipt, outside the pack.
    pub receipt: PathBuf,
    /// The most resampling draws to spend.
    pub max_bootstrap_draws: u64,
}

/// Where a verifier's expectations come from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum TrustSource {
    /// A trust profile, such as [`anchors`](crate::anchors()) writes.
    Profile(PathBuf),
    /// Each one by itself.
    Explicit(Box<ExplicitTrust>),
}

/// A verifier's expectations, one by one. Captured evidence needs all of them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ExplicitTrust {
    /// The verifier's own copy of the policy.
    pub policy: Option<PathBuf>,
    /// The digests of the two runs.
    pub runs: Sides<Option<Digest>>,
    /// The digest of the normalized request.
    pub request: Option<Digest>,
    /// The fingerprint of the signer's key.
    pub signer: Option<Digest>,
    /// The name to sign the receipt under.
    pub verifier_identity: Option<String>,
    /// The key to sign the receipt with.
    pub verifier_key: Option<PathBuf>,
}

impl VerifyOptions {
    /// Verifies a pack within the default budget.
    pub fn new(
        evidence: impl Into<PathBuf>,
        trust: TrustSource,
        receipt: impl Into<PathBuf>,
    ) -> Self {
        let (evidence, receipt) = (evidence.into(), receipt.into());
        Self { evidence, trust, receipt, max_bootstrap_draws: DEFAULT_DRAW_BUDGET }
    }

    /// What `--json` prints when [`verify`] has failed on this pack. Its shape is the family's.
    pub fn failure_json(evidence: &Path, error: &Error) -> Json {
        match open(evidence) {
            Ok(Ok(_)) => {
                unsound_json(error).with("reason", error.message()).with("integrity_ok", ())
            }
            _ => unidentified_json(error),
        }
    }
}

/// What a verifier found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Verification {
    /// 0: accepted. 7: sound, but the policy is not met. 4: malformed. 6: fails an integrity check.
    pub status: u8,
    /// For 4 and 6, the check that failed.
    pub rejection: Option<Error>,
    /// For 7, each part of the policy that is not met.
    pub unmet: Vec<String>,
    /// The receipt. There is none for a folder that is no pack of a known format.
    pub receipt: Option<PathBuf>,
    /// What is doubtful, though the format allows it.
    pub warnings: Vec<String>,
    /// What `--json` prints.
    pub json: Json,
}

impl Verification {
    /// Whether the evidence is sound and meets the policy.
    pub fn is_accepted(&self) -> bool {
        self.status == 0
    }
}

/// Verifies a pack. A rejection is a result, with a receipt; an error is the caller's own.
pub fn verify(options: &VerifyOptions) -> Result<Verification> {
    let pack = match open(&options.evidence)? {
        Ok(pack) => pack,
        Err(Rejection { fault, error }) => {
            let (status, json) = (fault.status(), unidentified_json(&error));
            let (unmet, warnings) = Default::default();
            return Ok(Verification {
                status,
                rejection: Some(error),
                unmet,
                receipt: None,
                warnings,
                json,
            });
        }
    };
    let trust = match &options.trust {
        TrustSource::Profile(path) => Trust::from_profile(path, &pack)?,
        TrustSource::Explicit(explicit) => explicit.captured(&pack)?,
    };
    pack.keep_outside("receipt", &options.receipt)?;
    let destination = Destination::new(&options.receipt)?;

    let outcome = VerifiedPack::new(&pack, &trust.anchors, options.max_bootstrap_draws)?;
    let statement = CapturedStatement::new(pack.manifest_digest(), &trust, &outcome);
    destination.publish_file(&receipt::sign(&statement, &trust.key)?, Access::ReadOnly)?;

    let json = match &outcome {
        Ok(pack) => sound_json(pack, &statement),
        Err(failure) => unsound_json(&failure.rejection.error),
    };
    let rows = outcome.iter().flat_map(|pack| &pack.comparison().rows);
    let unmet = rows.flat_map(|row| {
        row.reasons.iter().map(move |reason| format!("`{}` on `{}`: {reason}", row.name, row.slice))
    });
    let is_own = trust.anchors.signer_fingerprint == trust.verifier.signing_key_fingerprint;
    let own = "The signer's key is also the verifier's, so this receipt is no second opinion.";
    Ok(Verification {
        status: statement.verdict.verification_status,
        unmet: unmet.collect(),
        rejection: outcome.err().map(|failure| failure.rejection.error),
        receipt: Some(options.receipt.clone()),
        warnings: is_own.then(|| own.to_owned()).into_iter().collect(),
        json: json.with_path("signed_receipt", &options.receipt),
    })
}

/// Opens a pack, and checks that it is of a known family.
pub(crate) fn open(evidence: &Path) -> Result<Result<UntrustedPack, Rejection>> {
    Ok(UntrustedPack::open(evidence)?.and_then(|pack| captured::identify(&pack).map(|()| pack)))
}

impl ExplicitTrust {
    fn captured(&self, pack: &UntrustedPack) -> Result<Trust> {
        let Self {
            policy: Some(policy),
            runs: Sides { baseline: Some(baseline), subject: Some(subject) },
            request: Some(request),
            signer: Some(signer),
            verifier_identity: Some(identity),
            verifier_key: Some(key),
            ..
        } = self
        else {
            return Err(self.missing(&[
                ("--expected-baseline-run", self.runs.baseline.is_some()),
                ("--expected-subject-run", self.runs.subject.is_some()),
                ("--expected-request-digest", self.request.is_some()),
            ]));
        };
        pack.keep_outside("policy", policy)?;
        pack.keep_outside("key", key)?;
        let anchors = Anchors {
            baseline_run_digest: *baseline,
            policy_digest: Policy::load(policy)?.digest()?,
            request_digest: *request,
            signer_fingerprint: *signer,
            subject_run_digest: *subject,
        };
        let identity = identity.parse().within("`--verifier-identity`")?;
        Ok(Trust::new(anchors, identity, PrivateKey::load(key)?))
    }

    /// Names every flag that was not given, of a family's own and of those that all need.
    fn missing(&self, own: &[(&str, bool)]) -> Error {
        let common = [
            ("--policy", self.policy.is_some()),
            ("--expected-signer", self.signer.is_some()),
            ("--verifier-identity", self.verifier_identity.is_some()),
            ("--verifier-signing-key", self.verifier_key.is_some()),
        ];
        let missing = own.iter().chain(&common).filter(|(_, given)| !given).map(|(flag, _)| *flag);
        error!(
            "verifying needs `--trust-profile`, or else {}", missing.collect::<Vec<_>>().join(", ");
            hint: "`pairproof anchors REQUEST --signer PUBLIC_KEY --out DIR` writes a trust profile"
        )
    }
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

fn unsound_json(error: &Error) -> Json {
    let json = Json::failure(RESULT, error).captured().with("integrity_ok", false);
    let unknown = ["decision", "policy_verdict", "scoring_assurance", "signed_receipt"];
    unknown.into_iter().fold(json, |json, key| json.with(key, ()))
}

fn unidentified_json(error: &Error) -> Json {
    Json::failure(UNIDENTIFIED, error).with("warnings", [(); 0])
}
