//! `verify`: check evidence against the caller's own anchors, and sign a receipt.

mod captured;
mod native;
pub(crate) mod packs;

use std::path::{Path, PathBuf};

use pairproof_canon::files::{self, Access, Destination};
use pairproof_canon::{Context, Digest, Error, PrivateKey, Result, error};
use pairproof_evidence::pack::{Family, UntrustedPack};
use pairproof_evidence::receipt::{self, Statement};
use pairproof_evidence::{Fault, Rejection, captured::PAYLOAD_LIMIT, trust::Trust};

use pairproof_report::Report;

use self::packs::Packs;
use crate::tasks::Parts;
use crate::{Assessment, FULL_DRAW_BUDGET, Json, Scorers, Sides};

const UNIDENTIFIED: &str = "invarlock/evidence-verification-error-v1";

/// What to verify, and against what.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VerifyOptions {
    /// The pack, or the folder that `compare` wrote it to. That may hold one for each of several tasks.
    pub evidence: PathBuf,
    /// What the caller expects.
    pub trust: TrustSource,
    /// A new file for the receipt, outside the pack. For several tasks, a new folder.
    pub receipt: PathBuf,
    /// The most resampling draws to spend.
    pub max_bootstrap_draws: u64,
    /// For native evidence, the scorers that may run.
    pub scorers: Scorers,
    /// Whether a native report of version 1 is replayed. With one, a signer can turn a failure into a pass.
    pub allow_report_v1: bool,
}

/// Where a verifier's expectations come from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum TrustSource {
    /// A trust profile, such as [`anchors`](crate::anchors()) writes, or the folder that it wrote.
    Profile(PathBuf),
    /// Each one by itself.
    Explicit(Box<ExplicitTrust>),
}

/// A verifier's expectations, one by one.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ExplicitTrust {
    /// The verifier's own copy of the policy.
    pub policy: Option<PathBuf>,
    /// For captured evidence, the digests of the two runs.
    pub runs: Sides<Option<Digest>>,
    /// For native evidence, the digests of the two models' identities.
    pub artifacts: Sides<Option<Digest>>,
    /// For native evidence, the digests of the two images.
    pub runtimes: Sides<Option<Digest>>,
    /// For native evidence, the digest of the schedule.
    pub schedule: Option<Digest>,
    /// The digest of the normalized request. Native evidence needs it only for `llama_cpp`.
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
        Self {
            evidence,
            trust,
            receipt,
            max_bootstrap_draws: FULL_DRAW_BUDGET,
            scorers: Scorers::default(),
            allow_report_v1: false,
        }
    }

    /// What `--json` prints when [`verify`] has failed on this pack. Its shape is the family's.
    pub fn failure_json(evidence: &Path, error: &Error) -> Json {
        match open(evidence) {
            Ok(Ok((_, Family::Captured))) => captured::unsound_json(error)
                .with("reason", error.message())
                .with("integrity_ok", ()),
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
    /// For 0 and 7, what the records show. It has no say in the status.
    pub assessment: Option<Assessment>,
    /// For 0 and 7, what the evidence is about.
    pub pins: Option<Pins>,
    /// The digest of the manifest, if one could be read.
    pub manifest_digest: Option<Digest>,
    /// The digest of the receipt's bytes.
    pub receipt_digest: Option<Digest>,
    /// The receipt. There is none for a folder that is no pack of a known format.
    pub receipt: Option<PathBuf>,
    /// What is doubtful, though the format allows it.
    pub warnings: Vec<String>,
    /// For 0 and 7, what the models are called.
    pub models: Option<Sides<String>>,
    /// What `--json` prints.
    pub json: Json,
    /// How many tasks the pack's comparison had.
    task_count: usize,
}

/// What sound evidence is about, and who vouches for it.
#[derive(Clone, Copy, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Pins {
    /// `captured` or `native`.
    pub family: &'static str,
    /// The baseline's artifact; for a hosted service its run, and for native evidence its identity.
    pub baseline: Digest,
    /// The subject's.
    pub subject: Digest,
    /// The fingerprint of the signer's key.
    pub signer: Digest,
}

impl Verification {
    /// The finding on a folder that is no pack of a known format.
    pub(crate) fn unidentified(
        fault: Fault,
        error: Error,
        manifest_digest: Option<Digest>,
    ) -> Self {
        let (unmet, assessment, pins, receipt_digest, receipt, warnings) = Default::default();
        let (status, json) = (fault.status(), unidentified_json(&error));
        Self {
            status,
            rejection: Some(error),
            unmet,
            assessment,
            pins,
            manifest_digest,
            receipt_digest,
            receipt,
            warnings,
            models: None,
            task_count: 1,
            json,
        }
    }

    /// Adds what sound evidence shows.
    fn add(&mut self, report: Report<'_>) {
        self.warnings.extend(report.caveats);
        self.models = Some(report.models);
        self.assessment = Some(report.assessment);
    }

    /// Warns if the comparison had more tasks than were verified.
    fn on_tasks(mut self, verified: usize) -> Self {
        self.warnings.extend(crate::tasks::warning_on_others(self.task_count, verified));
        self
    }

    /// Whether the evidence is sound and meets the policy.
    pub fn is_accepted(&self) -> bool {
        self.status == 0
    }
}

/// Verifies a pack, or every pack of a comparison. A rejection is a result, with a receipt; an error
/// is the caller's own.
pub fn verify(options: &VerifyOptions) -> Result<Verification> {
    match (&options.trust, Parts::named("evidence", &options.evidence)?) {
        (TrustSource::Profile(profile), _) => {
            Packs::find(&options.evidence, profile, |_| options.receipt.clone())?
                .verify(options, false)
        }
        (_, Parts::One(evidence)) => {
            verify_pack(&VerifyOptions { evidence, ..options.clone() }).map(|it| it.on_tasks(1))
        }
        (_, Parts::Several(_)) => Err(error!(
            "{}: it holds several tasks, and these anchors are for one", options.evidence.display();
            hint: "`pairproof anchors FOLDER` writes a folder of profiles, for `--trust-profile`"
        )),
    }
}

fn verify_pack(options: &VerifyOptions) -> Result<Verification> {
    let pack = match UntrustedPack::open(&options.evidence)? {
        Ok(pack) => pack,
        Err(Rejection { fault, error }) => {
            return Ok(Verification::unidentified(fault, error, None));
        }
    };
    match pack.family() {
        Ok(Family::Captured) => captured::verify(options, &pack),
        Ok(Family::Native) => native::verify(options, &pack),
        Err(Rejection { fault, error }) => {
            Ok(Verification::unidentified(fault, pack.explain(error), Some(pack.manifest_digest())))
        }
    }
}

/// Opens a pack, and checks that it is of a known family.
pub(crate) fn open(evidence: &Path) -> Result<Result<(UntrustedPack, Family), Rejection>> {
    Ok(UntrustedPack::open(evidence)?.and_then(|pack| pack.family().map(|family| (pack, family))))
}

/// A place for a receipt, and what signs it.
struct Issuer<'a, E> {
    trust: &'a Trust<E>,
    destination: Destination,
}

impl<'a, E> Issuer<'a, E> {
    fn new(options: &VerifyOptions, pack: &UntrustedPack, trust: &'a Trust<E>) -> Result<Self> {
        pack.keep_outside("receipt", &options.receipt)?;
        Ok(Self { trust, destination: Destination::new(&options.receipt)? })
    }

    /// Publishes the receipt.
    fn issue(self, statement: &impl Statement, signer: Digest, json: Json) -> Result<Verification> {
        let bytes = receipt::sign(statement, &self.trust.key)?;
        self.destination.publish_file(&bytes, Access::ReadOnly)?;
        let is_own = signer == self.trust.verifier.signing_key_fingerprint;
        let own = "The signer's key is also the verifier's, so this receipt is no second opinion.";
        Ok(Verification {
            status: statement.status(),
            rejection: None,
            unmet: Vec::new(),
            assessment: None,
            pins: None,
            manifest_digest: Some(statement.pack_manifest_digest()),
            receipt_digest: Some(Digest::of(&bytes)),
            receipt: Some(self.destination.path().to_owned()),
            warnings: is_own.then(|| own.to_owned()).into_iter().collect(),
            models: None,
            task_count: 1,
            json: json.with_path("signed_receipt", self.destination.path()),
        })
    }
}

impl ExplicitTrust {
    /// `own` are the family's digests by flag. `expect` gets them, the signer and the policy's bytes.
    fn trust<const N: usize, E>(
        &self,
        pack: &UntrustedPack,
        own: [(&str, Option<Digest>); N],
        expect: impl FnOnce([Digest; N], Digest, &[u8]) -> Result<E>,
    ) -> Result<Trust<E>> {
        let digests: Vec<_> = own.iter().filter_map(|(_, digest)| *digest).collect();
        let (Some(policy), Some(signer), Some(identity), Some(key), Ok(digests)) = (
            &self.policy,
            self.signer,
            &self.verifier_identity,
            &self.verifier_key,
            digests.try_into(),
        ) else {
            return Err(self.missing(&own.map(|(flag, digest)| (flag, digest.is_some()))));
        };
        pack.keep_outside("policy", policy)?;
        pack.keep_outside("key", key)?;
        let identity = identity.parse().within("`--verifier-identity`")?;
        let expected = expect(digests, signer, &files::read(policy, PAYLOAD_LIMIT)?)
            .within(policy.display())?;
        Ok(Trust::new(expected, identity, PrivateKey::load(key)?, key.clone()))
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

fn unidentified_json(error: &Error) -> Json {
    Json::failure(UNIDENTIFIED, error).with("warnings", [(); 0])
}
